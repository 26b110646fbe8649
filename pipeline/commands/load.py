"""Keeps a model in memory with its encoder, for a service or a notebook."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from pipeline.annotations.class_settings import resolve_class_names
from pipeline.annotations.results_json import as_entries
from pipeline.files.paths import user_path
from pipeline.media.sources.ids import Video, by_download
from pipeline.messages.errors import ActionmineError, no_video_succeeded
from pipeline.results.delivery import Delivery
from pipeline.schema.region import Regions, parse_regions
from pipeline.steps.detection.finder import DetectionSettings, Finder
from pipeline.steps.detection.inputs import Inputs, features_of
from pipeline.steps.detection.naming import Namers, Naming, Vocabulary, own_class_names
from pipeline.steps.detection.ranking import Ranking
from pipeline.steps.detection.result import DetectResult, Provenance
from pipeline.steps.engine import Precision
from pipeline.steps.scraping.fetching import Fetcher
from pipeline.steps.scraping.stages import min_side_for
from pipeline.store.features import VideoFeatures
from pipeline.store.ledger import Ledger, read_ledger
from pipeline.store.model_file import SUFFIX, open_model
from pipeline.store.models import input_of
from pipeline.store.regions import read_regions
from pipeline.store.store import Store
from pipeline.store.stored_model import Model

if TYPE_CHECKING:
    from pipeline.steps.scraping.encoding import VideoEncoder

_REMEMBERED_CLASS_LISTS = 32


def load(
    source: str | Path, model: str | Path | None = None, *, precision: Precision = "auto"
) -> "LoadedModel":
    """Load a model once, to detect in many videos.

    Args:
        source: A file that `export_model` wrote, or a store.
        model: With a store, a model's name or file. Default: the current one.
        precision: float32 turns the faster number formats off.
    """
    if precision not in get_args(Precision):
        raise ActionmineError(f"The precision is auto, float32 or fast, not {precision!r}.")
    path = user_path(source)
    is_file = path.is_file() or (path.suffix.lower() == SUFFIX and not path.is_dir())
    if is_file and model:
        raise ActionmineError(f"{source} is one model. A model's name goes with a store.")
    try:
        store = None if is_file else Store.open(source)
        return LoadedModel(open_model(store, path if is_file else model), store, precision)
    except OSError as error:
        raise ActionmineError(f"{source}: {error.strerror or error}") from error


class LoadedModel:
    """Holds a model that `load` has read. The encoder is loaded when a video first needs it."""

    name: str
    classes: list[str]
    """The names of the model's own classes."""

    def __init__(self, model: Model, store: Store | None, precision: Precision) -> None:
        from pipeline.steps.detection.detector import Detector

        self.name, self.classes = model.card.name, own_class_names(model)
        store = store and input_of(store, model.card)
        self._model, self._store, self._precision = model, store, precision
        self._space = store.space if store else model.card.space
        self._detector = Detector(model, precision)
        self._vocabulary = Vocabulary(self._space, model)
        self._namers = lru_cache(_REMEMBERED_CLASS_LISTS)(self._choose_namers)
        self._ledger = Ledger()

    def detect(
        self,
        video: str | Path,
        *,
        classes: str | Sequence[str] | None = None,
        cutoff: float | None = None,
        region: str | Sequence[str] | None = None,
    ) -> DetectResult:
        """Find actions as `actionmine.detect` does. `hits` is the ranked list of `results`.

        Args:
            video: A file, a folder, a URL, or an id in the store that the model was loaded from.
            classes: Learned names, new ones, or both. Default: the model's own, if it has any.
            cutoff: As that of `detect`. Default: the best on held-out labels.
            region: Parts of a file's picture, each as NAME=X,Y,W,H. Default: the store's, if any.
        """
        if cutoff is not None and not 0 <= cutoff <= 1:
            raise ActionmineError(f"The cutoff is from 0 to 1, not {cutoff}.")
        names = resolve_class_names([classes] if isinstance(classes, str) else classes or [])
        naming = Naming(named=not names and bool(self.classes))
        finder = Finder(
            self._space.grid,
            self._model,
            given=None,
            namers=self._namers(tuple(names), naming.named),
            settings=DetectionSettings(cutoff=cutoff),
            precision=self._precision,
            detector=self._detector,
        )
        texts = [region] if isinstance(region, str) else region
        inputs = self._resolve(video, parse_regions(texts) if texts else None)
        failed: dict[str, str] = {}
        videos = [found for new in by_download(inputs.new) for found in self._encode(new, failed)]
        if self._store:
            videos += self._ledger.stream_features(self._store, inputs.stored)
        if not videos:
            raise no_video_succeeded(failed)
        results, ranking = {}, Ranking(finder)
        for features in videos:
            results[features.id], segments = finder.find(features)
            ranking.add(features, segments)
        return DetectResult.model_construct(
            model=self.name,
            videos=len(results),
            detections=sum(map(len, results.values())),
            failed=failed,
            output=None,
            results=as_entries(results),
            hits=Delivery().complete(ranking.ranked(), self._store, self._ledger, inputs.new),
            cutoff=ranking.cutoff.value,
            cutoff_basis=ranking.cutoff.basis,
            quality=ranking.quality(),
            unfamiliar=ranking.unfamiliar_videos,
            made_with=Provenance.of(finder, self._space, naming),
        )

    def _choose_namers(self, names: tuple[str, ...], named: bool) -> Namers | None:
        return self._vocabulary.namers(list(names), Naming(named=named), for_people=True)

    def _resolve(self, video: str | Path, regions: Regions | None) -> Inputs:
        is_id = "://" not in str(video) and not user_path(video).exists()
        # A file gets the regions that it has in the store.
        if self._store and (is_id or (regions is None and read_regions(self._store))):
            # A scrape, `remove` or `compact` may have run since the last call.
            self._ledger = read_ledger(self._store, earlier=self._ledger)
        known = self._store, self._ledger
        inputs = Inputs.resolve([video], self._ledger).with_regions(*known, regions)
        return inputs.with_changed_files(*known)

    def _encode(self, videos: list[Video], failed: dict[str, str]) -> Iterator[VideoFeatures]:
        """Encodes videos that share a download."""
        encoder, others = self._encoder, self._model.other_streams
        spaces = [self._space, *others.values()]
        fetched = Fetcher(min_side_for(spaces)).fetch(videos[0])
        assert fetched, "only a pacer gives a site up"
        for video in videos:
            attempts = encoder.encode_streams(fetched._replace(id=video.id, box=video.box))
            if failure := next((own for own in attempts.values() if own.reason), None):
                failed[video.id] = f"{failure.reason}: {failure.message}"
                continue
            rows = [attempts[n].to_table(space.dimension) for n, space in enumerate(spaces)]
            yield features_of(rows, self._space, others)

    @cached_property
    def _encoder(self) -> "VideoEncoder":
        from pipeline.steps.scraping.encoding import VideoEncoder

        others = list(self._model.other_streams.values())
        return VideoEncoder(self._space, self._precision, others=others)
