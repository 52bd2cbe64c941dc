"""SB3's SAC, with what is slow in it replaced."""

import contextlib
import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from stable_baselines3 import SAC
from stable_baselines3.sac.policies import LOG_STD_MAX, LOG_STD_MIN, SACPolicy

from reacher.agents.off_policy import Overlapped
from reacher.agents.pacing import Pacer
from reacher.agents.partner import MAX_UPDATES, Partner
from reacher.agents.practice import Transition
from reacher.agents.sac_update import Recipe, SacUpdate
from reacher.agents.stacked import Arena, Forward, adopt

UPDATES_WORTH_A_PARTNER = 3000
"""Fewer are made in about the time that it takes to start."""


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
        known: dict[str, Any] = dict(self.settings) | {
            "features": practice.feature_size,
            "actions": practice.action_size,
            "reward_bounds": [float(bound) for bound in practice.task.reward_bounds],
            "log_std_bounds": (LOG_STD_MIN, LOG_STD_MAX),
        }
        recipe = Recipe(*(known[name] for name in Recipe._fields))
        self._use(SacUpdate(recipe, Arena(self.device)))
        self.update.begin(self.settings.initial_alpha)
        self._has_losses = False
        self._partner: Partner | None = None

    def _use(self, update: SacUpdate) -> None:
        """Move the policy's parameters into it. The policy goes on seeing them."""
        self.update, policy = update, self.policy
        actor_layers, critics, targets = update.networks
        self._acting = Forward(actor_layers, self.n_envs, Arena(self.device))
        self._head = self._acting.outputs[0].chunk(2)
        *hidden, (head_weight, head_bias) = ((w[0], b[0, :, 0]) for w, b in actor_layers)
        heads = zip(head_weight.chunk(2), head_bias.chunk(2), strict=True)
        actor: Any = policy.actor
        modules = [*list(actor.latent_pi)[::2], actor.mu, actor.log_std]
        for module, views in zip(modules, [*hidden, *heads], strict=True):
            adopt(module, *views)
        for critic, layers in (
            (policy.critic, critics),
            (policy.critic_target, targets),
        ):
            networks: list[Any] = critic.q_networks
            for index, network in enumerate(networks):
                for module, (weight, bias) in zip(network[::2], layers, strict=True):
                    adopt(module, weight[index], bias[index, :, 0])

    @contextlib.contextmanager
    def with_partner(self, steps: int) -> Iterator[None]:
        """Share the updates of so many more steps with a second process, where that gains."""
        rate, old = self.settings.updates_per_step, self.update
        slots = math.ceil(self.n_envs * rate) + 1
        fits = slots <= min(MAX_UPDATES, self.replay.batches_at_once(self.batch_size))
        possible = self.device.type == "cpu" and hasattr(os, "memfd_create")
        if fits and possible and steps * rate >= UPDATES_WORTH_A_PARTNER:
            # Under a limit on processes or files, it works alone.
            with contextlib.suppress(OSError):
                self._partner = Partner(old, slots)
        if not self._partner:
            yield
            return
        try:
            self._use(self._partner.update)
            self.update.load_state_dict(old.state_dict())
            self._pacer = Pacer()
            yield
        finally:
            self._partner.close()
            self._partner = None

    def explore(self) -> np.ndarray:
        self._acting.inputs.copy_(torch.from_numpy(self.practice.features.T))
        self._acting()
        mean, log_std = self._head
        std = log_std.clamp(LOG_STD_MIN, LOG_STD_MAX).exp_()
        return torch.addcmul(mean, std, torch.randn_like(std)).tanh_().T.cpu().numpy()

    def step_and_update(self, actions: np.ndarray) -> Transition:
        partner, owed = self._partner, self.updates_owed()
        if not partner or not owed:
            return super().step_and_update(actions)
        self._pacer.count(owed)
        if not self._pacer.shared:
            return super().step_and_update(actions)
        with torch.inference_mode(), np.errstate(all="ignore"):
            partner.offer(self.replay.batches(owed, self.batch_size))
        self._count(owed)
        self.updates += owed
        step = self.practice.step(actions)
        self.replay.add(step)
        with torch.inference_mode(), np.errstate(all="ignore"):
            self.replay.draw_ahead(self.updates_owed(), self.batch_size)
            partner.join()
        return step

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        with torch.inference_mode(), np.errstate(all="ignore"):  # The session checks for NaN.
            for batch in self.replay.batches(gradient_steps, batch_size):
                self.update(batch)
        self._count(gradient_steps)

    def _count(self, updates: int) -> None:
        self._n_updates += updates
        self._has_losses = True

    def losses(self) -> dict[str, float]:
        return self.update.losses() if self._has_losses else {}

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "update"], []
