"""FetchReach: bring the gripper, or the tip of its instrument, to the goal."""

from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from reacher.config import EnvConfig
from reacher.config.values import Number
from reacher.parts import register
from reacher.policy.features import Term
from reacher.region import Region
from reacher.sim.layout import Reading, Seen
from reacher.sim.robot import Stance
from reacher.tasks.tabletop import (
    FINGER_VELOCITY,
    FINGERS,
    GRIPPER,
    GRIPPER_VELOCITY,
    JUST_ABOVE_TABLE,
    STOCK_WIDTH,
    Tabletop,
)

INSTRUMENT_RADIUS = 0.005
INSTRUMENT_KG_PER_M = 0.6
"""That of a steel rod of this radius."""


@register
class Reach(Tabletop):
    name = "reach"
    readings: tuple[Reading, ...] = (GRIPPER, FINGERS, GRIPPER_VELOCITY, FINGER_VELOCITY)
    achiever = "gripper"
    terms = (Term("desired_goal", 10, minus="gripper", cap=0.15), Term("gripper_velocity", 30))
    mirror_axes = "xyz"
    start = origin = (1.341813, 0.749101, 0.534722)
    stock_region = Region(STOCK_WIDTH, STOCK_WIDTH, STOCK_WIDTH)
    box_floor = start[2] - STOCK_WIDTH / 2
    flat_height = JUST_ABOVE_TABLE

    class Settings(EnvConfig):
        instrument_length: Number = Field(0.0, ge=0, le=0.3)
        """Length in metres of a rigid instrument whose tip must reach the goal. 0: none."""
        instrument_angle: Number = Field(0.0, ge=-90, le=90)
        """The instrument's angle from straight down, in degrees. Positive is away from the base."""

        @model_validator(mode="after")
        def _an_angle_needs_a_length(self) -> Self:
            if self.instrument_angle and not self.instrument_length:
                raise ValueError("env.instrument_angle needs an env.instrument_length above 0")
            return self

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        angle, size = np.radians(env.instrument_angle), env.instrument_length
        self.stance = Stance(base_x=0.4049, tool=(size * np.sin(angle), 0.0, -size * np.cos(angle)))

    def scene(self, spec: Any) -> None:
        super().scene(spec)
        if self.env.instrument_length:
            self._add_instrument(spec)

    def features(self, seen: Seen) -> Any:
        """To stay off the table it must also know how near that is, which offsets do not say."""
        if "table_contact" not in self.costs:
            return super().features(seen)
        nearness = np.clip(2 - 40 * (seen["gripper"][:, 2:] - JUST_ABOVE_TABLE), 0, 3)
        return np.concatenate([super().features(seen), nearness], axis=1)

    def asymmetry(self) -> str | None:
        return "env.instrument_angle" if self.env.instrument_angle else super().asymmetry()

    def scripted(self, seen: Seen) -> np.ndarray:
        return self.steer(seen["desired_goal"] - seen["gripper"])

    def _add_instrument(self, spec: Any) -> None:
        import mujoco

        size, down, axes = (
            self.env.instrument_length,
            np.array(self.robot.pointing_down),
            np.zeros(9),
        )
        mujoco.mju_quat2Mat(axes, down)
        tip = self.stance.tool @ axes.reshape(3, 3) / (down @ down)  # In the hand's frame.
        site = spec.site(self.robot.tip)
        instrument = spec.body(self.robot.hand).add_body(name="instrument", pos=site.pos)
        instrument.add_geom(
            name="instrument",
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            size=[INSTRUMENT_RADIUS, 0, 0],
            fromto=[0, 0, 0, *(tip * max(1, 0.001 / size))],
            mass=INSTRUMENT_KG_PER_M * max(size, 0.001),
            priority=1,  # Its contacts take the robot's stiffness, not a mean with the table's.
            rgba=[0.95, 0.75, 0.1, 1],
        )
        site.pos = site.pos + tip
