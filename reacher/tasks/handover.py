"""FetchPickAndPlace: pick the cube up and bring it to the goal."""

from typing import Any

import numpy as np

from reacher.parts import register
from reacher.policy.features import Term
from reacher.region import Region
from reacher.sim.layout import Seen
from reacher.tasks.cube import FLAT, REST_HEIGHT, UP, CubeTask, sizes
from reacher.tasks.tabletop import STOCK_WIDTH


@register
class Handover(CubeTask):
    name = "handover"
    start = (1.341913, 0.749101, 0.534722)
    moves_fingers = stale_readings = True
    stock_region = Region(STOCK_WIDTH, STOCK_WIDTH, 0.45)
    terms = (
        *CubeTask.terms,
        Term("fingers", 25, take="sum"),
        Term("finger_velocity", 30, take="sum"),
    )

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.stock_goals = not env.region
        if self.stock_goals and self.placement != "rising":
            raise self.refuse("env.anchor or env.centre", "its stock goals stay put; give a region")
        if self.stock_goals:
            self.box = self.stock_region.above((*self.start[:2], REST_HEIGHT))

    @property
    def region_name(self) -> str:
        return "stock" if self.stock_goals else super().region_name

    def draw_goal(self, rng: np.random.Generator) -> np.ndarray:
        goal = super().draw_goal(rng)
        if self.stock_goals and rng.random() < 0.5:
            goal[2] = REST_HEIGHT
        return goal

    def scripted(self, seen: Seen) -> np.ndarray:
        """Hover over the object with open fingers, descend, close them, and go to the goal."""
        to_object = seen["object"] - seen["gripper"]
        to_goal = seen["desired_goal"] - seen["object"]
        gap = seen["fingers"].sum(axis=1, keepdims=True)
        overhead = sizes(to_object * FLAT) < 0.015
        between_fingers = sizes(to_object) < 0.02
        grasped = (sizes(to_object) < 0.03) & (gap > 0.04) & (gap < 0.055)
        approach = to_object + np.where(overhead, 0, 0.06) * UP
        move = np.where(grasped, to_goal, approach)
        return self.steer(move, np.where(between_fingers | grasped, -1.0, 1.0)[:, 0])
