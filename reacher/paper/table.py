"""`table`: the paper's Table I, measured again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from reacher.config import EnvConfig, Overrides, parse_overrides
from reacher.config.keys import build_section
from reacher.config.loading import as_yaml
from reacher.errors import InputError
from reacher.evaluation.episodes import Trial
from reacher.evaluation.results import Evaluation
from reacher.evaluation.scoring import OnProgress, run_trials
from reacher.evaluation.subjects import (
    REWARD_KEYS,
    Evaluable,
    Subject,
    as_subject,
    changed_settings,
    yardstick_control,
)
from reacher.sim.streams import Purpose, Stream
from reacher.sim.task import Task


class PaperRow(NamedTuple):
    region: str
    episodes: int
    hit: float


# Table I of Gandana, Disu, Xie and Gu, in its order.
TABLE_I = (
    PaperRow("0.3x0.3x0.3", 1000, 1.0),
    PaperRow("0.3x0.3x0.3", 1000, 1.0),
    PaperRow("0.3x0.3x0.6", 1000, 1.0),
    PaperRow("0.3x0.3x0.6", 1000, 0.9451),
    PaperRow("0.3x0.6x0.3", 5000, 1.0),
    PaperRow("0.3x0.6x0.3", 5000, 1.0),
    PaperRow("0.6x0.6x0.6", 5000, 0.8696),
    PaperRow("0.6x0.6x0.6", 5000, 0.8151),
    PaperRow("0.6x1.1x0.6", 5000, 0.755),
    PaperRow("0.6x1.1x0.6", 5000, 0.71),
    PaperRow("0.3x0.3x0.3", 10000, 1.0),
    PaperRow("0.3x0.3x0.6", 10000, 0.9521),
    PaperRow("0.3x0.6x0.3", 10000, 1.0),
    PaperRow("0.6x0.6x0.6", 10000, 0.7381),
    PaperRow("0.6x1.1x0.6", 10000, 0.723),
)
PAPER_BOXES = tuple(dict.fromkeys(row.region for row in TABLE_I))


def is_the_papers(env: EnvConfig) -> bool:
    """Whether Table I is about this task."""
    return env.task == "reach"


def regions_for(task: Task) -> tuple[str, ...]:
    """The paper's boxes, or their footprints if the task's goals cannot leave the table."""
    if not task.flat_goals:
        return PAPER_BOXES
    return tuple(dict.fromkeys(box.rpartition("x")[0] for box in PAPER_BOXES))


def paper_figures(region: str) -> list[float]:
    """What the paper reports for a box, over the rows that repeat it."""
    return [row.hit for row in TABLE_I if row.region == region]


@dataclass(frozen=True)
class PaperTable:
    """`rows` is what `reacher table --json` prints."""

    rows: list[dict[str, Any]]
    scored: list[str]
    """The policies that `hit` is the mean of."""
    yardsticks: list[str]
    """The further columns."""
    task: Task
    """The first policy's task in the last and largest box."""


