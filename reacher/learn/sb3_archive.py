"""Reads a model that SB3 saved: its JSON and its tensors, and none of its pickles.

Beside each pickled object, SB3 stores the text of its attributes. That tells what it is.
"""

import io
import json
import pickle
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from reacher.errors import InputError
from reacher.policy.network import Activation

MAX_MEMBER_BYTES = 500_000_000
_ALGORITHMS = {
    "stable_baselines3.sac.policies": "sac",
    "stable_baselines3.td3.policies": "td3",
    "sb3_contrib.tqc.policies": "tqc",
}
_ACTIVATIONS: dict[str, Activation] = {
    "<class 'torch.nn.modules.activation.ReLU'>": "relu",
    "<class 'torch.nn.modules.activation.Tanh'>": "tanh",
}


@dataclass(frozen=True)
class Archive:
    path: Path
    data: dict[str, Any]
    weights: bytes

    def refuse(self, what: str) -> InputError:
        return InputError(f"{self.path} cannot be rebuilt faithfully: {what}")

    def _described(self, key: str) -> dict[str, Any]:
        value = self.data.get(key)
        return value if isinstance(value, dict) else {}

    def algorithm(self) -> str:
        module = str(self._described("policy_class").get("__module__"))
        if module not in _ALGORITHMS:
            raise self.refuse(f"its policy comes from {module}, not from SAC, TQC, TD3 or DDPG")
        ddpg = self.data.get("policy_delay") == 1 and self.data.get("target_noise_clip") == 0
        return "ddpg" if ddpg else _ALGORITHMS[module]

    def activation(self) -> Activation:
        """Also refuses the other policy settings that change what the actor computes."""
        settings = self._described("policy_kwargs")
        if self.data.get("use_sde"):
            raise self.refuse("it uses gSDE (use_sde)")
        extractor = str(settings.get("features_extractor_class", ""))
        if extractor and "torch_layers.CombinedExtractor'" not in extractor:
            raise self.refuse(f"it has its own features_extractor_class, {extractor}")
        named = str(settings.get("activation_fn", next(iter(_ACTIVATIONS))))
        if named not in _ACTIVATIONS:
            raise self.refuse(f"its activation_fn is {named}, not ReLU or Tanh")
        return _ACTIVATIONS[named]

    def sensor_count(self) -> int:
        """The length of `observation`, if the spaces are those of a stock Fetch task."""
        text = str(self._described("observation_space").get("spaces"))
        boxes = re.findall(r"'(\w+)'[:,] Box\([^()]*\((\d+),\)", text)
        if boxes[:2] != [("achieved_goal", "3"), ("desired_goal", "3")] or len(boxes) != 3:
            raise self.refuse("its observations are not achieved_goal, desired_goal, observation")
        actions = self._described("action_space")
        bounds = [_numbers(actions.get(end)).tolist() for end in ("low", "high")]
        if bounds != [[-1] * 4, [1] * 4]:
            raise self.refuse("its actions are not Fetch's four values from -1 to 1")
        return int(boxes[2][1])

    def last_seen(self, key: str, raw: bool) -> np.ndarray:
        """Part of the last observations in training, flat: as given, or as the policy saw them."""
        return _numbers(self._described("_last_original_obs" if raw else "_last_obs").get(key))

    def tensors(self) -> dict[str, np.ndarray]:
        import torch

        try:
            state = torch.load(io.BytesIO(self.weights), map_location="cpu", weights_only=True)
            tensors = {name: tensor.float().numpy() for name, tensor in state.items()}
        except (pickle.UnpicklingError, RuntimeError, AttributeError, EOFError):
            raise InputError(
                f"{self.path}: policy.pth is damaged, or holds more than tensors"
            ) from None
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise InputError(f"{self.path}: some of its weights are NaN or infinite")
        return tensors


def _numbers(printed_array: Any) -> np.ndarray:
    return np.array(re.findall(r"-?\d+\.\d*(?:e[+-]\d+)?", str(printed_array)), float)


def read_archive(path: Path) -> Archive:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [archive.getinfo(name) for name in ("data", "policy.pth")]
            if max(member.file_size for member in members) > MAX_MEMBER_BYTES:
                raise InputError(f"{path} is too large: the limit is {MAX_MEMBER_BYTES:,} bytes")
            data, weights = map(archive.read, members)
        return Archive(path, dict(json.loads(data)), weights)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, RuntimeError):
        raise InputError(
            f"{path} is not a whole zip from stable-baselines3's `model.save`"
        ) from None
