"""What the tabular agents share: a value for each cell and move, and the policy that it gives."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from reacher.classics.discrete import CHOICES, Cells, Moves, look_up
from reacher.config import AgentConfig
from reacher.errors import InputError
from reacher.extend import Agent, AnyCase, Number, Task, Whole

MAX_VALUES = 250_000


class MoveSettings(AgentConfig):
    move: Number = Field(1.0, gt=0, le=1)
    """The length of a discrete move along each axis, as a share of the largest action."""
    epsilon: Number = Field(0.5, ge=0, le=1)
    """The chance of a random move in training."""


class Experience(NamedTuple):
    """One step of every simulation."""

    cells: np.ndarray
    moves: np.ndarray
    rewards: np.ndarray
    next_cells: np.ndarray


class TableAgent(Agent):
    """A subclass says how experience changes `values`."""

    shape_keys = ("bins", "bin_width", "move")

    class Settings(MoveSettings):
        features: Annotated[Literal["raw"], AnyCase] = "raw"
        """A table reads the offset to the goal from raw coordinates."""
        gamma: Number = Field(0.8, ge=0, lt=1)
        """The discount factor."""
        bins: Whole = Field(5, ge=2, le=1000)
        """Cells along each axis of the offset to the goal."""
        bin_width: Number = Field(0.05, gt=0, le=10)
        """A cell's width in metres."""

    @classmethod
    def check(cls, settings: Any, task: Task) -> None:
        still_fingers = settings.skip_blocked_fingers and not task.moves_fingers
        cells = settings.bins**task.goal_size
        moves = len(CHOICES) ** (task.control.size if still_fingers else task.action_size)
        if cells * moves > MAX_VALUES:
            raise InputError(
                f"a table of {cells:,} cells and {moves:,} moves is over the limit of "
                f"{MAX_VALUES:,} values; use fewer agent.bins, or a control with fewer actions"
            )

    def __init__(self, settings: Any, practice: Any, setup: Any) -> None:
        super().__init__(settings, practice, setup)
        self.cells = Cells(practice.task.goal_size, settings.bins, settings.bin_width)
        self.moves = Moves(practice.action_size, settings.move)
        # The worst there is. From zero, the best return here, an untried move would always win.
        worst = practice.task.reward_bounds[0] / (1 - settings.gamma)
        self.values = np.full((self.cells.count, len(self.moves)), float(worst))
        self.rng = np.random.default_rng(setup.seed)
        self.kept: dict[str, Any] = {}
        """Whatever else a subclass must remember between steps, as arrays."""
        self.changes = 0

    def learn(self, steps: int, pause: Callable[[], None]) -> None:
        while self.practice.steps < steps:
            pause()
            cells = self.cells(self.practice.features)
            moves = self.choose(cells)
            step = self.practice.step(self.moves.actions[moves])
            self.absorb(
                Experience(cells, moves, step.rewards, self.cells(step.features)), step.ended
            )

    def choose(self, cells: np.ndarray) -> np.ndarray:
        """Epsilon-greedy, with ties broken at random."""
        values = self.values[cells]
        exploring = self.rng.random((len(cells), 1)) < self.settings.epsilon
        allowed = exploring | (values == values.max(axis=1, keepdims=True))
        return (allowed + self.rng.random(values.shape)).argmax(axis=1)

    @abstractmethod
    def absorb(self, step: Experience, ended: bool) -> None:
        """`ended`: the time is up. The task itself has no end, so values do not drop to 0 there."""

    def actor(self) -> Callable[[Any], Any]:
        best = self.moves.actions[self.values.argmax(axis=1)]
        best[np.ptp(self.values, axis=1) == 0] = 0  # Where it knows nothing, it stays.
        return lambda features: look_up(best, self.cells(features))

    def weights(self) -> dict[str, np.ndarray]:
        return {"values": self.values.copy()}

    def load_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        self.values = weights["values"].copy()

    def state(self) -> dict[str, Any]:
        rng = self.rng.bit_generator.state
        return {**self.weights(), "kept": self.kept, "rng": rng, "changes": self.changes}

    def restore(self, state: dict[str, Any]) -> None:
        self.load_weights(state)
        self.kept, self.changes = state["kept"], state["changes"]
        self.rng.bit_generator.state = state["rng"]

    @property
    def updates(self) -> int:
        return self.changes
