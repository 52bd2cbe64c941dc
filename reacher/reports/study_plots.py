"""The figures of any study."""

import math
import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reacher.evaluation.subjects import settings_text
from reacher.paper.table import paper_figures
from reacher.region import Region
from reacher.reports.grid import percent, with_times
from reacher.reports.sheet import Sheet
from reacher.reports.study_tables import Groups, all_tests, gaps, labeller, settings_of
from reacher.reports.style import COLOUR_MAP, LINE_INCHES, SMALL, inches, new_figure, wrapped
from reacher.study.cell import curve_column
from reacher.study.folder import Study
from reacher.study.statistics import MIN_SEEDS, mean
from reacher.study.testing import TestKey

MAX_SHOWN = 30
"""Variants, or tests, in one figure. The tables have them all."""
MAX_CURVE_POINTS = 60
PUBLISHED = "published in Table I of Gandana et al."
_BOX = re.compile(r"[\d.]+x[\d.]+x[\d.]+")


def shown(groups: Groups) -> Groups:
    return dict(islice(groups.items(), MAX_SHOWN))


def band(samples: Iterable[list[float]]) -> tuple[np.ndarray, np.ndarray]:
    """Means in percent, and their intervals, or with too few seeds their ranges."""
    estimates = [(mean(values), values) for values in samples]
    spans = [each.interval or (min(values), max(values)) for each, values in estimates]
    return 100 * np.array([each.value for each, _ in estimates]), 100 * np.array(spans).T


def spread_note(marks: str, groups: Groups) -> str:
    counts = {len(group.finished) for tests in groups.values() for group in tests.values()} - {0, 1}
    if not counts:
        return "One seed each."
    seeds = f"{min(counts)} seeds" if len(counts) == 1 else "seeds"
    spread = "their range" if max(counts) < MIN_SEEDS else "bootstrap 95% interval"
    mixed = min(counts) < MIN_SEEDS <= max(counts)
    return f"Means over {seeds}. {marks}: {spread}" + (
        f", or the range of under {MIN_SEEDS} seeds." if mixed else "."
    )


def fit_percentages(axes: Axes, values: Iterable[float]) -> None:
    """Show the span that the data has, and no less than ten points."""
    low, high = min(values := list(values)), max(values)
    low = max(0, min(low, high - 10))
    high = max(high, low + 10)
    axes.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))


def state_settings(figure: Figure, study: Study, groups: Groups, tests: list[TestKey]) -> None:
    """Say above the figure what its tests change, and make room for that."""
    pairs = ((t.name, settings_of(study, v, t)) for t in tests for v in groups if t in groups[v])
    changing = dict.fromkeys(pair for pair in pairs if pair[1] != settings_text({}))
    width, height = figure.get_size_inches()
    lines = (wrapped(": ".join(pair), int(14 * width)) for pair in islice(changing, MAX_SHOWN))
    if text := "\n".join(lines):
        figure.suptitle(text, fontsize=SMALL)
        figure.set_size_inches(width, height + LINE_INCHES * (text.count("\n") + 1))


def _curve(study: Study, variant: str) -> tuple[str, dict[float, list[float]]]:
    """What the variant's curve is of, and the seeds' values at each step."""
    by_step: dict[float, list[float]] = {}
    column = "success_rate"
    for progress in (run.progress() for run in study.runs(variant)):
        column = curve_column(progress)
        for row in progress:
            if row[column] is not None:
                by_step.setdefault(row["steps"], []).append(row[column])
    if column == "success_rate":
        return "success in exploring episodes", by_step
    return with_times(column.replace("_", " in ", 1)), by_step


