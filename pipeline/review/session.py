"""What the app's page can ask for and change. Each method blocks, and gives JSON-like values."""

from base64 import b64encode
from collections.abc import Iterable
from itertools import islice
from typing import Any

from pipeline.annotations.classes import clean_name
from pipeline.annotations.corrected import with_corrections
from pipeline.annotations.dataset import AGNOSTIC_LABEL, Annotations
from pipeline.annotations.vocabulary import distinct_names
from pipeline.encoders.loading import may_have_text
from pipeline.hits.listing import link_to
from pipeline.messages.errors import ActionmineError
from pipeline.review.guesses import Guesses
from pipeline.review.library import Library
from pipeline.review.media import Media
from pipeline.review.queue import Queue
from pipeline.store.corrections import (
    Correction,
    Decisions,
    Segment,
    find_correction,
    read_corrections,
    save_correction,
)

_MOST_LISTED = 200


class Session:
    def __init__(
        self,
        library: Library,
        media: Media,
        annotations: Annotations | None,
        classes: list[str],
        precision: str,
    ) -> None:
        self.library, self.media, self._store = library, media, library.store
        self.guesses, self._queue = Guesses(library, precision), Queue(library)
        self._file = annotations and annotations.under_ids(library.whole().stored)
        self._given_classes = classes + (annotations.classes if annotations else [])
        self._corrections = read_corrections(self._store)

    def overview(self, reread: bool) -> dict[str, Any]:
        """Without `reread`, what other apps have saved since shows only in the video itself."""
        if reread:
            self._corrections = read_corrections(self._store)
        ledger, model = self.library.known(), self.guesses.model()
        touched = [
            one
            for one in list(self._corrections.values())
            if not one.is_empty and one.video not in ledger.removed
        ]
        labels = [segment.label for one in touched for segment in one.segments]
        classes = distinct_names([*labels, *self._given_classes, *self.guesses.classes()])
        latest = sorted(touched, key=lambda one: one.changed_at, reverse=True)[:_MOST_LISTED]
        return {
            "name": self._store.storage.location.rstrip("/").rpartition("/")[2],
            "videos": len(ledger.stored) if self.library.is_whole else None,
            "complete": sum(one.complete for one in touched),
            "segments": len(labels),
            "model": model and model.card.name,
            "hasText": may_have_text(self._store.space),
            "classes": sorted(set(classes) - {AGNOSTIC_LABEL}, key=str.casefold),
            "reviewed": [
                {
                    "video": one.video,
                    "segments": len(one.segments),
                    "complete": one.complete,
                    "heldOut": bool(one.held_out),
                }
                for one in latest
            ],
        }

    def queue(self) -> object:
        annotated = set(self._file.videos) if self._file else set()
        return self._queue.places(dict(self._corrections), annotated)

    def videos_named(self, part: str) -> list[str]:
        ids: Iterable[str] = self.library.whole().stored
        return list(islice((video for video in ids if part.casefold() in video.casefold()), 30))

    def video(self, video: str) -> dict[str, Any]:
        stored, origin = self.library.find(video), self.library.origin(video)
        playing, problem = None, ""
        if self.media.is_at_hand(origin):
            try:
                playing = self.media.describe(origin)
            except ActionmineError as error:
                problem = str(error)
        return {
            "id": video,
            "seconds": stored.duration_seconds,
            "source": stored.source,
            "link": link_to(origin, 0, stored.duration_seconds),
            "atHand": playing is not None,
            "needsConversion": playing is not None and playing.needs_conversion,
            "problem": problem,
            "fps": playing.fps if playing else self._store.space.fps,
            "thumbnails": [
                {"seconds": frame.seconds, "jpeg": b64encode(frame.jpeg).decode()}
                for frame in self.library.thumbnails(video)
            ],
            "correction": self._as_shown(find_correction(self._store, video)),
        }

    def _as_shown(self, correction: Correction) -> Correction:
        """A video that the file has labeled starts from those labels."""
        video = correction.video
        if not self._file or video not in self._file.videos or correction.complete:
            return correction
        alone = Annotations(self._file.source, {video: self._file.videos[video]})
        entry = with_corrections(alone, {video: correction}, [video], "", None).videos[video]
        seconds = self.library.find(video).duration_seconds
        segments = [
            Segment(start=max(0, start), end=min(end, seconds), label=label)
            for start, end, label in entry.marked
            if end > 0 and start < seconds
        ]
        return correction.model_copy(
            update={"segments": segments, "complete": True, "held_out": False}
        )

    def save(self, video: str, decisions: Decisions, revision: int) -> Correction:
        seconds = self.library.find(video).duration_seconds
        if any(one.start >= seconds for one in (*decisions.segments, *decisions.rejected)):
            raise ActionmineError(f"A segment starts past the end of {video}, at {seconds:.1f} s.")
        try:
            segments = [
                one.model_copy(update={"label": clean_name(one.label)})
                for one in decisions.segments
            ]
        except ValueError as error:
            raise ActionmineError(f"{error}.") from None
        has_subset = self._file is not None and video in self._file.videos
        cleaned = decisions.model_copy(update={"segments": segments})
        saved = save_correction(self._store, video, cleaned, revision, may_hold_out=not has_subset)
        self._corrections[video] = saved
        return saved
