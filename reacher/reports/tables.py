"""Evaluations, Table I, and lists of runs and cells, as grids."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from reacher.config import EnvConfig
from reacher.evaluation.results import Evaluation
from reacher.evaluation.subjects import settings_text, unusual_settings
from reacher.paper.table import PaperTable, is_the_papers
from reacher.region import Box
from reacher.reports.grid import MISSING, Grid, percent, with_interval
from reacher.sim.metric import Metric

if TYPE_CHECKING:
    from reacher.study.resuming import Work

Summary = dict[str, Any]


_BRIEF_METRICS = ("final_error",)


def metric_text(metric: Metric, value: float | None) -> str:
    if value is None or metric.unit == "share":
        return percent(value)
    return f"{metric.scale * value:.{metric.digits}f}"


def demonstration_notes(count: int) -> list[str]:
    return [f"Training began with {count:,} scripted demonstrations."] if count else []


def settings_note(changed: Mapping[str, Any], env: EnvConfig) -> str:
    """What a test changed from training, and then what else differs from the stock task."""
    rest = unusual_settings(env).items()
    kept = {key: value for key, value in rest if key not in changed}
    parts = [f"{settings_text(changed)}, changed for this test"] if changed else []
    parts += [f"{settings_text(kept)}, as trained"] if kept else []
    return f"Settings: {'; '.join(parts) or 'the defaults'}."


def goal_notes(evaluation: Evaluation) -> list[str]:
    """Where the goals lay, and how they were read."""
    task, given = evaluation.trial.task, evaluation.trial.goals
    if given is None:
        return [f"{evaluation.region} ({task.placement}): {task.box}"]
    notes, read = [], given.source
    if read:
        moved = f", moved by {read['offset']} m" if any(read["offset"]) else ""
        notes.append(
            f"{read['file']}: columns {', '.join(read['columns'])} in {read['unit']}{moved}."
        )
        if given.moving:
            notes.append(f"The path lasts {read['seconds']:g} s, timed by {read['times']}.")
        if read["gaps"]:
            notes.append(f"Frames left out because they hold no position: {read['gaps']:,}.")
    count = len(given.points)
    notes.append(f"The goals span {Box(given.points.min(axis=0), given.points.max(axis=0))}")
    if far := task.out_of_reach(given.points).sum():
        notes.append(
            f"Out of the arm's reach: {far:,} of {count:,}. The gripper starts at "
            f"{np.round(task.start, 3).tolist()} m; see --offset, --unit and --columns."
        )
    if evaluation.sample_size < evaluation.trial.episodes:
        notes.append("Intervals count each goal once, however often it is repeated.")
    return notes


def evaluation_grid(evaluations: Sequence[Evaluation], brief: bool = False) -> Grid:
    summaries, trial = [each.summary() for each in evaluations], evaluations[0].trial
    rows = [["episodes", *(f"{s['episodes']:,}" for s in summaries)]]
    for name in ("hit", "held"):
        cells = (with_interval(s[name], s[f"{name}_interval"]) for s in summaries)
        rows.append([f"{name} % [95% interval]", *cells])
    if not brief:
        steps = (s["steps_to_hit"] for s in summaries)
        rows.append(["steps to first hit, median", *(f"{s:.1f}" if s else MISSING for s in steps)])
    for metric in evaluations[0].metrics:
        if not brief or metric.name in _BRIEF_METRICS or metric in trial.task.metrics:
            rows.append([metric.title, *(metric_text(metric, s[metric.name]) for s in summaries)])
    held = "episodes stop there" if trial.until_hit else "held: at the last step"
    notes = [f"Hit: {trial.task.success_text} at any step; {held}."]
    notes += [note for each in evaluations for note in goal_notes(each)]
    notes.append(settings_note(evaluations[0].settings, trial.task.env))
    notes += demonstration_notes(evaluations[0].demonstrations)
    header = [evaluations[0].policy, *(evaluation.region for evaluation in evaluations)]
    return Grid(header, rows, notes)


def group_grids(evaluation: Evaluation) -> list[Grid]:
    """The task's own measures for each kind of episode."""
    task, grids = evaluation.trial.task, []
    shown = [metric for metric in evaluation.metrics if metric in task.metrics]
    success = "hit" if evaluation.trial.until_hit else "held"
    for grouping in task.groupings:
        groups = evaluation.measures_by(grouping)
        rows = [
            ["episodes", *(f"{each['episodes']:,}" for each in groups.values())],
            [f"{success} %", *(percent(each[success]) for each in groups.values())],
            *(
                [m.title, *(metric_text(m, each[m.name]) for each in groups.values())]
                for m in shown
            ),
        ]
        grids.append(Grid([f"{evaluation.region}, by {grouping.name}", *groups], rows))
    return grids


