"""What a robot declares, and what turns actions into its motor commands."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from reacher import parts
from reacher.config import values
from reacher.config.schema import Name
from reacher.errors import InputError, alternatives
from reacher.region import Point
from reacher.sim.layout import Reading, Seen, Value, unexplained

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator
    from reacher.sim.task import Task

MAX_MOVE = 0.05
"""Metres that a Cartesian action of 1 asks the hand to move."""
_FINGER_NEWTONS_PER_METRE = 30_000


class Stance(NamedTuple):
    """How a task wants the robot at the start."""

    lift: float = 0.2
    """Metres above the pose in which the fingertips touch the table."""
    base_x: float = 0.405
    """How far its base has driven towards the table."""
    tool: Point = (0.0, 0.0, 0.0)
    """From the bare gripper to the tip of what it holds, in the world frame."""
    tip: Point | None = None
    """Where the gripper starts, in place of `lift`."""
    heading: float = 0.0
    """Radians about z, from x to the direction that a grasped rod points in."""
    torso: float | None = None
    """If given, the torso is raised by this, and all but the arm is rigid, which saves time."""
    mobile: bool = False
    """The base can drive. It starts at the origin, with the arm folded away."""
    tucked: bool = False
    """That arm is rigid too, and has no joints."""


class Chassis(NamedTuple):
    """A base that drives. Its joints are the model's first three: x, y and heading."""

    body: str
    """It carries the whole robot, and has a site of the same name under its centre."""
    radius: float
    """Metres from that centre within which the robot stays, with its arm folded away."""
    laser: Point
    """Where the rays start, in the base's frame."""
    unfolding: tuple[tuple[float, ...], ...]
    """The arm's angles when it is folded away, and then on its way out, clear of the body."""


class Robot(ABC):
    """An arm, as names in its model. A weld to a mocap body, its handle, can drag its hand."""

    kind: ClassVar[str] = "robot"
    name: ClassVar[str]
    joints: Mapping[str, str]
    """The arm's joints, consecutive in the model: their names in settings, and in the model."""
    rest_angles: tuple[float, ...]
    joint_speeds: tuple[float, ...]
    """The most radians a second that each of the real arm's joints turns at."""
    clear_ranges: Mapping[str, tuple[float, float]] = {}
    """For the joints whose whole range would let the arm hit the body: what `ik` keeps to."""
    fingers: tuple[str, ...]
    """The fingers' joints, which follow the arm's."""
    arm: str
    """The body that carries the whole arm."""
    hand: str
    tip: ClassVar[str]
    """The site between the fingers."""
    handle: ClassVar[str]
    pointing_down: tuple[float, ...]
    """The hand's quaternion at the start. It need not have length 1."""
    frame: tuple[str, ...] = ()
    """The bodies that can never touch furniture, so that no time goes into checking."""
    chassis: ClassVar[Chassis | None] = None

    class Settings(values.Settings):
        locked_joints: Annotated[tuple[Name, ...], values.Listed] = ()
        """Arm joints that keep their start angle."""

        @model_validator(mode="after")
        def _in_the_arms_order(self) -> Self:
            joints = parts.find("robot", vars(self)["robot"]).joints_under(self)
            for joint in set(self.locked_joints) - joints.keys():
                raise ValueError(
                    f"env.locked_joints: no joint {joint}; {alternatives(joint, joints)}"
                )
            vars(self)["locked_joints"] = tuple(j for j in joints if j in self.locked_joints)
            if len(self.locked_joints) == len(joints):
                raise ValueError(
                    f"env.locked_joints locks all {len(joints)} joints; leave one free"
                )
            return self

    def __init__(self, env: Any) -> None:
        self.env = env
        self.free_joints = [joint for joint in self.joints if joint not in env.locked_joints]

    @classmethod
    def joints_under(cls, env: Any) -> Mapping[str, str]:
        """`joints`, for a robot whose settings decide them."""
        return cls.joints

    @property
    def title(self) -> str:
        return self.name

    @property
    def own_model(self) -> str | None:
        """The MJCF that a run must keep a copy of, since no package has it."""
        return None

    def fit(self, task: "Task") -> None:
        """Get ready for the task's start and furniture, or refuse them."""

    def base_pose(self, stance: Stance) -> tuple[float, ...] | None:
        """Its base's x, y, z and heading in the world, to tell users of a policy."""
        return None

    @abstractmethod
    def spec(self, stance: Stance) -> Any:
        """A new `MjSpec` with the robot on a floor, and no actuators."""

    def add_finger_motors(self, spec: Any) -> None:
        """A position actuator for each finger, under the name of its joint."""
        import mujoco

        for joint in reversed(self.fingers):  # The stock order.
            motor = spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            motor.set_to_position(kp=_FINGER_NEWTONS_PER_METRE)
            motor.ctrllimited, motor.ctrlrange = True, [0, 0.2]

    @abstractmethod
    def settle(self, model: Any, data: Any, stance: Stance) -> None:
        """Bring `data` to the start pose."""

    @abstractmethod
    def beyond_reach(self, points: np.ndarray, stance: Stance) -> np.ndarray:
        """A lower bound on the metres that the bare gripper stays short of each point."""

    def hand_directions(self, tips: np.ndarray, stance: Stance) -> np.ndarray:
        """Where the hand should point with the gripper at these places: down, as far as it can.

        With a mobile stance, both are in the base's frame.
        """
        return np.broadcast_to([0.0, 0.0, -1.0], tips.shape)


