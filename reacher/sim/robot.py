"""A batch of Fetch robots: commands in, true readings out."""

from functools import cached_property

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from reacher.config import ARM_JOINTS
from reacher.errors import InputError, ReacherError
from reacher.sim.model import HAND, SUBSTEPS, TIP, joint_name, stock_spec
from reacher.sim.start import OBJECT_JOINT, POINTING_DOWN, SETTLING_STEPS, prepare
from reacher.sim.task import MAX_MOVE, STEP_SECONDS, Episode, Task

_POSITIONS = mujoco.mjtStage.mjSTAGE_POS.value
_NO_STAGE = mujoco.mjtStage.mjSTAGE_NONE.value
_OUT_OF_THE_WAY = (-5.0, 0.0, 0.025)
_ARM_GAP = 0.02
"""Metres between the object and every part of the arm, after a random start."""
# `_CROSS @ lever` is the matrix that takes an angular velocity to the lever's linear velocity.
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1).reshape(9, 3).T


class Robot:
    """`readings` holds live arrays with a row for each simulation; `step` updates them."""

    def __init__(self, task: Task, count: int, threads: int, sense_table: bool) -> None:
        self.task = task
        self.model, self._start_qpos, self._start_qvel = prepare(task, sense_table)
        self.batch = batch = Batch(self.model, count, min(threads, count))
        self.qpos, self.qvel = batch.qpos, batch.qvel
        self._cartesian = task.env.control == "cartesian"
        self._warnings = batch.warning[..., 1]
        self._mocap_pos, self._mocap_quat = batch.mocap_pos[:, 0], batch.mocap_quat[:, 0]
        self._hand_pos, self._hand_quat = batch.body(HAND).xpos, batch.body(HAND).xquat
        fingers, self._motors = np.split(batch.ctrl, [0 if task.fingers_blocked else 2], axis=1)
        self._finger_targets = fingers[:, ::-1]  # The model lists them opposite to the joints.
        # The arm's joints, then the fingers', follow one another in `qpos` and `qvel`.
        first = self.model.joint(joint_name(ARM_JOINTS[0])).dofadr[0]
        self.arm = slice(first, first + len(ARM_JOINTS))
        self._fingers = slice(self.arm.stop, self.arm.stop + 2)
        self._travel = np.zeros_like(self.qvel)
        self._gripper = _Site(self, TIP)
        self.readings = {
            "gripper": self._gripper.position,
            "gripper_velocity": self._gripper.velocity,
            "fingers": self.qpos[:, self._fingers],
            "finger_velocity": self._travel[:, self._fingers],
            "joint_angles": self.qpos[:, self.arm],
            "joint_velocities": self._travel[:, self.arm],
        }
        if task.has_object:
            self._object = _Site(self, "object0")
            self._object_axes = batch.site("object0").xmat
            self.readings |= {"object": self._object.position, "object_spin": self._object.spin}
            for name in ("object_offset", "object_rotation", "object_velocity"):
                self.readings[name] = np.zeros((count, 3))

    def reset(self, episodes: list[Episode]) -> None:
        self.batch.reset(stage=_NO_STAGE)
        self.qpos[:], self.qvel[:] = self._start_qpos, self._start_qvel
        if self.task.start_box:
            if self.task.has_object:
                self.batch.joint(OBJECT_JOINT).qpos[:, :3] = _OUT_OF_THE_WAY
            self._drive_to(np.array([episode.gripper for episode in episodes]))
        if self.task.has_object:
            joint = self.batch.joint(OBJECT_JOINT)
            joint.qpos, joint.qvel = self._start_qpos[-7:], self._start_qvel[-6:]
            joint.qpos[:, :2] = [
                self._clear_spot(index, episode) if episode.object is None else episode.object
                for index, episode in enumerate(episodes)
            ]
        self.batch.eq_active = self._cartesian
        self.batch.forward(stage=_POSITIONS)
        self._read()

    def step(self, actions: np.ndarray, active: np.ndarray | None = None) -> None:
        """Apply actions in [-1, 1] for one control step, in all simulations or the `active`."""
        if self._cartesian:
            self._move_hand(actions[:, :3] * MAX_MOVE)
        else:
            self._motors[:] = actions[:, : self.task.arm_actions]
        if self.task.fingers_blocked:
            self._advance(active, _POSITIONS)
            self.readings["fingers"][:] = 0
        else:
            # Like the stock environment, leave the positions here one substep old.
            np.add(self.readings["fingers"], actions[:, -1:], out=self._finger_targets)
            self._advance(active, _NO_STAGE)
        self._read()

    def touched_table(self) -> np.ndarray:
        """Whether the arm touched the table in any substep of the last step."""
        return self.batch.history[:, -SUBSTEPS:].any(axis=1)

    @cached_property
    def own_damping(self) -> np.ndarray:
        """That of the arm's joints themselves, without servos and locks."""
        spec = stock_spec(self.task.model_file)
        return np.array([np.ravel(spec.joint(joint_name(j)).damping)[0] for j in ARM_JOINTS])

    @cached_property
    def _scratch(self) -> mujoco.MjData:
        return mujoco.MjData(self.model)

    def _clear_spot(self, index: int, episode: Episode) -> np.ndarray:
        """Where the object can stand, now that the arm is where it really got to."""
        model, data = self.model, self._scratch
        cube, root = model.geom("object0").id, model.body(HAND).rootid
        arm = np.flatnonzero(model.body_rootid[model.geom_bodyid] == root)
        data.qpos = self.qpos[index]
        for spot in self.task.object_spots(episode.chance.start, self._gripper.position[index]):
            data.joint(OBJECT_JOINT).qpos[:2] = spot
            mujoco.mj_kinematics(model, data)
            gaps = (mujoco.mj_geomDistance(model, data, cube, g, 2 * _ARM_GAP, None) for g in arm)
            if min(gaps) > _ARM_GAP:
                return spot
        raise InputError(
            "env.object_region leaves no room beside the arm as it starts; widen it, or change "
            "env.start_region or env.locked_joints"
        )

    def _move_hand(self, move: np.ndarray) -> None:
        np.add(self._hand_pos, move, out=self._mocap_pos)
        np.add(self._hand_quat, POINTING_DOWN, out=self._mocap_quat)

    def _drive_to(self, targets: np.ndarray) -> None:
        self.batch.forward(stage=_POSITIONS)
        for _ in range(2 * SETTLING_STEPS):
            self._move_hand(np.clip(targets - self._gripper.position, -MAX_MOVE, MAX_MOVE))
            self._advance(None, _POSITIONS)
            self.readings["fingers"][:] = self._start_qpos[self._fingers]

    def _advance(self, active: np.ndarray | None, stage: int) -> None:
        try:
            self.batch.step(active, SUBSTEPS, stage)
        except SimulationError as error:
            raise ReacherError(f"the simulation failed: {error}") from None
        # MuJoCo silently restarts a simulation that blows up, and only counts a warning.
        if np.count_nonzero(self._warnings):
            warning = mujoco.mjtWarning(int(self._warnings.max(axis=0).argmax())).name
            raise ReacherError(f"the simulation blew up ({warning}); use milder env settings")

    def _read(self) -> None:
        np.multiply(self.qvel, STEP_SECONDS, out=self._travel)
        self._gripper.measure(self._travel)
        if self.task.has_object:
            readings, axes = self.readings, self._object_axes
            self._object.measure(self._travel)
            np.subtract(readings["object"], readings["gripper"], out=readings["object_offset"])
            np.subtract(
                self._object.velocity, self._gripper.velocity, out=readings["object_velocity"]
            )
            euler = readings["object_rotation"]
            np.arctan2(-axes[:, 5], axes[:, 8], out=euler[:, 0])
            np.arctan2(axes[:, 2], np.hypot(axes[:, 8], axes[:, 5]), out=euler[:, 1])
            np.arctan2(-axes[:, 1], axes[:, 0], out=euler[:, 2])


