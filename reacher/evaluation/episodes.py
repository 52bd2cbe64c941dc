"""Runs a policy through episodes, a bounded batch at a time, and records what happened."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from reacher.errors import InputError
from reacher.evaluation.players import Player
from reacher.sim.metric import Meter, Score
from reacher.sim.streams import Stream
from reacher.sim.task import Episode, Task
from reacher.threads import blas_threads

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

Columns = dict[str, np.ndarray]

MAX_EPISODES = 1_000_000
BATCH = 512
BATCH_STEPS = 512_000
"""Long episodes come in smaller batches, since a path is stored for each."""


@dataclass(frozen=True, eq=False)
class GivenGoals:
    points: np.ndarray
    source: dict[str, Any]
    """How they were read, if from a file."""
    moving: bool = False
    """Whether they are one goal's path: a row for the start, and one for each step."""

    def for_episode(self, number: int) -> np.ndarray:
        return self.points if self.moving else self.points[number % len(self.points)]

    def summary(self) -> dict[str, Any]:
        extent = {"low": self.points.min(axis=0).tolist(), "high": self.points.max(axis=0).tolist()}
        return {"count": len(self.points), "moving": self.moving, **extent, **self.source}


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
    only: tuple[int, ...] = ()
    """The numbers of its episodes in the stream, if they are not the first."""

    def __post_init__(self) -> None:
        if not 1 <= self.episodes <= MAX_EPISODES:
            raise InputError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {self.episodes}")

    def draw(self, first: int, count: int) -> list[Episode]:
        numbers = (self.only or range(self.episodes))[first : first + count]
        episodes = self.stream.episodes(self.task, numbers)
        if self.goals is not None:
            for number, episode in zip(numbers, episodes, strict=True):
                episode.aim(self.goals.for_episode(number))
        return episodes


def play_out(
    world: "Simulator", player: Player, episodes: list[Episode], until_hit: bool = False
) -> Iterator[tuple[Score, np.ndarray, np.ndarray]]:
    """Yields at the start and after each step: the score, the actions, and who took them."""
    task, rows, active = world.task, world.reset(episodes), np.arange(len(episodes))
    act, score = player(world), Score(world)
    actions = np.zeros((len(episodes), task.action_size), np.float32)
    yield score, actions, active[:0]
    for _ in range(task.env.episode_steps):
        chosen = np.asarray(act(rows, active))
        if chosen.shape != (len(active), task.action_size):
            expected = (len(active), task.action_size)
            raise InputError(f"the policy must return shape {expected}, not {chosen.shape}")
        actions[active] = chosen
        rows = world.step(actions, active)
        score.update(active)
        yield score, actions, active
        active = active[~_ending(world, score, until_hit)[active]]
        if not len(active):
            return


def _ending(world: "Simulator", score: Score, until_hit: bool) -> np.ndarray:
    over, hit = world.task.over(world), score.held & until_hit
    return hit if over is None else hit | over


def _run_batch(
    trial: Trial,
    world: "Simulator",
    player: Player,
    episodes: list[Episode],
    each_step: Callable[[], None],
) -> tuple[Columns, Columns]:
    steps = play_out(world, player, episodes, trial.until_hit)
    score, *_ = next(steps)
    meter, taken = Meter(world), np.zeros(len(episodes), np.int32)
    groups = {each.name: np.array(each.index(world)) for each in trial.task.groupings}
    tracks = _Tracks(world) if trial.keep_trajectories else None
    for _, actions, active in steps:
        each_step()
        taken[active] = world.steps
        meter.update(active)
        meter.end(active[_ending(world, score, trial.until_hit)[active]])
        if tracks:
            tracks.record(actions, active)
    own: Columns = {
        "goal": world.goals,
        "steps": taken,
        "steps_to_hit": score.first_hit,
        "held": score.held,
    }
    return own | meter.columns(own) | groups, tracks.arrays if tracks else {}


class _Tracks:
    """Every step's true readings and actions. NaN after an episode's end."""

    def __init__(self, world: "Simulator") -> None:
        self._world, task = world, world.task
        self._reads = {reading.name: reading.read for reading in task.tracked}
        if world.paths is not None:
            self._reads["path"] = lambda world: world.goals
        shape = (world.count, task.env.episode_steps)
        self.arrays = {"actions": np.full((*shape, task.action_size), np.nan, np.float32)}
        for name, read in self._reads.items():
            first = read(world)
            self.arrays[name] = np.full(
                (shape[0], shape[1] + 1, first.shape[1]), np.nan, np.float32
            )
            self.arrays[name][:, 0] = first

    def record(self, actions: np.ndarray, active: np.ndarray) -> None:
        step = self._world.steps
        self.arrays["actions"][active, step - 1] = actions[active]
        for name, read in self._reads.items():
            self.arrays[name][active, step] = read(self._world)[active]


def run_episodes(
    trial: Trial,
    player: Player,
    threads: int = 1,
    on_progress: Callable[[int], None] | None = None,
    batch: int = BATCH,
    each_step: Callable[[], None] = lambda: None,
) -> tuple[Columns, Columns]:
    """A row for each episode, and the trajectories if the trial keeps them.

    Neither depends on `threads` or `batch`. `on_progress` gets the size of each finished batch.
    """
    from reacher.sim.simulator import Simulator

    results: tuple[Columns, Columns] = ({}, {})
    simulator, batch = None, min(batch, BATCH_STEPS // trial.task.env.episode_steps)
    with blas_threads():
        for first in range(0, trial.episodes, batch):
            episodes = trial.draw(first, batch)
            if simulator is None or len(episodes) < batch:
                simulator = None  # Never hold two.
                simulator = Simulator(trial.task, len(episodes), threads, measured=True)
            parts = _run_batch(trial, simulator, player, episodes, each_step)
            for whole, part in zip(results, parts, strict=True):
                for name, values in part.items():
                    if not first:
                        whole[name] = np.empty((trial.episodes, *values.shape[1:]), values.dtype)
                    whole[name][first : first + batch] = values
            if on_progress:
                on_progress(len(episodes))
    return results
