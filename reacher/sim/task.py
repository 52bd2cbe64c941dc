"""What every task declares, and what follows from that together with the settings."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from reacher.config import ARM_JOINTS, EnvConfig
from reacher.errors import InputError
from reacher.region import Box, Point, Region, buried
from reacher.sim.layout import Layout, Reading, Term

STEP_SECONDS = 0.04
MAX_MOVE = 0.05
"""Metres that an action of 1 asks the gripper to move."""
JUST_ABOVE_TABLE = 0.42
STOCK_WIDTH = 0.3
SHOULDER = np.array([0.7245, 0.7441, 0.7873])
"""The point that the arm's first hinge circles, at `SHOULDER_RADIUS`, as the shoulder pans."""
SHOULDER_RADIUS, MAX_PAN, ARM_LENGTH = 0.117, 1.6056, 0.9984

_JOINT_READINGS = (
    Reading("joint_angles", len(ARM_JOINTS), "other", (0, -0.83, 0, 1.44, 0, 0.95, 0)),
    Reading("joint_velocities", len(ARM_JOINTS), "velocity"),
)
_JOINT_TERMS = (Term("joint_angles", 1, take="each"), Term("joint_velocities", 10, take="each"))


class Chance(NamedTuple):
    """A generator for each setting that is random, so that none shifts another's draws."""

    start: np.random.Generator
    noise: np.random.Generator
    dynamics: np.random.Generator


@dataclass
class Episode:
    """How one episode begins, and the generators for whatever else is random in it."""

    rng: np.random.Generator
    goal: np.ndarray
    gripper: np.ndarray | None
    """Where the gripper is driven before the first step. None: the fixed start pose."""
    object: np.ndarray | None
    """The object's x and y on the table. None: drawn once the arm has reached its start."""

    @cached_property
    def chance(self) -> Chance:
        return Chance(*self.rng.spawn(len(Chance._fields)))


class Task(ABC):
    """A task under given settings. It holds no simulation state."""

    model_file: ClassVar[str]
    """The MJCF file among gymnasium-robotics' Fetch assets."""
    base_x: ClassVar[float] = 0.405
    """The stock task's position of the robot's base along its x slide."""
    start_lift: ClassVar[float] = 0.2
    """How far above its lowest start pose the stock task puts the gripper."""
    start: ClassVar[Point]
    """Where that leaves the gripper."""
    origin: ClassVar[Point]
    """The point that features measure positions from."""
    fingers_blocked: ClassVar[bool]
    has_object: ClassVar[bool] = False
    achiever: ClassVar[str]
    """The reading that must get to the goal."""
    achiever_radius: ClassVar[float] = 0.0
    """How near to the table its centre can get."""
    box_floor: ClassVar[float]
    """The height that a rising box starts at."""
    flat_height: ClassVar[float]
    sensors: ClassVar[tuple[Reading, ...]]
    relative_terms: ClassVar[tuple[Term, ...]]
    mirror_axes: ClassVar[str]
    stock_region: ClassVar[Region] = Region(STOCK_WIDTH, STOCK_WIDTH)
    flat_only: ClassVar[bool] = False
    in_paper: ClassVar[bool] = False
    """Whether the paper's Table I is about this task."""

    def __init__(self, env: EnvConfig) -> None:
        self.env = env
        joint_control = env.control == "joint"
        self.layout = Layout(self.sensors + _JOINT_READINGS * joint_control, self.origin)
        self.terms = self.relative_terms + _JOINT_TERMS * joint_control
        self.arm_actions = len(env.free_joints) if joint_control else 3
        # Cartesian control keeps the stock four actions even where the fourth does nothing.
        self.action_size = self.arm_actions + (not (joint_control and self.fingers_blocked))

    @property
    def region_name(self) -> str:
        return str(self.env.region or self.stock_region)

    @cached_property
    def box(self) -> Box:
        """Where goals come from."""
        region = self.env.region or self.stock_region
        if self.env.centre:
            return region.around(self.env.centre)
        if self.env.anchor == "centred":
            return region.around(self.start)
        return region.above((*self.start[:2], self.flat_height if region.flat else self.box_floor))

    @property
    def placement(self) -> str:
        return "explicit centre" if self.env.centre else self.env.anchor

    @cached_property
    def start_box(self) -> Box | None:
        """The start region: centred on the fixed start, but lifted clear of the table."""
        region = self.env.start_region
        if region is None:
            return None
        return region.above((*self.start[:2], max(JUST_ABOVE_TABLE, self.start[2] - region.z / 2)))

    def draw(self, rng: np.random.Generator) -> Episode:
        # The goal comes first, so that every other setting meets the same goals.
        episode = Episode(rng, self.draw_goal(rng), None, None)
        episode.object = next(self.object_spots(rng, np.array(self.start)), None)
        if self.start_box:
            episode.gripper, episode.object = self.start_box.sample(episode.chance.start), None
        return episode

    def draw_goal(self, rng: np.random.Generator) -> np.ndarray:
        return self.box.sample(rng)

    def object_spots(self, rng: np.random.Generator, gripper: np.ndarray) -> Iterator[np.ndarray]:
        """Random places for the object that keep clear of the gripper."""
        return iter(())

    def buried(self, goals: np.ndarray) -> np.ndarray:
        """Which goals the table keeps out of reach."""
        return buried(goals, self.env.tolerance, self.achiever_radius)

    def out_of_reach(self, goals: np.ndarray) -> np.ndarray:
        """Which goals even the stretched arm cannot meet, or lie under the floor."""
        ahead, left, _ = (goals - SHOULDER).T
        pan = np.clip(np.arctan2(left, ahead), -MAX_PAN, MAX_PAN)
        hinge = SHOULDER + SHOULDER_RADIUS * np.column_stack([np.cos(pan), np.sin(pan), 0 * pan])
        beyond = length(goals - hinge) - ARM_LENGTH - self.env.instrument_length
        return np.maximum(beyond, -goals[:, 2]) > self.env.tolerance

    def succeeds(self, distance: np.ndarray) -> np.ndarray:
        return distance < self.env.tolerance

    def reward(self, distance: np.ndarray) -> np.ndarray:
        return -distance if self.env.reward == "dense" else self.succeeds(distance) - 1.0

    def refuse(self, key: str, reason: str) -> InputError:
        return InputError(f"{key} does not suit env.task {self.env.task}: {reason}")

    @abstractmethod
    def scripted(self, readings: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray | float]:
        """A hand-written controller: the gripper's next move in metres, and the finger action."""


def length(vectors: np.ndarray) -> np.ndarray:
    """Euclidean length along the last axis."""
    return np.sqrt(np.vecdot(vectors, vectors))


def goal_distance(achieved: np.ndarray, goal: np.ndarray) -> np.ndarray:
    return length(achieved - goal)
