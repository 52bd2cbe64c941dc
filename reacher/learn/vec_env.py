"""The simulator as an SB3 VecEnv. SB3 sees features; the replay buffer gets the raw transition."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from reacher.config import Config
from reacher.policy import Features
from reacher.sim.simulator import Simulator
from reacher.sim.streams import Purpose, Stream
from reacher.sim.task import Task


class Transition(NamedTuple):
    """One step of every simulation."""

    before: np.ndarray
    actions: np.ndarray
    after: np.ndarray
    achieved: np.ndarray
    """The true position after the step, without sensor noise."""


def learned_actions(task: Task, config: Config) -> int:
    skip = task.fingers_blocked and config.agent.skip_blocked_fingers
    return task.arm_actions if skip else task.action_size


class TrainingEnv(VecEnv):
    """All episodes begin and end together. The time limit truncates them; nothing terminates."""

    transition: Transition

    def __init__(self, task: Task, features: Features, config: Config, threads: int) -> None:
        count = config.train.simulations
        self.task, self.features = task, features
        self.render_mode = None
        super().__init__(
            count,
            spaces.Box(-np.inf, np.inf, (features.size,), np.float32),
            spaces.Box(-1, 1, (learned_actions(task, config),), np.float32),
        )
        spare_threads = threads - config.train.learner_threads
        overlap = spare_threads > 0 and not config.agent.on_policy
        self._physics_thread = ThreadPoolExecutor(1) if overlap else None
        self._simulator = Simulator(task, count, spare_threads if overlap else threads)
        self._stream = Stream(Purpose.TRAINING, config.seed)
        self.meanwhile: Callable[[], None] | None = None
        """Work that the next step does beside its physics. It must not touch this object."""
        self.finished_episodes = 0
        self.tally = np.zeros(4)
        """Episodes, and their summed return, holds and hits, since it was last zeroed."""

    def reset(self) -> np.ndarray:
        episodes = self._stream.episodes(self.task, self.finished_episodes, self.num_envs)
        self._rows = self._simulator.reset(episodes)
        self._actions_so_far: list[np.ndarray] = []
        self._distances: list[np.ndarray] = []
        return self._observe()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions_so_far.append(actions.astype(np.float32))

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        actions, before = self._actions_so_far[-1], self._rows
        self._rows = self._simulate(actions)
        self.transition = Transition(before, actions, self._rows, self._simulator.achieved.copy())
        self._distances.append(self._simulator.distance())
        rewards = self.task.reward(self._distances[-1]).astype(np.float32)
        observations = self._observe()
        if len(self._distances) < self.task.env.episode_steps:
            return observations, rewards, np.zeros(self.num_envs, bool), [{} for _ in rewards]
        infos = [{"terminal_observation": o, "TimeLimit.truncated": True} for o in observations]
        self._count_episodes()
        return self.reset(), rewards, np.ones(self.num_envs, bool), infos

    def _simulate(self, actions: np.ndarray) -> np.ndarray:
        padded = np.zeros((self.num_envs, self.task.action_size), np.float32)
        padded[:, : actions.shape[1]] = actions
        work, self.meanwhile = self.meanwhile, None
        if work and self._physics_thread:
            physics = self._physics_thread.submit(self._simulator.step, padded)
            work()
            return physics.result()
        if work:
            work()
        return self._simulator.step(padded)

    def _observe(self) -> np.ndarray:
        return self.features(self._rows).astype(np.float32)

    def _count_episodes(self) -> None:
        distances = np.array(self._distances)
        met = self.task.succeeds(distances)
        returns = self.task.reward(distances).sum()
        self.tally += self.num_envs, returns, met[-1].sum(), met.any(axis=0).sum()
        self.finished_episodes += self.num_envs

    def state(self) -> dict[str, Any]:
        """An episode follows from its number and its actions, so they are the simulator's state."""
        actions = np.array(self._actions_so_far, np.float32)
        return {"episodes": self.finished_episodes, "actions": actions, "tally": self.tally}

    def restore(self, state: dict[str, Any]) -> np.ndarray:
        self.finished_episodes, self.tally = state["episodes"], state["tally"].copy()
        self.reset()
        for actions in state["actions"]:
            self.step(actions)
        return self._observe()

    def close(self) -> None:
        if self._physics_thread:
            self._physics_thread.shutdown()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any
    ) -> list[Any]:
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
