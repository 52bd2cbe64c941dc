"""What each value of an observation means."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

Observation = dict[str, np.ndarray]
OBSERVATION_KEYS = ("observation", "achieved_goal", "desired_goal")


@dataclass(frozen=True)
class Reading:
    """A named run of values in an observation."""

    name: str
    size: int
    kind: Literal["position", "velocity", "other"]
    rest: float | tuple[float, ...] = 0.0
    """The value that scaled and relative features measure from."""


@dataclass(frozen=True)
class Term:
    """A run of relative features: `gain` times a reading, or times the difference of two."""

    reading: str
    gain: float
    minus: str | None = None
    cap: float | None = None
    """The length, before the gain, beyond which only the direction is kept."""
    take: Literal["xyz", "z", "each", "sum"] = "xyz"
    """World axes, which mirroring flips; or each value, or their sum, which it leaves alone."""
    saturate: bool = False
    """Pass the result through tanh."""


class Layout:
    """An observation as one flat row: the sensors, then the achieved goal, then the goal."""

    def __init__(self, sensors: Iterable[Reading], origin: tuple[float, ...]) -> None:
        goals = [Reading(name, 3, "position", origin) for name in OBSERVATION_KEYS[1:]]
        self.readings = [*sensors, *goals]
        self.slices: dict[str, slice] = {}
        self.size = 0
        for reading in self.readings:
            self.slices[reading.name] = slice(self.size, self.size + reading.size)
            self.size += reading.size
        self.sensors = slice(0, self.size - 6)
        self.achieved = self.slices["achieved_goal"]
        self.goal = self.slices["desired_goal"]

    def split(self, rows: np.ndarray) -> Observation:
        """Views of flat rows, under the keys that the stock environments use."""
        return {
            "observation": rows[..., self.sensors],
            "achieved_goal": rows[..., self.achieved],
            "desired_goal": rows[..., self.goal],
        }


def join(observation: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.concatenate([observation[key] for key in OBSERVATION_KEYS], axis=-1)
