"""Plugs our replay into SB3's off-policy loop, and moves its updates beside the physics."""

import math
from functools import partial
from typing import Any

import numpy as np
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import RolloutReturn

from reacher.agents.practice import Practice, Transition
from reacher.agents.replay import HindsightReplay


class Overlapped(OffPolicyAlgorithm):
    """Put this before an SB3 algorithm among a class's bases. That keeps its own `train`.

    The updates that a step earns run during the next step's physics. They see the transitions
    that SB3's would, and the next action is chosen without them. That holds with any number of
    threads, so results repeat.
    """

    def __init__(self, practice: Practice, settings: Any, warm: bool, **options: Any) -> None:
        """`warm`: the policy is trained, so it also plays the warm-up."""
        self.practice, self.settings, self._warm = practice, settings, warm
        super().__init__(learning_starts=settings.warmup_steps, **options)
        self.gradient_steps = 0  # `learn` would update between steps.
        self.updates = 0

    def _setup_model(self) -> None:
        self.replay = HindsightReplay(self.practice, self.settings, self.seed or 0, self.device)
        self.replay_buffer = self.replay  # type: ignore[assignment]
        super()._setup_model()

    def collect_rollouts(self, env: Any, callback: Any, *_: Any, **__: Any) -> RolloutReturn:
        """One step of every simulation."""
        self.policy.set_training_mode(False)
        callback.on_rollout_start()
        if self.num_timesteps < self.learning_starts and not self._warm:
            actions = self.act_at_random()
        else:
            actions = self.explore()
        step = self.step_and_update(actions)
        self.num_timesteps, self._last_obs = self.practice.steps, self.practice.features
        self._update_current_progress_remaining(self.num_timesteps, self._total_timesteps)
        self._on_step()
        if step.ended and self.action_noise:
            self.action_noise.reset()
        callback.on_rollout_end()
        return RolloutReturn(self.n_envs, self.n_envs * step.ended, continue_training=True)

    def step_and_update(self, actions: np.ndarray) -> Transition:
        owed = self.updates_owed()
        step = self.practice.step(actions, partial(self._update, owed) if owed else None)
        self.replay.add(step)
        return step

    def act_at_random(self) -> np.ndarray:
        shape = (self.n_envs, self.practice.action_size)
        return self.action_space.np_random.uniform(-1, 1, shape).astype(np.float32)

    def explore(self) -> np.ndarray:
        if self.use_sde:
            self.actor.reset_noise(self.n_envs)  # type: ignore[operator]
        return self._sample_action(0, self.action_noise, self.n_envs)[0]

    def catch_up(self) -> None:
        """Run the updates that the transitions so far have earned."""
        if owed := self.updates_owed():
            self._update(owed)

    def _update(self, count: int) -> None:
        self.train(gradient_steps=count, batch_size=self.batch_size)
        self.updates += count

    def updates_owed(self) -> int:
        earned = (self.practice.steps - self.learning_starts) * self.settings.updates_per_step
        return max(0, math.floor(earned + 1e-9) - self.updates)
