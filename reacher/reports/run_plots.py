"""The figures of one run: its curves, its regions to scale, and where it fails."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from reacher.evaluation.results import Evaluation
from reacher.region import Box
from reacher.reports.style import COLOUR_MAP, legend_below, new_figure, series
from reacher.sim.task import Task

BIN_METRES = 0.05
_AXIS_LABELS = ("x, ahead of the robot (m)", "y, to its left (m)", "z, height (m)")
_HALO = [patheffects.withStroke(linewidth=3.5, foreground="white")]


def curves(progress: list[dict[str, Any]]) -> Figure:
    figure = new_figure(9, 3.4)
    reward, success = figure.subplots(1, 2, sharex=True)

    def draw(axes: Axes, column: str, scale: float, **style: Any) -> None:
        rows = [row for row in progress if row[column] is not None]
        axes.plot([row["steps"] for row in rows], [scale * row[column] for row in rows], **style)

    draw(reward, "reward", 1, **series(0))
    labels = {"success_rate": "exploring: ended at the goal", "hit_rate": "exploring: hit it"}
    labels |= {c: c.replace("_", " in ") for c in progress[0] if c.startswith("held_")}
    for index, (column, label) in enumerate(labels.items()):
        draw(success, column, 100, label=label, **series(index))
    reward.set(xlabel="environment steps", ylabel="return per episode", title="Reward")
    success.set(xlabel="environment steps", ylabel="episodes (%)", title="Success", ylim=(-3, 103))
    reward.set_xlim(left=0)
    legend_below(figure, success)
    return figure


def _outline(axes: Axes, box: Box, view: tuple[int, int], **style: Any) -> None:
    low, size = box.low[list(view)], (box.high - box.low)[list(view)]
    style.setdefault("fill", False)
    axes.add_patch(Rectangle((low[0], low[1]), size[0], size[1], **style))


def _label_view(axes: Axes, view: tuple[int, int], title: str) -> None:
    axes.set(
        xlabel=_AXIS_LABELS[view[0]], ylabel=_AXIS_LABELS[view[1]], title=title, aspect="equal"
    )


def regions(trained: Task, tested: Sequence[Task], arm: np.ndarray) -> Figure:
    figure = new_figure(9, 4.6)
    views = {"From above": (0, 1), "From the side": (0, 2), "From the front": (1, 2)}
    panels = figure.subplots(1, 3, width_ratios=(1, 1, 1.15))
    for axes, (title, view) in zip(panels, views.items(), strict=True):
        for name, solid in trained.furniture.items():
            _outline(axes, solid, view, fill=True, color="0.85", label=name)
        # The largest first and widest, so that shared edges show every box.
        for index, task in reversed(list(enumerate(tested))):
            style = series(index)
            _outline(
                axes,
                task.box,
                view,
                edgecolor=style["color"],
                linestyle=style["linestyle"],
                linewidth=1 + 0.45 * index,
                label=task.region_name,
            )
        training = {"edgecolor": "black", "hatch": "///", "linewidth": 1.5}
        _outline(axes, trained.box, view, label=f"training: {trained.region_name}", **training)
        axes.plot(*arm[:, view].T, "o-", color="0.3", linewidth=3, label="arm at the start")
        _label_view(axes, view, title)
    legend_below(figure, panels[0])
    return figure


def failure_maps(results: Mapping[str, tuple[Evaluation, Box]]) -> Figure:
    """A column for each named evaluation and its training region: top view over side view."""
    figure = new_figure(1.2 + 4.6 * len(results), 7.2)
    panels = figure.subplots(2, len(results), squeeze=False, height_ratios=(1, 1.1))
    for column, (name, (evaluation, trained)) in zip(panels.T, results.items(), strict=True):
        box, goals = evaluation.trial.task.box, evaluation.columns["goal"]
        furniture = evaluation.trial.task.furniture
        for axes, view, title in zip(column, ((1, 0), (1, 2)), ("above", "the front"), strict=True):
            edges = [_edges(box.low[axis], box.high[axis]) for axis in view]
            across, up = goals[:, view].T
            counts = np.histogram2d(across, up, edges)[0]
            hits = np.histogram2d(across, up, edges, weights=evaluation.hits)[0]
            share = np.ma.masked_where(counts == 0, 100 * hits / np.maximum(counts, 1))
            mesh = axes.pcolormesh(*edges, share.T, cmap=COLOUR_MAP, vmin=0, vmax=100)
            line = {"edgecolor": "black", "linewidth": 1.5, "path_effects": _HALO}
            for label, solid in furniture.items():
                _outline(axes, solid, view, linestyle="--", label=label, **line)
            _outline(axes, trained, view, label="training region", **line)
            _label_view(axes, view, f"{name}, from {title}")
            shown = [box, *furniture.values()]
            bottom = max(min(each.low[view[1]] for each in shown), box.low[view[1]] - 0.1)
            axes.set_ylim(bottom - 0.03, max(each.high[view[1]] for each in shown) + 0.03)
        # The robot is at the top, facing the reader, as in the view below.
        column[0].invert_yaxis()
    figure.colorbar(mesh, ax=panels, label="goals hit (%)", shrink=0.6)
    legend_below(figure, panels[0, 0])
    return figure


def _edges(low: float, high: float) -> np.ndarray:
    if high - low < BIN_METRES:
        return (low + high + np.array([-BIN_METRES, BIN_METRES])) / 2
    return np.linspace(low, high, round((high - low) / BIN_METRES) + 1)
