"""Runs a policy through episodes, a bounded batch at a time, and records what happened."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from reacher.errors import InputError
from reacher.sim.layout import Observation
from reacher.sim.streams import Stream
from reacher.sim.task import STEP_SECONDS, Episode, Task, length
from reacher.threads import blas_threads

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

Controller = Callable[[Observation], np.ndarray]
"""Takes a batch of observations under the stock keys; returns a row of actions for each."""
Columns = dict[str, np.ndarray]

MAX_EPISODES = 1_000_000
BATCH = 512


@dataclass(frozen=True, eq=False)
class GivenGoals:
    points: np.ndarray
    source: dict[str, Any]
    """How they were read, if from a file."""

    def summary(self) -> dict[str, Any]:
        extent = {"low": self.points.min(axis=0).tolist(), "high": self.points.max(axis=0).tolist()}
        return {"count": len(self.points), **extent, **self.source}


@dataclass(frozen=True, eq=False)
class Trial:
    """A list of episodes, and how to score them."""

    task: Task
    stream: Stream
    episodes: int
    until_hit: bool = False
    goals: GivenGoals | None = None
    """Goals to use in place of the stream's."""
    keep_trajectories: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.episodes <= MAX_EPISODES:
            raise InputError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {self.episodes}")

    def draw(self, first: int, count: int) -> list[Episode]:
        episodes = self.stream.episodes(self.task, first, min(count, self.episodes - first))
        if self.goals is not None:
            for number, episode in enumerate(episodes, first):
                episode.goal = self.goals.points[number % len(self.goals.points)]
        return episodes


def play_out(
    simulator: "Simulator", controller: Controller, episodes: list[Episode], until_hit: bool = False
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields at the start and after each step: the actions, and the simulations that took them."""
    task = simulator.task
    rows, active = simulator.reset(episodes), np.arange(len(episodes))
    actions = np.zeros((len(episodes), task.action_size), np.float32)
    yield actions, active[:0]
    for _ in range(task.env.episode_steps):
        chosen = np.asarray(controller(task.layout.split(rows[active])))
        if chosen.shape != (len(active), task.action_size):
            expected = (len(active), task.action_size)
            raise InputError(f"the policy must return shape {expected}, not {chosen.shape}")
        actions[active] = chosen
        rows = simulator.step(actions, active)
        yield actions, active
        if until_hit:
            active = active[~simulator.met()[active]]
            if not len(active):
                return


def _run_batch(
    trial: Trial, simulator: "Simulator", controller: Controller, episodes: list[Episode]
) -> tuple[Columns, Columns]:
    task, readings = trial.task, simulator.robot.readings
    steps = play_out(simulator, controller, episodes, trial.until_hit)
    next(steps)
    met_at_start = simulator.met()
    start, last = readings["gripper"].copy(), readings["gripper"].copy()
    taken, first_hit = np.zeros((2, len(episodes)), np.int16)
    path, longest_move = np.zeros((2, len(episodes)))
    touched = np.zeros(len(episodes), bool)
    tracks = _Tracks(simulator) if trial.keep_trajectories else None
    for step, (actions, active) in enumerate(steps, 1):
        taken[active] = step
        first_hit[simulator.met() & (first_hit == 0)] = step
        move = length(readings["gripper"] - last)
        last[:] = readings["gripper"]
        path += move
        np.maximum(longest_move, move, out=longest_move)
        touched |= simulator.robot.touched_table()
        if tracks:
            tracks.record(step, actions, active)
    columns: Columns = {
        "goal": simulator.goals,
        "steps": taken,
        "steps_to_hit": first_hit,
        "held": simulator.met(),
        "final_error": simulator.distance().astype(np.float32),
        "buried": task.buried(simulator.goals),
        "out_of_reach": task.out_of_reach(simulator.goals),
        "met_at_start": met_at_start,
        "path_length": path.astype(np.float32),
        "straight_line": length(last - start).astype(np.float32),
        "peak_speed": (longest_move / STEP_SECONDS).astype(np.float32),
        "touched_table": touched,
    }
    return columns, tracks.arrays if tracks else {}


class _Tracks:
    """Every step's true positions, joint angles and actions. NaN after an episode's end."""

    def __init__(self, simulator: "Simulator") -> None:
        readings, task = simulator.robot.readings, simulator.task
        names = ("gripper", "object", "joint_angles", "fingers")
        self._live = {name: readings[name] for name in names if name in readings}
        count, steps = len(simulator.goals), task.env.episode_steps
        self.arrays = {"actions": np.full((count, steps, task.action_size), np.nan, np.float32)}
        for name, values in self._live.items():
            self.arrays[name] = np.full((count, steps + 1, values.shape[1]), np.nan, np.float32)
            self.arrays[name][:, 0] = values

    def record(self, step: int, actions: np.ndarray, active: np.ndarray) -> None:
        self.arrays["actions"][active, step - 1] = actions[active]
        for name, values in self._live.items():
            self.arrays[name][active, step] = values[active]


def run_episodes(
    trial: Trial,
    controller: Controller,
    threads: int = 1,
    on_progress: Callable[[int], None] | None = None,
    batch: int = BATCH,
) -> tuple[Columns, Columns]:
    """A row for each episode, and the trajectories if the trial keeps them.

    Neither depends on `threads` or `batch`. `on_progress` gets the size of each finished batch.
    """
    from reacher.sim.simulator import Simulator

    results: tuple[Columns, Columns] = ({}, {})
    simulator = None
    with blas_threads():
        for first in range(0, trial.episodes, batch):
            episodes = trial.draw(first, batch)
            if simulator is None or len(episodes) < batch:
                simulator = Simulator(trial.task, len(episodes), threads, sense_table=True)
            parts = _run_batch(trial, simulator, controller, episodes)
            for whole, part in zip(results, parts, strict=True):
                for name, values in part.items():
                    if not first:
                        whole[name] = np.empty((trial.episodes, *values.shape[1:]), values.dtype)
                    whole[name][first : first + batch] = values
            if on_progress:
                on_progress(len(episodes))
    return results
