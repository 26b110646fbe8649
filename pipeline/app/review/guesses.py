"""Makes what the app offers to the person: the current model's proposals, and search hits."""

import threading
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from localizer.classes.naming import SegmentPooling, unit_length
from pipeline.annotations.class_edits import find_class
from pipeline.annotations.dataset import AGNOSTIC_LABEL
from pipeline.app.review.library import Library, UnknownVideo
from pipeline.engines.local import LocalEngine
from pipeline.media.encoders.description import stream_with_text
from pipeline.media.encoders.loading import text_side_of
from pipeline.results.hits import Hit
from pipeline.schema.records import Record
from pipeline.schema.segment import Segment
from pipeline.steps.detection.finder import DetectionSettings, Finder
from pipeline.steps.detection.naming import own_namers, stored_class_names
from pipeline.steps.detection.ranking import Ranking
from pipeline.steps.search.indexing import index_shards, shards_to_index
from pipeline.steps.search.queries import Place, Query, embed_phrases
from pipeline.steps.search.scanning import find_hits
from pipeline.store.class_book import read_class_book
from pipeline.store.models import CURRENT, current_model, input_of, list_models, require_model
from pipeline.store.stored_model import StoredModel

if TYPE_CHECKING:
    from pipeline.media.encoders.backbone import TextSide

# Rejecting a proposal is quicker than drawing one, so the app shows more than `detect` does.
_SHARE_OF_CUTOFF = 0.7
_HITS, _HITS_A_VIDEO = 30, 3
_MOST_DOUBTS, _SECONDS_BETWEEN_DOUBTS = 200, 2


class VideoGuesses(Record):
    """Holds what the current model makes of one video."""

    hits: list[Hit] = Field(default_factory=list)
    doubts: list[float] = Field(default_factory=list)
    """The model is least sure at these times, most of all at the first."""
    is_unfamiliar: bool = False
    """Some of the video is unlike the labeled actions, and gets no hits for that reason."""


class Guesses:
    """Runs the current model and the search for the app, one request at a time."""

    def __init__(self, library: Library, precision: str) -> None:
        self._library, self._store, self._precision = library, library.store, precision
        self._finder: Finder | None = None
        self._state: object = None
        self._detecting, self._searching = threading.Lock(), threading.Lock()

    def model(self) -> StoredModel | None:
        if not (current_model(self._store) or len(list_models(self._store)) == 1):
            return None
        return StoredModel(self._store, require_model(self._store, CURRENT))

    def stored_classes(self) -> list[str]:
        model = self.model()
        return stored_class_names(model) if model else []

    def for_video(self, video: str) -> VideoGuesses:
        self._library.find(video)
        model = self.model()
        if model is None:
            return VideoGuesses()
        try:
            features = self._library.on(input_of(self._store, model.card)).features(video)
        except UnknownVideo:
            # Only other streams have the video.
            return VideoGuesses()
        with self._detecting:
            finder = self._finder_for(model)
            ranking = Ranking(finder, _SHARE_OF_CUTOFF)
            ranking.add(features, finder.segments(features))
            hits = [Hit.of(*pair) for pair in ranking.ranked()]
            if finder.timeline:
                times, certainty = finder.timeline.certainty(features)
            else:
                times = np.array([sum(hit.segment) / 2 for hit in hits])
                certainty = np.array([hit.score for hit in hits])
        doubts, is_unfamiliar = _least_sure(times, certainty), bool(ranking.unfamiliar_videos)
        return VideoGuesses(hits=hits, doubts=doubts, is_unfamiliar=is_unfamiliar)

    def _finder_for(self, model: StoredModel) -> Finder:
        """A model keeps its name when it learns its classes or its timeline again."""
        parts = model.learned, model.kept, model.timeline and model.timeline.card
        state = model.card, model.class_book, [part and part.fingerprint for part in parts]
        if self._finder is None or self._state != state:
            grid, namers = model.card.space.grid, own_namers(model)
            self._finder = Finder(grid, model, None, namers, DetectionSettings(), self._precision)
            self._state = state
        return self._finder

    def by_phrase(self, phrase: str) -> list[Hit]:
        """A hit has a class only if the phrase is that class's name."""
        coded = find_class(read_class_book(self._store), phrase)
        with self._searching:
            library = self._library.on(stream_with_text(self._store))
            hits = self._search(library, embed_phrases(self._text, [phrase])[0])
        label = coded.name if coded else AGNOSTIC_LABEL
        return [hit.model_copy(update={"label": label}) for hit in hits]

    def by_example(self, video: str, example: Segment) -> list[Hit]:
        pool = SegmentPooling(self._library.features(video).features, self._store.space.grid)
        vector = unit_length(pool(np.array([example.span]))[0])
        with self._searching:
            place = Place(video, example.span)
            query = Query(example.label, vector, is_example=True, example=place)
            hits = self._search(self._library, query)
        # A hit is made of whole snippets, so it can still reach into the example.
        return [
            hit
            for hit in hits
            if hit.video != video
            or hit.segment[1] <= example.start
            or hit.segment[0] >= example.end
        ]

    @cached_property
    def _text(self) -> "TextSide":
        return text_side_of(stream_with_text(self._store).space)

    def _search(self, library: Library, query: Query) -> list[Hit]:
        store, ledger = library.store, library.whole(at_once=True)
        unindexed = shards_to_index(store, ledger)
        if unindexed:
            index_shards(store, unindexed, LocalEngine())
        shown = ledger.stored.keys() & self._library.whole().stored.keys()
        (ranked,) = find_hits(store, ledger, shown, [query], _HITS, _HITS_A_VIDEO)
        return [Hit.of(*pair) for pair in ranked]


def _least_sure(times: np.ndarray, certainty: np.ndarray) -> list[float]:
    """Returns the times of the lowest certainty, lowest first, with no two close together."""
    doubts: list[float] = []
    left = times[np.argsort(certainty, kind="stable")]
    while len(left) and len(doubts) < _MOST_DOUBTS:
        doubts.append(float(left[0]))
        left = left[np.abs(left - left[0]) > _SECONDS_BETWEEN_DOUBTS]
    return doubts
