"""A trained policy: features, an actor's layers, and the file that holds both."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

import numpy as np
import safetensors.numpy
from pydantic import BaseModel

from reacher.errors import InputError
from reacher.policy.features import Features
from reacher.sim.layout import OBSERVATION_KEYS, join

Activation = Literal["relu", "tanh"]
# Where each SB3 policy class keeps its actor's layers, in order.
_ACTOR_LAYERS = r"actor\.latent_pi\.\d+|actor\.mu(\.\d+)?|mlp_extractor\.policy_net\.\d+|action_net"


class Architecture(BaseModel):
    layers: list[str]
    """The actor's linear layers, by their names in the SB3 policy."""
    activation: Activation
    output: Literal["tanh", "clip"]
    action_size: int
    """That of the environment. Actions that the actor lacks are 0."""


def actor_architecture(
    tensor_names: Iterable[str], activation: Activation, action_size: int
) -> Architecture:
    """Find the actor among the names of an SB3 policy's `state_dict`."""
    found = (re.fullmatch(rf"({_ACTOR_LAYERS})\.weight", name) for name in tensor_names)
    layers = [match[1] for match in found if match]
    output: Any = "clip" if "action_net" in layers else "tanh"
    return Architecture(
        layers=layers, activation=activation, output=output, action_size=action_size
    )


class Policy:
    """Maps the observations of the stock Fetch environments to actions, deterministically."""

    def __init__(
        self, features: Features, tensors: Mapping[str, np.ndarray], architecture: Architecture
    ) -> None:
        self.features, self.architecture = features, architecture
        self.tensors = tensors
        """The whole SB3 policy, critics included, so that training can start from it."""
        self._layers = [
            (np.array(tensors[f"{name}.weight"].T, float, order="C"), tensors[f"{name}.bias"])
            for name in architecture.layers
        ]
        weight, bias = self._layers.pop()
        missing = (0, architecture.action_size - len(bias))
        self._head = np.pad(weight, ((0, 0), missing)), np.pad(bias, missing)
        self.input_sizes = dict(
            zip(OBSERVATION_KEYS, (len(features.offset) - 6, 3, 3), strict=True)
        )

    def forward(self, rows: np.ndarray) -> np.ndarray:
        """Flat observations to actions. Only ufuncs here, so that the ONNX export can trace it."""
        values = self.features(rows)
        for weight, bias in self._layers:
            values = np.vecmat(values, weight) + bias
            relu = self.architecture.activation == "relu"
            values = np.maximum(values, 0) if relu else np.tanh(values)
        values = np.vecmat(values, self._head[0]) + self._head[1]
        if self.architecture.output == "tanh":
            return np.tanh(values)
        return np.minimum(np.maximum(values, -1), 1)

    def __call__(self, observation: Mapping[str, np.ndarray]) -> np.ndarray:
        return self.forward(join(observation)).astype(np.float32)

    def predict(
        self,
        observation: Mapping[str, Any],
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, None]:
        """SB3's convention: `(action, None)` for one observation, or for a batch of them."""
        if not deterministic:
            raise InputError("a loaded policy is deterministic; pass deterministic=True")
        for key, size in self.input_sizes.items():
            if not isinstance(observation, Mapping) or key not in observation:
                raise InputError(f"the observation must be a dict with the key {key}")
            if np.shape(observation[key])[-1:] != (size,):
                shape = np.shape(observation[key])
                raise InputError(f"{key} must have shape ({size},) or (N, {size}), not {shape}")
        return self(observation), None

    def to_bytes(self) -> bytes:
        arrays = {f"features.{name}": array for name, array in self.features.arrays().items()}
        arrays |= {f"networks.{name}": array for name, array in self.tensors.items()}
        arrays["architecture"] = np.frombuffer(self.architecture.model_dump_json().encode(), "u1")
        return safetensors.numpy.save({k: np.ascontiguousarray(a) for k, a in arrays.items()})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = safetensors.numpy.load(content)
        architecture = Architecture.model_validate_json(arrays.pop("architecture").tobytes())
        groups: dict[str, dict[str, np.ndarray]] = {"features": {}, "networks": {}}
        for key, array in arrays.items():
            group, _, name = key.partition(".")
            groups[group][name] = array
        return cls(Features(**groups["features"]), groups["networks"], architecture)
