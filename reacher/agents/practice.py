"""The training episodes, as a learner meets them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from reacher.errors import InputError, located
from reacher.policy import Inputs
from reacher.sim.layout import Seen
from reacher.sim.metric import Score
from reacher.sim.simulator import Simulator
from reacher.sim.streams import Purpose, Stream
from reacher.sim.task import Task

DEMONSTRATION_NOISE = 0.3


class Transition(NamedTuple):
    """One step of every simulation. Rows are flat observations, each with the policy's state."""

    before: np.ndarray
    actions: np.ndarray
    """Those that were taken, which in a demonstration are not the learner's."""
    after: np.ndarray
    achieved: np.ndarray
    """The true position after the step, without sensor noise."""
    facts: list[np.ndarray]
    """The values of the task's `outcome_facts`."""
    rewards: np.ndarray
    features: np.ndarray
    """Those of `after`."""
    ended: bool
    """The time limit has ended all episodes, and the next have begun. Nothing terminates."""


class Practice:
    """`count` simulations whose episodes begin and end together."""

    features: np.ndarray
    """What the learner must now act on."""
    _rows: np.ndarray
    _state: np.ndarray
    _score: Score
    _demonstrator: Callable[[Seen], np.ndarray] | None

    def __init__(
        self,
        task: Task,
        inputs: Inputs,
        *,
        action_size: int,
        count: int,
        seed: int,
        demonstrations: int = 0,
        threads: int = 1,
        own_thread: bool = False,
    ) -> None:
        """`own_thread`: run the physics apart from the learner's `meanwhile`."""
        self.task, self.inputs, self.count = task, inputs, count
        self.feature_size, self.action_size = inputs.features.size, action_size
        self._seed, self._demonstrations = seed, demonstrations
        self._physics_thread = ThreadPoolExecutor(1) if own_thread else None
        self._world = Simulator(task, count, threads)
        self._stream = Stream(Purpose.TRAINING, seed)
        self.finished_episodes = 0
        self.tally = np.zeros(4)
        """Episodes, and their summed return, holds and hits, since it was last zeroed."""
        self._begin()

    @property
    def steps(self) -> int:
        """The transitions so far, summed over simulations."""
        length = self.task.env.episode_steps
        return self.finished_episodes * length + len(self._actions_so_far) * self.count

    def step(self, actions: np.ndarray, meanwhile: Callable[[], None] | None = None) -> Transition:
        """`meanwhile` is work to do beside the physics. It must not touch this object."""
        actions, before, world = np.array(actions, np.float32), self._rows, self._world
        if actions.shape != (self.count, self.action_size):
            expected = (self.count, self.action_size)
            raise InputError(f"a step's actions must have shape {expected}, not {actions.shape}")
        if self._demonstrator:
            actions = self._demonstrated(actions)
        self._actions_so_far.append(actions)
        padded = np.zeros((self.count, self.task.action_size), np.float32)
        padded[:, : self.action_size] = actions
        if meanwhile and self._physics_thread:
            physics = self._physics_thread.submit(world.step, padded)
            meanwhile()
            observed = physics.result()
        else:
            if meanwhile:
                meanwhile()
            observed = world.step(padded)
        if self.inputs.memory:
            self._state = self.inputs.memory(self._state, padded)
        self._show(observed)
        self._score.update()
        self._rewards.append(world.reward())
        transition = Transition(
            before,
            actions,
            self._rows,
            world.achieved.copy(),
            [np.array(values) for values in world.facts.values()],
            self._rewards[-1].astype(np.float32),
            self.features,
            ended=world.steps == self.task.env.episode_steps,
        )
        if transition.ended:
            self._count_episodes()
            self._begin()
        return transition

    def state(self) -> dict[str, Any]:
        """An episode follows from its number and its actions, so they are the simulator's state."""
        actions = np.array(self._actions_so_far, np.float32)
        return {"episodes": self.finished_episodes, "actions": actions, "tally": self.tally}

    def restore(self, state: dict[str, Any]) -> None:
        self.finished_episodes, self.tally = state["episodes"], state["tally"].copy()
        self._begin()
        for actions in state["actions"]:
            self.step(actions)

    def close(self) -> None:
        if self._physics_thread:
            self._physics_thread.shutdown()

    def _begin(self) -> None:
        first = self.finished_episodes
        episodes = self._stream.episodes(self.task, range(first, first + self.count))
        self._state = np.zeros((self.count, self.inputs.state_size))
        self._show(self._world.reset(episodes))
        self._score = Score(self._world)
        self._actions_so_far: list[np.ndarray] = []
        self._rewards: list[np.ndarray] = []
        shown = self.finished_episodes < self._demonstrations
        self._demonstrator = self.task.controller(self._world) if shown else None

    def _show(self, observed: np.ndarray) -> None:
        self._rows = np.hstack([observed, self._state]) if self.inputs.memory else observed
        self.features = self.inputs.features.exact(self._rows).astype(np.float32)

    def _demonstrated(self, own: np.ndarray) -> np.ndarray:
        assert self._demonstrator
        layout, count = self.task.layout, self._demonstrations - self.finished_episodes
        scripted = self._demonstrator(layout.seen(self._rows[:, : layout.size]))
        # Seeded by the step, so that a resumed episode is shown as it was.
        noise = np.random.default_rng([self._seed, self.steps]).standard_normal(own.shape)
        noisy = np.clip(scripted[:, : self.action_size] + DEMONSTRATION_NOISE * noise, -1, 1)
        own[:count] = noisy[:count]
        return own

    def _count_episodes(self) -> None:
        rewards, score = np.array(self._rewards), self._score
        require_within_bounds(rewards, self.task)
        hits = np.count_nonzero(score.first_hit)
        self.tally += np.array([self.count, rewards.sum(), score.held.sum(), hits])
        self.finished_episodes += self.count


def require_within_bounds(rewards: np.ndarray, task: Task) -> None:
    low, high = task.reward_bounds
    outside = rewards[~((rewards >= low - 1e-6) & (rewards <= high + 1e-6))]
    if outside.size:
        raise InputError(
            f"{located(task.reward)}the task {task.name} gave a reward of {outside[0]:g}, outside "
            f"its reward_bounds of {low:g} to {high:g}; the critics' targets are clipped to those"
        )