def learning_curves(study: Study, groups: Groups) -> Figure | None:
    found = {variant: curve for variant in groups if (curve := _curve(study, variant))[1]}
    kinds = {kind for kind, _ in found.values()}
    if not kinds:
        return None
    curves = {
        variant if len(kinds) == 1 else f"{variant} ({kind})": by_step
        for variant, (kind, by_step) in found.items()
    }
    sheet = Sheet(list(curves), [""], spread_note("Bands", groups))
    ends = [max(by_step) for by_step in curves.values()]
    for axes, _, line, style, _ in sheet.slots():
        by_step = curves[line]
        steps = sorted(by_step)[:: -math.ceil(len(by_step) / MAX_CURVE_POINTS)][::-1]
        middle, (low, high) = band(by_step[step] for step in steps)
        axes.plot(steps, middle, markevery=max(1, len(steps) // 8), **style)
        axes.fill_between(steps, low, high, color=style["color"], alpha=0.15, linewidth=0)
        axes.set(xscale="log" if max(ends) >= 5 * min(ends) else "linear", ylim=(-3, 103))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter("")
    sheet.label("environment steps", f"{kinds.pop() if len(kinds) == 1 else 'success'} (%)")
    return sheet.figure


def shade(axes: Axes, shares: np.ndarray, texts: dict[tuple[int, int], str]) -> Any:
    """A heat map, with a text in each of these rows and columns."""
    for (row, column), text in texts.items():
        colour = "white" if shares[row, column] < 0.55 else "black"
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=SMALL)
    return axes.imshow(100 * shares, cmap=COLOUR_MAP, vmin=0, vmax=100, aspect="auto")


def heat_map(study: Study, groups: Groups) -> Figure:
    tests = all_tests(groups)[:MAX_SHOWN]
    rows = [wrapped(variant, 64) for variant in groups]
    columns = [wrapped(with_times(name), 40) for name in map(labeller(tests), tests)]
    row_lines, column_lines = (max(t.count("\n") + 1 for t in each) for each in (rows, columns))
    longest = max(map(inches, columns))
    upright = column_lines > 1
    figure = new_figure(
        1.5 + max(map(inches, rows)) + max(0.6, LINE_INCHES * column_lines) * max(len(tests), 3),
        0.8 + longest * (1 if upright else 0.6) + LINE_INCHES * (row_lines + 1) * max(len(rows), 4),
    )
    axes, means, texts = figure.subplots(), np.full((len(groups), len(tests)), np.nan), {}
    for row, own in enumerate(groups.values()):
        for column, test in enumerate(tests):
            if test in own:
                values = own[test].values(study.measure)
                means[row, column] = np.mean(values) if values else np.nan
                share = percent(means[row, column]) if values else ""
                texts[row, column] = "\n".join(filter(None, [share, gaps(own[test])]))
    image = shade(axes, means, texts)
    slant = {"rotation": 90} if upright else {"rotation": 35, "ha": "right"}
    axes.set_xticks(range(len(tests)), columns, fontsize=SMALL, **slant)
    axes.set_yticks(range(len(rows)), rows, fontsize=SMALL)
    figure.colorbar(image, label=f"mean {study.measure} (%)", aspect=max(20, 2 * len(rows)))
    state_settings(figure, study, groups, tests)
    return figure


def success_by_size(study: Study, groups: Groups) -> Figure | None:
    """A panel for each anchor, under the first test settings. None without two 3-D boxes."""
    tests = all_tests(groups)
    boxes = [t for t in tests if t.name == tests[0].name and _BOX.fullmatch(t.region)][:MAX_SHOWN]
    # Boxes of one volume, such as a tall and a wide one, each get their own place.
    order = sorted({test.region for test in boxes}, key=lambda name: (_volume(name), name))
    groups = {
        v: own for v, own in groups.items() if any(t in own and own[t].finished for t in boxes)
    }
    if len(order) < 2 or not groups:
        return None
    anchors = list(dict.fromkeys(test.anchor for test in boxes))
    published = [(at, 100 * hit) for at, name in enumerate(order) for hit in paper_figures(name)]
    stars = {"color": "black", "marker": "*", "markersize": 7, "linestyle": ""}
    shared = {PUBLISHED: stars} if published and study.record.in_paper else {}
    sheet, drawn = Sheet(list(groups), anchors, spread_note("Bars", groups), shared), []
    for axes, panel, line, style, shift in sheet.slots():
        if line in shared:
            places, hits = np.array(published).T
            axes.plot(places + 0.6 * shift, hits, **style)
            drawn += [*hits]
            continue
        own = groups[line]
        here = (t for t in boxes if t.anchor == anchors[panel] and t in own and own[t].finished)
        if points := sorted((order.index(t.region), own[t].values("hit")) for t in here):
            places = np.array([place for place, _ in points]) + 0.6 * shift
            middle, spans = band(values for _, values in points)
            axes.plot(places, middle, linewidth=1, **style)
            axes.vlines(places, *spans, color=style["color"])
            drawn += [*spans.ravel()]
    crowded = len(order) * len(anchors) > 7
    slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if crowded else {}
    for axes in (axes for panels in sheet.panels for axes in panels):
        axes.set_xticks(range(len(order)), map(with_times, order), fontsize=SMALL, **slant)
        for place in range(1, len(order)):
            axes.axvline(place - 0.5, color="0.9", linewidth=0.8, zorder=0)
        axes.set_xlim(-0.5, len(order) - 0.5)
        fit_percentages(axes, drawn)
    sheet.label("box (m), by volume", "hit (%)")
    if crowded:
        sheet.figure.set_figheight(sheet.figure.get_figheight() + 0.5 * len(sheet.panels))
    state_settings(sheet.figure, study, groups, boxes)
    return sheet.figure


def _volume(name: str) -> float:
    region = Region.parse(name)
    return round(region.x * region.y * region.z, 9)
