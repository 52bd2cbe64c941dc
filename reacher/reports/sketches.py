"""Episodes from above: the room, the way that the robot went, and where things went wrong."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reacher.reports.style import new_figure, series
from reacher.sim.sketch import Sketch

_COLUMNS = 4
_FILLS = ("0.75", "#8fc7c2")
_ARROW_METRES = 0.55


def from_above(sketches: Mapping[str, Sketch]) -> Figure:
    columns = min(_COLUMNS, len(sketches))
    rows, (width, depth) = math.ceil(len(sketches) / columns), next(iter(sketches.values())).size
    figure = new_figure(10, 0.7 + rows * (0.45 + 8.8 / columns * min(depth / width, 1.5)))
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (title, sketch) in zip(panels, sketches.items(), strict=False):
        _draw(axes, sketch)
        axes.set_title(title, fontsize=9)
    for axes in panels[len(sketches) :]:
        axes.remove()
    labelled = (axes.get_legend_handles_labels() for axes in figure.axes)
    legend = {label: each for pair in labelled for each, label in zip(*pair, strict=True)}
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=len(legend))
    figure.supylabel("metres", fontsize=9)
    return figure


def _draw(axes: Axes, sketch: Sketch) -> None:
    for number, (label, outlines) in enumerate(sketch.solids.items()):
        for outline in outlines:
            axes.fill(*outline.T, color=_FILLS[number % len(_FILLS)], linewidth=0, label=label)
    for number, (label, points) in enumerate(sketch.lines.items()):
        style: dict[str, Any] = series(number) | {"marker": "", "linewidth": 1 if number else 1.8}
        axes.plot(*points.T, label=label, **style)
    for (label, poses), marker in zip(sketch.poses.items(), "o*s^", strict=False):
        axes.plot(*poses[:, :2].T, marker, color="black", label=label)
        for x, y, heading in poses:
            tip = (x + _ARROW_METRES * np.cos(heading), y + _ARROW_METRES * np.sin(heading))
            axes.annotate("", tip, (x, y), arrowprops={"arrowstyle": "->", "shrinkA": 0})
    for (label, points), marker in zip(sketch.faults.items(), "xD+v", strict=False):
        if len(points):
            axes.plot(
                *points.T, marker, color="#d00000", fillstyle="none", markersize=8, label=label
            )
    axes.set(xlim=(0, sketch.size[0]), ylim=(0, sketch.size[1]), aspect="equal")
    axes.grid(False)
    axes.spines[:].set_visible(True)
