"""What the tasks in a room share."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from reacher.region import Box
from reacher.robots.base import Base
from reacher.sim.robot import Chassis
from reacher.sim.sketch import Sketch
from reacher.sim.task import Episode, Task, View
from reacher.tasks.rooms.measures import sketch_room
from reacher.tasks.rooms.plan_checks import check_plan
from reacher.tasks.rooms.scene import add_room, decorate_room
from reacher.tasks.rooms.theatre import Theatre
from reacher.tasks.rooms.traffic import place_furniture

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator


class Indoors(Task):
    has_regions = marks_goal = False
    start = origin = (0.0, 0.0, 0.0)
    world_frame = "x and y along the walls from a corner of the floor; z up"
    episodes_shown = 1
    stops_at_stations = False
    """Whether the robot's goals are in front of the tray and the surgeon."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.wheels = Base(env, self.robot)
        self.chassis: Chassis = self.wheels.chassis
        self.refuse_changes("the room says where the robot starts", "start_region")
        self.theatre = Theatre(env, self.chassis.radius, self.stops_at_stations)
        if env.room:
            check_plan(self.theatre)
        if env.room or env.room_size or env.clutter or env.staff:
            self.theatre.draw(np.random.default_rng(0))  # Refuses one with no space at once.

    def refuse_changes(self, reason: str, *keys: str) -> None:
        for key in keys:
            if getattr(self.env, key) != type(self.env).model_fields[key].default:
                raise self.refuse(f"env.{key}", reason)

    def scene(self, spec: Any) -> None:
        super().scene(spec)
        add_room(spec, self.theatre)

    def draw_room(self, rng: np.random.Generator) -> dict[str, Any]:
        """For `Episode.placed`."""
        return {"laser_seed": rng.integers(2**63), "room": self.theatre.draw(rng.spawn(1)[0])}

    def arrange(self, world: "Simulator") -> None:
        place_furniture(world, self.theatre)

    def decorate(self, spec: Any) -> None:
        super().decorate(spec)
        decorate_room(spec, self.theatre)

    def view(self, camera: str, world: "Simulator", index: int) -> View:
        (x, y), (width, depth) = world.qpos[index, :2], self.theatre.size
        if camera == "follow":
            return View((x, y, 0.5), 75, -48, 4.2)
        if camera == "above":
            return View((width / 2, depth / 2, 0), 90, -90, 1.5 * max(depth, 0.75 * width))
        return View((width / 2, 0.45 * depth, 0), 90, -58, 1.36 * max(depth, width))

    def floor_arrow(self, pose: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For `arrows`: from where the base must stop, the way that it must face."""
        start = pose[:3] + np.array([0, 0, 0.04])
        return [(start, start + np.array([np.cos(pose[3]), np.sin(pose[3]), 0]))]

    def sketch(self, episode: Episode, tracks: Mapping[str, np.ndarray]) -> Sketch:
        return sketch_room(self.theatre, episode.placed["room"], tracks)

    @property
    def region_name(self) -> str:
        return self.theatre.name

    @property
    def placement(self) -> str:
        return "floor"

    @cached_property
    def box(self) -> Box:
        return Box(np.zeros(3), np.array([*self.theatre.size, 0]))
