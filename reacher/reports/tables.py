"""Evaluations, Table I, and lists of runs and cells, as grids."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from reacher.config import EnvConfig
from reacher.evaluation.paper_table import PaperTable
from reacher.evaluation.results import Evaluation
from reacher.evaluation.subjects import changed_settings, settings_text
from reacher.region import Box
from reacher.reports.grid import MISSING, Grid, percent, with_interval

if TYPE_CHECKING:
    from reacher.study.plan import Plan

Summary = dict[str, Any]


def _number(key: str, digits: int, scale: float = 1) -> Callable[[Summary], str]:
    return lambda summary: MISSING if summary[key] is None else f"{scale * summary[key]:.{digits}f}"


_EVALUATION_ROWS: dict[str, Callable[[Summary], str]] = {
    "episodes": lambda s: f"{s['episodes']:,}",
    "hit % [95% interval]": lambda s: with_interval(s["hit"], s["hit_interval"]),
    "held % [95% interval]": lambda s: with_interval(s["held"], s["held_interval"]),
    "final error, median mm": _number("final_error", 1, 1000),
    "steps to first hit, median": _number("steps_to_hit", 1),
    "buried goals %": lambda s: percent(s["buried"]),
    "goals out of reach %": lambda s: percent(s["out_of_reach"]),
    "met at the start %": lambda s: percent(s["met_at_start"]),
    "path / straight line, median": _number("path_ratio", 2),
    "peak speed m/s": _number("peak_speed", 2),
    "touched the table %": lambda s: percent(s["touched_table"]),
}
_BRIEF_ROWS = ("episodes", "hit", "held", "final error", "touched")


def settings_note(changed: Mapping[str, Any], env: EnvConfig) -> str:
    """What a test changed from training, and then what else differs from the stock task."""
    rest = changed_settings(EnvConfig(), env).items()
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
    summaries = [evaluation.summary() for evaluation in evaluations]
    shown = (row for row in _EVALUATION_ROWS.items() if not brief or row[0].startswith(_BRIEF_ROWS))
    rows = [[name, *map(show, summaries)] for name, show in shown]
    trial = evaluations[0].trial
    held = "episodes stop there" if trial.until_hit else "held: at the last step"
    notes = [f"Hit: within {100 * trial.task.env.tolerance:g} cm at any step; {held}."]
    notes += [note for each in evaluations for note in goal_notes(each)]
    notes.append(settings_note(evaluations[0].settings, trial.task.env))
    header = [evaluations[0].policy, *(evaluation.region for evaluation in evaluations)]
    return Grid(header, rows, notes)


def paper_grid(table: PaperTable) -> Grid:
    several, task = len(table.scored) > 1, table.task
    columns: dict[str, Callable[[Summary], str]] = {
        "row": lambda row: str(row["row"]),
        "region (m)": lambda row: row["region"],
        "episodes": lambda row: f"{row['episodes']:,}",
        "mean hit %" if several else "hit %": lambda row: percent(row["hit"], 2),
    }
    if several:
        columns["range %"] = lambda r: f"{percent(r['hit_min'], 2)} to {percent(r['hit_max'], 2)}"

    def share(key: str) -> Callable[[Summary], str]:
        return lambda row: percent(row[key], 2)

    columns |= {f"{name} %": share(name) for name in table.yardsticks}
    if task.in_paper:
        columns["paper %"] = share("paper")
    for key, title in (("buried", "buried %"), ("met_at_start", "met at start %")):
        if any(row[key] for row in table.rows) and (key == "buried" or task.has_object):
            columns[title] = share(key)
    notes = [
        f"{'Policies' if several else 'Policy'}: {', '.join(table.scored)}",
        settings_note(table.rows[0]["settings"], task.env),
        f"Success is a hit: within {100 * task.env.tolerance:g} cm at any of "
        f"{task.env.episode_steps} steps. Buried goals count as misses.",
        f"Anchor: {task.placement}. The largest box spans {task.box}.",
    ]
    if task.in_paper:
        notes.append("The paper does not say where its boxes sat.")
    rows = [[show(row) for show in columns.values()] for row in table.rows]
    return Grid(list(columns), rows, notes, labels=2)


def runs_grid(runs: Sequence[Summary]) -> Grid:
    names = ["run", "status", "task", "region", "algorithm", "seed", "steps", "seconds"]
    shown = (
        {**run, "seconds": f"{run['seconds']:.1f}"} if "seconds" in run else run for run in runs
    )
    rows = [[str(run.get(name, MISSING)) for name in names] for run in shown]
    return Grid(names, rows, [run["error"] for run in runs if "error" in run], labels=5)


def plan_grid(plan: "Plan") -> Grid:
    rows = [
        [cell.variant, MISSING, MISSING, str(len(cell.tests))]
        if cell.yardstick
        else [cell.variant, str(cell.seed), f"{cell.config.train.steps:,}", str(len(cell.tests))]
        for cell in plan.cells
    ]
    return Grid(["variant", "seed", "steps", "tests"], rows, [f"{len(rows):,} cells, all valid."])
