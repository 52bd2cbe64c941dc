"""The paper's Table I, measured again."""

from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from reacher.config import EnvConfig
from reacher.errors import InputError
from reacher.evaluation.episodes import Trial
from reacher.evaluation.results import Evaluation
from reacher.evaluation.scoring import OnProgress, run_trials
from reacher.evaluation.subjects import (
    Subject,
    as_subject,
    settings_to_match,
    yardstick_env,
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


Columns = list[tuple[str, list[Subject]]]
"""Each column's name, and the policies that it is the mean of."""
_LOGGING_KEYS = (
    "train.log_every",
    "train.eval_regions",
    "train.eval_episodes",
    "train.keep_every",
    "train.checkpoint_seconds",
    "train.tensorboard",
)


@dataclass(frozen=True)
class PaperTable:
    """`rows` is what `reacher table --json` prints."""

    rows: list[dict[str, Any]]
    columns: dict[str, list[Evaluation]]
    """The policies of each column, with their results in the last and largest box."""
    yardsticks: list[str]
    """The further columns."""

    @property
    def scored(self) -> list[str]:
        return [result.policy for results in self.columns.values() for result in results]

    @property
    def task(self) -> Task:
        """The first policy's task in the last box."""
        return next(iter(self.columns.values()))[0].trial.task


def columns_of(subjects: list[Subject]) -> Columns:
    """One column if they are seeds of one config, and else one each."""
    if len(subjects) > 1 and all(_recipe(s) == _recipe(subjects[0]) for s in subjects[1:]):
        return [("mean", subjects)]
    return [(subject.name, [subject]) for subject in subjects]


def _recipe(subject: Subject) -> object:
    if not (run := subject.run):
        return object()
    ignored = ("seed", "train.steps", *_LOGGING_KEYS)
    settings = {key: value for key, value in run.settings.items() if key not in ignored}
    return settings, run.policy_steps, run.record.parent_steps, bool(run.record.imported)


def measure_table(
    columns: Columns,
    yardsticks: list[Subject],
    *,
    episodes: int | None,
    seed: int,
    settings: dict[str, Any],
    scripted: bool | None,
    threads: int | None,
    on_progress: OnProgress | None,
) -> PaperTable:
    if "env.region" in settings:
        raise InputError("the table's rows set env.region; use `reacher eval` for other regions")
    scored = [subject for _, subjects in columns for subject in subjects]
    runs = [(s.run.path.resolve(), s.run.policy_steps) for s in scored if s.run]
    if len(set(runs)) < len(runs):
        raise InputError("a run is named twice, and would count twice in the mean")
    for subject in scored:
        subject.task(settings).require_regions("table")

    def trials(subject: Subject) -> list[Trial]:
        tasks = {box: subject.task(settings | {"env.region": box}) for box in PAPER_BOXES}
        return [
            Trial(
                tasks[row.region],
                Stream(Purpose.TESTING, seed, branch=number),
                row.episodes if episodes is None else episodes,
                until_hit=True,
            )
            for number, row in enumerate(TABLE_I, 1)
        ]

    leading = trials(scored[0])
    any_buried = any(_has_buried_goals(trial.task) for trial in leading)
    wanted = any_buried and _is_scripted(leading[0].task) if scripted is None else scripted
    if wanted and "scripted" not in (subject.name for subject in scored + yardsticks):
        yardsticks = [*yardsticks, as_subject("scripted")]
    # Yardsticks face the first policy's task and robot, under the control that they know.
    shared = yardstick_env(scored[0].env)
    everyone = scored + [replace(subject, env=shared) for subject in yardsticks]
    names = _distinct([subject.name for subject in everyone])
    everyone = [replace(each, name=name) for each, name in zip(everyone, names, strict=True)]

    jobs = [(subject, trial) for subject in everyone for trial in trials(subject)]
    results, rows = run_trials(jobs, threads, on_progress), []
    for index in range(len(TABLE_I)):
        own = iter(results[index :: len(TABLE_I)])
        titles = _distinct([title for title, _ in columns])
        by_column = {t: list(islice(own, len(c[1]))) for t, c in zip(titles, columns, strict=True)}
        rows.append(_row(index + 1, by_column, list(own)))
    return PaperTable(rows, by_column, names[len(scored) :])


def _has_buried_goals(task: Task) -> bool:
    box = task.box
    feet = [[*(solid.low + solid.high)[:2] / 2, 0] for solid in task.furniture.values()]
    return bool(task.buried(np.clip(np.reshape(feet, (-1, 3)), box.low, box.high)).any())


def _is_scripted(task: Task) -> bool:
    return (type(task).scripted, type(task).controller) != (Task.scripted, Task.controller)


def _distinct(names: list[str]) -> list[str]:
    return [f"{name} ({n + 1})" if name in names[:n] else name for n, name in enumerate(names)]


def _row(
    number: int, columns: dict[str, list[Evaluation]], yardsticks: list[Evaluation]
) -> dict[str, Any]:
    results = [result for own in columns.values() for result in own]
    first, env = results[0].summary(), results[0].trial.task.env
    hits = {result.policy: result.hit for result in results}
    # A mean is of different policies under the same test.
    alike = not any(settings_to_match(result.trial.task.env, env) for result in results)
    return {
        "row": number,
        **{key: first[key] for key in ("region", "anchor", "box", "tolerance", "episodes")},
        "hit": fmean(hits.values()) if alike else None,
        "hit_min": min(hits.values()),
        "hit_max": max(hits.values()),
        "held": None,
        "paper": TABLE_I[number - 1].hit if is_the_papers(env) else None,
        "buried": first["buried"],
        "met_at_start": first["met_at_start"],
        "settings": {k: v for result in results for k, v in result.settings.items()},
        "env": first["env"],
        "demonstrations": max(result.demonstrations for result in results),
        "runs": hits,
        "columns": {name: fmean(each.hit for each in own) for name, own in columns.items()},
        **{result.policy: result.hit for result in yardsticks},
    }
