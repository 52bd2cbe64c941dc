"""The outcome of a trial: a row for each episode, and their summary."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from reacher.evaluation.episodes import Columns, Trial
from reacher.evaluation.subjects import settings_text
from reacher.sim.metric import Grouping, Metric

Z_95 = NormalDist().inv_cdf(0.975)


def wilson_interval(successes: float, count: float) -> list[float]:
    """The Wilson 95% interval. SciPy has it too, but takes longer to import than `eval` to run."""
    middle = successes + Z_95**2 / 2
    half = Z_95 * (successes * (count - successes) / count + Z_95**2 / 4) ** 0.5
    low, high = ((middle + sign * half) / (count + Z_95**2) for sign in (-1, 1))
    return [low if successes else 0.0, high if successes < count else 1.0]


def _median(values: np.ndarray) -> float | None:
    return round(float(np.median(values)), 6) if len(values) else None


def _cell(value: Any) -> Any:
    if value.dtype == bool:
        return int(value)
    return value if value == value else None


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One policy's results in one region."""

    policy: str
    trial: Trial
    columns: Columns
    """Arrays with an entry for each episode. `steps_to_hit` is 0 where there was no hit."""
    trajectories: Columns
    """Arrays of shape (episodes, steps, values), if they were asked for."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The test-time settings that differ from those of training."""
    training_steps: int | None = None
    demonstrations: int = 0
    """The scripted episodes that the policy's training began with."""

    @property
    def metrics(self) -> list[Metric]:
        """Those that have a summary."""
        measured = (m for m in self.trial.task.all_metrics if m.name in self.columns)
        return [metric for metric in measured if metric.over_episodes]

    @cached_property
    def sample_size(self) -> float:
        """The independent samples that intervals rest on. A goal that is repeated is still one."""
        if self.trial.goals is None:
            return self.trial.episodes
        if self.trial.goals.moving:
            return 1
        repeats = np.unique(self.trial.goals.points, axis=0, return_counts=True)[1]
        return float(repeats.sum() ** 2 / np.square(repeats).sum())  # Kish's effective size.

    def _interval(self, share: float) -> list[float]:
        return wilson_interval(share * self.sample_size, self.sample_size)

    @property
    def region(self) -> str:
        if self.trial.goals is None:
            return self.trial.task.region_name
        return "path" if self.trial.goals.moving else "goals"

    @property
    def hits(self) -> np.ndarray:
        return self.columns["steps_to_hit"] > 0

    @property
    def hit(self) -> float:
        """The share of episodes that were within tolerance after any step."""
        return float(self.hits.mean())

    @property
    def held(self) -> float | None:
        """The share within tolerance after the last step. None if episodes stop at the hit."""
        return None if self.trial.until_hit else float(self.columns["held"].mean())

    def measures(self) -> dict[str, float | None]:
        """Every figure of the summary."""
        return {
            "hit": self.hit,
            "held": self.held,
            "steps_to_hit": _median(self.columns["steps_to_hit"][self.hits]),
            **{metric.name: metric.summarise(self.columns[metric.name]) for metric in self.metrics},
        }

    def measures_by(self, grouping: Grouping) -> dict[str, dict[str, float | None]]:
        """The measures of each kind of episode that came up, and their number."""
        found = {}
        for place, label in enumerate(grouping.labels):
            if (chosen := self.columns[grouping.name] == place).any():
                part = replace(self, columns={name: v[chosen] for name, v in self.columns.items()})
                found[label] = {"episodes": int(chosen.sum()), **part.measures()}
        return found

    def summary(self) -> dict[str, Any]:
        """What `reacher eval --json` prints for this region."""
        trial = self.trial
        box = trial.task.box if trial.goals is None else None
        return {
            "policy": self.policy,
            "training_steps": self.training_steps,
            "demonstrations": self.demonstrations,
            "task": trial.task.env.task,
            "region": self.region,
            "anchor": box and trial.task.placement,
            "box": box and {"low": box.low.round(6).tolist(), "high": box.high.round(6).tolist()},
            "tolerance": trial.task.env.tolerance,
            "settings": self.settings,
            "env": trial.task.env.model_dump(mode="json"),
            "goals": trial.goals and trial.goals.summary(),
            "seed": trial.stream.seed,
            "episodes": trial.episodes,
            "hit": self.hit,
            "hit_interval": self._interval(self.hit),
            "held": self.held,
            "held_interval": None if self.held is None else self._interval(self.held),
            **self.measures(),
            **{f"by_{each.name}": self.measures_by(each) for each in trial.task.groupings},
        }

    def rows(self) -> Iterator[dict[str, Any]]:
        """What `reacher eval --out` writes: a row for each episode."""
        region, settings = self.region, settings_text(self.settings)
        for episode in range(self.trial.episodes):
            row = {name: values[episode] for name, values in self.columns.items()}
            goal, steps_to_hit, held = row.pop("goal"), row.pop("steps_to_hit"), row.pop("held")
            labels = {g.name: g.labels[row.pop(g.name)] for g in self.trial.task.groupings}
            yield {
                "region": region,
                "episode": episode,
                **dict(zip((*"xyz", "heading"), goal.tolist(), strict=False)),
                "hit": int(steps_to_hit > 0),
                "held": None if self.trial.until_hit else int(held),
                "steps_to_hit": int(steps_to_hit) or None,
                **{name: _cell(value) for name, value in row.items()},
                **labels,
                "settings": settings,
                "demonstrations": self.demonstrations,
            }