class _Site:
    """A site's position, and its velocity as the stock environments give it: Jacobian x `qvel`."""

    def __init__(self, robot: Robot, name: str) -> None:
        model, batch = robot.model, robot.batch
        body = model.site(name).bodyid[0]
        self._moves_it = np.zeros(model.nv)
        weld = model.body_weldid[body]
        dof = model.body_dofadr[weld] + model.body_dofnum[weld] - 1
        while dof >= 0:
            self._moves_it[dof] = 1
            dof = model.dof_parentid[dof]
        # MuJoCo gives each degree of freedom's motion about the centre of mass of its tree.
        self._motions = batch.cdof
        self._pivot = batch.subtree_com[:, model.body_rootid[body]]
        self._twist = np.zeros((batch.nsim, 6))
        self.spin, self._pivot_velocity = self._twist[:, :3], self._twist[:, 3:]
        self.position = batch.site(name).xpos
        self.velocity = np.zeros((batch.nsim, 3))

    def measure(self, travel: np.ndarray) -> None:
        np.vecmat(travel * self._moves_it, self._motions, out=self._twist)
        turning = np.vecmat(self.position - self._pivot, _CROSS).reshape(-1, 3, 3)
        np.add(self._pivot_velocity, np.vecmat(self.spin, turning), out=self.velocity)
