"""The training episodes as an SB3 VecEnv, which sees features."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from reacher.agents.practice import Practice


class PracticeEnv(VecEnv):
    def __init__(self, practice: Practice) -> None:
        self.practice, self.render_mode = practice, None
        super().__init__(
            practice.count,
            spaces.Box(-np.inf, np.inf, (practice.feature_size,), np.float32),
            spaces.Box(-1, 1, (practice.action_size,), np.float32),
        )

    def reset(self) -> np.ndarray:
        """The episodes are numbered, and begin by themselves."""
        return self.practice.features

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        step = self.practice.step(self._actions)
        infos: list[dict[str, Any]] = [
            {"terminal_observation": last, "TimeLimit.truncated": True} if step.ended else {}
            for last in step.features
        ]
        return self.practice.features, step.rewards, np.full(self.num_envs, step.ended), infos

    def close(self) -> None:
        """Whoever made the practice closes it."""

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
