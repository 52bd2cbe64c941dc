"""The controls: Cartesian moves of the hand, and velocities of the joints."""

from typing import TYPE_CHECKING, Any

import numpy as np

from reacher.parts import register
from reacher.robots.base import base_pose
from reacher.sim.geometry import leaning_quaternion, length, turned
from reacher.sim.layout import Reading, Seen
from reacher.sim.robot import MAX_MOVE, Control, Robot
from reacher.sim.task import STEP_SECONDS

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

MAX_JOINT_SPEED = 1.5
"""Radians a second that an action of 1 asks of a joint."""
SERVO_DAMPING = 200.0
_WELD_DAMPING = 55.0
_LEAD = 3.0
"""How many steps' moves the handle is put ahead of the hand."""


def _compensate_gravity(spec: Any, robot: Robot) -> None:
    arm = spec.body(robot.arm)
    for body in [arm, *arm.find_all("body")]:
        body.gravcomp = 1


def hand_directions(world: "Simulator", tips: np.ndarray) -> np.ndarray:
    robot, stance = world.task.robot, world.task.stance
    if not stance.mobile:
        return robot.hand_directions(tips, stance)
    base = base_pose(world)
    return turned(
        robot.hand_directions(turned(tips - base[:, :3], -base[:, 3]), stance), base[:, 3]
    )


@register
class Cartesian(Control):
    """The stock control: a stiff weld drags the hand, which points down."""

    name = "cartesian"
    size = 3
    idle_finger_action = True
    drags_hand = True
    _smooth = False

    def apply(self, world: "Simulator", actions: np.ndarray) -> None:
        world.drag_hand(actions[:, :3] * MAX_MOVE)

    def take_moves(self) -> None:
        self._smooth = True

    def build(self, spec: Any) -> None:
        if self._smooth:
            _compensate_gravity(spec, self.robot)

    def tune(self, model: Any) -> None:
        if self._smooth:
            # The stock weld jerks the hand at over 10 g in every step, which shakes a grasp loose.
            # This one pulls from farther away, so that the pull is nearly even.
            stiffness = _WELD_DAMPING / STEP_SECONDS / (_LEAD - 0.5)
            model.eq_solref[0], model.eq_solimp[0, :2] = (-stiffness, -_WELD_DAMPING), 0.99

    def move_hand(
        self, world: "Simulator", move: np.ndarray, heading: np.ndarray, turn: np.ndarray
    ) -> None:
        directions = hand_directions(world, world.tip.position + _LEAD * move)
        down = self.robot.pointing_down
        world.handle_quaternion[:] = leaning_quaternion(down, directions, heading + _LEAD * turn)
        # The handle holds the hand a little behind the tip, which must stay put as the hand leans.
        behind = length(world.tip.position - world.hand_position)[:, None] * directions
        world.handle_position[:] = world.tip.position + _LEAD * move - behind

    def reflect(self, axis: int) -> np.ndarray:
        return np.where(np.arange(3) == axis, -1, 1)

    def towards(self, move: np.ndarray) -> np.ndarray:
        return move / np.maximum(MAX_MOVE, np.abs(move).max(axis=1, keepdims=True))


@register
class Joint(Control):
    """A motor against joint damping is a velocity servo that the stock timestep keeps stable."""

    name = "joint"

    def __init__(self, env: Any, robot: Robot) -> None:
        super().__init__(env, robot)
        self.size, count = len(robot.free_joints), len(robot.joints)
        self.readings = (
            Reading("joint_angles", count, "other", lambda w: w.qpos[:, w.arm], robot.rest_angles),
            Reading("joint_velocities", count, "rate", lambda w: w.travel[:, w.arm]),
        )

    @property
    def interface(self) -> dict[str, Any]:
        return {"env.locked_joints": self.env.locked_joints}

    def build(self, spec: Any) -> None:
        import mujoco

        _compensate_gravity(spec, self.robot)
        for joint in self.robot.free_joints:
            target, kind = self.robot.joints[joint], mujoco.mjtTrn.mjTRN_JOINT
            motor = spec.add_actuator(name=joint, target=target, trntype=kind)
            motor.gear[0] = SERVO_DAMPING * MAX_JOINT_SPEED

    def tune(self, model: Any) -> None:
        for name in self.robot.free_joints:
            joint = model.joint(self.robot.joints[name])
            joint.damping, joint.stiffness = SERVO_DAMPING, 0

    def adapt(self, world: "Simulator", damping: np.ndarray) -> None:
        free = [list(self.robot.joints).index(joint) for joint in self.robot.free_joints]
        world.batch.expand("actuator_gear")[:, -self.size :, 0] = MAX_JOINT_SPEED * damping[:, free]

    def apply(self, world: "Simulator", actions: np.ndarray) -> None:
        world.ctrl[:, -self.size :] = actions[:, : self.size]

    def features(self, seen: Seen) -> list[Any]:
        angles = seen["joint_angles"] - np.array(self.robot.rest_angles)
        return [np.clip(values, -5, 5) for values in (angles, 10 * seen["joint_velocities"])]
