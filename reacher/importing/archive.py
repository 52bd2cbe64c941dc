"""Reads a model that SB3 saved: its JSON and its tensors. None of its pickles is run.

Beside each pickled object, SB3 stores the text of its attributes. That tells what it is. The text
of an array is rounded, and cut short beyond 1,000 values, so numbers come from `read_plain`.
"""

import base64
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
from reacher.importing.inert_pickle import read_plain
from reacher.sim.layout import OBSERVATION_KEYS, Observation

MAX_MEMBER_BYTES = 500_000_000
_ALGORITHMS = {
    "stable_baselines3.sac.policies": "sac",
    "stable_baselines3.td3.policies": "td3",
    "sb3_contrib.tqc.policies": "tqc",
}
_ACTIVATIONS: dict[str, str] = {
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

    def activation(self) -> str:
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

    def is_timed(self) -> bool:
        """Whether the last observed value runs from 0 to 1, as `TimeFeatureWrapper`'s does."""
        try:
            box = self.value("observation_space")["spaces"]["observation"]
            return (box["low"][-1], box["high"][-1]) == (0, 1)
        except (LookupError, TypeError):
            return False

    def value(self, key: str) -> Any:
        """An attribute of the model as plain data, whether SB3 stored it as JSON or pickled it."""
        pickled = self._described(key).get(":serialized:")
        if pickled is None:
            return self.data.get(key)
        try:
            return read_plain(base64.b64decode(pickled))
        except (ValueError, TypeError):
            raise InputError(f"{self.path}: its {key} is damaged") from None

    def number(self, key: str) -> float | None:
        """None if it is absent or no number, as a schedule is."""
        stored = self._described(key)
        value = self.value(key) if not stored or "numpy" in str(stored.get(":type:")) else None
        return value if isinstance(value, int | float) else None

    @property
    def steps(self) -> int:
        return int(self.number("num_timesteps") or 0)

    def relabelled_goals(self) -> int | None:
        return self._described("replay_buffer_kwargs").get("n_sampled_goal")

    def observation(self, key: str) -> Observation | None:
        return as_observation(self.value(key), self.sensor_count())

    def episodes(self) -> tuple[np.ndarray, np.ndarray]:
        """The returns and lengths of the last episodes that a `Monitor` logged."""
        try:
            logged = [(each["r"], each["l"]) for each in self.value("ep_info_buffer") or ()]
            returns, lengths = np.array(logged, float).reshape(-1, 2).T
        except (ValueError, TypeError, KeyError):
            raise InputError(f"{self.path}: its ep_info_buffer is damaged") from None
        return returns, lengths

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


def as_observation(value: Any, sensor_count: int) -> Observation | None:
    """`value`, if it is a Fetch observation with a row for each environment."""
    if not isinstance(value, dict):
        return None
    shapes = [getattr(value.get(key), "shape", ()) for key in OBSERVATION_KEYS]
    if shapes != [(*shapes[0][:1], size) for size in (sensor_count, 3, 3)]:
        return None
    return {key: value[key] for key in OBSERVATION_KEYS}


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
