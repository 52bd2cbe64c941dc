"""An arm on a fixed base, from a reduced model. It gets our joints' dynamics, and our motors."""

from abc import abstractmethod
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from reacher.errors import InputError
from reacher.region import Point
from reacher.sim.geometry import UNTURNED, length, turned_quaternion
from reacher.sim.robot import Robot, Stance

if TYPE_CHECKING:
    from reacher.sim.task import Task

PREFIX, TIP, HANDLE = "arm:", "arm tip", "arm handle"
MAX_JOINTS = 20
# Those of the stock Fetch, so that an action does on any arm about what it does on that.
_JOINT, _FINGER = (1.0, 50.0), (100.0, 1000.0)
"""Armature and damping."""
_OFF_THE_TABLE = 0.005
"""Metres added to a start at which the Fetch's fingertips press on the table."""
_WHITE, _GREY = [0.9, 0.9, 0.9, 1], [0.36, 0.38, 0.42, 1]


class Mount(NamedTuple):
    """A reduced model, and where its root and its tip are."""

    model: str
    tip: Point
    base: Point
    heading: float = 0.0


def build(mount: Mount) -> Any:
    import mujoco

    spec, shapes = mujoco.MjSpec.from_string(mount.model), mujoco.mjtGeom
    root, site = spec.worldbody.bodies[0], spec.site(TIP)
    root.pos, site.pos = mount.base, mount.tip
    root.quat = turned_quaternion(root.quat, np.array([mount.heading]))[0]
    for joint in spec.joints:
        slides = joint.type == mujoco.mjtJoint.mjJNT_SLIDE
        joint.armature, joint.damping[0] = _FINGER if slides else _JOINT
        joint.solimp_limit[:3], joint.solref_limit = (0.99, 0.999, 0.01), (0.01, 1)

    # Links that are one or two joints apart overlap by design, or are kept apart by their ranges.
    depths = {"world": 0}
    for body in spec.bodies[1:]:
        depths[body.name] = depths[body.parent.name] + len(body.joints)
        body.gravcomp = 1
        for geom in body.geoms:
            geom.rgba = _GREY if depths[body.name] % 2 else _WHITE
            geom.solimp[:3], geom.solref, geom.margin = (0.99, 0.99, 0.01), (0.01, 1), 0.001
            if any(joint.type == mujoco.mjtJoint.mjJNT_SLIDE for joint in body.joints):
                geom.condim, geom.friction = 4, (1, 0.05, 0.01)
    for (first, near), (second, far) in combinations(depths.items(), 2):
        if abs(near - far) <= (1 if first == "world" else 2):
            spec.add_exclude(bodyname1=first, bodyname2=second)

    spec.worldbody.add_geom(
        type=shapes.mjGEOM_PLANE, pos=[1, 0.75, 0], size=[0.9, 0.75, 1], rgba=[0.62, 0.64, 0.66, 1]
    )
    if (height := mount.base[2]) > 0:
        pillar = {"pos": [*mount.base[:2], height / 2], "size": [0.09, height / 2, 0]}
        spec.worldbody.add_geom(
            type=shapes.mjGEOM_CYLINDER, contype=0, conaffinity=0, rgba=_GREY, **pillar
        )
    sky = {"type": mujoco.mjtTexture.mjTEXTURE_SKYBOX, "builtin": mujoco.mjtBuiltin.mjBUILTIN_FLAT}
    spec.add_texture(name="sky", width=8, height=48, **sky)
    spec.worldbody.add_body(name=HANDLE, mocap=True)
    weld = spec.add_equality(
        type=mujoco.mjtEq.mjEQ_WELD,
        objtype=mujoco.mjtObj.mjOBJ_BODY,
        name1=HANDLE,
        name2=site.parent.name,
    )
    # With under six joints the hand cannot keep its orientation, and must not fight for it.
    hinges = sum(joint.type == mujoco.mjtJoint.mjJNT_HINGE for joint in spec.joints)
    weld.data[:11] = [0, 0, 0, 0, 0, 0, *UNTURNED, 1 if hinges >= 6 else 0.02]
    return spec


class Arm(Robot):
    tip, handle = TIP, HANDLE

    @abstractmethod
    def mount(self) -> Mount:
        """It may read files, so it is asked for once the settings have been checked."""

    def fit(self, task: "Task") -> None:
        from reacher.robots.start_pose import find_start

        if task.stance.torso is not None:
            raise task.refuse(f"env.robot {self.title}", "its scene is laid out for the fetch")
        if task.moves_fingers and not self.fingers:
            raise task.refuse(f"env.robot {self.title}", "it needs the two joints under `fingers`")
        self._mount = mount = self.mount()
        for name, solid in task.furniture.items():
            if solid.depth(np.array([mount.base]))[0] > 1e-3:
                raise InputError(
                    f"env.robot {self.title}: its base at {list(mount.base)} is inside the {name} "
                    f"({solid}); stand it on top, or beside it"
                )
        clear = [0, 0, 0 if task.stance.lift else _OFF_THE_TABLE]
        gripper = tuple((np.subtract(task.start, task.stance.tool) + clear).tolist())
        solids = tuple((*solid.low, *solid.high) for solid in task.furniture.values())
        try:
            self._start = start = find_start(mount, gripper, solids)
        except InputError as error:
            raise InputError(f"env.robot {self.title}: {error}") from None
        self.rest_angles, self.pointing_down = start.angles, start.quaternion
        self.arm, self.hand = start.arm, start.hand

    def spec(self, stance: Stance) -> Any:
        return build(self._mount)

    def settle(self, model: Any, data: Any, stance: Stance) -> None:
        import mujoco

        for joint, angle in zip(self.joints.values(), self.rest_angles, strict=True):
            data.joint(joint).qpos = angle
        mujoco.mj_kinematics(model, data)
        data.mocap_pos[0], data.mocap_quat[0] = data.body(self.hand).xpos, self.pointing_down
        # Whatever the task has dropped into the scene comes to rest, as beside the Fetch.
        mujoco.mj_step(model, data, nstep=round(0.4 / model.opt.timestep))

    def base_pose(self, stance: Stance) -> tuple[float, ...]:
        return (*self._mount.base, self._mount.heading)

    def beyond_reach(self, points: np.ndarray, stance: Stance) -> np.ndarray:
        return length(points - self._start.shoulder) - self._start.reach
