"""The controls of an arm: Cartesian moves by a weld or by its motors, and joint velocities."""

from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from reacher.config.values import Number
from reacher.parts import register
from reacher.robots.base import base_pose
from reacher.robots.differential import joint_moves, turn_between
from reacher.sim.geometry import capped, leaning_quaternion, length, turned
from reacher.sim.layout import Reading, Seen, Value, along_axes
from reacher.sim.robot import MAX_MOVE, Control, Robot
from reacher.sim.task import STEP_SECONDS

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

MAX_JOINT_SPEED = 1.5
"""Radians a second that an action of 1 asks of a joint."""
COVERED = 0.68
"""The share of the way to its handle that the stock weld takes the hand in a step."""
_WELD_DAMPING = 55.0
_ABOUT_ITS_AXIS = "anticlockwise about its axis in the model"
_LEAD = 3.0
"""How many steps' moves the handle is put ahead of the hand."""
_RIGHTING = 0.02
"""Radians a step by which a tilted hand turns back. More would keep it from far goals."""
_QUICKEST = 0.65
"""The share of its top speed that a joint may gain or lose in a step."""
_SPEED_SHARE, _RANGE_MARGIN = 0.9, 0.02
"""Of a joint's speed, and radians from the ends of its range, since the servos overshoot."""


def _compensate_gravity(spec: Any, robot: Robot) -> None:
    arm = spec.body(robot.arm)
    for body in [arm, *arm.find_all("body")]:
        body.gravcomp = 1


def _hand_directions(world: "Simulator", tips: np.ndarray) -> np.ndarray:
    robot, stance = world.task.robot, world.task.stance
    if not stance.mobile:
        return robot.hand_directions(tips, stance)
    base = base_pose(world)
    own = robot.hand_directions(turned(tips - base[:, :3], -base[:, 3]), stance)
    return turned(own, base[:, 3])


class _Moves(Control):
    """An action is a move of the hand along x, y and z."""

    size = 3
    idle_finger_action = True

    class Settings(Control.Settings):
        max_speed: Annotated[Number, Field(ge=0.01, le=5)] | None = None
        """The gripper's speed limit, in metres a second. null: none."""

    def __init__(self, env: Any, robot: Robot) -> None:
        super().__init__(env, robot)
        self._longest: float | None = env.max_speed and env.max_speed * STEP_SECONDS
        # Scaled down as well as cut off, or most actions would do the same, and teach nothing.
        self._stride = min(MAX_MOVE, (self._longest or np.inf) / COVERED)

    def fit(self, task: Any) -> None:
        super().fit(task)
        if task.step_seconds != STEP_SECONDS:
            raise task.refuse(f"env.control {self.name}", f"it needs steps of {STEP_SECONDS} s")

    def _limited(self, move: np.ndarray, covered: float = 1.0) -> np.ndarray:
        """A move, of which this share will be made, within the speed limit."""
        if not self._longest:
            return move
        return self._longest / covered * capped(move, self._longest / covered)

    def reflect(self, axis: int) -> np.ndarray:
        return np.where(np.arange(3) == axis, -1, 1)

    def towards(self, move: np.ndarray) -> np.ndarray:
        return move / np.maximum(self._stride, np.abs(move).max(axis=1, keepdims=True))

    def action_values(self) -> list[Value]:
        return along_axes("move", f"{COVERED * self._stride:.4g} m/step")


class _Servos(Control):
    """A motor against joint damping is a velocity servo that the stock timestep keeps stable."""

    _damping = 200.0

    def build(self, spec: Any) -> None:
        import mujoco

        _compensate_gravity(spec, self.robot)
        for joint in self.robot.free_joints:
            target, kind = self.robot.joints[joint], mujoco.mjtTrn.mjTRN_JOINT
            motor = spec.add_actuator(name=joint, target=target, trntype=kind)
            motor.gear[0] = self._damping * MAX_JOINT_SPEED

    def tune(self, model: Any) -> None:
        for name in self.robot.free_joints:
            joint = model.joint(self.robot.joints[name])
            joint.damping, joint.stiffness = self._damping, 0

    def adapt(self, world: "Simulator", damping: np.ndarray) -> None:
        gears = world.batch.expand("actuator_gear")[:, -len(self._free) :, 0]
        gears[:] = MAX_JOINT_SPEED * damping[:, self._free]

    @cached_property
    def _free(self) -> np.ndarray:
        return np.flatnonzero([joint in self.robot.free_joints for joint in self.robot.joints])


@register
class Cartesian(_Moves):
    """The stock control: a stiff weld drags the hand, which points down."""

    name = "cartesian"
    drags_hand = True
    _smooth = False

    def apply(self, world: "Simulator", actions: np.ndarray) -> None:
        world.drag_hand(self._limited(actions[:, :3] * self._stride, COVERED))

    def take_moves(self) -> None:
        self._smooth = True

    def build(self, spec: Any) -> None:
        if self._smooth or self._longest:  # A sagging arm would go over its limit.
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
        ahead = world.tip.position + _LEAD * self._limited(move)
        directions, down = _hand_directions(world, ahead), self.robot.pointing_down
        world.handle_quaternion[:] = leaning_quaternion(down, directions, heading + _LEAD * turn)
        # The handle holds the hand a little behind the tip, which must stay put as the hand leans.
        behind = length(world.tip.position - world.hand_position)[:, None] * directions
        world.handle_position[:] = ahead - behind


