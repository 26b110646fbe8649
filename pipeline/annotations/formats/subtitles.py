"""SubRip and WebVTT: each cue's text is its class, and the file's name is the video's."""

import html
import re

from pipeline.annotations.classes import class_name_at
from pipeline.annotations.dataset import AGNOSTIC_LABEL, Action, Annotations
from pipeline.annotations.source import Source, checked_id, in_order
from pipeline.annotations.times import parse_seconds
from pipeline.messages.errors import ActionmineError

_TIMING = re.compile(r"\s*(\S+?)\s*-->\s*(\S+)")
_MARKUP = re.compile(r"<[^<>]*>|\{\\[^{}]*\}")
# What `detect` adds to its subtitles.
_SCORE, _VIDEO = re.compile(r" \(-?\d\.\d\d\)$"), re.compile(r"^NOTE video: (.+)", re.MULTILINE)
_BRACKETS = str.maketrans("\uff1c\uff1e\uff5b\uff5d", "<>{}")
_LANGUAGE = re.compile(r"\.[a-z]{2}(?:-[A-Za-z]{2,4})?$")


def recognizes(source: Source) -> bool:
    return source.suffix in (".srt", ".vtt")


def read(source: Source, annotations: Annotations) -> None:
    noted, lines = _VIDEO.search(source.text), source.text.split("\n")
    video = html.unescape(noted[1]) if noted else _LANGUAGE.sub("", source.path.stem)
    entry = annotations.add_video(checked_id(video, source.path), None)
    timings = [number for number, line in enumerate(lines) if "-->" in line]
    if not timings and source.text.strip() and not source.text.startswith("WEBVTT"):
        raise ActionmineError(f"{source.path} has no cue, such as `00:00:01,000 --> 00:00:03,000`.")
    for number, following in zip(timings, [*timings[1:], len(lines)], strict=False):
        where, timing = f"{source.path}, line {number + 1}", _TIMING.match(lines[number])
        if timing is None:
            raise ActionmineError(f"{where} is not a start and an end.")
        body = "\n".join(lines[number + 1 : following])
        if following < len(lines):
            # The next cue's number.
            body = re.sub(r"\n\d+\s*$", "", body)
        text = _MARKUP.sub("", re.split(r"\n\s*\n", body.strip())[0])
        text = html.unescape(text) if source.suffix == ".vtt" else text.translate(_BRACKETS)
        label = class_name_at(where, _SCORE.sub("", text.strip()) or AGNOSTIC_LABEL)
        action = Action(parse_seconds(timing[1], where), parse_seconds(timing[2], where), label)
        annotations.add_action(entry, in_order(action, timing[1], timing[2], where))
