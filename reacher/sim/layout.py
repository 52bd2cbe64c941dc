"""What each value of an observation means."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from reacher.errors import InputError, alternatives, located

Observation = dict[str, np.ndarray]
OBSERVATION_KEYS = ("observation", "achieved_goal", "desired_goal")
Read = Callable[[Any], np.ndarray]
"""Takes the `Simulator`, and gives a value for each simulation, from the true state."""
Kind = Literal["position", "velocity", "direction", "spin", "pose", "heading", "rate", "other"]
_SIZES = {"position": 3, "velocity": 3, "direction": 3, "spin": 3, "pose": 4, "heading": 1}


_UNITS = {
    "position": "m",
    "direction": "m",
    "velocity": "m/step",
    "spin": "rad/step",
    "heading": "rad",
    "pose": ("m", "m", "m", "rad"),
}
_ALONG, _ABOUT = (
    tuple(f"{word} +{axis}" for axis in "xyz") for word in ("along", "anticlockwise about")
)
_HEADING = "anticlockwise from +x, seen from above"
_SIGNS = {"spin": _ABOUT, "heading": _HEADING, "pose": (*_ALONG, _HEADING), "rate": "", "other": ""}


class Value(NamedTuple):
    """What one number of an observation or action means."""

    name: str
    unit: str
    """What a value of 1 is."""
    frame: str
    sign: str
    """Which way is positive."""


def along_axes(name: str, unit: str) -> list[Value]:
    return [
        Value(f"{name}.{axis}", unit, "world", sign)
        for axis, sign in zip("xyz", _ALONG, strict=True)
    ]


def unexplained(name: str, count: int) -> list[Value]:
    return [Value(f"{name}.{index}", "", "", "") for index in range(count)]


@dataclass(frozen=True)
class Reading:
    """A named run of values in an observation."""

    name: str
    size: int
    kind: Kind
    """How a mirror acts on it. A pose is a position and a heading; rate and other never flip."""
    read: Read
    rest: float | tuple[float, ...] = 0.0
    """What scaled features measure it from. Positions are measured from the task's origin."""
    unit: str | tuple[str, ...] = ""
    labels: tuple[str, ...] = ()
    frame: str = "world"
    sign: str | tuple[str, ...] = ""
    """These four explain its values to users of a policy, where its kind does not."""

    def __post_init__(self) -> None:
        if self.kind not in ("rate", "other") and _SIZES.get(self.kind) != self.size:
            sizes = ", ".join(f"{kind} ({size})" for kind, size in _SIZES.items())
            raise InputError(
                f"{located(self.read)}the reading {self.name} cannot be a {self.kind} of "
                f"{self.size} values; the kinds are {sizes}, rate and other"
            )

    @property
    def values(self) -> list[Value]:
        axes = (*"xyz", "heading") if self.kind in _SIZES else range(self.size)
        labels = self.labels or list(axes)[: self.size]
        names = [self.name] if self.size == 1 else [f"{self.name}.{label}" for label in labels]
        texts = (
            self.unit or _UNITS.get(self.kind, ""),
            self.frame,
            self.sign or _SIGNS.get(self.kind, _ALONG),
        )
        columns = ([text] * self.size if isinstance(text, str) else text for text in texts)
        return list(map(Value, names, *columns))


class Seen(dict[str, Any]):
    """A batch of observations, by the names of the readings and goals. `row` has them all."""

    row: Any

    def __missing__(self, name: str) -> Any:
        raise InputError(f"there is no reading {name}; {alternatives(str(name), self)}")


class Layout:
    """An observation as one flat row: the readings, then the achieved goal, then the goal."""

    def __init__(self, readings: Iterable[Reading], origin: tuple[float, ...]) -> None:
        """`readings` ends with the achieved goal and the goal."""
        self.readings = list(readings)
        self.slices: dict[str, slice] = {}
        self.size = 0
        for reading in self.readings:
            if reading.name in self.slices:
                raise InputError(f"{located(reading.read)}two readings are named {reading.name}")
            self.slices[reading.name] = slice(self.size, self.size + reading.size)
            self.size += reading.size
        self.achieved, self.goal = self.slices["achieved_goal"], self.slices["desired_goal"]
        self.sensors = slice(0, self.achieved.start)
        self.origin = origin

    @property
    def sizes(self) -> dict[str, int]:
        return {key: part.size for key, part in self.split(np.empty(self.size)).items()}

    @property
    def rest(self) -> np.ndarray:
        row = np.zeros(self.size)
        for reading in self.readings:
            row[self.slices[reading.name]] = reading.rest
            if reading.kind in ("position", "pose"):
                row[self.slices[reading.name]][:3] = self.origin
        return row

    def split(self, rows: np.ndarray) -> Observation:
        """Views of flat rows, under the keys that the stock environments use."""
        return {
            "observation": rows[..., self.sensors],
            "achieved_goal": rows[..., self.achieved],
            "desired_goal": rows[..., self.goal],
        }

    def seen(self, rows: Any) -> Seen:
        seen = Seen({name: rows[:, at] for name, at in self.slices.items()})
        seen.row = rows
        return seen

    def reflect(self, rows: np.ndarray, axis: int) -> np.ndarray:
        """The same observations in a world that is mirrored along an axis, through the origin."""
        rows = rows.copy()
        for reading in self.readings:
            values = rows[:, self.slices[reading.name]]
            if reading.kind in ("position", "pose"):
                values[:, axis] = 2 * self.origin[axis] - values[:, axis]
            elif reading.kind in ("velocity", "direction"):
                values[:, axis] *= -1
            elif reading.kind == "spin":
                values[:, np.arange(3) != axis] *= -1
            if reading.kind in ("pose", "heading") and axis != 2:
                values[:, -1] = (np.pi, 0)[axis] - values[:, -1]
        return rows


def join(observation: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.concatenate([observation[key] for key in OBSERVATION_KEYS], axis=-1)