def evaluation_text(evaluations: Sequence[Evaluation]) -> str:
    grids = [evaluation_grid(evaluations), *(g for each in evaluations for g in group_grids(each))]
    return "\n".join(grid.text() for grid in grids)


def _table_notes(table: PaperTable) -> list[str]:
    """What each column is. Columns that were tested alike share their notes."""
    notes, own = ["Figures are hit %."] * (len(table.columns) > 1), {}
    for name, results in table.columns.items():
        shown = max(result.demonstrations for result in results)
        tested = settings_note(results[0].settings, results[0].trial.task.env)
        own[name] = [tested, *demonstration_notes(shown)]
        if len(table.columns) == 1:
            notes.append(f"{'Policies' if results[1:] else 'Policy'}: {', '.join(table.scored)}")
        elif results[1:]:
            notes.append(f"{name}: the mean of {len(results)} seeds.")
    first = next(iter(own.values()))
    if all(each == first for each in own.values()):
        return notes + first
    return notes + [f"{name}: {' '.join(each)}" for name, each in own.items()]


def paper_grid(table: PaperTable) -> Grid:
    task = table.task
    columns: list[tuple[str, Callable[[Summary], str]]] = [
        ("row", lambda row: str(row["row"])),
        ("region (m)", lambda row: row["region"]),
        ("episodes", lambda row: f"{row['episodes']:,}"),
    ]

    def share(key: str, within: str = "") -> Callable[[Summary], str]:
        return lambda row: percent((row[within] if within else row)[key], 2)

    def span(row: Summary) -> str:
        return f"{percent(row['hit_min'], 2)} to {percent(row['hit_max'], 2)}"

    if len(table.columns) > 1:
        columns += [(name, share(name, "columns")) for name in table.columns]
    elif len(table.scored) > 1:
        columns += [("mean hit %", share("hit")), ("range %", span)]
    else:
        columns.append(("hit %", share("hit")))
    columns += [(f"{name} %", share(name)) for name in table.yardsticks]
    if is_the_papers(task.env):
        columns.append(("published %", share("paper")))
    for key, title in (("buried", "buried %"), ("met_at_start", "met at start %")):
        if any(row[key] for row in table.rows):
            columns.append((title, share(key)))
    rule = f"{task.success_text} at any of {task.env.episode_steps} steps"
    if table.rows[0]["hit"] is None:
        rule = "at any step, by each column's own settings, which differ"
    notes = [
        *_table_notes(table),
        f"Success is a hit: {rule}. Buried goals count as misses.",
        f"Anchor: {task.placement}. The largest box spans {task.box}.",
    ]
    if is_the_papers(task.env):
        notes.append("Published: the paper's own figures. It does not say where its boxes sat.")
    rows = [[show(row) for _, show in columns] for row in table.rows]
    header = [title for title, _ in columns]
    return Grid(header, rows, notes, labels=2, fits_page=len(table.columns) > 1)


def runs_grid(runs: Sequence[Summary]) -> Grid:
    names = ["run", "status", "task", "region", "algorithm", "seed", "steps", "seconds"]
    shown = (
        {**run, "seconds": f"{run['seconds']:.1f}"} if "seconds" in run else run for run in runs
    )
    rows = [[str(run.get(name, MISSING)) for name in names] for run in shown]
    notes = [run["error"] for run in runs if "error" in run]
    for run in runs:
        notes += [f"{run['run']}: {n}" for n in demonstration_notes(run.get("demonstrations", 0))]
    return Grid(names, rows, notes, labels=5)


def work_grid(work: Sequence["Work"]) -> Grid:
    rows = [
        [
            cell.variant,
            action,
            MISSING if cell.yardstick else str(cell.seed),
            MISSING if cell.yardstick else f"{cell.config.train.steps:,}",
            f"{tests} of {len(cell.tests)}",
        ]
        for cell, action, tests in work
    ]
    count = Counter(each.action for each in work)
    total = (
        f"{len(rows):,} cells, all valid: {count['train']:,} to train, {count['test']:,} only to "
        f"test, {count['skip']:,} to skip. Tests to run: {sum(each.tests for each in work):,}."
    )
    return Grid(["variant", "to do", "seed", "steps", "tests to run"], rows, [total], labels=2)
