"""SB3's SAC, with what is slow in it replaced."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import SAC
from stable_baselines3.sac.policies import SACPolicy

from reacher.agents.off_policy import Overlapped
from reacher.agents.sac_update import SacUpdate


class BareSacPolicy(SACPolicy):
    """SB3's networks, without the optimisers that `SacUpdate` replaces."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        settings["optimizer_class"] = lambda *_, **__: None
        super().__init__(*arguments, **settings)

    def set_training_mode(self, mode: bool) -> None:
        """No layer here has a mode, and SB3 would walk them all at every step."""


class FastSAC(Overlapped, SAC):
    def _setup_model(self) -> None:
        self.ent_coef = 1.0  # Keeps SB3 from making an optimiser: `SacUpdate` tunes alpha.
        super()._setup_model()
        practice = self.practice
        self.update = SacUpdate(
            self.policy, self.settings, practice.count, practice.task.reward_bounds
        )
        self._has_losses = False

    def explore(self) -> np.ndarray:
        return self.update.act(torch.from_numpy(self.practice.features)).cpu().numpy()

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        with torch.inference_mode(), np.errstate(all="ignore"):  # The session checks for NaN.
            for batch in self.replay.batches(gradient_steps, batch_size):
                self.update(batch)
        self._n_updates += gradient_steps
        self._has_losses = True

    def losses(self) -> dict[str, float]:
        return self.update.losses() if self._has_losses else {}

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "update"], []
