"""What the model is asked, and the detections in what it answers."""

import re
from collections.abc import Iterator, Sequence

from pipeline.annotations.classes import words_of
from pipeline.annotations.results import Detection
from pipeline.baselines.gemini.frames import FPS

_NUMBER = r"\s*(-?(?:\d{1,9}(?:\.\d*)?|\.\d+))\s*"
_TUPLE = re.compile(rf"[(\[]{_NUMBER},{_NUMBER},\s*(-?\d{{1,9}})\s*,{_NUMBER}[)\]]")


def instruction_for(names: Sequence[str]) -> str:
    listed = "\n".join(f"{index}: {words_of(name)}" for index, name in enumerate(names))
    return (
        "The frames above are from one video, and each is followed by its time. Find every "
        f"stretch of time in which one of these actions is performed:\n{listed}\n"
        "Write one line for each instance, and nothing else:\n"
        "(start, end, index, confidence)\n"
        "Start and end are in seconds, on the same clock as the frames. The index is the "
        "action's number in the list. The confidence lies between 0 and 1. An action that is "
        "repeated gets a line for each repetition. If none of the actions occurs, write: none"
    )


def interleave(frames: Sequence[bytes], first_frame: int) -> Iterator[bytes | str]:
    for number, frame in enumerate(frames, first_frame):
        yield frame
        yield f"Time: {number / FPS:.2f} s"


def parse_answer(
    text: str, names: Sequence[str], shown: tuple[float, float]
) -> tuple[list[Detection], int]:
    """Clipped to the seconds that were shown. Also counts the tuples that had to be dropped."""
    tuples, detections = _TUPLE.findall(text), []
    for start, end, index, confidence in tuples:
        segment = max(float(start), shown[0]), min(float(end), shown[1])
        if 0 <= int(index) < len(names) and segment[0] < segment[1]:
            label = names[int(index)]
            detections.append(Detection(segment=segment, score=float(confidence), label=label))
    return detections, len(tuples) - len(detections)
