"""Plots a gain against a setting, and where the mAP is lost."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from pipeline.annotations.diagnosis import KINDS, NOT_FOUND, OTHER_LABEL, Errors, Losses
from pipeline.files.outputs import check_output, write_output

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_CLASSES, _LONGEST_LABEL = 40, 28
_COLOURS = ("#dddddd", "#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#333333")
_FORMATS = (".png", ".svg", ".pdf")
X = TypeVar("X", int, float)


def check_plot_path(path: Path) -> None:
    check_output(path, _FORMATS)


def plot_gains(
    gains: Mapping[X, tuple[float, tuple[float, float] | None]],
    setting: str,
    path: Path,
    measure: str = "average AP",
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
    axes.set(xlabel=setting, ylabel=f"gain in {measure}, points")
    axes.set_title("Gain over stage 1, with its 95% interval")
    _save(figure, path)


def plot_errors(errors: Errors, path: Path) -> None:
    from matplotlib.figure import Figure

    worst = sorted(errors.by_class, key=lambda name: -sum(errors.by_class[name].values()))
    names = worst[:_MOST_CLASSES]
    heights = [len(errors.by_length) + 3, max(len(names), 6) + 2]
    figure = Figure(figsize=(14, 2 + 0.28 * sum(heights)), layout="constrained")
    axes = figure.subplot_mosaic("LM\nCM", height_ratios=heights)
    _draw_losses(axes["L"], {"all": errors.lost} | errors.by_length, "By the true segments' length")
    title = "By class" if names == worst else f"The {len(names)} worst of {len(worst):,} classes"
    _draw_losses(axes["C"], {name: errors.by_class[name] for name in names}, title)
    axes["C"].set_xlabel("points of average AP: kept, and lost to each kind of error")
    figure.legend(*axes["L"].get_legend_handles_labels(), loc="outside upper left", ncols=6)
    _draw_confusion(axes["M"], errors, names)
    _save(figure, path)


def _draw_losses(axes: "Axes", rows: Mapping[str, Losses], title: str) -> None:
    points = np.array([[100 - sum(own.values()), *own.values()] for own in rows.values()])
    starts = points.cumsum(axis=1) - points
    for column, (name, colour) in enumerate(zip(["kept", *KINDS], _COLOURS, strict=True)):
        axes.barh(
            range(len(rows)), points[:, column], left=starts[:, column], color=colour, label=name
        )
    axes.set_yticks(range(len(rows)), list(map(_short, rows)), parse_math=False)
    axes.set(xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5), title=title)


def _draw_confusion(axes: "Axes", errors: Errors, names: list[str]) -> None:
    columns = [*names, OTHER_LABEL, NOT_FOUND]
    counts = np.zeros((len(names), len(columns)))
    for row, name in enumerate(names):
        for label, count in errors.confusion[name].items():
            counts[row, columns.index(label if label in columns else OTHER_LABEL)] += count
    shares = counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(shares >= 0.05):
        colour = "white" if shares[row, column] > 0.5 else "black"
        text = f"{counts[row, column]:.0f}"
        axes.text(column, row, text, color=colour, fontsize=7, ha="center", va="center")
    axes.set_xticks(range(len(columns)), list(map(_short, columns)), rotation=90, parse_math=False)
    axes.set_yticks(range(len(names)), list(map(_short, names)), parse_math=False)
    axes.set(
        ylabel="true class", title="The label of each true segment's best detection, at tIoU 0.5"
    )


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…"


def _save(figure: "Figure", path: Path) -> None:
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix[1:].lower() or "png", dpi=150)
    write_output(path, image.getvalue())
