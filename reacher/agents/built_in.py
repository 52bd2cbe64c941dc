"""The built-in agents. Importing this module registers them."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from reacher.agents.sb3 import OffPolicyAgent, OnPolicyAgent
from reacher.agents.skills import Skills
from reacher.config.values import AnyCase, Number, Whole
from reacher.parts import register


class _TargetSettings(OffPolicyAgent.Settings):
    tau: Number = Field(0.05, gt=0, le=1)
    """How far each update moves the target networks."""


class _EntropySettings(_TargetSettings):
    initial_alpha: Number = Field(0.1, gt=0, le=100)
    """The first weight of the entropy term, which is then tuned automatically."""
    entropy_per_action: Number = Field(-1.0, ge=-10, le=0.5)
    """The entropy that this weight is tuned towards, for each action."""


@register
class Sac(OffPolicyAgent):
    name = "sac"

    class Settings(_EntropySettings):
        entropy_in_target: bool = False
        """Add the entropy term to the critics' target."""
        clip_target: bool = True
        """Clip the critics' target to the returns that the reward allows."""
        critic_reduction: Annotated[Literal["min", "mean"], AnyCase] = "min"
        """How the two critics combine, in their target and in the actor's loss."""
        average_updates: Whole = Field(1, ge=1, le=10**6)
        """Deliver the actor's weights as a moving average over about this many updates."""

    def algorithm(self) -> type:
        from reacher.agents.sac import FastSAC

        return FastSAC

    def arguments(self) -> dict[str, Any]:
        from reacher.agents.sac import BareSacPolicy

        return super().arguments() | {"policy": BareSacPolicy, "tau": self.settings.tau}

    def learn(self, steps: int, pause: Callable[[], None]) -> None:
        import torch

        # A partner has one thread, and a product's rounding may depend on their number.
        can_share = self.setup.spare_threads and torch.get_num_threads() == 1
        with self.model.with_partner(steps - self.practice.steps if can_share else 0):
            super().learn(steps, pause)

    def figures(self) -> dict[str, float]:
        return super().figures() | self.model.losses()

    def state(self) -> dict[str, Any]:
        return super().state() | {"unlogged": self.figures()}

    def finish(self) -> None:
        super().finish()
        self.model.update.use_average()


@register
class Td3(OffPolicyAgent):
    name = "td3"

    class Settings(_TargetSettings):
        action_noise: Number = Field(0.3, ge=0, le=10)
        """Standard deviation of the exploration noise."""

    def algorithm(self) -> type:
        from stable_baselines3 import TD3

        return TD3

    def arguments(self) -> dict[str, Any]:
        from stable_baselines3.common.noise import NormalActionNoise

        mean = np.zeros(self.practice.action_size)
        noise = NormalActionNoise(mean, mean + self.settings.action_noise)
        return super().arguments() | {"tau": self.settings.tau, "action_noise": noise}


@register
class Ddpg(Td3):
    name = "ddpg"

    def algorithm(self) -> type:
        from stable_baselines3 import DDPG

        return DDPG


@register
class Tqc(OffPolicyAgent):
    name = "tqc"
    Settings = _EntropySettings

    def algorithm(self) -> type:
        from sb3_contrib import TQC

        return TQC

    def arguments(self) -> dict[str, Any]:
        settings = self.settings
        return super().arguments() | {
            "tau": settings.tau,
            "ent_coef": f"auto_{settings.initial_alpha}",
            "target_entropy": settings.entropy_per_action * self.practice.action_size,
        }


@register
class Ppo(OnPolicyAgent):
    name = "ppo"

    def algorithm(self) -> type:
        from stable_baselines3 import PPO

        return PPO

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"n_epochs": self.settings.epochs}

    @property
    def updates(self) -> int:
        model = self.model  # It counts epochs, each of which has an update a minibatch.
        return model._n_updates * math.ceil(model.n_steps * model.n_envs / model.batch_size)


@register
class Trpo(OnPolicyAgent):
    name = "trpo"

    def algorithm(self) -> type:
        from sb3_contrib import TRPO

        return TRPO

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"n_critic_updates": self.settings.epochs}


register(Skills)