@register
class Ik(_Moves, _Servos):
    """The same moves by the joint motors, as far as the joints' ranges and speeds allow."""

    name = "ik"
    acts_like = Cartesian.name
    _damping = 600.0  # With less, the heavy joints lag, and the light ones overshoot their speeds.

    def tune(self, model: Any) -> None:
        super().tune(model)
        joints = {name: model.joint(self.robot.joints[name]) for name in self.robot.free_joints}
        whole = {n: j.range if j.limited[0] else (-np.inf, np.inf) for n, j in joints.items()}
        ranges = np.array([self.robot.clear_ranges.get(name, own) for name, own in whole.items()])
        self._lowest, self._highest = ranges[:, 0] + _RANGE_MARGIN, ranges[:, 1] - _RANGE_MARGIN
        self._most = _SPEED_SHARE * STEP_SECONDS * np.array(self.robot.joint_speeds)[self._free]
        self._dofs = np.array([joint.dofadr[0] for joint in joints.values()])

    def apply(self, world: "Simulator", actions: np.ndarray) -> None:
        self._follow(
            world, actions[:, :3] * (COVERED * self._stride), world.pointing_down, _RIGHTING
        )

    def take_moves(self) -> None:
        """It needs no change for that."""

    def move_hand(
        self, world: "Simulator", move: np.ndarray, heading: np.ndarray, turn: np.ndarray
    ) -> None:
        directions = _hand_directions(world, world.tip.position + move)
        wanted = leaning_quaternion(self.robot.pointing_down, directions, heading + turn)
        self._follow(world, move, wanted, _RIGHTING + abs(turn)[:, None])

    def _follow(
        self, world: "Simulator", move: np.ndarray, quaternion: np.ndarray, most_turn: Any
    ) -> None:
        angles, jacobian = world.qpos.take(self._dofs, axis=1), world.tip.jacobian(self._dofs)
        room = (self._lowest - angles, self._highest - angles)
        turn = most_turn * capped(turn_between(world.hand_quaternion, quaternion) / most_turn, 1)
        change = joint_moves(jacobian, turn, self._limited(move), room)
        # Slowed as a whole, so that the hand keeps its direction.
        excess = self._excess(change)
        if self._longest:
            reached = length(np.vecmat(change, jacobian[..., 3:]))[:, None]
            excess = np.maximum(excess, reached / self._longest)
        # A joint that reversed at once would fling the others past their limits.
        now = world.travel.take(self._dofs, axis=1)
        change = change / excess - now
        change = now + change / self._excess(change / _QUICKEST)
        change = np.minimum(np.maximum(change, room[0]), room[1])
        world.ctrl[:, -len(self._dofs) :] = change / (STEP_SECONDS * MAX_JOINT_SPEED)

    def _excess(self, change: np.ndarray) -> np.ndarray:
        return np.maximum.reduce(abs(change) / self._most, axis=1, keepdims=True, initial=1)


@register
class Joint(_Servos):
    name = "joint"

    def __init__(self, env: Any, robot: Robot) -> None:
        super().__init__(env, robot)
        self.size = len(robot.free_joints)

    @cached_property
    def readings(self) -> tuple[Reading, ...]:  # type: ignore[override]
        count, rest = len(self.robot.joints), self.robot.rest_angles
        about: dict[str, Any] = {
            "labels": tuple(self.robot.joints),
            "frame": "joint",
            "sign": _ABOUT_ITS_AXIS,
        }
        return (
            Reading(
                "joint_angles", count, "other", lambda w: w.qpos[:, w.arm], rest, "rad", **about
            ),
            Reading(
                "joint_velocities",
                count,
                "rate",
                lambda w: w.travel[:, w.arm],
                unit="rad/step",
                **about,
            ),
        )

    @property
    def interface(self) -> dict[str, Any]:
        joints = {"env.robot": tuple(self.robot.joints.values())}
        return joints | {"env.locked_joints": self.env.locked_joints}

    def apply(self, world: "Simulator", actions: np.ndarray) -> None:
        world.ctrl[:, -self.size :] = actions[:, : self.size]

    def features(self, seen: Seen) -> list[Any]:
        angles = seen["joint_angles"] - np.array(self.robot.rest_angles)
        return [np.clip(values, -5, 5) for values in (angles, 10 * seen["joint_velocities"])]

    def action_values(self) -> list[Value]:
        unit = f"{MAX_JOINT_SPEED:g} rad/s"
        return [Value(f"speed.{j}", unit, "joint", _ABOUT_ITS_AXIS) for j in self.robot.free_joints]
