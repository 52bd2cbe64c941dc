"""A study's statistics as grids."""

from collections.abc import Callable, Iterable
from statistics import fmean, median

from reacher.evaluation.subjects import settings_text
from reacher.paper.table import paper_figures
from reacher.reports.grid import MISSING, Grid, percent, with_interval
from reacher.study.folder import Study
from reacher.study.statistics import (
    MIN_SEEDS,
    Group,
    group_results,
    interquartile_mean,
    mean,
    probability_better,
)
from reacher.study.testing import TestKey

Groups = dict[str, dict[TestKey, Group]]


def all_tests(groups: Groups) -> list[TestKey]:
    return list(dict.fromkeys(test for tests in groups.values() for test in tests))


def labeller(tests: Iterable[TestKey]) -> Callable[[TestKey], str]:
    """Names a test by the parts in which it differs from the others."""
    varies = [len(set(values)) > 1 for values in zip(*tests, strict=True)]
    shown = varies if any(varies) else [False, True, False]
    return lambda test: ", ".join(part for part, show in zip(test, shown, strict=True) if show)


def gaps(group: Group) -> str:
    return ", ".join(f"{count} {status}" for status, count in sorted(group.missing.items()))


def settings_of(study: Study, variant: str, test: TestKey) -> str:
    """What the test changes in the variant's env."""
    conditions = study.conditions.get(variant)
    return conditions.tests[test.name] if conditions else MISSING


def _flagged(text: str, group: Group) -> str:
    return f"{text} ({gaps(group)})" if gaps(group) else text


def _notes(study: Study, groups: Groups) -> list[str]:
    notes = [
        f"{study.measure.title()} %, {study.record.episodes:,} episodes a test. "
        "Brackets: bootstrap 95% interval over seeds."
    ]
    anchors = {test.anchor for test in all_tests(groups)}
    if len(anchors) == 1:
        notes.append(f"Anchor: {anchors.pop()}.")
    envs = {variant: conditions.env for variant, conditions in study.conditions.items()}
    if len(set(envs.values())) > 1:
        notes += [f"{variant} has {env}." for variant, env in envs.items() if env]
    elif shared := next(iter(envs.values()), ""):
        notes.append(f"Every variant has {shared}.")
    shown = {
        row["variant"]: row["demonstrations"] for row in study.results if row["demonstrations"]
    }
    notes += [
        f"{name} began with {count:,} scripted demonstrations." for name, count in shown.items()
    ]
    trained = (g for tests in groups.values() for g in tests.values() if g.values("seed"))
    if any(len(group.finished) < MIN_SEEDS for group in trained):
        notes.append(f"Too few seeds for an interval where none is shown: it takes {MIN_SEEDS}.")
    faults = (f"{r['run']} {r['status']}: {r['error']}" for r in study.results if r["error"])
    return notes + list(dict.fromkeys(faults))


def means_grid(study: Study) -> Grid:
    """A row for each variant and test."""
    groups = group_results(study)
    label = labeller(all_tests(groups))
    rows = []
    for variant, tests in groups.items():
        for test, group in tests.items():
            values = group.values(study.measure)
            cell = with_interval(*mean(values)) if values else MISSING
            names = [variant, label(test), settings_of(study, variant, test)]
            rows.append([*names, str(len(values)), _flagged(cell, group)])
    header = ["variant", "test", "test-time settings", "seeds", "mean"]
    return Grid(header, rows, _notes(study, groups), labels=3)


def _published(study: Study, test: TestKey) -> str:
    hits = paper_figures(test.region) if study.record.in_paper else []
    return " to ".join(dict.fromkeys(map(percent, (min(hits), max(hits))))) if hits else MISSING


def success_grid(study: Study) -> Grid:
    """As a paper has it: a row for each test, and a column for each variant."""
    groups = group_results(study)
    tests = all_tests(groups)
    label = labeller(tests)

    def cell(group: Group) -> str:
        values = group.values(study.measure)
        return _flagged(with_interval(*mean(values)) if values else MISSING, group)

    rows = [[label(t), *(cell(own.get(t, Group())) for own in groups.values())] for t in tests]
    only_boxes = all(label(test) == test.region for test in tests)
    header = ["region (m)" if only_boxes else "test", *groups]
    published = [_published(study, test) for test in tests]
    if study.measure == "hit" and set(published) != {MISSING}:
        header.append("published")
        rows = [[*row, figures] for row, figures in zip(rows, published, strict=True)]
    changes = (
        f"Test {test.name}: {settings}."
        for variant, own in groups.items()
        for test in own
        if (settings := settings_of(study, variant, test)) not in (settings_text({}), MISSING)
    )
    return Grid(header, rows, [*_notes(study, groups), *dict.fromkeys(changes)], fits_page=True)


def statistics_grid(study: Study) -> Grid:
    """`means_grid`, with the other statistics beside it."""
    grid, groups = means_grid(study), group_results(study)
    baseline = next(iter(groups))
    in_order = ((v, test, group) for v, tests in groups.items() for test, group in tests.items())
    for row, (variant, test, group) in zip(grid.rows, in_order, strict=True):
        values = group.values(study.measure)
        others = groups[baseline].get(test, Group()).values(study.measure)
        compared = variant != baseline and values and others
        row += [
            with_interval(*interquartile_mean(values)) if values else MISSING,
            with_interval(*probability_better(values, others)) if compared else MISSING,
            _published(study, test),
            " ".join(map(percent, values)),
        ]
    grid.header += ["interquartile mean", f"P(beats {baseline}) %", "published hit", "each seed"]
    return grid


def metrics_grid(study: Study) -> Grid:
    """The mean over seeds of every other measure."""
    groups = group_results(study)
    label, rows = labeller(all_tests(groups)), []
    names = [name for name in study.measures if name != study.measure]
    for variant, tests in groups.items():
        for test, group in tests.items():
            means = (f"{fmean(v):.4g}" if (v := group.values(name)) else MISSING for name in names)
            rows.append([variant, label(test), *means])
    notes = ["Means over seeds, in the units of results.csv: shares from 0 to 1, metres, seconds."]
    return Grid(["variant", "test", *names], rows, notes, labels=2)


def cost_grid(study: Study) -> Grid:
    """What training took. A seed that never got to 95% counts as slower than every other."""
    groups, rows = group_results(study), []
    for variant, tests in groups.items():
        group = next(iter(tests.values()))
        if not group.values("steps") and not gaps(group):
            continue  # A yardstick.
        cells = []
        for column, style in (("steps", ",.0f"), ("seconds", ".1f")):
            for name in (column, f"{column}_to_95"):
                values = [row[name] or float("inf") for row in group.finished]
                middle = median(values) if values else float("inf")
                cells.append(MISSING if middle == float("inf") else format(middle, style))
        reached = f"{len(group.values('steps_to_95'))} of {len(group.finished)}"
        rows.append([variant, _flagged(reached, group), *cells])
    header = ["variant", "seeds at 95%", "steps", "steps to 95%", "seconds", "seconds to 95%"]
    return Grid(header, rows, ["Medians over seeds. 95% is read off each learning curve."])
