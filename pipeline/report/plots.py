"""Plots of a gain against a setting."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from pipeline.files.paths import check_writable, write_file
from pipeline.messages.errors import ActionmineError

_FORMATS = (".png", ".svg", ".pdf")
X = TypeVar("X", int, float)


def check_plot_path(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise ActionmineError(f"Cannot plot to {path}. End its name in {', '.join(_FORMATS)}.")
    check_writable(path)


def plot_gains(
    gains: Mapping[X, tuple[float, tuple[float, float] | None]], setting: str, path: Path
) -> None:
    """Each value of the setting has its gain and that gain's interval. They are spaced evenly."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.axhline(0, color="grey", linewidth=1)
    for place, (_, interval) in enumerate(gains.values()):
        if interval:
            axes.vlines(place, *interval, color="lightsteelblue", linewidth=5)
    axes.plot([points for points, _ in gains.values()], marker="o")
    axes.set_xticks(range(len(gains)), [f"{value:,}" for value in gains])
    axes.set(xlabel=setting, ylabel="gain in average AP, points")
    axes.set_title("Gain over stage 1, with its 95% interval")
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix[1:].lower(), dpi=150)
    write_file(path, image.getvalue())
