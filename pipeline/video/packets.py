"""A pass over a file's packets, which decodes no pictures."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from pipeline.video.child import running
from pipeline.video.containers import ends_early
from pipeline.video.limits import Limits
from pipeline.video.probe import STREAM, ffprobe_command

_TIME = re.compile(rb"\|[pd]ts_time=([-\d.]+)")
_DURATION = re.compile(rb"\|duration_time=([\d.]+)")
# In a transport stream, a corrupt packet is one that was lost on the air, anywhere in the file.
_SHORT_READ = re.compile(rb": partial file|\[(?!mpegts )\S+ @ \w+\] Packet corrupt")


class Packets(NamedTuple):
    cut_short: bool
    longest_hold_seconds: float
    """How long one picture stays, at most."""
    pictures_per_second: float
    end_seconds: float
    """When the last picture ends, on the file's own clock."""


def scan_packets(path: Path, limits: Limits) -> Packets:
    if ends_early(path):
        return Packets(True, 0, 0, 0)
    options = ["-loglevel", "warning", "-of", "compact", "-select_streams", STREAM]
    options += ["-show_entries", "packet=pts_time,dts_time,duration_time"]
    previous, longest, end = math.inf, 0.0, 0.0
    count, first, last = 0, math.inf, -math.inf
    with running(ffprobe_command(path, limits, *options)) as child:
        for packet in child.lines():
            if time := _TIME.search(packet):
                previous, longest = float(time[1]), max(longest, float(time[1]) - previous)
                count, first, last = count + 1, min(first, previous), max(last, previous)
            if duration := _DURATION.search(packet):
                longest = max(longest, float(duration[1]))
            # A bare stream's packets have only durations.
            end = max(end, (previous if time else end) + (float(duration[1]) if duration else 0))
        child.wait()
    rate = (count - 1) / (last - first) if last > first else math.inf
    return Packets(bool(_SHORT_READ.search(child.log)), longest, rate, end)
