"""What operations do first with a store: take a lease, read the ledger, settle the space."""

from contextlib import AbstractContextManager

from pipeline.encoders.description import describe_encoder
from pipeline.encoders.names import DEFAULT_ENCODER, canonical_encoder_name
from pipeline.errors import ActionmineError, some_of
from pipeline.operations.support.session import session
from pipeline.store.features import set_aside, shard_key
from pipeline.store.leases import Lease, LeaseName, holding
from pipeline.store.ledger import Ledger
from pipeline.store.space import UNDECIDED, FeatureSpace
from pipeline.store.store import Store


def lease_on(store: Store, name: LeaseName) -> AbstractContextManager[Lease]:
    return holding(store.storage, name, session().reporter.say)


def read_ledger(store: Store, repair: bool = False) -> Ledger:
    """Names the damaged shards. With `repair`, which needs the scrape lease, it sets them aside."""
    ledger, say = Ledger.read(store), session().reporter.say
    if repair:
        for shard in ledger.damaged:
            say(f"A shard is damaged, and its videos are due again: {set_aside(store, shard)}")
    elif ledger.damaged:
        keys = some_of([shard_key(shard) for shard in ledger.damaged])
        say(f"Damaged and left out: {keys}. The next scrape redoes those videos.")
    return ledger


def feature_space_for(
    store: Store | None, encoder: str | None, frame_step: int | None, decide: bool
) -> FeatureSpace:
    """The space that the settings ask for, which must be the store's.

    Without `decide` or a setting, a store that has no space yet stays so.
    """
    encoder = encoder and canonical_encoder_name(encoder)
    if store is None or store.space == UNDECIDED:
        if not (decide or encoder or frame_step):
            return UNDECIDED
        space = describe_encoder(encoder or DEFAULT_ENCODER, frame_step or 1)
        if space.frame_step > space.window:
            raise ActionmineError(
                f"--frame-step can be at most {space.window}, a snippet's frames."
            )
        return space
    if frame_step:
        store.require_space(store.space.model_copy(update={"frame_step": frame_step}))
    if encoder in (None, store.space.encoder):
        # The workers check that their weights are still the store's.
        return store.space
    assert encoder
    timing = store.space.model_dump(include={"fps", "window", "stride", "frame_step"})
    space = describe_encoder(encoder, frame_step or 1).model_copy(update=timing)
    store.require_space(space)
    return space
