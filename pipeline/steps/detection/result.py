"""Defines what `detect` returns and prints."""

from itertools import compress

from pydantic import Field, JsonValue

from pipeline.annotations.results_json import ResultEntry
from pipeline.messages.errors import some_of
from pipeline.messages.formatting import counted
from pipeline.results.hits import Hit, format_hits
from pipeline.schema.records import Record, Result, product_version
from pipeline.steps.detection.familiarity import describe_unfamiliar
from pipeline.steps.detection.finder import Finder
from pipeline.steps.detection.naming import Naming
from pipeline.steps.detection.quality import UNCHECKED, Quality
from pipeline.store.space import FeatureSpace

_MOST_ROWS = 50


class Provenance(Record):
    """Records what made the detections."""

    version: str = Field(default_factory=product_version)
    model: str | None
    weights_digest: str | None
    space: FeatureSpace
    classes: list[str]
    learned_classes: list[str]
    """These classes were scored by examples, not by text."""
    settings: dict[str, JsonValue]
    """It has only the settings that differ from their defaults."""

    @classmethod
    def of(cls, finder: Finder, space: FeatureSpace, naming: Naming) -> "Provenance":
        card, namers = finder.card, finder.namers
        names = namers.names if namers else []
        is_learned = namers.is_learned.tolist() if namers and namers.is_learned is not None else []
        settings = {"proposals": finder.given.path.name} if finder.given else {}
        for group in (finder.settings, naming):
            settings |= group.model_dump(mode="json", exclude_defaults=True)
        if finder.precision != "auto":
            settings["precision"] = finder.precision
        return cls(
            model=card.name if card else None,
            weights_digest=card.weights_digest if card else None,
            space=space,
            classes=names,
            learned_classes=list(compress(names, is_learned)),
            settings=dict(settings),
        )


class DetectResult(Result):
    """Holds the detections and the ranked list, or says where they were written."""

    model: str | None
    """It is None if `proposals` took the model's place."""
    videos: int
    detections: int
    failed: dict[str, str]
    """Videos that could not be fetched or decoded, with the reason."""
    output: str | None
    results: dict[str, list[ResultEntry]] | None = Field(default=None, repr=False)
    """Each video's detections, best first. It is None if they went to `output`."""

    hits: list[Hit] | None = Field(default=None, repr=False)
    """The ranked list has each action once, from the cutoff on. JSON output alone makes none."""
    cutoff: float | None = None
    cutoff_basis: str | None = None
    quality: Quality | None = None
    """The precision and recall that such a list had on held-out labels, if those are known."""
    unfamiliar: list[str] = Field(default_factory=list)
    """These videos have footage that is unlike the labeled actions, and no hits there."""
    files: list[str] = Field(default_factory=list)
    """The files that were written for `output`."""
    made_with: Provenance | None = None

    def summary(self) -> str:
        lines = [f"{video} failed: {reason}" for video, reason in self.failed.items()]
        videos, detections = counted(self.videos, "video"), counted(self.detections, "detection")
        if self.unfamiliar:
            lines.append(f"{describe_unfamiliar(self.unfamiliar)} --no-open-set gives them anyway.")
        if self.hits is None:
            return "\n".join([*lines, f"Wrote {detections} in {videos} to {self.output}."])
        if self.hits and not self.output:
            lines.insert(0, format_hits(self.hits[:_MOST_ROWS], "label"))
        shown = (
            f"The best {_MOST_ROWS} of " if len(self.hits) > _MOST_ROWS and not self.output else ""
        )
        lines.append(
            f"{shown}{counted(len(self.hits), 'hit')} in {videos}, from --cutoff {self.cutoff:.3g} "
            f"({self.cutoff_basis})."
        )
        if self.hits or self.quality:
            lines.append(self.quality.table() if self.quality else UNCHECKED)
        if self.files:
            lines.append(f"Wrote {some_of(self.files)}.")
        else:
            lines.append(f"--output FILE.csv writes this list, and FILE.json all {detections}.")
        clips = [hit.clip for hit in self.hits if hit.clip]
        if clips:
            lines.append(f"Cut {counted(len(clips), 'clip')}, such as {clips[0]}.")
        return "\n".join(lines)
