"""Pseudo-labels as annotations that ActionFormer's and OpenTAD's loaders read."""

from typing import Any

from localizer.segments import Proposals
from pipeline.annotations.dataset import AGNOSTIC_LABEL


def database_entry(
    labels: Proposals, duration_seconds: float, fps: float, subset: str
) -> dict[str, Any]:
    segments, scores = (array.astype(float).round(4) for array in (labels.segments, labels.scores))
    return {
        "subset": subset,
        "duration": duration_seconds,
        "fps": fps,
        "frame": round(duration_seconds * fps),
        "annotations": [
            {"segment": segment, "label": AGNOSTIC_LABEL, "label_id": 0, "score": score}
            for segment, score in zip(segments.tolist(), scores.tolist(), strict=True)
        ],
    }
