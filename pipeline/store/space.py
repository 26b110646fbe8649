"""The feature space: everything that decides what a store's numbers mean."""

from pydantic import PositiveFloat, PositiveInt

from localizer.grid import SnippetGrid
from pipeline.records import Record


class Preprocessing(Record):
    resize: PositiveInt
    """The shorter side after scaling, in pixels."""
    crop: PositiveInt
    mean: tuple[float, float, float]
    std: tuple[float, float, float]


class FeatureSpace(Record):
    encoder: str
    weights_digest: str
    preprocessing: Preprocessing
    fps: PositiveFloat = 30.0
    window: PositiveInt = 16
    stride: PositiveInt = 4
    frame_step: PositiveInt = 1
    dimension: PositiveInt

    @property
    def grid(self) -> SnippetGrid:
        return SnippetGrid(self.fps, self.window, self.stride)

    def differences(self, other: "FeatureSpace") -> list[str]:
        """Each difference as `what: ours, not theirs`. The same weights may go by two names."""
        fields = set(type(self).model_fields)
        if self.weights_digest == other.weights_digest:
            fields -= {"encoder"}
        elif self.encoder != other.encoder:
            fields -= {"weights_digest", "preprocessing"}
        return [
            f"{field.replace('_', ' ')} {ours}, not {getattr(other, field)}"
            for field, ours in self
            if field in fields and ours != getattr(other, field)
        ]

    def describe(self) -> str:
        return (
            f"{self.encoder}, {self.dimension} dimensions, {self.fps:g} fps, "
            f"window {self.window}, stride {self.stride}, frame step {self.frame_step}"
        )
