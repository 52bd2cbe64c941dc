"""The Fetch, from the model files of the installed gymnasium-robotics."""

import importlib.util
from itertools import combinations, product
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from reacher.parts import register
from reacher.sim.geometry import length, turned_quaternion
from reacher.sim.robot import Chassis, Robot, Stance

_JOINTS = "shoulder_pan shoulder_lift upperarm_roll elbow_flex forearm_roll wrist_flex wrist_roll"
_BASE_Y = 0.48
_STOCK_BASE = (0.6919, 0.7441, 0.0)
_STRETCHED_TO_TABLE = np.array([-0.498, 0.005, -0.431])
"""The stock environments' move from the stretched arm to the lowest start."""
_SETTLING_SECONDS = 0.4
_SHOULDER = np.array([0.7245, 0.7441, 0.7873])
"""The point that the arm's first hinge circles, at `_SHOULDER_RADIUS`, as the shoulder pans."""
_SHOULDER_RADIUS, _MAX_PAN, _ARM_LENGTH = 0.117, 1.6056, 0.9984
_WRIST_TO_TIP = 0.3249
_WRIST_RANGE = np.array([[0.36], [0.62]])
"""How near to that hinge, and how far from it, the wrist moves freely."""
_MAX_LEAN = 1.2


def _links(names: str) -> list[str]:
    return [f"robot0:{name}_link" for name in names.split()]


_FRAME = _links("base estop laser torso_fixed torso_lift head_pan head_tilt shoulder_pan")
# The joint ranges keep these bodies apart, so skipping their collision checks changes nothing.
NEVER_TOUCH = [
    *combinations(_FRAME, 2),
    *product(["world"], _FRAME[1:]),
    *product(_links("shoulder_lift"), _links("base torso_fixed head_pan head_tilt elbow_flex")),
    *product(_links("upperarm_roll"), _links("shoulder_pan torso_fixed forearm_roll")),
    *product(_links("elbow_flex"), _links("wrist_flex wrist_roll gripper")),
    *product(_links("forearm_roll"), _links("gripper")),
    *product(_links("wrist_flex"), _links("r_gripper_finger l_gripper_finger")),
]
_NOT_THE_ROBOT = [
    *_links("head_camera gripper_camera"),
    *("robot0:external_camera_body_0", "floor0", "table0"),
]


def stock_assets() -> Path:
    # Importing the package would print a notice and take 0.4 s.
    package = importlib.util.find_spec("gymnasium_robotics")
    assert package and package.origin
    return Path(package.origin).parent / "envs/assets"


def stock_spec() -> Any:
    """FetchReach's model, as it is."""
    import mujoco

    return mujoco.MjSpec.from_file(str(stock_assets() / "fetch/reach.xml"))


