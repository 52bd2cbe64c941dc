"""The figures of a search."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from reacher.reports.style import SMALL, legend_below, new_figure, series
from reacher.tuning.folder import Search


def history(search: Search) -> Figure | None:
    objective, scale = search.record.file.objective, 1 if search.target else 100
    rows = [row for row in search.trials if row["score"] is not None]
    if not rows:
        return None
    figure = new_figure(7, 3.4)
    axes = figure.subplots()
    for index, status in enumerate(("complete", "pruned", "running")):
        points = [(row["trial"], scale * row["score"]) for row in rows if row["status"] == status]
        if not points:
            continue
        trials, scores = np.array(points).T
        axes.plot(trials, scores, label=status, **series(index))[0].set_linestyle("")
        if status == "complete":
            best = (np.minimum if search.target else np.maximum).accumulate(scores)
            ends = [*trials, len(search.trials)], [*best, best[-1]]
            axes.step(*ends, where="post", color="0.4", lw=1, zorder=1, label="best so far")
    if failed := [row["trial"] for row in search.trials if row["status"] == "failed"]:
        on_the_axis = axes.get_xaxis_transform()
        axes.plot(
            failed, [0] * len(failed), "kx", label="failed", transform=on_the_axis, clip_on=False
        )
    measured = f"steps to {100 * search.target:g}% {{}}" if search.target else "{} (%)"
    axes.set(xlabel="trial", ylabel=f"{measured.format(objective.measure)}, validation goals")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_below(figure, axes, columns=5)
    return figure


def importance(shares: Mapping[str, float]) -> Figure | None:
    if not shares:
        return None
    figure = new_figure(7, 0.8 + 0.28 * len(shares))
    axes = figure.subplots()
    bars = axes.barh(list(shares), [100 * s for s in shares.values()], color=series(0)["color"])
    axes.bar_label(bars, fmt="{:.0f}", padding=2, fontsize=SMALL)
    axes.invert_yaxis()
    axes.set_xlabel("importance (%)")
    return figure
