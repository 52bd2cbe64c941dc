"""What handover and push share: a 5 cm cube, which starts on the table, must get to the goal."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from reacher.config import EnvConfig
from reacher.config.schema import Coordinate
from reacher.config.values import Listed, Size
from reacher.errors import InputError
from reacher.policy.features import Term
from reacher.region import Box, Region
from reacher.sim.geometry import length
from reacher.sim.layout import Reading
from reacher.sim.task import Episode
from reacher.tasks.tabletop import (
    FINGER_VELOCITY,
    FINGERS,
    GRIPPER,
    GRIPPER_VELOCITY,
    TABLE,
    TABLE_TOP,
    Tabletop,
)

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

CUBE = "object0"
HALF_WIDTH = 0.025
REST_HEIGHT = 0.424892
CLEARANCE = 0.1
"""The cube never starts nearer than this to the gripper, seen from above."""
ARM_GAP = 0.02
"""Metres between the cube and every part of the arm, after a random start."""
MAX_DRAWS = 2000
UP = np.array([0.0, 0.0, 1.0])
FLAT = 1 - UP
_RELATIVE = "world, less the gripper's"
# Where the sine and cosine of each Euler angle stand among a rotation matrix's nine entries.
_SINES, _COSINES, _SINE_SIGNS = np.array([5, 2, 1]), np.array([8, 5, 0]), np.array([-1.0, 1, -1])


def _euler_angles(world: "Simulator") -> np.ndarray:
    entries = world.site(CUBE).axes.reshape(-1, 9)
    cosines = entries.take(_COSINES, axis=1)
    np.hypot(cosines[:, 0], cosines[:, 1], out=cosines[:, 1])
    return np.arctan2(entries.take(_SINES, axis=1) * _SINE_SIGNS, cosines)


OBJECT = Reading("object", 3, "position", lambda world: world.site(CUBE).position)


class CubeTask(Tabletop):
    readings: tuple[Reading, ...] = (
        GRIPPER,
        OBJECT,
        Reading(
            "object_offset",
            3,
            "direction",
            lambda w: w.site(CUBE).position - w.tip.position,
            frame=_RELATIVE,
        ),
        replace(FINGERS, rest=0.02),
        Reading(
            "object_rotation",
            3,
            "spin",
            _euler_angles,
            unit="rad",
            frame="world, as intrinsic x-y-z Euler angles",
        ),
        Reading(
            "object_velocity",
            3,
            "velocity",
            lambda w: w.site(CUBE).velocity - w.tip.velocity,
            frame=_RELATIVE,
        ),
        Reading("object_spin", 3, "spin", lambda world: world.site(CUBE).spin),
        GRIPPER_VELOCITY,
        FINGER_VELOCITY,
    )
    achiever = "object"
    achiever_radius = HALF_WIDTH
    tracked = (OBJECT,)
    placements = {"object": 2}  # noqa: RUF012
    terms: tuple[Term, ...] = (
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
    origin = (1.341913, 0.749101, REST_HEIGHT)
    box_floor = TABLE_TOP
    flat_height = REST_HEIGHT

    class Settings(EnvConfig):
        object_region: Size = Region(0.3, 0.3)
        """Widths of the flat region that the object starts in."""
        object_centre: Annotated[tuple[Coordinate, Coordinate], Listed] | None = None
        """That region's centre as [x, y] in metres. null: under the gripper's fixed start."""

        @model_validator(mode="after")
        def _lies_on_the_table(self) -> Self:
            if not self.object_region.flat:
                raise ValueError("env.object_region lies on the table; give two widths, as 0.3x0.3")
            return self

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        low, high = self.object_box.low[:2], self.object_box.high[:2]
        overhang = np.maximum(TABLE.low[:2] - low, high - TABLE.high[:2]) + HALF_WIDTH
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
        if np.mean(length(spots - tightest) > CLEARANCE) < 0.05:
            raise InputError(
                f"env.object_region leaves no room: the object starts over {CLEARANCE} m "
                "from the gripper, so widen the region or move env.object_centre"
            )

    @cached_property
    def object_box(self) -> Box:
        x, y = self.env.object_centre or self.start[:2]
        return self.env.object_region.around((x, y, REST_HEIGHT))

    def scene(self, spec: Any) -> None:
        import mujoco

        super().scene(spec)
        # The stock one starts here, half sunk, and has risen by the time the arm has settled.
        cube = spec.worldbody.add_body(name=CUBE, pos=[1.25, 0.53, TABLE_TOP])
        cube.add_joint(name=CUBE, type=mujoco.mjtJoint.mjJNT_FREE, damping=0.01)
        box = mujoco.mjtGeom.mjGEOM_BOX
        cube.add_geom(name=CUBE, type=box, size=[HALF_WIDTH] * 3, mass=2, rgba=[0, 0.8, 0.5, 1])
        cube.add_site(name=CUBE)

    def draw(self, rng: np.random.Generator) -> Episode:
        episode = Episode(rng, self.draw_goal(rng))
        # Drawn in any case, so that a start region shifts no later draw.
        spot = next(self._spots(rng, np.array(self.start)), None)
        episode.placed["object"] = None if self.start_box else spot
        return episode

    def draw_goal(self, rng: np.random.Generator) -> np.ndarray:
        return self.box.sample(rng)

    def reset(self, world: "Simulator") -> None:
        spots = [episode.placed["object"] for episode in world.episodes]
        world.batch.joint(CUBE).qpos[:, :2] = [
            self._clear_spot(world, index) if spot is None else spot
            for index, spot in enumerate(spots)
        ]

    def _spots(self, rng: np.random.Generator, gripper: np.ndarray) -> Iterator[np.ndarray]:
        spots = (self.object_box.sample(rng)[:2] for _ in range(MAX_DRAWS))
        return (spot for spot in spots if length(spot - gripper[:2]) >= CLEARANCE)

    def _clear_spot(self, world: "Simulator", index: int) -> np.ndarray:
        """Where the cube can stand, now that the arm is where it really got to."""
        import mujoco

        model, data = world.model, world.scratch
        cube, root = model.geom(CUBE).id, model.body(self.robot.hand).rootid
        arm = np.flatnonzero(model.body_rootid[model.geom_bodyid] == root)
        data.qpos = world.qpos[index]
        for spot in self._spots(world.episodes[index].chance.start, world.tip.position[index]):
            data.joint(CUBE).qpos[:2] = spot
            mujoco.mj_kinematics(model, data)
            gaps = (mujoco.mj_geomDistance(model, data, cube, g, 2 * ARM_GAP, None) for g in arm)
            if min(gaps) > ARM_GAP:
                return spot
        raise InputError(
            "env.object_region leaves no room beside the arm as it starts; widen it, or change "
            "env.start_region or env.locked_joints"
        )


def sizes(vectors: np.ndarray) -> np.ndarray:
    """Lengths, as a column."""
    return length(vectors)[:, None]
