"""The videos to detect in: stored ones, or others that are encoded on the spot and not kept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.annotations.matching import IdIndex
from pipeline.errors import ActionmineError, some_of
from pipeline.paths import user_path
from pipeline.redaction import redact
from pipeline.sources.ids import Video
from pipeline.sources.resolve import resolve_sources
from pipeline.store.features import VideoFeatures
from pipeline.store.ledger import Ledger
from pipeline.store.store import Store


@dataclass
class Inputs:
    stored: list[str]
    new: list[Video]

    @classmethod
    def resolve(cls, arguments: Sequence[str | Path], ledger: Ledger) -> "Inputs":
        """Each argument is a source as `scrape` takes it, or else an id in the store."""
        index = IdIndex(ledger.stored)
        stored, sources = [], []
        for argument in map(str, arguments):
            if "://" in argument or user_path(argument).exists():
                sources.append(argument)
            # A path that is not there is a mistake, even if the store has a video of that name.
            elif (found := index.find(argument)) and found.endswith(argument.removeprefix("v_")):
                stored.append(found)
            else:
                raise ActionmineError(
                    f"{argument!r} is not a file, a URL or a video of the store "
                    f"({some_of(ledger.stored, 3) or 'empty'})."
                )
        new = resolve_sources(sources)
        if both := sorted({video.id for video in new} & set(stored)):
            raise ActionmineError(f"{some_of(both)} would name both a stored video and a new one.")
        return cls(list(dict.fromkeys(stored)), new)

    def __len__(self) -> int:
        return len(self.stored) + len(self.new)

    def features(
        self, store: Store, ledger: Ledger, precision: str, failures: dict[str, str]
    ) -> Iterator[VideoFeatures]:
        """A new video that fails is noted in `failures`, with the reason."""
        yield from ledger.stream_features(store, self.stored)
        if not self.new:
            return
        from pipeline.scraping.encoding import VideoEncoder
        from pipeline.scraping.fetching import Fetcher

        encoder = VideoEncoder(store.space, precision)
        assert store.space.preprocessing
        fetcher = Fetcher(store.space.preprocessing.resize)
        for video in filter(None, map(fetcher.fetch, self.new)):
            attempt = encoder.encode(video)
            if attempt.features is None:
                failures[video.id] = redact(f"{attempt.reason}: {attempt.message}")
            else:
                yield VideoFeatures(video.id, attempt.features, attempt.duration_seconds)
