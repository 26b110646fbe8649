"""`--annotations` and `--subset` as a choice of videos."""

from collections.abc import Collection
from pathlib import Path

from pipeline.annotations.matching import require_match
from pipeline.annotations.reading import read_annotations
from pipeline.errors import ActionmineError
from pipeline.operations.support.session import session


def annotated_among(
    videos: Collection[str], where: str, annotations: Path | None, subset: str | None
) -> list[str]:
    """Without annotations, all of them."""
    if annotations is None:
        if subset:
            raise ActionmineError("--subset needs --annotations.")
        return list(videos)
    annotated = read_annotations(annotations)
    wanted, title = (
        annotated.subset(subset) if subset else annotated.videos,
        annotated.title(subset),
    )
    match = require_match(wanted, videos, title, where)
    session().reporter.say(match.describe(title, where))
    return list(dict.fromkeys(match.found.values()))
