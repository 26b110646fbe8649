"""Makes the card for a model's file, which names no video, no annotation file and no path."""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from pipeline.files.paths import write_file
from pipeline.messages.errors import ActionmineError
from pipeline.schema.records import fingerprint
from pipeline.store.models import ModelCard, TrainingRun
from pipeline.store.space import FeatureSpace

# Fields are listed to be shared, so that one that is added later stays private.
_CARD_FIELDS = {"name", "created_at", "weights_digest", "architecture", "suppression", "preset"}
_TRAINING_FIELDS = {
    *("recipe", "seed", "steps", "workers", "teacher_decay", "losses", "version"),
    *("best_score", "labeled_videos", "pseudo_labeled_videos"),
}
_SCORE_FIELDS = {
    *("videos", "ap", "average", "precision", "cutoff", "label_threshold"),
    *("named", "hits", "timeline"),
}


def shareable_card(card: ModelCard) -> ModelCard:
    training = card.training and TrainingRun(
        **card.training.model_dump(include=_TRAINING_FIELDS),
        fingerprint="",
        parent=None,
        subset="",
        base_classes=None,
        annotated_videos=[],
        pseudo_labels=None,
        shards=[],
    )
    scores = {
        str(number): score.model_dump(include=_SCORE_FIELDS) | {"subset": ""}
        for number, score in enumerate(card.scores.values())
    }
    shared = {name: getattr(card, name) for name in _CARD_FIELDS}
    space = shareable_space(card.space)
    return ModelCard.model_validate(
        shared
        | {"streams": dict.fromkeys(card.streams, space), "training": training, "scores": scores}
    )


def shareable_space(space: FeatureSpace) -> FeatureSpace:
    path = local_encoder(space)
    return _with_encoder_at(space, f"./{path.name}") if path else space


def local_encoder(space: FeatureSpace) -> Path | None:
    """Returns the encoder's file or folder, unless it is known by a public name."""
    place = (space.encoder or "").partition(":")[2]
    return Path(place) if place.startswith("/") else None


def remember_encoder(space: FeatureSpace) -> None:
    """Keeps the path that the file leaves out, so that the file works on this machine as it is."""
    if path := local_encoder(space):
        with suppress(ActionmineError, OSError):
            write_file(_remembered(space), str(path).encode())


def with_encoder_found(space: FeatureSpace, model_file: Path) -> FeatureSpace:
    """Looks for a local encoder where this machine last had it, and else beside the file."""
    place = (space.encoder or "").partition(":")[2]
    if not place.startswith("./"):
        return space
    with suppress(OSError):
        known = _remembered(space).read_text("utf-8")
        if Path(known).exists():
            return _with_encoder_at(space, known)
    return _with_encoder_at(space, str(model_file.absolute().parent / place))


def _with_encoder_at(space: FeatureSpace, place: str) -> FeatureSpace:
    family = space.require_encoder().partition(":")[0]
    return space.model_copy(update={"encoder": f"{family}:{place}"})


def _remembered(space: FeatureSpace) -> Path:
    return user_state_path("actionmine") / "encoders" / fingerprint(space.weights_digest)
