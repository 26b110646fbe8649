"""Says for how long a timeline's networks train."""

from collections.abc import Mapping

from localizer.timeline.inputs import Source, views_of

STEPS_IN_A_BATCH = 512
# A network of motion trains until it has seen the labeled time this often, within these limits.
_PASSES, _LEAST_STEPS, _MOST_STEPS = 50, 400, 1200
_FACTOR_IN_STAGE2 = 1.5
_LEAST_STEPS_WITHOUT_MOTION = 300


def steps_for(labeled_steps: float, is_stage2: bool) -> int:
    """Returns the batches for a network of motion, where the labels cover this many steps."""
    steps = min(max(_PASSES * labeled_steps / STEPS_IN_A_BATCH, _LEAST_STEPS), _MOST_STEPS)
    return round(steps * (_FACTOR_IN_STAGE2 if is_stage2 else 1))


def steps_of(source: Source, steps: int) -> int:
    """Other streams are augmented less than motion is, and so are learned sooner."""
    return steps if source.flow_shape else min(steps, max(steps // 2, _LEAST_STEPS_WITHOUT_MOTION))


def total_steps(sources: Mapping[str, Source], steps: int) -> int:
    return sum(steps_of(source, steps) for _, source in views_of(sources).values())
