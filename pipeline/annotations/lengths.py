"""Whether annotations fit the lengths of the store's videos."""

from pathlib import PurePath
from statistics import median

from pipeline.annotations.dataset import Annotations
from pipeline.files.suffixes import FEATURE_SUFFIXES
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.messages.formatting import counted
from pipeline.messages.progress import say
from pipeline.store.ledger import Ledger
from pipeline.store.space import FeatureSpace

_LARGEST_RATIO = 1.15


def check_lengths(annotations: Annotations, ledger: Ledger, space: FeatureSpace) -> None:
    """The annotations must use the store's ids. Features with a wrong stride shift every time."""
    # Features may lack a window at either end, and durations may be rounded.
    slack_seconds = 1 + 2 * max(space.window, space.stride) / space.fps
    ratios, compared = {}, 0
    for video, seconds in annotations.durations.items():
        stored = ledger.stored.get(video)
        if stored and stored.num_snippets:
            compared += 1
            shorter, longer = sorted([stored.duration_seconds, seconds])
            if longer > shorter * _LARGEST_RATIO + slack_seconds:
                ratios[video] = stored.duration_seconds / seconds
    if not ratios:
        return
    example, ratio = next(iter(ratios)), median(ratios.values())
    stored = ledger.stored[example]
    lengths = (
        f"{example} lasts {stored.duration_seconds:.1f} s in the store and "
        f"{annotations.durations[example]:.1f} s in {annotations.source}"
    )
    is_imported = PurePath(stored.source).suffix.lower() in FEATURE_SUFFIXES
    if is_imported and len(ratios) > compared / 2:
        raise ActionmineError(
            f"The stored videos are {ratio:.2g} times as long as the annotated ones: {lengths}. "
            f"Their features were imported with --stride {space.stride} at --fps {space.fps:g}. "
            f"If that rate is right, import them into a new store with --stride "
            f"{max(1, round(space.stride / ratio))}."
        )
    say(
        f"Warning: {counted(len(ratios), 'video')} ({some_of(ratios, 3)}) may not be what was "
        f"annotated. {lengths}."
    )
