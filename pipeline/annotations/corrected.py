"""A store's corrections as annotations, alone or laid over a file's."""

from collections.abc import Collection, Mapping

import numpy as np

from localizer.segments import tiou
from pipeline.annotations.dataset import Action, AnnotatedVideo, Annotations, same_subset
from pipeline.store.corrections import Correction
from pipeline.store.ids import match_ids

SOURCE = "the corrections"
_REPLACING_TIOU = 0.5


def with_corrections(
    annotations: Annotations | None,
    corrections: Mapping[str, Correction],
    stored: Collection[str],
    subset: str,
    holdout: str | None,
) -> Annotations:
    """A video keeps the subset that the file gives it.

    The others join `subset`, or `holdout` if there is one and they are held out.
    """
    file = annotations or Annotations(SOURCE)
    corrected = {v: one for v, one in corrections.items() if v in stored and not one.is_empty}
    ids = match_ids(file.videos, stored).found
    merged = Annotations(file.source, {}, file.empty_segments, file.durations)
    for name, entry in file.videos.items():
        video = ids[name] if ids.get(name) in corrected else name
        own = merged.add_video(video, entry.subset if file.subset_names else subset)
        own.actions += entry.actions
        own.ambiguous += entry.ambiguous
    for video, correction in corrected.items():
        if video in merged.videos:
            _lay_over(merged, merged.videos[video], correction)
            continue
        entry = merged.add_video(video, holdout if holdout and correction.held_out else subset)
        _lay_over(merged, entry, correction)
        if not correction.complete:
            entry.rejected = [(one.start, one.end) for one in correction.rejected]
    return merged


def holdout_name(subset: str) -> str:
    return "holdout" if same_subset(subset, "validation") else "validation"


def _lay_over(annotations: Annotations, entry: AnnotatedVideo, correction: Correction) -> None:
    """A complete correction replaces all of a file's segments, and another those it touches."""
    decided = [(one.start, one.end) for one in (*correction.segments, *correction.rejected)]
    spans = np.array(decided).reshape(-1, 2)

    def stays(action: Action) -> bool:
        overlap = tiou(np.array(action[:2]), spans).max(initial=0)
        return not correction.complete and overlap < _REPLACING_TIOU

    entry.actions = list(filter(stays, entry.actions))
    entry.ambiguous = list(filter(stays, entry.ambiguous))
    for one in correction.segments:
        annotations.add_action(entry, Action(one.start, one.end, one.label))
