"""The robot in its room while episodes run: who walks, what the laser sees, and what is touched."""

from typing import TYPE_CHECKING, Any

import numpy as np

from reacher.region import Point
from reacher.robots.base import base_speeds
from reacher.sim.facts import add_contact_sensor
from reacher.sim.geometry import UNTURNED, length, turned_quaternion
from reacher.tasks.rooms import footprints
from reacher.tasks.rooms.scene import ABSENT, ROOM, SOLID_GROUP, body_name
from reacher.tasks.rooms.theatre import Room, Theatre
from reacher.tasks.rooms.things import PERSON_RADIUS

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

RAYS = 96
RAY_ANGLES = np.radians(np.linspace(-110, 110, RAYS))
"""From the robot's right to its left."""
LASER_RANGE = 25.0
PERSONAL_SPACE = 0.2
"""A person who walks turns back this far from the robot."""
STOPPED = np.array([0.05, 0.1])
"""The m/s and rad/s under which the base counts as stopped."""
_SOLIDS_ONLY = np.arange(6) == SOLID_GROUP


def rooms_of(world: "Simulator") -> list[Room]:
    return [episode.placed["room"] for episode in world.episodes]


def place_furniture(world: "Simulator", theatre: Theatre) -> None:
    prints = np.array([room.prints for room in rooms_of(world)])
    for number, thing in enumerate(theatre.things):
        if thing.kind != "person":
            x, y, heading = np.nan_to_num(prints[:, number, :3]).T
            height = np.where(np.isnan(prints[:, number, 0]), ABSENT, 0)
            world.put(body_name(number), np.column_stack([x, y, height, heading]))


def _people(theatre: Theatre) -> list[int]:
    return [number for number, thing in enumerate(theatre.things) if thing.kind == "person"]


def sense_people(spec: Any, task: Any) -> None:
    for body in map(body_name, _people(task.theatre)):
        add_contact_sensor(spec, task, f"robot on {body}", body, task.robot.chassis.body)


def sense_furniture(spec: Any, task: Any) -> None:
    add_contact_sensor(spec, task, f"robot on {ROOM}", ROOM, task.robot.chassis.body)


class Traffic:
    """Puts the robot at its start, and keeps the rest of the room."""

    def __init__(self, world: "Simulator", theatre: Theatre, laser: Point) -> None:
        self._laser = laser
        self._world, self._theatre, self.rooms = world, theatre, rooms_of(world)
        self.prints = np.array([room.prints for room in self.rooms])
        """As they are now."""
        self._people = people = _people(theatre)
        self._mocaps = [world.model.body(body_name(number)).mocapid[0] for number in people]
        self._from = self.prints[:, people, :2].copy()
        self._walks = np.array([room.walks_to[people] for room in self.rooms]) - self._from
        self._walked, self._onward = np.zeros(self._from.shape[:2]), np.ones(self._from.shape[:2])
        """Shares of each walk, and 1 or -1."""
        self._noise = [np.random.default_rng(e.placed["laser_seed"]) for e in world.episodes]
        world.qpos[:, :3] = [room.stops[0] for room in self.rooms]
        self._place_people()
        self.ranges = np.zeros((world.count, RAYS))
        self.driven, self._was_at = np.zeros(world.count), world.qpos[:, :2].copy()
        self.update(np.arange(world.count))

    def walk(self) -> None:
        world, speed = self._world, self._world.task.env.staff_speed
        if not speed:
            return
        lengths = length(self._walks)
        stride = speed * world.task.step_seconds / np.where(lengths > 0, lengths, np.inf)
        walked = np.clip(self._walked + self._onward * stride, 0, 1)
        places, robot = self._from + walked[..., None] * self._walks, world.qpos[:, None, :2]
        before, after = length(self.prints[:, self._people, :2] - robot), length(places - robot)
        blocked = (after < before) & (after < self._theatre.radius + PERSON_RADIUS + PERSONAL_SPACE)
        self._walked = np.where(blocked, self._walked, walked)
        now = self.prints[:, self._people]
        now[..., :2] = self._from + self._walked[..., None] * self._walks
        x, y = np.moveaxis(self._onward[..., None] * self._walks, -1, 0)
        now[..., 2] = np.where(lengths > 0, np.arctan2(y, x), now[..., 2])
        self.prints[:, self._people] = now
        self._onward = np.where(
            blocked | (walked == 0) | (walked == 1), -self._onward, self._onward
        )
        self._place_people()

    def _place_people(self) -> None:
        batch, poses = self._world.batch, self.prints[:, self._people]
        batch.mocap_pos[:, self._mocaps] = poses[..., :3] * [1, 1, 0]
        turns = turned_quaternion(UNTURNED, poses[..., 2].ravel())
        batch.mocap_quat[:, self._mocaps] = turns.reshape(len(poses), -1, 4)

    def update(self, rows: np.ndarray) -> None:
        """After a step. The laser is cast only in these simulations."""
        world = self._world
        self.driven += length(world.qpos[:, :2] - self._was_at)
        self._was_at[:] = world.qpos[:, :2]
        if not len(rows):
            return
        ahead, left, height = self._laser
        origins = footprints.ahead_of(world.qpos[rows, :3], ahead, left)
        angles = origins[:, 2:] + RAY_ANGLES
        origins[:, 2] = height
        rays = np.stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)], axis=-1)
        ranges = world.batch.ray(origins[:, None], rays, _SOLIDS_ONLY, ids=rows)[0]
        ranges[ranges < 0] = LASER_RANGE
        if noise := world.task.env.laser_noise:
            ranges += noise * np.array([self._noise[row].standard_normal(RAYS) for row in rows])
        self.ranges[rows] = np.clip(ranges, 0, LASER_RANGE)

    @property
    def spare(self) -> np.ndarray:
        """The metres between the base and the nearest thing."""
        (x, y), size = self._world.qpos[:, :2].T, self._theatre.size
        distances = footprints.distance(x[:, None], y[:, None], self.prints)
        nearest = np.fmin.reduce(distances, axis=1, initial=np.inf)
        return np.min([nearest, x, y, size[0] - x, size[1] - y], axis=0) - self._theatre.radius

    @property
    def stopped(self) -> np.ndarray:
        return (abs(base_speeds(self._world)) / STOPPED).max(axis=1) < 1

    @property
    def touched_people(self) -> np.ndarray:
        touched = np.zeros(self._world.count, bool)
        for number in self._people:
            touched |= self._world.touched(f"robot on {body_name(number)}")
        return touched

    @property
    def touched_furniture(self) -> np.ndarray:
        return self._world.touched(f"robot on {ROOM}")