def table(
    policies: Evaluable | Sequence[Evaluable] = None,
    *,
    episodes: int | None = None,
    anchor: str | None = None,
    seed: int = 0,
    overrides: Overrides | None = None,
    scripted: bool | None = None,
    threads: int | None = None,
    on_progress: OnProgress | None = None,
) -> PaperTable:
    """Measure the 15 rows of Table I. Each row has its own goals, and episodes stop at the hit.

    Args:
        policies: One or more of what `evaluate` takes. All meet the same goals.
        episodes: For every row. None: the paper's counts, 84,000 in all.
        scripted: Add the scripted controller as a column. None: if a box has buried goals.
    """
    listed: Any = policies if isinstance(policies, list | tuple) else [policies]
    subjects = _distinctly_named([as_subject(policy) for policy in listed or [None]])
    scored = [subject for subject in subjects if not subject.yardstick] or subjects[:1]
    settings = parse_overrides(overrides, **{"env.anchor": anchor})
    if "env.region" in settings:
        raise InputError("the table's rows set env.region; use `reacher eval` for other regions")

    for subject in scored:
        subject.task(settings).require_regions("table")

    def trials(subject: Subject) -> list[Trial]:
        return [
            Trial(
                subject.task(settings | {"env.region": row.region}),
                Stream(Purpose.TESTING, seed, branch=number),
                row.episodes if episodes is None else episodes,
                until_hit=True,
            )
            for number, row in enumerate(TABLE_I, 1)
        ]

    leading = trials(scored[0])
    _require_comparable(scored, [trials(subject)[0].task for subject in scored])
    yardsticks = [subject for subject in subjects if subject not in scored]
    any_buried = any(_has_buried_goals(trial.task) for trial in leading)
    wanted = any_buried and _is_scripted(leading[0].task) if scripted is None else scripted
    if wanted and "scripted" not in (subject.name for subject in subjects):
        yardsticks.append(as_subject("scripted"))
    # Yardsticks face the first policy's task and robot, under the control that they know.
    usual = yardstick_control(scored[0].env)
    shared = build_section("env", {"env.control": usual}, scored[0].env)
    yardsticks = [replace(subject, env=shared) for subject in yardsticks]

    jobs = [(subject, trial) for subject in scored + yardsticks for trial in trials(subject)]
    results = run_trials(jobs, threads, on_progress)
    count = len(TABLE_I)
    rows = [_row(index + 1, results[index::count], len(scored)) for index in range(count)]
    names = [subject.name for subject in scored], [subject.name for subject in yardsticks]
    return PaperTable(rows, *names, leading[-1].task)


def _has_buried_goals(task: Task) -> bool:
    box = task.box
    feet = [[*(solid.low + solid.high)[:2] / 2, 0] for solid in task.furniture.values()]
    return bool(task.buried(np.clip(np.reshape(feet, (-1, 3)), box.low, box.high)).any())


def _is_scripted(task: Task) -> bool:
    return (type(task).scripted, type(task).controller) != (Task.scripted, Task.controller)


def _distinctly_named(subjects: list[Subject]) -> list[Subject]:
    names = [subject.name for subject in subjects]
    return [
        replace(subject, name=f"{subject.name} ({index + 1})")
        if subject.name in names[:index]
        else subject
        for index, subject in enumerate(subjects)
    ]


def _require_comparable(scored: list[Subject], tasks: list[Task]) -> None:
    """A mean is of different policies under the same test."""
    folders = [subject.run.path.resolve() for subject in scored if subject.run]
    if len(set(folders)) < len(folders):
        raise InputError("a run is named twice, and would count twice in the mean")
    for task in tasks[1:]:
        changed = changed_settings(tasks[0].env, task.env)
        changed = {k: v for k, v in changed.items() if not k.startswith(REWARD_KEYS)}
        if changed:
            first = changed_settings(task.env, tasks[0].env)
            key = next(iter(changed))
            fixed = key in ("env.task", "env.control")
            raise InputError(
                f"the runs differ in {key} ({as_yaml(first.get(key))}, {as_yaml(changed[key])}), "
                "so their mean would mislead; give each its own table"
                + ("" if fixed else f", or test all alike with --set {key}=...")
            )


def _row(number: int, results: list[Evaluation], scored: int) -> dict[str, Any]:
    first = results[0].summary()
    hits = {result.policy: result.hit for result in results[:scored]}
    return {
        "row": number,
        **{key: first[key] for key in ("region", "anchor", "box", "tolerance", "episodes")},
        "hit": fmean(hits.values()),
        "hit_min": min(hits.values()),
        "hit_max": max(hits.values()),
        "held": None,
        "paper": TABLE_I[number - 1].hit if is_the_papers(results[0].trial.task.env) else None,
        "buried": first["buried"],
        "met_at_start": first["met_at_start"],
        "settings": {k: v for result in results[:scored] for k, v in result.settings.items()},
        "env": first["env"],
        "demonstrations": max(result.demonstrations for result in results[:scored]),
        "runs": hits,
        **{result.policy: result.hit for result in results[scored:]},
    }
