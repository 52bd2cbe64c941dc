"""Statistics over seeds. A seed's success rate is one sample, however many episodes it rests on."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from reacher.study.folder import Study
from reacher.study.testing import TestKey

MIN_SEEDS = 5
"""With fewer, a bootstrap interval is far too narrow, so none is given."""
RESAMPLES = 10_000


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None
    """The percentile bootstrap 95% interval. None if there are too few seeds."""


def _estimate(statistic: Callable[..., Any], *samples: Sequence[float]) -> Estimate:
    arrays = [np.asarray(sample, float) for sample in samples]
    value = float(statistic(*arrays, axis=-1))
    if min(map(len, arrays)) < MIN_SEEDS:
        return Estimate(value, None)
    batch = max(1, 2**22 // sum(map(len, arrays)))
    low, high = stats.bootstrap(
        arrays, statistic, n_resamples=RESAMPLES, batch=batch, method="percentile", rng=0
    ).confidence_interval
    return Estimate(value, (float(low), float(high)))


def mean(values: Sequence[float]) -> Estimate:
    return _estimate(np.mean, values)


def interquartile_mean(values: Sequence[float]) -> Estimate:
    return _estimate(lambda sample, axis: stats.trim_mean(sample, 0.25, axis=axis), values)


def probability_better(these: Sequence[float], those: Sequence[float]) -> Estimate:
    """The chance that a seed of `these` beats a seed of `those`, with ties counted as half."""

    def share_of_wins(x: np.ndarray, y: np.ndarray, axis: int) -> Any:
        wins = stats.mannwhitneyu(x, y, axis=axis, method="asymptotic").statistic
        return wins / (x.shape[axis] * y.shape[axis])

    return _estimate(share_of_wins, these, those)


@dataclass
class Group:
    """One variant's seeds under one test."""

    finished: list[dict[str, Any]] = field(default_factory=list)
    missing: Counter[str] = field(default_factory=Counter)
    """How many seeds have each status other than finished."""

    def values(self, column: str) -> list[float]:
        return [row[column] for row in self.finished if row[column] is not None]


def group_results(study: Study) -> dict[str, dict[TestKey, Group]]:
    """The study's results by variant and test, in the order of its file."""
    groups: dict[str, dict[TestKey, Group]] = {}
    for row in study.results:
        test = TestKey(row["test"], row["region"], row["anchor"])
        group = groups.setdefault(row["variant"], {}).setdefault(test, Group())
        if row["status"] == "finished":
            group.finished.append(row)
        else:
            group.missing[row["status"]] += 1
    return groups