class Control(ABC):
    """Turns the arm's part of an action into motor commands."""

    kind: ClassVar[str] = "control"
    name: ClassVar[str]
    size: int
    """The arm's action values, each from -1 to 1."""
    acts_like: str | None = None
    """Another control whose policies it can carry out, and the reverse."""
    idle_finger_action = False
    """Keep a last action value even where the task blocks the fingers."""
    drags_hand = False
    """Leave the weld to the robot's handle on."""
    drives_base = False
    """It moves the base, and not the arm."""
    readings: tuple[Reading, ...] = ()
    """What it adds to the task's observation."""

    class Settings(values.Settings):
        pass

    def __init__(self, env: Any, robot: Robot) -> None:
        self.env, self.robot = env, robot

    @property
    def interface(self) -> dict[str, Any]:
        """The settings that its actions depend on, and that a trained policy must keep."""
        return {}

    def fit(self, task: "Task") -> None:
        """Refuse a task that it cannot serve."""
        if self.drives_base != task.stance.tucked:
            usual = task.Settings.model_fields["control"].default
            raise task.refuse(f"env.control {self.name}", f"use {usual}")

    def build(self, spec: Any) -> None:
        """Add motors to the `MjSpec`."""

    def tune(self, model: Any) -> None:
        """Change the `MjModel`, once the arm is in its start pose."""

    def adapt(self, world: "Simulator", damping: np.ndarray) -> None:
        """Keep an action's meaning under each simulation's damping of the arm's joints."""

    @abstractmethod
    def apply(self, world: "Simulator", actions: np.ndarray) -> None:
        """Set the commands for one step, from the first `size` columns."""

    def take_moves(self) -> None:
        """A task with actions of its own calls this once, and then `move_hand` at each step."""
        raise InputError(
            f"env.control {self.name} does not suit env.task {self.env.task}, which moves the hand"
        )

    def move_hand(
        self, world: "Simulator", move: np.ndarray, heading: np.ndarray, turn: np.ndarray
    ) -> None:
        """Move the hand by these metres in one step, and turn it about z from its heading."""
        raise NotImplementedError

    def features(self, seen: Seen) -> list[Any]:
        """The networks' inputs from its readings."""
        return []

    def action_values(self) -> list[Value]:
        """What each of its action values means."""
        return unexplained("action", self.size)

    def reflect(self, axis: int) -> np.ndarray | None:
        """The sign of each action value in a world mirrored along the axis. None: no symmetry."""
        return None

    def towards(self, move: np.ndarray) -> np.ndarray:
        """The actions that move the hand straight along these vectors, in metres."""
        raise InputError(
            "scripted moves the gripper in straight lines; it needs env.control cartesian or ik"
        )
