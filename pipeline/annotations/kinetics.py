"""Kinetics-400's classes, and which of them covers another class name."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import snowballstemmer

from pipeline.annotations.classes import read_class_list, words_of


@cache
def kinetics_classes() -> list[str]:
    return read_class_list(Path(__file__).with_name("kinetics400.txt"))


def covering_classes(name: str) -> list[str]:
    """The Kinetics classes whose names hold all of this name's words, in any inflection."""
    words = _stems(words_of(name).split())
    return [other for other, stems in _kinetics_stems().items() if words <= stems]


def other_actions(names: Sequence[str]) -> list[str]:
    """Kinetics' classes, without those that mean one of these names."""
    same = {other for name in names for other in covering_classes(name)}
    return [other for other in kinetics_classes() if other not in same]


@cache
def _kinetics_stems() -> dict[str, set[str]]:
    # Joined pairs too: THUMOS14's `Shotput` is Kinetics' `shot put`.
    return {
        name: _stems([*name.split(), *map("".join, pairwise(name.split()))])
        for name in kinetics_classes()
    }


def _stems(words: list[str]) -> set[str]:
    return set(snowballstemmer.stemmer("english").stemWords([word.lower() for word in words]))
