"""What a learner sees: features of the observation and of the policy's own state."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from reacher.errors import InputError, located
from reacher.policy.features import LinearFeatures
from reacher.policy.graph import Graph
from reacher.policy.tracing import trace
from reacher.sim.layout import OBSERVATION_KEYS
from reacher.sim.task import Task


@dataclass(frozen=True, eq=False)
class Inputs:
    sizes: dict[str, int]
    """Of the observation's three parts."""
    features: Graph
    """Of a flat observation, with the state after it."""
    memory: Graph | None = None
    """The next state, of the state and the action. Every episode's first state is zeros."""

    @property
    def state_size(self) -> int:
        return self.memory.sizes[0] if self.memory else 0

    @classmethod
    def of(cls, task: Task, kind: str, history: int, learned_actions: int) -> Self:
        """The state is the last `history` actions, newest first, each as far as it is learned."""
        layout, remembered = task.layout, history * learned_actions

        def features(rows: Any) -> Any:
            observed = rows[:, : layout.size]
            if kind == "relative":
                seen = layout.seen(observed)
                parts = [task.features(seen), *task.control.features(seen)]
            else:
                parts = [getattr(LinearFeatures, kind)(layout)(observed)]
            if getattr(parts[0], "shape", ())[:-1] != (len(rows),):
                shape = getattr(parts[0], "shape", type(parts[0]).__name__)
                raise InputError(
                    f"{located(task.features)}features must give one array of shape "
                    f"({len(rows)}, values), a row for each observation, not {shape}"
                )
            return np.concatenate(parts + [rows[:, layout.size :]] * bool(history), axis=1)

        def remember(state: Any, action: Any) -> Any:
            older = [state[:, :-learned_actions]] * (history > 1)
            return np.concatenate([action[:, :learned_actions], *older], axis=1)

        typical = np.append(layout.rest, np.zeros(remembered))
        graph = trace(features, typical, author=task.features)
        if not history:
            return cls(layout.sizes, graph)
        return cls(
            layout.sizes, graph, trace(remember, np.zeros(remembered), np.zeros(task.action_size))
        )

    def arrays(self) -> dict[str, np.ndarray]:
        sizes = np.frombuffer(json.dumps(self.sizes).encode(), np.uint8)
        memory = self.memory.arrays("memory") if self.memory else {}
        return {"sizes": sizes, **self.features.arrays("features"), **memory}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        sizes = json.loads(arrays["sizes"].tobytes())
        memory = Graph.from_arrays(arrays, "memory") if "memory" in arrays else None
        features = Graph.from_arrays(arrays, "features")
        return cls({key: sizes[key] for key in OBSERVATION_KEYS}, features, memory)
