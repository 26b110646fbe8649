"""A model on the best device at hand."""

from collections.abc import Sequence

from localizer.decoding.candidates import candidates_in_seconds
from localizer.decoding.proposers.single_pass import propose
from localizer.model.frozen import freeze
from localizer.segments import Proposals
from localizer.settings import load_part
from pipeline.store.features import VideoFeatures
from pipeline.store.whole_model import Model
from pipeline.workers.devices import best_device, computing_in, localizer_dtype, takes_fast_paths


class Detector:
    def __init__(self, model: Model, precision: str = "auto") -> None:
        card = model.card
        self._card, self._grid = card, card.space.grid
        self._device = best_device()
        self._dtype = localizer_dtype(self._device, precision, card.architecture.width)
        self._model = freeze(model.localizer().to(self._device), self._dtype)
        self._model.decodes_on_device = takes_fast_paths(self._device, precision)

    def propose(self, video: VideoFeatures, limit: int | None = None) -> Proposals:
        settings, seconds = self._card.suppression, [video.duration_seconds]
        with computing_in(self._dtype, self._device):
            return propose(self._model, [video.features], self._grid, seconds, settings, limit)[0]

    def candidates(self, video: VideoFeatures) -> Proposals:
        weight = self._card.suppression.repetition_weight
        with computing_in(self._dtype, self._device):
            return candidates_in_seconds(self._model, video.features, self._grid, weight)

    def pseudo_label(self, videos: Sequence[VideoFeatures]) -> dict[str, Proposals]:
        card = self._card
        # A model of a fixed length cannot be shown other speeds.
        has_one_speed = card.recipe == "paper" or card.architecture.resample_to
        name = card.training.recipe.proposer if card.training else None
        name = name or ("single_pass" if has_one_speed else "consensus")
        proposer = load_part("decoding.proposers", name)
        ids, features, seconds = zip(*videos, strict=True)
        with computing_in(self._dtype, self._device):
            found = proposer.propose(self._model, features, self._grid, seconds, card.suppression)
        return dict(zip(ids, found, strict=True))
