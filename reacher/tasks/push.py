"""FetchPush: push the cube along the table to the goal, with the fingers closed."""

from typing import Any

import numpy as np

from reacher.parts import register
from reacher.sim.layout import Seen
from reacher.sim.robot import Stance
from reacher.tasks.cube import FLAT, HALF_WIDTH, REST_HEIGHT, UP, CubeTask, sizes


@register
class Push(CubeTask):
    name = "push"
    stance = Stance(lift=0.0)
    start = (1.362850, 0.749100, 0.416013)
    flat_goals = True

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        if env.region and not env.region.flat:
            raise self.refuse(
                f"region {env.region}", "pushed objects stay on the table, so give a flat region"
            )
        if abs(self.box.low[2] - REST_HEIGHT) > HALF_WIDTH:
            raise self.refuse("env.centre", f"goals lie on the table, at z = {REST_HEIGHT:.3f}")

    def scripted(self, seen: Seen) -> np.ndarray:
        """Step over the object to the side that faces away from the goal, descend, and push."""
        to_object = seen["object"] - seen["gripper"]
        to_goal = (seen["desired_goal"] - seen["object"]) * FLAT
        remaining = sizes(to_goal)
        heading = to_goal / np.maximum(remaining, 1e-9)
        ahead = np.vecdot(to_object, heading)[:, None]
        aside = to_object * FLAT - ahead * heading
        height = -to_object[:, 2:]

        behind = (ahead > 0.02) & (ahead < 0.1) & (sizes(aside) < 0.025)
        to_stance = to_object - 0.065 * heading
        blocked = (ahead < 0.03) & (height < 0.035) & (sizes(to_object * FLAT) < 0.09)
        travel = np.where(blocked, 0, to_stance * FLAT) + (to_stance + 0.06 * (ahead < 0.04)) * UP
        shove = (
            1.5 * aside + heading * np.minimum(0.6 * remaining + ahead - 0.04, 0.035) - height * UP
        )
        move = np.where(behind, np.where(height < 0.02, shove, to_stance), travel)
        return self.steer(np.where(remaining < self.env.tolerance / 2, 0, move))
