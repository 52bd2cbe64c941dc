"""Dynamic programming on a model that is counted from experience.

Q(s, a) = R(s, a) + gamma sum over s' of P(s' | s, a) V(s')
"""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from reacher.classics.table import Experience, TableAgent
from reacher.extend import register

TOLERANCE = 1e-9


class Model(NamedTuple):
    rewards: np.ndarray
    """(cells, moves)"""
    chances: Any
    """A sparse matrix of P: a row for each cell and move, and a column for each next cell."""
    gamma: float

    def look_ahead(self, cell_values: np.ndarray) -> np.ndarray:
        return self.rewards + self.gamma * (self.chances @ cell_values).reshape(self.rewards.shape)


class PlanningAgent(TableAgent):
    """Plans anew after each round of episodes."""

    @abstractmethod
    def solve(self, model: Model) -> np.ndarray:
        """The model's optimal Q. `self.values` is a good first guess."""

    def absorb(self, step: Experience, ended: bool) -> None:
        self.kept.setdefault("uncounted", []).append(step)
        if ended:
            self.finish()

    def finish(self) -> None:
        if "uncounted" in self.kept:
            self._count(
                Experience(*map(np.concatenate, zip(*self.kept.pop("uncounted"), strict=True)))
            )
            self.values = self.solve(self._model())
            self.changes += 1

    def _count(self, new: Experience) -> None:
        """For each (s, a, s') that has happened: how often, and its summed reward."""
        seen, counts, rewards = self.kept.get("counted", [np.zeros(0, int)] * 3)
        triples = (new.cells * len(self.moves) + new.moves) * self.cells.count + new.next_cells
        seen, place = np.unique(np.append(seen, triples), return_inverse=True)
        counts = np.bincount(place, np.append(counts, np.ones(len(triples))))
        self.kept["counted"] = [seen, counts, np.bincount(place, np.append(rewards, new.rewards))]

    def _model(self) -> Model:
        from scipy.sparse import csr_array

        (seen, counts, rewards), size = self.kept["counted"], self.values.size
        pairs, next_cells = np.divmod(seen, self.cells.count)
        tries = np.bincount(pairs, counts, size)
        chances = csr_array((counts / tries[pairs], (pairs, next_cells)), (size, self.cells.count))
        # An untried move leads nowhere, and is worth what it was.
        means = np.divide(
            np.bincount(pairs, rewards, size), tries, self.values.flatten(), where=tries > 0
        )
        return Model(means.reshape(self.values.shape), chances, self.settings.gamma)


@register
class ValueIteration(PlanningAgent):
    """Back up the best move's value, until nothing changes."""

    name = "value-iteration"

    def solve(self, model: Model) -> np.ndarray:
        values = self.values
        while True:
            values, before = model.look_ahead(values.max(axis=1)), values
            if np.allclose(values, before, TOLERANCE, TOLERANCE):
                return values


@register
class PolicyIteration(PlanningAgent):
    """Work out a policy's values exactly, then act greedily on them, until no move is better."""

    name = "policy-iteration"

    def solve(self, model: Model) -> np.ndarray:
        from scipy.sparse import eye_array
        from scipy.sparse.linalg import spsolve

        cells, values = np.arange(self.cells.count), self.values
        while True:
            policy = values.argmax(axis=1)
            chances = model.chances[cells * len(self.moves) + policy]
            bellman = (eye_array(len(cells)) - model.gamma * chances).tocsc()
            values = model.look_ahead(spsolve(bellman, model.rewards[cells, policy]))
            if np.allclose(values[cells, policy], values.max(axis=1), TOLERANCE, TOLERANCE):
                return values
