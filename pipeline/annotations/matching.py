"""Matching video ids across files, where one side may add `v_` or a file extension."""

from collections.abc import Collection, Iterable
from typing import NamedTuple
from unicodedata import normalize

from pipeline.messages.errors import ActionmineError, some_of
from pipeline.sources.ids import VIDEO_SUFFIXES


def _spellings(video: str) -> set[str]:
    # macOS spells the accents in file names differently from most text files.
    video = normalize("NFC", video)
    stem, dot, extension = video.rpartition(".")
    bare = stem.rpartition("/")[2] if f"{dot}{extension.lower()}" in VIDEO_SUFFIXES else video
    # Both forms, since a YouTube id can itself begin with `v_`.
    return {bare, bare.removeprefix("v_")}


class IdIndex:
    def __init__(self, ids: Iterable[str]) -> None:
        self.ids = sorted(set(ids))
        self._by_spelling: dict[str, tuple[str, ...]] = {}
        for video in self.ids:
            for spelling in _spellings(video):
                self._by_spelling[spelling] = (*self._by_spelling.get(spelling, ()), video)

    def __contains__(self, video: str) -> bool:
        return any(spelling in self._by_spelling for spelling in _spellings(video))

    def find(self, video: str) -> str | None:
        """The id that stands for this video; its exact spelling, if that is there."""
        found = {
            other for spelling in _spellings(video) for other in self._by_spelling.get(spelling, ())
        }
        return video if video in found else min(found, default=None)


class Match(NamedTuple):
    found: dict[str, str]
    """From each wanted id to the id under which it is available."""
    missing: list[str]

    def describe(self, wanted: str, available: str) -> str:
        total = len(self.found) + len(self.missing)
        if not self.missing:
            return f"All {total:,} videos of {wanted} are in {available}."
        absent = f" Missing: {some_of(self.missing)}."
        return (
            f"{len(self.found):,} of the {total:,} videos of {wanted} are in {available}.{absent}"
        )


def match_ids(wanted: Iterable[str], available: Iterable[str]) -> Match:
    index = IdIndex(available)
    pairs = {video: index.find(video) for video in wanted}
    found = {video: other for video, other in pairs.items() if other is not None}
    return Match(found, [video for video in pairs if video not in found])


def require_match(
    wanted: Collection[str], available: Collection[str], wanted_name: str, available_name: str
) -> Match:
    match = match_ids(wanted, available)
    if not match.found:
        raise ActionmineError(
            f"No video of {wanted_name} ({some_of(wanted, 3)}) is in {available_name} "
            f"({some_of(available, 3) or 'empty'}). The ids must match."
        )
    return match
