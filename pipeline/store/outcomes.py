"""Counts how often a model's hits were right, on labels that it had not learned from."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from pipeline.schema.records import Record

_BINS = 50
BIN_WIDTH = 1 / _BINS


class Outcomes(Record):
    """Holds the counts by class and score, which stay small however many hits there were."""

    videos: int
    true_counts: dict[str, int]
    bins: list[tuple[str, float, int, int]]
    """Each has a class, its lowest score, the number of hits, and how many of them were right."""

    @classmethod
    def of(
        cls, videos: int, true_counts: Mapping[str, int], hits: Iterable[tuple[str, float, bool]]
    ) -> "Outcomes":
        """Each hit has a class, a score, and whether it was right."""
        found, right = Counter[tuple[str, float]](), Counter[tuple[str, float]]()
        for name, score, is_right in hits:
            key = name, math.floor(round(score * _BINS, 6)) / _BINS
            found[key] += 1
            right[key] += is_right
        bins = [(*key, found[key], right[key]) for key in sorted(found)]
        return cls(videos=videos, true_counts=dict(true_counts), bins=bins)

    @property
    def actions(self) -> int:
        return sum(self.true_counts.values())

    def renamed(self, today: Callable[[str], str | None]) -> "Outcomes":
        """`today` gives each class's new name, or None to leave the class out."""
        counts = Counter[str]()
        for old, count in self.true_counts.items():
            if name := today(old):
                counts[name] += count
        bins = [(name, *rest) for old, *rest in self.bins if (name := today(old))]
        return Outcomes(videos=self.videos, true_counts=counts, bins=bins)

    def joined(self, other: "Outcomes") -> "Outcomes":
        counts = Counter(self.true_counts) + Counter(other.true_counts)
        return Outcomes(
            videos=self.videos + other.videos, true_counts=counts, bins=self.bins + other.bins
        )
