"""SB3's SAC, with what is slow in it replaced."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import SAC
from stable_baselines3.sac.policies import SACPolicy

from reacher.learn.off_policy import Overlapped
from reacher.learn.sac_update import SacUpdate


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
        self.update = SacUpdate(self.policy, self.config)
        self._has_losses = False

    def _explore(self) -> np.ndarray:
        return self.update.act(torch.from_numpy(self._last_obs)).cpu().numpy()

    def _update(self, count: int) -> None:
        with torch.inference_mode(), np.errstate(all="ignore"):  # The session checks for NaN.
            for batch in self.replay.batches(count, self.batch_size):
                self.update(batch)
        self._n_updates += count
        self._has_losses = True

    def record_losses(self) -> None:
        if self._has_losses:
            for name, value in self.update.losses().items():
                self.logger.record(f"train/{name}", value)

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "update"], []
