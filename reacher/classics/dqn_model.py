"""SB3's DQN between numbered moves, which it knows, and the actions that the replay stores."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete
from stable_baselines3 import DQN

from reacher.agents.off_policy import Overlapped
from reacher.classics.discrete import Moves


class MovesDQN(Overlapped, DQN):
    def __init__(self, env: Any, moves: Moves, **options: Any) -> None:
        self.moves, env.action_space = moves, Discrete(len(moves))
        super().__init__(env=env, **options)
        self.replay_buffer: Any = SimpleNamespace(sample=self._numbered_sample)

    def _numbered_sample(self, batch_size: int, env: Any = None) -> Any:
        sample = self.replay.sample(batch_size)
        numbers = self.moves.numbers(sample.actions.cpu().numpy())
        return sample._replace(actions=torch.as_tensor(numbers[:, None], device=self.device))

    def act_at_random(self) -> np.ndarray:
        return self.action_space.np_random.choice(self.moves.actions, self.n_envs)

    def explore(self) -> np.ndarray:
        """SB3 would toss one coin for all simulations, and on a schedule that a resume breaks."""
        best = self.moves.actions[self.policy.predict(self.practice.features)[0]]
        exploring = self.action_space.np_random.random((self.n_envs, 1)) < self.settings.epsilon
        return np.where(exploring, self.act_at_random(), best)
