"""Seeded streams of episodes. Different purposes never share one, whatever their seeds."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from reacher.errors import InputError
from reacher.sim.task import Episode, Task


class Purpose(IntEnum):
    TRAINING = 0
    MONITORING = 1
    TESTING = 2
    VALIDATION = 3


@dataclass(frozen=True)
class Stream:
    """An endless list of episodes, each of which follows from its number alone."""

    purpose: Purpose
    seed: int
    branch: int = 0
    """Gives each row of Table I its own goals."""

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise InputError(f"seed must be from 0 to {2**32 - 1}, not {self.seed}")

    def episodes(self, task: Task, numbers: Iterable[int]) -> list[Episode]:
        keys = ((self.purpose, self.branch, number) for number in numbers)
        seeds = (np.random.SeedSequence(self.seed, spawn_key=key) for key in keys)
        return [task.draw(np.random.default_rng(seed)) for seed in seeds]
