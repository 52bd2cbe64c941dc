"""Learning without a model. Each moves Q(s, a) towards a target, and they differ only in that.

Monte Carlo   r + gamma r' + gamma^2 r'' + ...
SARSA         r + gamma Q(s', a'), for the move a' that is taken next
Q-learning    r + gamma max Q(s', .)
"""

import numpy as np
from pydantic import Field

from reacher.classics.table import Experience, TableAgent
from reacher.extend import Number, register


class SamplingAgent(TableAgent):
    class Settings(TableAgent.Settings):
        step_size: Number = Field(0.05, gt=0, le=1)
        """How far a value moves towards its target. Monte Carlo: at least so far."""

    def nudge(self, cells: np.ndarray, moves: np.ndarray, targets: np.ndarray) -> None:
        """One at a time, since two simulations may be in the same cell."""
        values = self.values
        for cell, move, target in zip(cells, moves, targets, strict=True):
            values[cell, move] += self.share(cell, move) * (target - values[cell, move])
        self.changes += len(targets)

    def share(self, cell: int, move: int) -> float:
        return float(self.settings.step_size)


@register
class MonteCarlo(SamplingAgent):
    """Every-visit control."""

    name = "monte-carlo"

    def share(self, cell: int, move: int) -> float:
        """A plain mean at first, or a move that is seldom tried would keep its first value."""
        if "visits" not in self.kept:
            self.kept["visits"] = np.zeros(self.values.shape)
        self.kept["visits"][cell, move] += 1
        return float(max(1 / self.kept["visits"][cell, move], self.settings.step_size))

    def absorb(self, step: Experience, ended: bool) -> None:
        self.kept.setdefault("episode", []).append(step)
        if not ended:
            return
        gamma = self.settings.gamma
        returns = step.rewards / (1 - gamma)  # As if the last reward went on for ever.
        for cells, moves, rewards, _ in reversed(self.kept.pop("episode")):
            returns = rewards + gamma * returns
            self.nudge(cells, moves, returns)


@register
class Sarsa(SamplingAgent):
    name = "sarsa"

    def choose(self, cells: np.ndarray) -> np.ndarray:
        return self.kept.pop("next") if "next" in self.kept else super().choose(cells)

    def absorb(self, step: Experience, ended: bool) -> None:
        next_moves = self.choose(step.next_cells)
        ahead = self.values[step.next_cells, next_moves]
        self.nudge(step.cells, step.moves, step.rewards + self.settings.gamma * ahead)
        if not ended:
            self.kept["next"] = next_moves


@register
class QLearning(SamplingAgent):
    name = "q-learning"

    def absorb(self, step: Experience, ended: bool) -> None:
        ahead = self.values[step.next_cells].max(axis=1)
        self.nudge(step.cells, step.moves, step.rewards + self.settings.gamma * ahead)
