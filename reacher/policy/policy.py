"""A trained policy: an observation and its own state in, an action and the next state out."""

import copy
import json
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import safetensors.numpy

from reacher.errors import InputError, located
from reacher.policy.graph import Graph
from reacher.policy.inputs import Inputs
from reacher.policy.tracing import trace
from reacher.sim.layout import join

_NETWORKS = "networks."


class Policy:
    """Maps the observations of its task's Gymnasium environment to actions, deterministically."""

    def __init__(self, inputs: Inputs, actor: Graph, tensors: Mapping[str, np.ndarray]) -> None:
        self.inputs, self.actor = inputs, actor
        self.tensors = tensors
        """All that its agent learned, critics included, so that training can start from it."""
        self.description: dict[str, Any] | None = None
        self.input_sizes, self.state_size = inputs.sizes, inputs.state_size
        self.action_size = actor.size
        self._shapes = [(key, (size,)) for key, size in inputs.sizes.items()]

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        actor: Callable[[Any], Any],
        action_size: int,
        tensors: Mapping[str, np.ndarray],
    ) -> Self:
        """`actor` is a NumPy function of features. Actions that it lacks are 0."""

        def padded(features: Any) -> Any:
            actions = actor(features)
            if getattr(actions, "ndim", 0) != 2 or actions.shape[1] == action_size:
                return actions
            if actions.shape[1] > action_size:
                raise InputError(
                    f"{located(actor)}the actor gives {actions.shape[1]} action values, and the "
                    f"task takes {action_size}"
                )
            return actions @ np.eye(actions.shape[1], action_size)

        return cls(inputs, trace(padded, np.zeros(inputs.features.size), author=actor), tensors)

    def act(self, rows: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Flat observations (N, D) and states (N, `state_size`) to actions and the next states."""
        memory = self.inputs.memory
        if memory:
            rows = np.concatenate([rows, state], axis=1)
        actions = self.actor.exact(self.inputs.features.exact(rows)).astype(np.float32)
        return actions, memory(state, actions).astype(np.float32) if memory else state

    def __call__(self, observation: Mapping[str, np.ndarray]) -> np.ndarray:
        if self.state_size:
            raise InputError("this policy has a memory; call predict, and pass its state back in")
        return self.predict(observation)[0]

    def predict(
        self,
        observation: Mapping[str, Any],
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, Any]:
        """SB3's convention: `(action, state)`, for one observation or for a batch of them.

        The state is None unless the policy has a memory. Then pass it back in at the next step.
        None, or a true `episode_start`, begins an episode.
        """
        if not deterministic:
            raise InputError("a loaded policy is deterministic; pass deterministic=True")
        for key, shape in self._shapes:
            try:
                given = np.asarray(observation[key]).shape
            except (KeyError, IndexError, TypeError):
                raise InputError(f"the observation must be a dict with the key {key}") from None
            if given[-1:] != shape or len(given) > 2:
                raise InputError(f"{key} must have shape {shape} or (N, {shape[0]}), not {given}")
        rows = join(observation)
        single = rows.ndim == 1
        if single:
            rows = rows[None]
        if self.state_size:
            state = self._state_for(len(rows), state, episode_start)
        actions, state = self.act(rows, state)
        return actions[0] if single else actions, (state,) if self.state_size else None

    def _state_for(self, count: int, state: Any, episode_start: Any) -> np.ndarray:
        shape = (count, self.state_size)
        if state is None:
            return np.zeros(shape, np.float32)
        if np.size(state) != count * self.state_size:
            raise InputError(
                f"state must be the one that predict returned for {count} observations"
            )
        fresh = np.reshape(False if episode_start is None else episode_start, (-1, 1))
        if len(fresh) not in (1, count):
            raise InputError(f"episode_start must have a flag for each of {count} observations")
        return np.where(fresh, np.float32(0), np.reshape(state, shape))

    def describe(self) -> dict[str, Any]:
        """Each input and action value's index, name, unit, frame and sign; the period; the base."""
        if self.description is None:
            raise InputError("only a policy that was stored in a run describes itself")
        return copy.deepcopy(self.description)

    def to_bytes(self) -> bytes:
        arrays = self.inputs.arrays() | self.actor.arrays("actor")
        arrays |= {_NETWORKS + name: array for name, array in self.tensors.items()}
        if self.description:
            arrays["description"] = np.frombuffer(json.dumps(self.description).encode(), np.uint8)
        return safetensors.numpy.save({k: np.asarray(a, order="C") for k, a in arrays.items()})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Raises ValueError, LookupError or TypeError unless its graphs run and fit together."""
        inputs, actor = Inputs.from_arrays(arrays), Graph.from_arrays(arrays, "actor")
        policy = cls(inputs, actor, networks(arrays))
        if "description" in arrays:
            policy.description = json.loads(arrays["description"].tobytes())
        with np.errstate(all="ignore"):
            policy.act(np.zeros((1, sum(inputs.sizes.values()))), np.zeros((1, inputs.state_size)))
        return policy


def networks(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The agent's tensors among those of a policy's file."""
    return {k.removeprefix(_NETWORKS): a for k, a in arrays.items() if k.startswith(_NETWORKS)}


def perceptron(
    tensors: Mapping[str, np.ndarray], layers: list[str], activation: str, output: str
) -> Callable[[Any], Any]:
    """The actor of an SB3 `state_dict`: relu or tanh between these layers, then tanh or clip."""

    def actor(values: Any) -> Any:
        for number, name in enumerate(layers):
            if number:
                values = np.maximum(values, 0) if activation == "relu" else np.tanh(values)
            values = values @ tensors[f"{name}.weight"].T + tensors[f"{name}.bias"]
        return np.tanh(values) if output == "tanh" else np.clip(values, -1, 1)

    return actor
