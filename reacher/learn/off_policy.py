"""Plugs our replay buffer into SB3's off-policy loop, and moves its updates beside the physics."""

import math
from typing import Any

import numpy as np
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from reacher.config import Config
from reacher.learn.replay import HindsightReplay
from reacher.learn.vec_env import TrainingEnv


class Overlapped(OffPolicyAlgorithm):
    """Put this before an SB3 algorithm among a class's bases.

    The updates that a step earns run during the next step's physics. They see the transitions
    that SB3's would, and the next action is chosen without them. That holds with any number of
    threads, so results repeat.
    """

    env: TrainingEnv

    def __init__(self, policy: Any, env: TrainingEnv, config: Config, **settings: Any) -> None:
        self.config, agent = config, config.agent
        self.explore_at_random = True
        super().__init__(
            policy,
            env,
            buffer_size=agent.buffer_size,
            learning_starts=agent.warmup_steps,
            tau=agent.tau,
            **settings,
        )

    def _setup_model(self) -> None:
        self.replay = HindsightReplay(self.env, self.config, self.device)
        self.replay_buffer = self.replay  # type: ignore[assignment]
        super()._setup_model()

    def _store_transition(self, buffer: Any, action: Any, new_obs: Any, *_: Any) -> None:
        self.replay.add(self.env.transition)
        self._last_obs = new_obs

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        self.env.meanwhile = self.catch_up if self._updates_owed() else None
        if self.num_timesteps < learning_starts and self.explore_at_random:
            shape = (n_envs, *(self.action_space.shape or ()))
            actions = self.action_space.np_random.uniform(-1, 1, shape).astype(np.float32)
        else:
            actions = self._explore()
        return actions, actions

    def _explore(self) -> np.ndarray:
        return super()._sample_action(0, self.action_noise, self.n_envs)[0]

    def train(self, gradient_steps: int, batch_size: int = 0) -> None:
        """SB3's loop calls this after a step. The work waits for the next step's physics."""

    def _updates_owed(self) -> int:
        earned = (self.num_timesteps - self.learning_starts) * self.config.agent.updates_per_step
        return max(0, math.floor(earned + 1e-9) - self._n_updates)

    def catch_up(self) -> None:
        """Run the updates that the transitions so far have earned."""
        if owed := self._updates_owed():
            self._update(owed)

    def _update(self, count: int) -> None:
        super().train(count, self.batch_size)
