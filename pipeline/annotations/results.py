"""Detections, and ActivityNet's results JSON."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, NotRequired

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from pydantic_core import to_json
from typing_extensions import TypedDict

from localizer.segments import Proposals
from pipeline.annotations.dataset import AGNOSTIC_LABEL
from pipeline.errors import ActionmineError, first_problem
from pipeline.textfiles import read_json, write_file

Finite = Annotated[float, Field(allow_inf_nan=False)]


@with_config(ConfigDict(coerce_numbers_to_str=True))
class Detection(TypedDict):
    segment: tuple[Finite, Finite]
    score: Finite
    label: NotRequired[str]


Results = dict[str, list[Detection]]


def as_detections(found: Proposals, labels: Sequence[str] | None = None) -> list[Detection]:
    labels = [AGNOSTIC_LABEL] * len(found) if labels is None else labels
    segments, scores = found.segments.round(5).tolist(), found.scores.round(8).tolist()
    return [
        Detection(segment=(start, end), score=score, label=label)
        for (start, end), score, label in zip(segments, scores, labels, strict=True)
    ]


def read_results(path: Path) -> Results:
    content = read_json(path)
    if not isinstance(content, dict) or "results" not in content:
        raise ActionmineError(f'{path} has no "results", as ActivityNet\'s results JSON does.')
    try:
        results = TypeAdapter(Results).validate_python(content["results"])
    except ValidationError as error:
        raise ActionmineError(f"{path}: results.{first_problem(error)}") from None
    return {video.strip(): detections for video, detections in results.items()}


def write_results(path: Path, results: Mapping[str, list[Detection]]) -> None:
    # ActivityNet's own evaluator refuses a file without the two other fields.
    content = {"version": "actionmine", "results": results, "external_data": {}}
    write_file(path, to_json(content))