@register
class Fetch(Robot):
    name = "fetch"
    joints = {joint: f"robot0:{joint}_joint" for joint in _JOINTS.split()}  # noqa: RUF012
    rest_angles = (0, -0.83, 0, 1.44, 0, 0.95, 0)
    joint_speeds = (1.256, 1.0, 1.57, 1.5, 1.57, 2.26, 2.26)  # From fetch_ros.
    fingers = ("robot0:r_gripper_finger_joint", "robot0:l_gripper_finger_joint")
    arm = "robot0:shoulder_pan_link"
    hand = "robot0:gripper_link"
    tip = "robot0:grip"
    handle = "robot0:mocap"
    pointing_down = (1.0, 0.0, 1.0, 0.0)
    frame = tuple(_FRAME)
    chassis: ClassVar[Chassis] = Chassis(
        _FRAME[0],
        radius=0.29,
        laser=(0.235, 0.0, 0.2878),
        # The hand points down all the way, so that it may hold something.
        unfolding=(
            (0.89, 1.42, -0.33, 1.47, 0, -1.31, 0.56),
            (0.95, -0.3, -0.1, 2.2, 0, -0.33, 0.5),
        ),
    )

    def fit(self, task: Any) -> None:
        # Raised higher or rolled, the upper arm meets the head.
        self.clear_ranges = {"shoulder_lift": (-0.96, 1.518), "upperarm_roll": (-0.1, 0.1)}
        if task.stance.torso is None:  # So low, it works raised, and would pan into the torso.
            self.clear_ranges["shoulder_pan"] = (-0.96, 0.96)

    def spec(self, stance: Stance) -> Any:
        """The stock model, less what physics never uses."""
        spec = stock_spec()
        # Weld the hand to the handle with no offset. Set on the model, `set_const` would undo it.
        spec.equalities[0].data[:7] = [0, 0, 0, 0, 0, 0, 1]
        for unused in [*spec.cameras, *spec.lights, *spec.body(self.handle).geoms]:
            spec.delete(unused)
        for name in _NOT_THE_ROBOT:
            spec.delete(spec.body(name))
        excluded = {frozenset((pair.bodyname1, pair.bodyname2)) for pair in spec.excludes}
        for first, second in NEVER_TOUCH:
            if frozenset((first, second)) not in excluded:
                spec.add_exclude(bodyname1=first, bodyname2=second)
        if stance.torso is not None:
            spec.body(_FRAME[0]).pos += [stance.base_x, _BASE_Y, 0]
            spec.body("robot0:torso_lift_link").pos += [0, 0, stance.torso]
            for joint in spec.joints:
                if joint.name not in (*self.joints.values(), *self.fingers):
                    spec.delete(joint)
        if stance.mobile:
            self._free_the_base(spec, stance)
        spec.material("floor_mat").rgba = [0.62, 0.64, 0.66, 1]
        return spec

    def _free_the_base(self, spec: Any, stance: Stance) -> None:
        import mujoco

        base, kinds = spec.body(self.chassis.body), mujoco.mjtJoint
        base.pos = [0, 0, 0]
        base.add_site(name=base.name)
        for kind, axis in zip(("SLIDE", "SLIDE", "HINGE"), np.eye(3), strict=True):
            base.add_joint(type=getattr(kinds, f"mjJNT_{kind}"), axis=axis, damping=0, armature=0)
        spec.add_exclude(bodyname1="world", bodyname2=base.name)
        if stance.tucked:
            for name, angle in zip(self.joints.values(), self.chassis.unfolding[0], strict=True):
                joint = spec.joint(name)
                joint.parent.quat = [np.cos(angle / 2), *np.sin(angle / 2) * joint.axis]
            for name in (*self.joints.values(), *self.fingers):
                spec.delete(spec.joint(name))

    def base_pose(self, stance: Stance) -> tuple[float, ...]:
        return (_STOCK_BASE[0] + stance.base_x - Stance().base_x, _STOCK_BASE[1], 0.0, 0.0)

    def settle(self, model: Any, data: Any, stance: Stance) -> None:
        """As the stock environments do it."""
        import mujoco

        if stance.mobile:
            if not stance.tucked:
                for joint, angle in zip(
                    self.joints.values(), self.chassis.unfolding[0], strict=True
                ):
                    data.joint(joint).qpos = angle
            return
        if stance.torso is None:
            data.joint("robot0:slide0").qpos = stance.base_x
            data.joint("robot0:slide1").qpos = _BASE_Y
        if stance.tip:
            self._settle_at(model, data, stance)
            return
        mujoco.mj_forward(model, data)
        # The arm is stretched out here, so what will point down points ahead.
        ahead, _, up = stance.tool
        gripper = data.site(self.tip).xpos - [-up, 0, ahead]
        move = _STRETCHED_TO_TABLE + np.array([0, 0, stance.lift])
        # Lift the hand so that a tool's tip starts at the bare gripper's height.
        data.mocap_pos[0] = move + gripper - [0, 0, up]
        data.mocap_quat[0] = self.pointing_down
        seconds = _SETTLING_SECONDS * (3 if any(stance.tool) else 1)
        mujoco.mj_step(model, data, nstep=round(seconds / model.opt.timestep))

    def _settle_at(self, model: Any, data: Any, stance: Stance) -> None:
        import mujoco

        tip = np.array(stance.tip)
        pan = np.arctan2(*(tip - _SHOULDER)[1::-1])
        angles = np.add(self.rest_angles, [pan, 0, 0, 0, 0, 0, pan - stance.heading])
        for joint, angle in zip(self.joints.values(), angles, strict=True):
            data.joint(joint).qpos = angle
        data.mocap_pos[0] = tip + np.array([0, 0, model.site(self.tip).pos[0]])
        data.mocap_quat[0] = turned_quaternion(self.pointing_down, np.array([stance.heading]))[0]
        mujoco.mj_step(model, data, nstep=round(3 * _SETTLING_SECONDS / model.opt.timestep))

    def beyond_reach(self, points: np.ndarray, stance: Stance) -> np.ndarray:
        points = points - [0, 0, stance.torso or 0]
        ahead, left, _ = (points - _SHOULDER).T
        pan = np.clip(np.arctan2(left, ahead), -_MAX_PAN, _MAX_PAN)
        hinge = _SHOULDER + _SHOULDER_RADIUS * np.column_stack([np.cos(pan), np.sin(pan), 0 * pan])
        return length(points - hinge) - _ARM_LENGTH

    def hand_directions(self, tips: np.ndarray, stance: Stance) -> np.ndarray:
        """The hand leans outwards or inwards just enough to keep the wrist within its range."""
        shoulder = _SHOULDER - _STOCK_BASE if stance.mobile else _SHOULDER
        ahead, left, up = (tips - shoulder - [0, 0, stance.torso or 0]).T
        radius = np.hypot(ahead, left)
        out = radius - _SHOULDER_RADIUS
        distance = np.hypot(out, up)
        # The law of cosines, in the triangle of hinge, wrist and tip.
        cosines = (_WRIST_RANGE**2 - distance**2 - _WRIST_TO_TIP**2) / (
            2 * _WRIST_TO_TIP * distance
        )
        most, least = np.arccos(np.clip(cosines, -1, 1)) - np.arctan2(out, up)
        lean = np.clip(np.minimum(np.maximum(least, 0), most), -_MAX_LEAN, _MAX_LEAN)
        outwards = np.sin(lean) / radius
        return np.column_stack([outwards * ahead, outwards * left, -np.cos(lean)])
