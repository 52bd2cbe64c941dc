"""The base as a differential drive. Its wheels are not bodies: three servos stand in for them."""

from typing import TYPE_CHECKING, Any

import numpy as np

from reacher.errors import InputError
from reacher.parts import register
from reacher.sim.geometry import wrapped
from reacher.sim.layout import Value
from reacher.sim.robot import Control, Robot

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

TOP_SPEEDS = np.array([1.0, 1.5])
"""Forward in m/s, and turning left in rad/s."""
ACCELERATIONS = np.array([1.5, 4.0])
_TURNING_ARMATURE = 60.0
"""Added kg m^2. Without it the arm's weight, which is off centre, would steer the base."""
# Forward, turning and sideways, as all below.
_MOTORS = {"base_forward": 0, "base_turn": 5, "base_sideways": 1}
"""Each with its place in a twist."""
_INERTIAS = (110.0, _TURNING_ARMATURE, 110.0)
"""A little under the robot's, in kg and kg m^2: a servo closes half of its error in a substep."""
_TRACTION = (450.0, 400.0, 900.0)
"""The newtons and newton-metres at which the wheels would slip."""
_DRIFT_SUBSTEPS = 1.6


def base_pose(world: "Simulator") -> np.ndarray:
    """x, y, z and heading."""
    pose = np.zeros((world.count, 4))
    pose[:, :2], pose[:, 3] = world.qpos[:, :2], wrapped(world.qpos[:, 2])
    return pose


def base_speeds(world: "Simulator") -> np.ndarray:
    """In the order and units of `TOP_SPEEDS`."""
    (x, y, turn), heading = world.qvel[:, :3].T, world.qpos[:, 2]
    return np.stack([x * np.cos(heading) + y * np.sin(heading), turn], axis=1)


@register
class Base(Control):
    """An action is a forward speed and a turn rate, which the base ramps towards.

    It never reverses, since the laser does not see behind. The turn rate is the signed square of
    its action, so that the base can be held still.
    """

    name = "base"
    size = 2
    drives_base = True

    def __init__(self, env: Any, robot: Robot) -> None:
        super().__init__(env, robot)
        if robot.chassis is None:
            raise InputError(f"env.robot {robot.title} has no base that drives; use fetch")
        self.chassis = robot.chassis

    def build(self, spec: Any) -> None:
        import mujoco

        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.body(self.chassis.body).joints[2].armature = _TURNING_ARMATURE
        for (name, axis), inertia, most in zip(_MOTORS.items(), _INERTIAS, _TRACTION, strict=True):
            site, gear = mujoco.mjtTrn.mjTRN_SITE, np.eye(6)[axis]
            motor = spec.add_actuator(name=name, target=self.chassis.body, trntype=site, gear=gear)
            motor.set_to_velocity(kv=inertia / spec.option.timestep)
            # Its control is an acceleration, and the speed that it is asked for is the integral.
            motor.dyntype, motor.actearly = mujoco.mjtDyn.mjDYN_INTEGRATOR, True
            motor.forcelimited, motor.forcerange = True, [-most, most]

    def apply(self, world: "Simulator", actions: np.ndarray) -> None:
        self.ramp(world, actions, world.task.step_seconds)

    def ramp(self, world: "Simulator", actions: np.ndarray, period: float) -> None:
        """Head for the actions' speeds. It must be called again after these seconds."""
        first = world.model.actuator(next(iter(_MOTORS)))
        asked = world.batch.act[:, first.actadr[0] :][:, :3]
        forward, turn = actions[:, 0], actions[:, 1]
        wanted = np.column_stack([np.maximum(forward, 0), turn * abs(turn)]) * TOP_SPEEDS
        change = np.clip(wanted - asked[:, :2], -period * ACCELERATIONS, period * ACCELERATIONS)
        # In a curve the base would drift outwards, by the servo's lag and by half a substep's turn.
        inwards = (asked[:, :2] + change).prod(axis=1) * _DRIFT_SUBSTEPS * world.model.opt.timestep
        changes = np.column_stack([change, inwards - asked[:, 2]])
        world.ctrl[:, first.id : first.id + 3] = changes / period

    def brake(self, world: "Simulator", parked: np.ndarray) -> None:
        """Hold these bases against the arm. The solver sees the inertia, and the damping stops."""
        world.batch.expand("dof_armature")[:, :3] = (
            world.model.dof_armature[:3] + 1e5 * parked[:, None]
        )
        world.batch.expand("dof_damping")[:, :3] = 1e7 * parked[:, None]

    @staticmethod
    def actions(speeds: np.ndarray) -> np.ndarray:
        """Those that ask for these speeds, or the nearest that it has."""
        forward, turn = np.clip(speeds / TOP_SPEEDS, -1, 1).T
        return np.column_stack([forward, np.sign(turn) * np.sqrt(abs(turn))])

    def action_values(self) -> list[Value]:
        forward, turn = TOP_SPEEDS
        return [
            Value("speed.forward", f"{forward:g} m/s", "base", "forward; 0 or less stops"),
            Value("speed.turn", f"{turn:g} rad/s, times its own size", "base", "to the left"),
        ]

    def reflect(self, axis: int) -> np.ndarray:
        return np.array([1, 1 if axis == 2 else -1])
