"""Which videos go through the model together."""

import math
from collections.abc import Sequence

import numpy as np

# Divided by the model's width: the snippets that take as long as a pass costs by itself.
_PASS_COST = {"cpu": 2**16, "cuda": 2**22}


def group_by_length(
    lengths: Sequence[int], width: int, device_type: str, most_passes: float = math.inf
) -> list[list[int]]:
    """Indices, longest first. A video joins a group if its padding costs less than a pass.

    A group is full once its snippets cost as much as `most_passes` passes.
    """
    pass_snippets = _PASS_COST[device_type] // width
    groups: list[list[int]] = []
    for index in np.argsort(np.negative(lengths), kind="stable").tolist():
        longest = lengths[groups[-1][0]] if groups else math.inf
        if (
            longest - lengths[index] <= pass_snippets
            and longest * len(groups[-1]) < most_passes * pass_snippets
        ):
            groups[-1].append(index)
        else:
            groups.append([index])
    return groups
