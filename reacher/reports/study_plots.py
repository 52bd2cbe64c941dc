"""The figures of a study."""

import math
import re
import textwrap
from itertools import islice

import numpy as np
from matplotlib.figure import Figure

from reacher.evaluation.subjects import settings_text
from reacher.paper.table import PAPER_BOXES, paper_figures
from reacher.region import Region
from reacher.reports.grid import percent
from reacher.reports.study_tables import Groups, all_tests, gaps, labeller, settings_of
from reacher.reports.style import COLOUR_MAP, legend_below, new_figure, series
from reacher.study.cell import curve_column
from reacher.study.folder import Study
from reacher.study.statistics import mean
from reacher.study.testing import TestKey

MAX_SHOWN = 30
"""Variants, or tests, in one figure. The tables have them all."""
MAX_CURVE_POINTS = 60
_BOX = re.compile(r"[\d.]+x[\d.]+x[\d.]+")


def shown(groups: Groups) -> Groups:
    return dict(islice(groups.items(), MAX_SHOWN))


def _band(samples: list[list[float]]) -> tuple[np.ndarray, np.ndarray]:
    """Means in percent, and their intervals, or with too few seeds their ranges."""
    estimates = [mean(values) for values in samples]
    spans = [e.interval or (min(v), max(v)) for e, v in zip(estimates, samples, strict=True)]
    return 100 * np.array([estimate.value for estimate in estimates]), 100 * np.array(spans).T


def _state_settings(figure: Figure, study: Study, groups: Groups, tests: list[TestKey]) -> None:
    """Say above the figure what its tests change, and make room for that."""
    pairs = ((t.name, settings_of(study, v, t)) for t in tests for v in groups if t in groups[v])
    changing = dict.fromkeys(pair for pair in pairs if pair[1] != settings_text({}))
    width, height = figure.get_size_inches()
    lines = [
        line
        for name, settings in islice(changing, MAX_SHOWN)
        for line in textwrap.wrap(f"{name}: {settings}", int(14 * width))
    ]
    if lines:
        figure.suptitle("\n".join(lines), fontsize=8)
        figure.set_size_inches(width, height + 0.15 * len(lines))


def learning_curves(study: Study, groups: Groups) -> Figure:
    figure = new_figure(8, 4 + 0.05 * len(groups))
    axes, ends = figure.subplots(), []
    for index, variant in enumerate(groups):
        by_step: dict[float, list[float]] = {}
        for progress in (run.progress() for run in study.runs(variant)):
            column = curve_column(progress)
            for row in progress:
                if row[column] is not None:
                    by_step.setdefault(row["steps"], []).append(row[column])
        if not by_step:
            continue
        steps = sorted(by_step)[:: -math.ceil(len(by_step) / MAX_CURVE_POINTS)][::-1]
        middle, (low, high) = _band([by_step[step] for step in steps])
        style = series(index)
        axes.plot(steps, middle, label=variant, markevery=max(1, len(steps) // 8), **style)
        axes.fill_between(steps, low, high, color=style["color"], alpha=0.15, linewidth=0)
        ends.append(steps[-1])
    if ends and max(ends) >= 5 * min(ends):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="environment steps", ylabel="held (%)", ylim=(-3, 103))
    legend_below(figure, axes, columns=3)
    return figure


def heat_map(study: Study, groups: Groups) -> Figure:
    tests = all_tests(groups)[:MAX_SHOWN]
    label = labeller(tests)
    figure = new_figure(3.4 + 0.6 * max(len(tests), 3), 1.9 + 0.32 * len(groups))
    axes, means = figure.subplots(), np.full((len(groups), len(tests)), np.nan)
    for row, own in enumerate(groups.values()):
        for column, test in enumerate(tests):
            if test not in own:
                continue
            values = own[test].values(study.measure)
            means[row, column] = share = float(np.mean(values)) if values else np.nan
            text = "\n".join(filter(None, [percent(share) if values else "", gaps(own[test])]))
            colour = "white" if share < 0.55 else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
    image = axes.imshow(100 * means, cmap=COLOUR_MAP, vmin=0, vmax=100, aspect="auto")
    axes.set_xticks(range(len(tests)), map(label, tests), rotation=35, ha="right")
    axes.set_yticks(range(len(groups)), groups)
    figure.colorbar(image, label=f"mean {study.measure} (%)")
    _state_settings(figure, study, groups, tests)
    return figure


def success_by_size(study: Study, groups: Groups) -> Figure | None:
    """A panel for each anchor, under the first test settings. None without two 3-D boxes."""
    tests = all_tests(groups)
    boxes = [t for t in tests if t.name == tests[0].name and _BOX.fullmatch(t.region)]
    names = {test.region for test in boxes}
    if len(names) < 2:
        return None
    # Boxes of one volume, such as a tall and a wide one, each get their own place.
    order = sorted(names, key=lambda name: (_volume(name), name))
    anchors = list(dict.fromkeys(test.anchor for test in boxes))
    figure = new_figure(2.4 + 4.4 * len(anchors), 4.4 + 0.05 * len(groups))
    panels = figure.subplots(1, len(anchors), sharey=True, squeeze=False)[0]
    for axes, anchor in zip(panels, anchors, strict=True):
        for index, (variant, own) in enumerate(groups.items()):
            here = (t for t in boxes if t.anchor == anchor and t in own and own[t].finished)
            points = sorted((order.index(t.region), own[t].values("hit")) for t in here)
            if points:
                places, (middle, spans) = [p for p, _ in points], _band([v for _, v in points])
                axes.plot(places, middle, label=variant, **series(index))
                axes.vlines(places, *spans, color=series(index)["color"], alpha=0.6)
        known = [name for name in order if name in PAPER_BOXES and study.record.in_paper]
        paper = [(order.index(name), 100 * hit) for name in known for hit in paper_figures(name)]
        if paper:
            axes.plot(*np.array(paper).T, "k*", markersize=9, label="the paper's Table I")
        ticks = [f"{name}\n{_volume(name):.3f}" for name in order]
        axes.set_xticks(range(len(order)), ticks, fontsize=7.5)
        axes.set(xlabel="box (m) and its volume (m³)", title=anchor, ylim=(-3, 103))
    panels[0].set_ylabel("hit (%)")
    legend_below(figure, panels[0], columns=3)
    _state_settings(figure, study, groups, boxes)
    return figure


def _volume(name: str) -> float:
    region = Region.parse(name)
    return round(region.x * region.y * region.z, 9)
