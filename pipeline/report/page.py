"""From a review to one HTML file, with its styles, scripts and pictures inside."""

import hashlib
from base64 import b64encode
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pipeline.messages.formatting import clock, counted
from pipeline.report.payload import payload_of
from pipeline.report.reading import clipped
from pipeline.report.review import Review
from pipeline.report.survey import MATCH_TIOU
from pipeline.schema.records import now

_SCRIPTS = ("text.js", "charts.js", "overview.js", "labels.js", "timelines.js", "main.js")


def render_page(review: Review) -> bytes:
    environment = Environment(
        loader=PackageLoader("pipeline.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "base64": _base64,
        "clipped": clipped,
        "clock": clock,
        "counted": counted,
        "length_of_time": _length_of_time,
        "number": "{:,}".format,
    }
    ledger = review.reading.ledger
    script = "\n".join(map(_asset, _SCRIPTS))
    page = environment.get_template("page.html").render(
        **vars(review),
        store=review.reading.store,
        counts=ledger.counts(),
        video_seconds=sum(video.duration_seconds for video in ledger.stored.values()),
        match_tiou=MATCH_TIOU,
        made_at=now(),
        payload=payload_of(review),
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_digest=_base64(hashlib.sha256(script.encode()).digest()),
    )
    # A path can hold bytes that are no characters.
    return page.encode(errors="replace")


def _asset(name: str) -> str:
    return (files("pipeline.report") / "assets" / name).read_text(encoding="utf-8")


def _base64(data: bytes) -> str:
    return b64encode(data).decode()


def _length_of_time(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:,.1f} h"
    return f"{seconds / 60:.1f} min" if seconds >= 60 else f"{seconds:.0f} s"
