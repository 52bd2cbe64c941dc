"""Each algorithm's SB3 class, built from our settings."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from sb3_contrib import TQC, TRPO
from stable_baselines3 import DDPG, PPO, TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.preprocessing import get_action_dim

from reacher.config import Config
from reacher.learn.off_policy import Overlapped
from reacher.learn.sac import BareSacPolicy, FastSAC
from reacher.learn.vec_env import TrainingEnv
from reacher.policy import Policy, actor_architecture
from reacher.policy.network import Activation


class OverlappedTD3(Overlapped, TD3):
    pass


class OverlappedDDPG(Overlapped, DDPG):
    pass


class OverlappedTQC(Overlapped, TQC):
    pass


def _noise(env: TrainingEnv, config: Config) -> NormalActionNoise:
    mean = np.zeros(get_action_dim(env.action_space))
    return NormalActionNoise(mean, mean + config.agent.action_noise)


def _entropy(env: TrainingEnv, config: Config) -> dict[str, Any]:
    target = config.agent.entropy_per_action * get_action_dim(env.action_space)
    return {"ent_coef": f"auto_{config.agent.initial_alpha}", "target_entropy": target}


def _rollouts(env: TrainingEnv, config: Config) -> dict[str, Any]:
    steps = math.ceil(config.agent.rollout_steps / env.num_envs)
    return {"n_steps": steps, "gae_lambda": config.agent.gae_lambda}


_BUILDERS: dict[str, Callable[..., BaseAlgorithm]] = {
    "sac": lambda env, config, **common: FastSAC(BareSacPolicy, env, config, **common),
    "td3": lambda env, config, **common: OverlappedTD3(
        "MlpPolicy", env, config, action_noise=_noise(env, config), **common
    ),
    "ddpg": lambda env, config, **common: OverlappedDDPG(
        "MlpPolicy", env, config, action_noise=_noise(env, config), **common
    ),
    "tqc": lambda env, config, **common: OverlappedTQC(
        "MlpPolicy", env, config, **_entropy(env, config), **common
    ),
    "ppo": lambda env, config, **common: PPO(
        "MlpPolicy", env, n_epochs=config.agent.epochs, **_rollouts(env, config), **common
    ),
    "trpo": lambda env, config, **common: TRPO(
        "MlpPolicy", env, n_critic_updates=config.agent.epochs, **_rollouts(env, config), **common
    ),
}


def activation(config: Config) -> Activation:
    """SB3's default for the algorithm."""
    return "tanh" if config.agent.on_policy else "relu"


def build_model(env: TrainingEnv, config: Config) -> BaseAlgorithm:
    agent = config.agent
    return _BUILDERS[agent.algorithm](
        env,
        config,
        learning_rate=agent.learning_rate,
        gamma=agent.gamma,
        batch_size=agent.batch_size,
        policy_kwargs={"net_arch": list(agent.hidden)},
        seed=config.seed,
        device=config.train.device,
    )


def as_arrays(state: dict[str, torch.Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in state.items()}


def current_policy(model: BaseAlgorithm, env: TrainingEnv, config: Config) -> Policy:
    tensors = as_arrays(model.policy.state_dict())
    architecture = actor_architecture(tensors, activation(config), env.task.action_size)
    return Policy(env.features, tensors, architecture)
