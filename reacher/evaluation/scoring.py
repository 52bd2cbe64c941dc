"""`evaluate`: score a policy in regions, or on given goals."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reacher.config import Overrides, parse_overrides
from reacher.errors import InputError
from reacher.evaluation.episodes import GivenGoals, Trial, run_episodes
from reacher.evaluation.results import Evaluation
from reacher.evaluation.subjects import (
    PLACEMENT_KEYS,
    Evaluable,
    Subject,
    as_subject,
    changed_settings,
)
from reacher.files import PathLike
from reacher.region import MAX_COORDINATE, Region
from reacher.sim.streams import Purpose, Stream
from reacher.sim.task import STEP_SECONDS, Task
from reacher.threads import thread_budget

DEFAULT_EPISODES = 1000
MAX_TRAJECTORY_STEPS = 5_000_000
OnProgress = Callable[[int, int], None]
"""Called with the amount done and the total."""


def run_trials(
    jobs: Sequence[tuple[Subject, Trial]], threads: int | None, on_progress: OnProgress | None
) -> list[Evaluation]:
    threads = thread_budget(threads)
    done, total = 0, sum(trial.episodes for _, trial in jobs)

    def advance(episodes: int) -> None:
        nonlocal done
        done += episodes
        if on_progress:
            on_progress(done, total)

    return [
        Evaluation(
            subject.name,
            trial,
            *run_episodes(trial, subject.player, threads, advance),
            changed_settings(subject.env, trial.task.env),
            subject.run.policy_steps if subject.run else None,
            subject.run.record.demonstrations if subject.run else 0,
        )
        for subject, trial in jobs
    ]


def given_goals(
    settings: dict[str, Any],
    goals: PathLike | ArrayLike | None,
    path: PathLike | ArrayLike | None = None,
    rate: float | None = None,
    **reading: Any,
) -> GivenGoals | None:
    """The goals or the path that the user gave, if any. `reading` says how to read a file."""
    if goals is not None and path is not None:
        raise InputError("--goals and --path both give the goals; give one of them")
    if (goals is not None or path is not None) and any(key in settings for key in PLACEMENT_KEYS):
        raise InputError(
            "--goals and --path give the positions themselves; drop --region, --anchor, --centre"
        )
    if rate is not None and path is None:
        raise InputError("--rate says how fast a path moves; give one as --path")
    # Only these imports bring in a text decoder, which is slow to load.
    if isinstance(path, str | os.PathLike):
        from reacher.evaluation.path_file import read_path

        return GivenGoals(*read_path(Path(path), rate, **reading), moving=True)
    if isinstance(goals, str | os.PathLike):
        from reacher.evaluation.goals_file import read_goals

        file = read_goals(Path(goals), **reading)
        return GivenGoals(file.points, file.source(Path(goals)))
    for option, value in reading.items():
        if value is not None:
            raise InputError(f"--{option} says how to read a file; give one as --goals or --path")
    if goals is None and path is None:
        return None
    points = np.asarray(path if goals is None else goals, float)
    if points.shape[1:] != (3,) or not len(points) or not (abs(points) <= MAX_COORDINATE).all():
        raise InputError("goals must be rows of x, y and z in metres")
    if path is None:
        return GivenGoals(points, {})
    from reacher.evaluation.path_file import checked_rate, resampled

    if rate is None:
        raise InputError("a path that is an array needs a rate, in rows a second")
    times = np.arange(len(points)) / checked_rate(rate)
    return GivenGoals(resampled(points, times, "the path"), {}, moving=True)


def task_for_goals(subject: Subject, settings: dict[str, Any], given: GivenGoals | None) -> Task:
    """An episode lasts as long as its path, unless the settings say otherwise."""
    task = subject.task(settings)
    if given:
        task.require_regions("--path" if given.moving else "--goals")
    if given and given.moving and task.step_seconds != STEP_SECONDS:
        raise task.refuse("--path", f"a path is read for steps of {STEP_SECONDS} s")
    if given and given.moving and len(given.points) - 1 > task.env.episode_steps:
        return subject.task({"env.episode_steps": len(given.points) - 1} | settings)
    return task


def evaluate(
    policy: Evaluable = None,
    regions: str | Region | Sequence[str | Region] = (),
    *,
    anchor: str | None = None,
    centre: str | Sequence[float] | None = None,
    goals: PathLike | ArrayLike | None = None,
    path: PathLike | ArrayLike | None = None,
    rate: float | None = None,
    columns: str | Sequence[str | int] | None = None,
    unit: str | None = None,
    offset: str | Sequence[float] | None = None,
    episodes: int | None = None,
    seed: int = 0,
    until_hit: bool = False,
    overrides: Overrides | None = None,
    trajectories: bool = False,
    threads: int | None = None,
    on_progress: OnProgress | None = None,
) -> list[Evaluation]:
    """Score a policy, and return an `Evaluation` for each region.

    Args:
        policy: A run or its folder, "scripted", "random", anything with SB3's `predict`, or a
            function from a batch of observations to a batch of actions. None: the newest run.
        regions: Full widths in metres, such as "0.6x1.1x0.6". Empty: the run's own region.
        anchor: "rising" or "centred".
        centre: The regions' centre, in place of an anchor.
        goals: A CSV file or an (N, 3) array, in place of regions.
        path: The same, as one goal that moves. Its first row is the episode's start.
        rate: The path's rows a second. None: the times in its column `t` or `time`.
        columns: The file's x, y and z: three header names, or column numbers counted from 1.
        unit: That of the file's positions: "m", "cm" or "mm".
        offset: Metres added to the file's positions, after the unit.
        episodes: For each region; 1,000 by default. With `goals`: one each, or a multiple.
        seed: Picks the test goals. No seed gives goals that training draws.
        until_hit: End each episode at its first hit.
        overrides: Test-time `env` settings.
        trajectories: Keep every step's positions, joint angles and actions.
        threads: For the physics. None: every core. The results do not depend on it.
    """
    subject, stream = as_subject(policy), Stream(Purpose.TESTING, seed)
    listed: list[Any] = [regions] if isinstance(regions, str | Region) else list(regions)
    place = {"env.anchor": anchor, "env.centre": centre}
    cases = [parse_overrides(overrides, **place, **{"env.region": r}) for r in listed or [None]]
    given = given_goals(cases[0], goals, path, rate, columns=columns, unit=unit, offset=offset)
    if given:
        distinct = 1 if given.moving else len(given.points)
        episodes = distinct if episodes is None else episodes
        if episodes % distinct:
            raise InputError(f"--episodes must be a multiple of the {distinct} goals, or left out")
    count = DEFAULT_EPISODES if episodes is None else episodes
    trials = [
        Trial(task_for_goals(subject, case, given), stream, count, until_hit, given, trajectories)
        for case in cases
    ]
    steps = sum(trial.episodes * trial.task.env.episode_steps for trial in trials)
    if trajectories and steps > MAX_TRAJECTORY_STEPS:
        raise InputError(
            f"trajectories are limited to {MAX_TRAJECTORY_STEPS:,} steps, not {steps:,}; "
            "use fewer episodes"
        )
    return run_trials([(subject, trial) for trial in trials], threads, on_progress)
