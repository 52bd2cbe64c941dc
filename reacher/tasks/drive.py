"""Drive across an operating room by the laser alone, and stop at the goal."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from reacher.config.schema import MAX_EPISODE_STEPS, Costs, Name, Weights
from reacher.config.values import Number, Whole
from reacher.parts import register
from reacher.robots.base import TOP_SPEEDS, base_speeds
from reacher.sim.facts import Fact, Facts
from reacher.sim.geometry import capped, length, turned, wrapped
from reacher.sim.layout import Seen
from reacher.sim.metric import Metric, clean
from reacher.sim.robot import Stance
from reacher.sim.task import Episode, Task
from reacher.tasks.nurse.scene import RAISED_TORSO
from reacher.tasks.rooms import measures
from reacher.tasks.rooms.driver import Driver
from reacher.tasks.rooms.indoors import Indoors
from reacher.tasks.rooms.theatre import RoomSettings
from reacher.tasks.rooms.traffic import RAY_ANGLES, Traffic

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

TOLERANCE, HEADING_TOLERANCE = 0.1, 0.2
CROWDED = 0.15
"""Metres to spare under which a step pays for crowding."""
OFF_CENTRE_COST, MOTION_COST, STANDING_COST, DAWDLING_COST = 0.3, 0.4, 0.3, 0.3
PARKING = 0.4
"""Metres from the goal within which it may go slowly."""
SECTORS = 24


def _crowding(world: Any) -> np.ndarray:
    return np.clip(1 - world.state.traffic.spare / CROWDED, 0, 1)


def _motion(world: Any) -> np.ndarray:
    return np.minimum(3 * (abs(base_speeds(world)) / TOP_SPEEDS).max(axis=1), 1)


@register
class Drive(Indoors):
    name = "drive"
    readings = measures.READINGS
    achiever = "base"
    heading_tolerance = HEADING_TOLERANCE
    facts = (
        measures.BUMP,
        Fact("crowding", _crowding),
        Fact("motion", _motion),
        Fact("slowness", lambda world: np.clip(1 - 2 * base_speeds(world)[:, 0], 0, 1)),
        *Task.facts,
    )
    metrics = (
        measures.BUMPED,
        Metric("touched_person", "share", lambda w: w.state.traffic.touched_people, "any"),
        *measures.PATH,
        clean([measures.BUMPED]),
    )
    tracked = (measures.BASE, measures.BUMPING)
    mirror_axes = "y"
    cameras = ("follow", "room", "above")
    stance = Stance(torso=RAISED_TORSO, mobile=True, tucked=True)
    step_seconds, substeps = 0.32, 16

    class Settings(RoomSettings):
        control: Name = "base"
        """base: a forward speed and a turn rate."""
        tolerance: Number = Field(TOLERANCE, ge=0.001, le=0.5)
        """A goal is met when it is nearer than this, in metres."""
        episode_steps: Whole = Field(80, ge=1, le=MAX_EPISODE_STEPS)
        """Control steps in an episode, 0.32 s each."""
        costs: Costs = Field(default_factory=lambda: Weights(bump=8, crowding=1.5))
        """What each step pays for the task's facts, by name."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.tip = self.chassis.body
        self.refuse_changes(
            "its arm is rigid, and its wheels do not slip",
            *("locked_joints", "mass_scale", "friction_scale", "damping_scale"),
        )

    def draw(self, rng: np.random.Generator) -> Episode:
        placed = self.draw_room(rng)
        x, y, heading = placed["room"].stops[-1]
        return Episode(rng, np.array([x, y, 0, wrapped(heading)]), placed)

    def reset(self, world: "Simulator") -> None:
        world.state = SimpleNamespace(traffic=Traffic(world, self.theatre, self.chassis.laser))

    def command(self, world: "Simulator", actions: np.ndarray) -> None:
        super().command(world, actions)
        world.state.traffic.walk()

    def react(self, world: "Simulator") -> None:
        world.state.traffic.update(np.arange(world.count))

    @property
    def success_text(self) -> str:
        return f"stopped {super().success_text} and {self.heading_tolerance:g} rad"

    def met(self, world: "Simulator") -> np.ndarray:
        return super().met(world) & world.state.traffic.stopped

    def reward(self, achieved: np.ndarray, goal: np.ndarray, facts: Facts) -> np.ndarray:
        """It pays for moving at the goal, and for not moving elsewhere, where it would stick."""
        off_centre, motion = self.off_centre(achieved, goal), facts["motion"]
        unsettled = OFF_CENTRE_COST * off_centre + MOTION_COST * motion
        dawdling = facts["slowness"] * (self.distance(achieved, goal) > PARKING)
        idle = STANDING_COST * (1 - motion) + DAWDLING_COST * dawdling
        return super().reward(achieved, goal, facts) - np.where(off_centre < 1, unsettled, idle)

    @property
    def reward_bounds(self) -> tuple[float, float]:
        low, high = super().reward_bounds
        return low - max(STANDING_COST + DAWDLING_COST, OFF_CENTRE_COST + MOTION_COST), high

    def features(self, seen: Seen) -> Any:
        return driving_features(seen, seen["desired_goal"], self.chassis)

    def reflect(self, rows: np.ndarray, axis: int) -> np.ndarray:
        rows = super().reflect(rows, axis)
        seen = self.layout.seen(rows)
        seen["laser"][:] = seen["laser"][:, ::-1]
        seen["base_speeds"][:, 1] *= -1
        return rows

    def controller(self, world: "Simulator") -> Callable[[Seen], np.ndarray]:
        driver = Driver(world, self.theatre, world.state.traffic)
        return lambda seen: driver(seen["base"], seen["desired_goal"])

    def arrows(self, world: "Simulator", index: int) -> list[tuple[np.ndarray, np.ndarray]]:
        return self.floor_arrow(world.goals[index])


def driving_features(seen: Seen, goal: Any, chassis: Any) -> Any:
    base, ranges = seen["base"], seen["laser"]
    to_goal = turned(goal[:, :3] - base[:, :3], -base[:, 3])[:, :2]
    askew = wrapped(goal[:, 3:] - base[:, 3:])
    near = np.exp(-length(to_goal))[:, None]
    group = len(RAY_ANGLES) // SECTORS
    nearest = ranges[:, ::group]
    for ray in range(1, group):
        nearest = np.minimum(nearest, ranges[:, ray::group])
    # The law of cosines gives each sector's distance from the centre, which the laser is ahead of.
    ahead, cosines = chassis.laser[0], np.cos(RAY_ANGLES.reshape(SECTORS, -1).mean(axis=1))
    spare = np.sqrt(nearest * (nearest + 2 * ahead * cosines) + ahead**2) - chassis.radius
    values = [
        2 * capped(to_goal, 3.0),
        1.5 * capped(to_goal, 0.7),
        capped(to_goal, 0.15),
        2 * near * np.sin(askew),
        2 * near * np.cos(askew),
        near * np.tanh(8 * np.sin(askew / 2)),
        2 * seen["base_speeds"] / TOP_SPEEDS,
        2 * np.exp(-2 * np.maximum(spare, 0)),
    ]
    return np.concatenate(values, axis=1)
