"""What a learner declares. Starting, resuming and saving a run is not its job."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from reacher.config import AgentConfig
from reacher.sim.task import Task

if TYPE_CHECKING:
    from reacher.agents.practice import Practice


class Setup(NamedTuple):
    seed: int
    device: str
    from_parent: bool
    """It gets a trained policy's weights, so it need not begin with random actions."""
    spare_threads: int = 0
    """Those of the run's threads that its networks do not have."""


class Agent(ABC):
    """Learns by stepping `self.practice`."""

    kind: ClassVar[str] = "agent"
    name: ClassVar[str]
    Settings: ClassVar[type[AgentConfig]] = AgentConfig
    shape_keys: ClassVar[tuple[str, ...]] = ()
    """Its settings that `--from` cannot change, since they shape its weights."""
    learns_beside_physics: ClassVar[bool] = False
    """Whether it passes `meanwhile` to `Practice.step`, and so needs a thread of its own."""

    def __init__(self, settings: Any, practice: "Practice", setup: Setup) -> None:
        self.settings, self.practice, self.setup = settings, practice, setup

    @classmethod
    def check(cls, settings: Any, task: Task) -> None:
        """Raise InputError for what it cannot learn. This runs before any slow import."""

    @classmethod
    def demonstrations(cls, settings: Any) -> int:
        """How many episodes the task's scripted controller plays first."""
        return 0

    @classmethod
    def thread_limit(cls, threads: int) -> AbstractContextManager[object]:
        """Holds its library to this many threads while it learns."""
        return nullcontext()

    @abstractmethod
    def learn(self, steps: int, pause: Callable[[], None]) -> None:
        """Go on until `practice.steps` reaches `steps`. Call `pause` wherever `state` is whole."""

    def finish(self) -> None:
        """Last changes to the weights. After a snapshot, `restore` undoes them inside `pause`."""

    @abstractmethod
    def actor(self) -> Callable[[Any], Any]:
        """The policy as it stands: a NumPy function from features to actions. It is traced."""

    @abstractmethod
    def weights(self) -> dict[str, np.ndarray]:
        """What it has learned."""

    @abstractmethod
    def load_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        """Start from another run's `weights`, which have the same names and shapes."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """All that it needs to go on as if it had never stopped: arrays and plain data."""

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> None:
        """`practice` is already restored."""

    @property
    @abstractmethod
    def updates(self) -> int:
        """How often it has changed its weights."""

    def figures(self) -> dict[str, float]:
        """Its columns of the next row of progress.csv."""
        return {}

    def forget_figures(self) -> None:
        """That row is written."""
