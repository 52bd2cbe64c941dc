"""Picks episodes for replay by how much happened in them. Early on, grasps are rare."""

from array import array
from collections.abc import Iterable

import numpy as np

from reacher.sim.geometry import length

FULL_CREDIT_METRES = 0.1
TIPPING_METRES = 0.015
"""A cube that only tips over rises less than this."""
LIFT_WEIGHT = 50.0
"""High, or a policy that has learned to push drowns its first lifts in replayed pushes."""
LEAST_WEIGHT = 1e-6


class EpisodeWeights:
    """A running total of the finished episodes' weights, so that a draw is a binary search."""

    def __init__(self, totals: Iterable[float] = (0.0,)) -> None:
        self.totals = array("d", totals)

    def add(self, achieved: np.ndarray) -> None:
        """Weigh episodes by how far their achieved goal (step, episode, xyz) moved and rose."""
        offsets = (achieved - achieved[0])[..., :3]
        moved = np.minimum(length(offsets).max(axis=0), FULL_CREDIT_METRES)
        lifted = np.clip(offsets[..., 2].max(axis=0) - TIPPING_METRES, 0, FULL_CREDIT_METRES)
        weights = moved + LIFT_WEIGHT * lifted + LEAST_WEIGHT
        self.totals.extend(self.totals[-1] + np.cumsum(weights, dtype=float))

    def draw(self, rng: np.random.Generator, oldest: int, shape: tuple[int, ...]) -> np.ndarray:
        """Numbers of episodes from `oldest` on, in proportion to their weights."""
        totals = np.frombuffer(self.totals)
        return np.searchsorted(
            totals[1:-1], rng.uniform(totals[oldest], totals[-1], shape), "right"
        )
