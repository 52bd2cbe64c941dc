"""Statistics over seeds. A seed's success rate is one sample, however many episodes it rests on."""

import math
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
PERMUTATIONS = 20_000
"""Enough for all those of eight seeds against eight."""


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


class Difference(NamedTuple):
    value: float
    interval: tuple[float, float] | None
    """Welch's 95% interval. None, like the p-value, if a trained side has only one seed."""
    p_value: float | None
    """Two-sided, from a permutation test."""
    exact: bool = True
    """Whether it took every permutation."""


def difference(
    these: Sequence[float],
    those: Sequence[float],
    these_fixed: bool = False,
    those_fixed: bool = False,
) -> Difference:
    """The mean of `these` less that of `those`. A fixed side is a yardstick: it has no seeds."""
    value = float(np.mean(these) - np.mean(those))
    sides = ((these, these_fixed), (those, those_fixed))
    samples = [np.asarray(side, float) for side, fixed in sides if not fixed]
    if not samples or min(map(len, samples)) < 2:
        return Difference(value, None, None)
    variances = np.array([each.var(ddof=1) / len(each) for each in samples])
    half = 0.0
    if variances.sum() > 1e-24:
        freedom = variances.sum() ** 2 / (variances**2 / [len(s) - 1 for s in samples]).sum()
        half = float(stats.t.ppf(0.975, freedom) * variances.sum() ** 0.5)

    def statistic(*sides: np.ndarray, axis: int) -> Any:
        return sides[0].mean(axis) - (sides[1].mean(axis) if sides[1:] else 0)

    if len(samples) == 2:
        kind, count = "independent", math.comb(len(these) + len(those), len(these))
    else:  # Each seed is as likely to lie above the yardstick as below it.
        samples[0] = samples[0] - (these if these_fixed else those)[0]
        kind, count = "samples", 2 ** len(samples[0])
    test = stats.permutation_test(
        samples, statistic, permutation_type=kind, n_resamples=PERMUTATIONS, batch=4096, rng=0
    )
    interval = max(-1.0, value - half), min(1.0, value + half)
    return Difference(value, interval, float(test.pvalue), count <= PERMUTATIONS)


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
