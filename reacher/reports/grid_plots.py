"""Success against a study's numeric grid keys: lines for one, heat maps for two."""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from reacher.reports.grid import percent, with_times
from reacher.reports.sheet import MOST_COLUMNS, WIDTH, Sheet
from reacher.reports.study_plots import (
    MAX_SHOWN,
    band,
    fit_percentages,
    shade,
    spread_note,
    state_settings,
)
from reacher.reports.study_tables import Groups, all_tests, labeller
from reacher.reports.style import LINE_INCHES, SMALL, new_figure, wrapped
from reacher.study.folder import Study

MAX_PANELS = 12
MAX_TICKS = 8


class Families(NamedTuple):
    """Variants that differ only in these keys."""

    keys: list[str]
    members: dict[str, dict[tuple[float, ...], str]]
    """For each family, its variants by their values of the keys."""
    constant: list[str]
    """The variants that no key reaches: yardsticks and listed runs."""

    def values(self, key: int) -> list[float]:
        return sorted({point[key] for own in self.members.values() for point in own})


def families(study: Study) -> Families:
    """Along the first two numeric keys. A point of the grid is in its variant's name."""
    entries = {entry.variant: entry for entry in study.record.cells}
    points = {
        name: {k: v for k, v in e.settings.items() if f", {k}=" in f", {name}" and v != ""}
        for name, e in entries.items()
    }
    seen: dict[str, set[int | float | str]] = {}
    for key, value in (pair for point in points.values() for pair in point.items()):
        seen.setdefault(key, set()).add(value)
    keys = [k for k, own in seen.items() if len(own) > 1 and str not in set(map(type, own))][:2]
    found = Families(keys, {}, [])
    for name, point in points.items():
        if point.keys() >= set(keys):
            rest = (part for part in name.split(", ") if part.partition("=")[0] not in keys)
            family = found.members.setdefault(", ".join(rest) or study.record.name, {})
            family[tuple(float(point[key]) for key in keys)] = name
        else:
            found.constant.append(name)
    return found


def against_the_grid(study: Study, groups: Groups) -> Figure | None:
    found = families(study)
    if not found.keys or not any(g.finished for tests in groups.values() for g in tests.values()):
        return None
    return (_lines if len(found.keys) == 1 else _maps)(study, groups, found)


def _lines(study: Study, groups: Groups, found: Families) -> Figure:
    tests, places = all_tests(groups)[:MAX_PANELS], found.values(0)
    level = {name: {(at,): name for at in places} for name in found.constant}
    lines = dict(list((found.members | level).items())[:MAX_SHOWN])
    titles = [with_times(title) for title in map(labeller(tests), tests)]
    sheet, drawn = Sheet(list(lines), titles, spread_note("Bands", groups)), list[float]()
    for axes, panel, line, style, _ in sheet.slots():
        own = ((at, groups[name].get(tests[panel])) for (at,), name in sorted(lines[line].items()))
        points = {at: group.values(study.measure) for at, group in own if group and group.finished}
        if points:
            middle, (low, high) = band(points.values())
            axes.plot(list(points), middle, **style)
            axes.fill_between(list(points), low, high, color=style["color"], alpha=0.15, lw=0)
            drawn += [*low, *high]
        if 0 < 10 * places[0] <= places[-1] and np.median(places) < 0.9 * np.mean(places):
            axes.set_xscale("log")
            axes.minorticks_off()
        ticks = _few(places, MAX_TICKS if len(tests) == 1 else 5)
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks], fontsize=SMALL)
    fit_percentages(sheet.figure.axes[0], drawn or [0, 100])
    sheet.label(found.keys[0], f"{study.measure} (%)")
    state_settings(sheet.figure, study, groups, tests)
    return sheet.figure


def _few(values: list[float], most: int) -> list[float]:
    return values[:: math.ceil(len(values) / most)]


def _maps(study: Study, groups: Groups, found: Families) -> Figure:
    tests, (down, across) = all_tests(groups), map(found.values, (0, 1))
    panels = [(family, test) for family in found.members for test in tests][:MAX_PANELS]
    columns = min(len(panels), MOST_COLUMNS, max(1, 12 // len(across)))
    rows, label = math.ceil(len(panels) / columns), labeller(tests)
    named = len(found.members) > 1
    titles = [
        wrapped(with_times(f"{family}: " * named + label(test)), 85 // columns)
        for family, test in panels
    ]
    height = 0.9 + 0.3 * min(len(down), 12) + LINE_INCHES * max(t.count("\n") for t in titles)
    figure = new_figure(min(WIDTH, 2.5 + 0.7 * len(across) * columns), rows * height + 0.2)
    for number, ((family, test), title) in enumerate(zip(panels, titles, strict=True), 1):
        axes, means = (
            figure.add_subplot(rows, columns, number),
            np.full((len(down), len(across)), np.nan),
        )
        texts = {}
        for (y, x), name in found.members[family].items():
            if test in groups[name] and (values := groups[name][test].values(study.measure)):
                at = down.index(y), across.index(x)
                means[at] = np.mean(values)
                texts[at] = percent(means[at])
        image = shade(axes, means, texts if max(means.shape) <= 12 else {})
        for axis, own in ((axes.yaxis, down), (axes.xaxis, across)):
            ticks = _few(own, 12)
            axis.set_ticks(list(map(own.index, ticks)), [f"{t:g}" for t in ticks], fontsize=SMALL)
        axes.invert_yaxis()
        axes.set_title(title, fontsize=9)
        axes.set(xlabel=found.keys[1], ylabel="" if (number - 1) % columns else found.keys[0])
    figure.colorbar(image, ax=figure.axes, label=f"mean {study.measure} (%)", aspect=15 * rows)
    state_settings(figure, study, groups, list(dict.fromkeys(test for _, test in panels)))
    return figure
