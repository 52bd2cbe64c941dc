"""Everything that training needs to go on as if it had never stopped, as arrays and plain data."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from reacher.learn.off_policy import Overlapped
from reacher.learn.vec_env import TrainingEnv

_COUNTERS = ("num_timesteps", "_n_updates", "_episode_num")


def _convert(tree: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    if isinstance(tree, Mapping):
        return {key: _convert(value, kind, convert) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [_convert(value, kind, convert) for value in tree]
    return convert(tree) if isinstance(tree, kind) else tree


def _variables(model: BaseAlgorithm) -> dict[str, torch.Tensor]:
    """Learned tensors outside every `state_dict`, such as TQC's alpha."""
    return {name: getattr(model, name) for name in model._get_torch_save_params()[1]}


def take_snapshot(model: BaseAlgorithm, env: TrainingEnv) -> dict[str, Any]:
    """Call it between rollouts."""
    tensors = {
        "parameters": model.get_parameters(),
        "variables": _variables(model),
        "cpu_rng": torch.get_rng_state(),
        "cuda_rng": torch.cuda.get_rng_state() if model.device.type == "cuda" else None,
    }
    return {
        "torch": _convert(tensors, torch.Tensor, lambda tensor: tensor.detach().cpu().numpy()),
        "counters": {name: getattr(model, name) for name in _COUNTERS},
        "episode_starts": model._last_episode_starts,
        "numpy_rng": np.random.get_state(legacy=False),  # noqa: NPY002 - SB3 draws from it.
        "warmup_rng": model.action_space.np_random.bit_generator.state,
        "env": env.state(),
        "replay": model.replay.state() if isinstance(model, Overlapped) else None,
    }


def restore_snapshot(model: BaseAlgorithm, env: TrainingEnv, snapshot: dict[str, Any]) -> None:
    tensors = _convert(snapshot["torch"], np.ndarray, torch.tensor)
    model.set_parameters(tensors["parameters"])
    for name, variable in _variables(model).items():
        variable.data.copy_(tensors["variables"][name])
    for name in _COUNTERS:
        setattr(model, name, snapshot["counters"][name])
    model._last_obs = env.restore(snapshot["env"])
    model._last_episode_starts = snapshot["episode_starts"]
    if isinstance(model, Overlapped):
        model.replay.restore(snapshot["replay"])
    model.action_space.np_random.bit_generator.state = snapshot["warmup_rng"]
    np.random.set_state(snapshot["numpy_rng"])  # noqa: NPY002
    torch.set_rng_state(tensors["cpu_rng"])
    if tensors["cuda_rng"] is not None and model.device.type == "cuda":
        torch.cuda.set_rng_state(tensors["cuda_rng"])
