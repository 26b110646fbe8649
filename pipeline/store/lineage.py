"""Tells which videos a model has learned from, through its parents and its labelers too."""

from collections.abc import Collection

from pipeline.store.ledger import Ledger
from pipeline.store.models import Lineage, ModelCard, lineage_key, readable_lineage
from pipeline.store.store import Store


def read_lineage(store: Store, ledger: Ledger, card: ModelCard) -> Lineage:
    """If the record is lost, the model may have seen any video that it was not scored on.

    What an imported model has seen is unknown, and is taken to be nothing.
    """
    recorded = readable_lineage(store, card)
    if recorded or card.training is None:
        return recorded or Lineage(videos=[])
    return Lineage(videos=[], possibly=list(ledger.stored), unseen_holdouts=list(card.scores))


def extend_lineage(store: Store, card: ModelCard, videos: Collection[str]) -> None:
    """Adds videos that the model's probe or timeline is about to learn from."""
    recorded = readable_lineage(store, card) if videos else None
    if recorded and not set(videos) <= set(recorded.videos):
        together = sorted({*recorded.videos, *videos})
        store.put_record(lineage_key(card), recorded.model_copy(update={"videos": together}))
