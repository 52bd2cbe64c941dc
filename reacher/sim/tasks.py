"""The tasks: reach, handover and push."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np

from reacher.config import EnvConfig
from reacher.errors import InputError
from reacher.region import TABLE, TABLE_TOP, Box, Region
from reacher.sim import controllers
from reacher.sim.layout import Reading, Term
from reacher.sim.task import JUST_ABOVE_TABLE, STOCK_WIDTH, Task, length

OBJECT_HALF_WIDTH = 0.025
OBJECT_REST_HEIGHT = 0.424892
OBJECT_CLEARANCE = 0.1
"""The object never starts nearer than this to the gripper, seen from above."""
MAX_OBJECT_DRAWS = 2000


class Reach(Task):
    """FetchReach: bring the gripper, or the tip of its instrument, to the goal."""

    model_file = "reach.xml"
    base_x = 0.4049
    start = origin = (1.341813, 0.749101, 0.534722)
    fingers_blocked = True
    achiever = "gripper"
    box_floor = start[2] - STOCK_WIDTH / 2
    flat_height = JUST_ABOVE_TABLE
    stock_region = Region(STOCK_WIDTH, STOCK_WIDTH, STOCK_WIDTH)
    in_paper = True
    sensors = (
        Reading("gripper", 3, "position", origin),
        Reading("fingers", 2, "other"),
        Reading("gripper_velocity", 3, "velocity"),
        Reading("finger_velocity", 2, "velocity"),
    )
    relative_terms = (
        Term("desired_goal", 10, minus="gripper", cap=0.15),
        Term("gripper_velocity", 30),
    )
    mirror_axes = "xyz"

    def __init__(self, env: EnvConfig) -> None:
        super().__init__(env)
        for key in ("object_region", "object_centre"):
            if getattr(env, key) != EnvConfig.model_fields[key].default:
                raise self.refuse(f"env.{key}", "it has no object")

    def scripted(self, readings: dict[str, np.ndarray]) -> tuple[np.ndarray, float]:
        return readings["desired_goal"] - readings["gripper"], 0.0


class ObjectTask(Task):
    """A task in which a 5 cm cube, which starts on the table, must get to the goal."""

    origin = (1.341913, 0.749101, OBJECT_REST_HEIGHT)
    has_object = True
    achiever = "object"
    achiever_radius = OBJECT_HALF_WIDTH
    box_floor = TABLE_TOP
    flat_height = OBJECT_REST_HEIGHT
    sensors = (
        Reading("gripper", 3, "position", origin),
        Reading("object", 3, "position", origin),
        Reading("object_offset", 3, "other"),
        Reading("fingers", 2, "other", 0.02),
        Reading("object_rotation", 3, "other"),
        Reading("object_velocity", 3, "velocity"),
        Reading("object_spin", 3, "other"),
        Reading("gripper_velocity", 3, "velocity"),
        Reading("finger_velocity", 2, "velocity"),
    )
    relative_terms: ClassVar[tuple[Term, ...]] = (
        Term("object", 10, minus="gripper"),
        Term("object", 1 / 0.03, minus="gripper", cap=0.03),
        Term("desired_goal", 7, minus="object", cap=0.25),
        Term("desired_goal", 1 / 0.07, minus="object", cap=0.07),
        Term("gripper_velocity", 40),
        Term("object_velocity", 40),
        Term("object", 20, take="z", saturate=True),
        Term("gripper", 20, take="z", saturate=True),
    )
    mirror_axes = "xy"

    def __init__(self, env: EnvConfig) -> None:
        super().__init__(env)
        if env.instrument_length:
            raise self.refuse("env.instrument_length", "only reach can use an instrument")
        low, high = self.object_box.low[:2], self.object_box.high[:2]
        overhang = np.maximum(TABLE.low[:2] - low, high - TABLE.high[:2]) + OBJECT_HALF_WIDTH
        if overhang.max() > 0:
            raise InputError(
                f"env.object_region ({self.object_box}) leaves the table ({TABLE}); "
                "make it smaller, or move env.object_centre"
            )
        # The start that leaves the least room is the one nearest to the region's middle.
        starts = self.start_box or Box(np.array(self.start), np.array(self.start))
        tightest = np.clip((low + high) / 2, starts.low[:2], starts.high[:2])
        grid = np.linspace(0, 1, 21)
        spots = low + (high - low) * np.stack(np.meshgrid(grid, grid), axis=-1)
        if np.mean(length(spots - tightest) > OBJECT_CLEARANCE) < 0.05:
            raise InputError(
                f"env.object_region leaves no room: the object starts over {OBJECT_CLEARANCE} m "
                "from the gripper, so widen the region or move env.object_centre"
            )

    @cached_property
    def object_box(self) -> Box:
        x, y = self.env.object_centre or self.start[:2]
        return self.env.object_region.around((x, y, OBJECT_REST_HEIGHT))

    def object_spots(self, rng: np.random.Generator, gripper: np.ndarray) -> Iterator[np.ndarray]:
        spots = (self.object_box.sample(rng)[:2] for _ in range(MAX_OBJECT_DRAWS))
        return (spot for spot in spots if length(spot - gripper[:2]) >= OBJECT_CLEARANCE)


class Handover(ObjectTask):
    """FetchPickAndPlace: pick the object up and bring it to the goal."""

    model_file = "pick_and_place.xml"
    start = (1.341913, 0.749101, 0.534722)
    fingers_blocked = False
    stock_region = Region(STOCK_WIDTH, STOCK_WIDTH, 0.45)
    relative_terms = (
        *ObjectTask.relative_terms,
        Term("fingers", 25, take="sum"),
        Term("finger_velocity", 30, take="sum"),
    )

    def __init__(self, env: EnvConfig) -> None:
        super().__init__(env)
        self.stock_goals = not env.region
        if self.stock_goals and self.placement != "rising":
            raise self.refuse("env.anchor or env.centre", "its stock goals stay put; give a region")
        if self.stock_goals:
            self.box = self.stock_region.above((*self.start[:2], OBJECT_REST_HEIGHT))

    @property
    def region_name(self) -> str:
        return "stock" if self.stock_goals else super().region_name

    def draw_goal(self, rng: np.random.Generator) -> np.ndarray:
        goal = super().draw_goal(rng)
        if self.stock_goals and rng.random() < 0.5:
            goal[2] = OBJECT_REST_HEIGHT
        return goal

    def scripted(self, readings: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        return controllers.carry(readings)


class Push(ObjectTask):
    """FetchPush: push the object along the table to the goal, with the fingers closed."""

    model_file = "push.xml"
    start_lift = 0.0
    start = (1.362850, 0.749100, 0.416013)
    flat_only = True
    fingers_blocked = True

    def __init__(self, env: EnvConfig) -> None:
        super().__init__(env)
        if env.region and not env.region.flat:
            raise self.refuse(
                f"region {env.region}", "pushed objects stay on the table, so give a flat region"
            )
        if abs(self.box.low[2] - OBJECT_REST_HEIGHT) > OBJECT_HALF_WIDTH:
            raise self.refuse(
                "env.centre", f"goals lie on the table, at z = {self.flat_height:.3f}"
            )

    def scripted(self, readings: dict[str, np.ndarray]) -> tuple[np.ndarray, float]:
        return controllers.push(readings, self.env.tolerance), 0.0


TASKS: dict[str, type[Task]] = {"reach": Reach, "handover": Handover, "push": Push}


def make_task(env: EnvConfig) -> Task:
    """The task under these settings. Raises InputError if it cannot take one of them."""
    return TASKS[env.task](env)
