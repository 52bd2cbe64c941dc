"""Measuring episodes: hit and held, and the metrics that one declaration adds to every output."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

import numpy as np

from reacher.errors import InputError, located

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

OverSteps = Literal["start", "end", "any", "max", "min", "sum", "mean", "episode"]
OverEpisodes = Literal["mean", "median", "max", "min"]
RESERVED = {
    *("x", "y", "z", "goal", "steps", "steps_to_hit", "hit", "held", "episode", "episodes"),
    *("region", "anchor", "box", "policy", "task", "seed", "settings", "env", "goals", "tolerance"),
    *("variant", "run", "status", "test", "error", "seconds", "demonstrations", "training_steps"),
}
"""The columns that results already have."""
_COMBINE: dict[str, tuple[np.ufunc, Any]] = {
    "any": (np.logical_or, False),
    "max": (np.fmax, np.nan),
    "min": (np.fmin, np.nan),
    "sum": (np.add, 0.0),
    "mean": (np.add, 0.0),
}


@dataclass(frozen=True)
class Metric:
    """A measure of each episode. It shows in `eval`, its JSON and CSV, reports and studies."""

    kind: ClassVar[str] = "metric"
    name: str
    unit: str
    """Such as "m/s". A "share" is shown in percent."""
    value: Callable[[Any], np.ndarray]
    """From the simulator, a value for each simulation. NaN leaves an episode out of the summary."""
    over_steps: OverSteps = "mean"
    """When it is read, or how the steps combine. "episode": `value` gets the other columns."""
    over_episodes: OverEpisodes | None = "mean"
    """None: it is only a column of the episodes."""
    label: str | None = None
    scale: float = 1
    digits: int = 3
    """These three say how a table shows it."""
    applies: Callable[["Simulator"], bool] = lambda world: True
    prepare: Callable[[Any, Any], None] | None = None
    """Given the `MjSpec` and the task, adds what it needs to a test's model."""

    def __post_init__(self) -> None:
        allowed = {
            "over_steps": get_args(OverSteps),
            "over_episodes": (*get_args(OverEpisodes), None),
        }
        for key, choices in allowed.items():
            if getattr(self, key) not in choices:
                raise self.fault(f"has {key} {getattr(self, key)!r}; choose from {choices}")
        if self.name in RESERVED:
            raise self.fault("has the name of a column that every result has")

    def fault(self, what: str) -> InputError:
        return InputError(f"{located(self.value)}the metric {self.name} {what}")

    @property
    def title(self) -> str:
        words = self.name.replace("_", " ")
        own = f"{words} %" if self.unit == "share" else f"{words}, {self.over_episodes} {self.unit}"
        return self.label or own.strip()

    def summarise(self, values: np.ndarray) -> float | None:
        known = values[np.isfinite(values)]
        if not len(known):
            return None
        summary = float(getattr(np, str(self.over_episodes))(known))
        return summary if self.unit == "share" else round(summary, 6)


def clean(faults: Sequence[Metric]) -> Metric:
    """Held, with none of these."""

    def value(columns: Mapping[str, np.ndarray]) -> np.ndarray:
        return columns["held"] & ~np.any([columns[fault.name] for fault in faults], axis=0)

    return Metric("clean", "share", value, "episode")


@dataclass(frozen=True)
class Grouping:
    """Kinds of episode, such as the instrument asked for. Results are also given for each."""

    name: str
    labels: tuple[str, ...]
    index: Callable[["Simulator"], np.ndarray]
    """The place of each episode's label, read at its start."""


class Score:
    """Hit and held of a batch of episodes, for training and tests alike."""

    def __init__(self, world: "Simulator") -> None:
        self._world = world
        self._possible = ~world.task.buried(world.goals)
        self.first_hit = np.zeros(world.count, np.int32)
        """The step, from 1. 0 where there was none."""
        self.held = self._met()

    def update(self, active: np.ndarray | slice = slice(None)) -> None:
        world = self._world
        if world.paths is not None:
            self._possible = ~world.task.buried(world.goals)
        self.held[active] = self._met()[active]
        self.first_hit[self.held & (self.first_hit == 0)] = world.steps

    def _met(self) -> np.ndarray:
        # Crushing the object into the soft table does not meet a goal that is buried in it.
        return self._world.task.met(self._world) & self._possible


class Meter:
    """Reads the metrics of a batch of episodes that has just begun."""

    def __init__(self, world: "Simulator") -> None:
        self._world = world
        self._ended = np.zeros(world.count, bool)
        self.metrics = [metric for metric in world.task.all_metrics if metric.applies(world)]
        self._values = {m.name: self._read(m, world) for m in self._of("start")}
        self._running = [(m, *_COMBINE[m.over_steps]) for m in self._of(*_COMBINE)]
        self._values |= {m.name: np.full(world.count, first) for m, _, first in self._running}

    def update(self, active: np.ndarray) -> None:
        for metric, combine, _ in self._running:
            so_far = self._values[metric.name]
            so_far[active] = combine(so_far, metric.value(self._world))[active]

    def end(self, episodes: np.ndarray) -> None:
        """These stop now, though the others may go on."""
        for metric in self._of("end") if len(episodes) else ():
            values = self._read(metric, self._world)
            self._values.setdefault(metric.name, values)[episodes] = values[episodes]
        self._ended[episodes] = True

    def columns(self, known: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """A value for each episode. `known` has at least the steps that each took."""
        self.end(np.flatnonzero(~self._ended))
        values = dict(self._values)
        values |= {m.name: values[m.name] / known["steps"] for m in self._of("mean")}
        for metric in self._of("episode"):
            values[metric.name] = self._read(metric, {**known, **values})
        ordered = ((metric.name, values[metric.name]) for metric in self.metrics)
        return {name: v if v.dtype == bool else v.astype(np.float32) for name, v in ordered}

    def _of(self, *reductions: str) -> list[Metric]:
        return [metric for metric in self.metrics if metric.over_steps in reductions]

    def _read(self, metric: Metric, source: Any) -> np.ndarray:
        values = np.array(metric.value(source))
        if values.shape != (self._world.count,):
            raise metric.fault(f"must give shape {(self._world.count,)}, not {values.shape}")
        return values
