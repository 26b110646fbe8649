"""Reduces many overlapping proposals to a list that a person would read."""

from collections.abc import Mapping

import numpy as np

from localizer.metrics.precision import rank_detections
from localizer.segments import Proposals, tiou

_SAME_ACTION_TIOU = 0.2
_SAME_ACTION_SHARE = 0.7
_MATCH_TIOU = 0.5
# The weakest pseudo-labels are right about this often, and the stronger ones more often.
_TRUSTED_CHANCE = 0.4


def distinct(proposals: Proposals) -> np.ndarray:
    """Returns the indices, best first, of proposals that repeat no better one."""
    kept: list[int] = []
    for index in np.argsort(-proposals.scores, kind="stable"):
        (start, end), better = proposals.segments[index], proposals.segments[kept]
        shared = np.minimum(end, better[:, 1]) - np.maximum(start, better[:, 0])
        shorter = np.minimum(end - start, better[:, 1] - better[:, 0])
        is_repeat = tiou(proposals.segments[index], better) > _SAME_ACTION_TIOU
        if not (is_repeat | (shared > _SAME_ACTION_SHARE * shorter)).any():
            kept.append(index)
    return np.array(kept, int)


def best_cutoff(
    found: Mapping[str, Proposals],
    truth: Mapping[str, np.ndarray],
    unknown: Mapping[str, np.ndarray] | None = None,
) -> float | None:
    """Returns the cutoff at which the distinct proposals have the best F1, if any is right."""
    lists = {video: proposals[distinct(proposals)] for video, proposals in found.items()}
    ranking = rank_detections(lists, truth, [_MATCH_TIOU], unknown)
    if not ranking.hits.any():
        return None
    f1 = 2 * ranking.hits[0].cumsum() / (ranking.counted[0].cumsum() + ranking.num_true.sum())
    return _score_below(int(f1.argmax()), lists)


def trusted_score(
    found: Mapping[str, Proposals],
    truth: Mapping[str, np.ndarray],
    unknown: Mapping[str, np.ndarray] | None = None,
) -> float:
    """Returns the score from which proposals are right often enough to be pseudo-labels, or 1."""
    ranking = rank_detections(found, truth, [_MATCH_TIOU], unknown)
    surplus = (ranking.hits[0] - _TRUSTED_CHANCE * ranking.counted[0]).cumsum()
    return _score_below(int(surplus.argmax()), found) if surplus.max(initial=0) > 0 else 1.0


def _score_below(rank: int, found: Mapping[str, Proposals]) -> float:
    """It lies half way to the next, so that it does not sit on one video's score."""
    scores = np.sort(np.concatenate([proposals.scores for proposals in found.values()]))[::-1]
    return float(scores[rank] + np.append(scores, 0)[rank + 1]) / 2
