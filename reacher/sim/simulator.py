"""The one simulator, which training, evaluation, video and the Gymnasium classes all step."""

import weakref
from collections import deque
from functools import cached_property
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from reacher.errors import InputError, ReacherError, alternatives, located
from reacher.sim.facts import Facts
from reacher.sim.gaps import add_noise, draw_dynamics
from reacher.sim.geometry import UNTURNED, length, turned_quaternion
from reacher.sim.model import prepare
from reacher.sim.robot import MAX_MOVE
from reacher.sim.site import Site
from reacher.sim.task import Episode, Task

_POSITIONS = mujoco.mjtStage.mjSTAGE_POS.value
_NO_STAGE = mujoco.mjtStage.mjSTAGE_NONE.value
_DRIVING_STEPS = 20
_PARKING = np.array([-5.0, 0.0, 0.0])
"""Added to the loose objects while the arm drives to a random start."""


class Simulator:
    """`count` episodes that run in step. None depends on the others, or on earlier ones.

    Tasks, controls and metrics get it as `world`. Its arrays have a row for each simulation.
    """

    def __init__(self, task: Task, count: int, threads: int = 1, measured: bool = False) -> None:
        """`measured`: also work out the facts that only metrics read."""
        self.task, self.count, self._measured, robot = task, count, measured, task.robot
        self._facts = task.facts if measured else task.outcome_facts
        self._start = prepare(task, [*self._facts, *(task.all_metrics if measured else ())])
        self.model = model = self._start.model
        self.batch = batch = Batch(model, count, min(threads, count), persistent=task.sleeps)
        self.qpos, self.qvel = batch.qpos, batch.qvel
        self.travel = np.zeros_like(self.qvel)
        """`qvel` per step."""
        joints, fingers = ((), ()) if task.stance.tucked else (robot.joints.values(), robot.fingers)
        first = min((model.joint(joint).dofadr[0] for joint in joints), default=0)
        self.arm = slice(first, first + len(joints))
        """The arm's joints in `qpos` and `qvel`."""
        # A slice, to have views. A task may put a joint of its own after each finger's.
        places = [model.joint(joint).dofadr[0] for joint in fingers] or [self.arm.stop]
        spacing = places[1] - places[0] if len(places) > 1 else 1
        at = slice(places[0], places[0] + spacing * len(fingers), spacing)
        self.fingers, self.finger_travel = self.qpos[:, at], self.travel[:, at]
        self._start_fingers = self._start.qpos[at]
        if not fingers:  # As blocked ones read, so that a reach policy fits any arm.
            self.fingers, self.finger_travel = np.zeros((2, count, 2))
            self._start_fingers = np.zeros(2)
        self._finger_motors = [model.actuator(j).id for j in robot.fingers if task.moves_fingers]
        self.ctrl, self._warnings = batch.ctrl, batch.warning[..., 1]
        handle, hand = model.body(robot.handle).mocapid[0], batch.body(robot.hand)
        self.handle_position = batch.mocap_pos[:, handle]
        self.handle_quaternion = batch.mocap_quat[:, handle]
        self.hand_position, self.hand_quaternion = hand.xpos, hand.xquat
        self.pointing_down = turned_quaternion(robot.pointing_down, np.array([task.stance.heading]))
        self._sites: dict[str, Site] = {}
        self._contacts: dict[str, np.ndarray] = {}
        self.tip = self.site(task.tip)

        self.goals = np.zeros((count, task.goal_size))
        self.paths: np.ndarray | None = None
        """If goals move: (simulation, step, value)."""
        self.facts = Facts()
        self.state: Any = None
        """For the task to keep what it must remember of the running episodes."""
        self._reads = [reading.read for reading in task.layout.readings]
        self._read_achieved = next(r.read for r in task.readings if r.name == task.achiever)
        self._stage = _NO_STAGE if task.stale_readings else _POSITIONS
        self._checked = False

    def site(self, name: str) -> Site:
        if name not in self._sites:
            names = [self.model.site(number).name for number in range(self.model.nsite)]
            if name not in names:
                raise InputError(f"the scene has no site {name}; {alternatives(name, names)}")
            self._sites[name] = Site(self, name)
            self._sites[name].measure()
        return self._sites[name]

    @cached_property
    def scratch(self) -> mujoco.MjData:
        """An `MjData` to try poses in."""
        return mujoco.MjData(self.model)

    def touched(self, sensor: str) -> np.ndarray:
        """Whether a contact sensor found any, in any substep of the last step."""
        return np.count_nonzero(self.samples(sensor), axis=1) > 0

    def samples(self, sensor: str) -> np.ndarray:
        """Its values in each substep of the last step, flat, with the substeps in any order."""
        if sensor not in self._contacts:
            count, own = self.task.substeps, self.model.sensor(sensor)
            # MuJoCo keeps two counters and the samples' times before their values.
            first = self.model.sensor_historyadr[own.id] + 2 + count
            self._contacts[sensor] = self.batch.history[:, first : first + count * own.dim[0]]
        return self._contacts[sensor]

    def put(self, body: str, poses: np.ndarray) -> None:
        """In `Task.arrange`: a fixed body's x, y, z and heading in each simulation."""
        placed = self.batch.body(body)
        placed.pos, placed.quat = poses[:, :3], turned_quaternion(UNTURNED, poses[:, 3])

    def tip_speed(self) -> np.ndarray:
        """For metrics: metres a second, over the last step."""
        return length(self.tip.position - self.tip_before) / self.task.step_seconds

    def drag_hand(self, move: np.ndarray) -> None:
        """Put the handle this far from the hand, pointing down."""
        np.add(self.hand_position, move, out=self.handle_position)
        np.add(self.hand_quaternion, self.pointing_down, out=self.handle_quaternion)

    def move_fingers(self, change: np.ndarray) -> None:
        self.ctrl[:, self._finger_motors] = self.fingers + change

    def reset(self, episodes: list[Episode]) -> np.ndarray:
        """Begin an episode in every simulation, and return their flat observations."""
        task = self.task
        self.episodes, self.steps = episodes, 0
        self._aim(episodes)
        self.action = self.previous_action = np.zeros((self.count, task.action_size))
        """As the policy gave them, before any delay."""
        self._waiting = deque([self.action] * task.env.action_delay)
        task.arrange(self)
        draw_dynamics(self, self._start.own_damping)
        self.batch.reset(stage=_NO_STAGE)
        self.qpos[:], self.qvel[:] = self._start.qpos, self._start.qvel
        if task.start_box:
            self._drive_to(np.array([task.start_box.sample(e.chance.start) for e in episodes]))
        # A state that pointed back at its world would keep both alive until a collection.
        task.reset(weakref.proxy(self))
        if not task.control.drags_hand:
            self.batch.eq_active[:, 0] = False
        self.batch.forward(stage=_POSITIONS)
        self.tip_at_start = self.tip_before = self.tip.position.copy()
        self.tip_two_before, self.angles_before = self.tip_before, self.qpos[:, self.arm].copy()
        if not self._checked:
            self._check_shapes()
            # MuJoCo fills a field that was first read just now only in its next call.
            self.batch.forward(stage=_POSITIONS)
        return self._observe()

    def step(self, actions: np.ndarray, active: np.ndarray | None = None) -> np.ndarray:
        """Step all simulations, or the `active` ones only, and return all flat observations."""
        if np.count_nonzero(np.isfinite(actions)) < actions.size:
            raise ReacherError("the policy gave an action that is NaN or infinite")
        actions = np.minimum(np.maximum(actions, -1), 1)
        self.previous_action, self.action = self.action, actions
        if self._waiting:
            self._waiting.append(actions)
            actions = self._waiting.popleft()
        self.steps += 1
        if self.paths is not None:
            moving = slice(None) if active is None else active
            self.goals[moving] = self.paths[moving, min(self.steps, self.paths.shape[1] - 1)]
        if self._measured:
            self.tip_two_before, self.tip_before = self.tip_before, self.tip.position.copy()
            self.angles_before = self.qpos[:, self.arm].copy()
        self.task.command(self, actions)
        self._advance(active, self._stage)
        if not self.task.moves_fingers:
            self.fingers[:] = 0
        self.task.react(self)
        return self._observe()

    def set_goals(self, goals: np.ndarray) -> None:
        """A moving goal that this changes stops."""
        if self.paths is not None and (changed := (self.goals != goals).any(axis=1)).any():
            self.paths = self.paths.copy()
            self.paths[changed] = np.broadcast_to(goals, self.goals.shape)[changed, None]
        self.goals[:] = goals

    def distance(self) -> np.ndarray:
        """The true distance to each goal, whatever the sensors say."""
        return self.task.distance(self.achieved, self.goals)

    def reward(self) -> np.ndarray:
        return self.task.reward(self.achieved, self.goals, self.facts)

    def _aim(self, episodes: list[Episode]) -> None:
        paths = [e.goal[None] if e.path is None else e.path for e in episodes]
        if paths[0].shape[1:] != self.goals.shape[1:] or not np.isfinite(paths[0]).all():
            raise InputError(
                f"{located(self.task.draw)}a goal must be {self.task.goal_size} finite numbers, "
                f"not {paths[0][0]!r:.80}"
            )
        self.goals[:] = [path[0] for path in paths]
        longest = max(map(len, paths))
        if longest == 1:
            self.paths = None
        else:
            self.paths = np.array([p[np.minimum(np.arange(longest), len(p) - 1)] for p in paths])

    def _drive_to(self, targets: np.ndarray) -> None:
        model = self.model
        loose = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_FREE)
        positions = (model.jnt_qposadr[loose, None] + np.arange(7)).ravel()
        speeds = (model.jnt_dofadr[loose, None] + np.arange(6)).ravel()
        self.qpos[:, positions] += np.tile([*_PARKING, 0, 0, 0, 0], len(loose))
        self.batch.forward(stage=_POSITIONS)
        for _ in range(_DRIVING_STEPS):
            self.drag_hand(np.clip(targets - self.tip.position, -MAX_MOVE, MAX_MOVE))
            self._advance(None, _POSITIONS)
            self.fingers[:] = self._start_fingers
        self.qpos[:, positions] = self._start.qpos[positions]
        self.qvel[:, speeds] = self._start.qvel[speeds]

    def _advance(self, active: np.ndarray | None, stage: int) -> None:
        try:
            self.batch.step(active, self.task.substeps, stage)
        except SimulationError as error:
            raise ReacherError(f"the simulation failed: {error}") from None
        # MuJoCo silently restarts a simulation that blows up, and only counts a warning.
        if np.count_nonzero(self._warnings):
            warning = mujoco.mjtWarning(int(self._warnings.max(axis=0).argmax())).name
            raise ReacherError(f"the simulation blew up ({warning}); use milder env settings")

    def _observe(self) -> np.ndarray:
        np.multiply(self.qvel, self.task.step_seconds, out=self.travel)
        for site in self._sites.values():
            site.measure()
        self.achieved = self._read_achieved(self)
        """The true position of what must get to the goal. The next step may overwrite it."""
        for fact in self._facts:
            self.facts[fact.name] = fact.read(self) if self.steps else np.zeros(self.count)
        rows = np.concatenate([read(self) for read in self._reads], axis=1)
        if self.task.env.sensor_noise:
            add_noise(rows, self)
        return rows

    def _check_shapes(self) -> None:
        def check(what: str, read: Any, *size: int, arguments: Any = (self,)) -> Any:
            values = read(*arguments)
            if not isinstance(values, np.ndarray) or values.shape != (self.count, *size):
                shape = getattr(values, "shape", type(values).__name__)
                raise InputError(
                    f"{located(read)}the {what} must give an array of shape "
                    f"{(self.count, *size)}, a row for each simulation, not {shape}"
                )
            return values

        self.achieved = self._read_achieved(self)
        for reading in (*self.task.layout.readings, *(self.task.tracked if self._measured else ())):
            check(f"reading {reading.name}", reading.read, reading.size)
        for fact in self._facts:
            self.facts[fact.name] = check(f"fact {fact.name}", fact.read)
        for outcome in (self.task.success, self.task.reward):
            check(outcome.__name__, outcome, arguments=(self.achieved, self.goals, self.facts))
        for metric in self.task.all_metrics if self._measured else ():
            if metric.over_steps != "episode" and metric.applies(self):
                check(f"metric {metric.name}", metric.value)
        self._checked = True
