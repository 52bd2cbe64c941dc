"""What the stock tasks share: the table, and the readings of the gripper."""

from functools import cached_property
from typing import Any

from reacher.policy.features import LinearFeatures, Term
from reacher.region import Region
from reacher.sim.facts import MOVEMENT, contact
from reacher.sim.layout import Reading, Seen
from reacher.sim.metric import Metric
from reacher.sim.task import Task

TABLE_TOP = 0.4
TABLE = Region(0.5, 0.7, TABLE_TOP).above((1.3, 0.75, 0.0))
JUST_ABOVE_TABLE = 0.42
STOCK_WIDTH = 0.3

GRIPPER = Reading("gripper", 3, "position", lambda world: world.tip.position)
GRIPPER_VELOCITY = Reading("gripper_velocity", 3, "velocity", lambda world: world.tip.velocity)
_OF_FINGERS: dict[str, Any] = {
    "labels": ("right", "left"),
    "frame": "gripper",
    "sign": "open, from closed",
}
FINGERS = Reading("fingers", 2, "other", lambda world: world.fingers, unit="m", **_OF_FINGERS)
FINGER_VELOCITY = Reading(
    "finger_velocity", 2, "rate", lambda world: world.finger_travel, unit="m/step", **_OF_FINGERS
)


class Tabletop(Task):
    """A task at the stock table."""

    furniture = {"table": TABLE}  # noqa: RUF012
    lowest_start = JUST_ABOVE_TABLE
    stock_region = Region(STOCK_WIDTH, STOCK_WIDTH)
    facts = (contact("table_contact", "table0", breaks_mirror="z"), *Task.facts, MOVEMENT)
    metrics: tuple[Metric, ...] = (
        Metric(
            "touched_table",
            "share",
            lambda world: world.facts["table_contact"],
            "any",
            label="touched the table %",
        ),
    )
    terms: tuple[Term, ...]
    """Its features. They come of one matrix product, which is faster than slicing each reading."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        joints = len(self.robot.joints)
        angles = Reading("joint_angles", joints, "other", lambda world: world.qpos[:, world.arm])
        self.tracked = (GRIPPER, *self.tracked, angles, FINGERS)

    def scene(self, spec: Any) -> None:
        import mujoco

        table = spec.worldbody.add_body(name="table0", pos=[1.3, 0.75, 0.2])
        table.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX, size=[0.25, 0.35, 0.2], rgba=[0.9, 0.86, 0.78, 1]
        )
        for body in self.robot.frame:
            spec.add_exclude(bodyname1=body, bodyname2="table0")

    def features(self, seen: Seen) -> Any:
        return self._linear_features(seen.row)

    @cached_property
    def _linear_features(self) -> LinearFeatures:
        return LinearFeatures.of_terms(self.layout, self.terms)
