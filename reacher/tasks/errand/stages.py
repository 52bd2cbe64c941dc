"""The errand's state machine. Each stage ends on one condition, and the next then begins."""

from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np

from reacher.robots.base import base_pose
from reacher.sim.geometry import length, wrapped
from reacher.tasks.drive import HEADING_TOLERANCE, TOLERANCE
from reacher.tasks.errand.folding import Folding
from reacher.tasks.nurse.handing import Handing
from reacher.tasks.rooms.traffic import Traffic

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator
    from reacher.tasks.errand.task import Errand


class Stage(IntEnum):
    TO_THE_TRAY = 0
    UNFOLDING = 1
    PICKING = 2
    FOLDING = 3
    TO_THE_SURGEON = 4
    OFFERING = 5
    WAITING = 6
    HANDING_OVER = 7


DRIVING = np.isin(list(Stage), (Stage.TO_THE_TRAY, Stage.TO_THE_SURGEON))
NURSING = np.isin(list(Stage), (Stage.PICKING, Stage.HANDING_OVER))
"""By stage: whether the base's actions count, and whether the arm's do."""
LIFTED, IN_THE_GRIPPER = 0.045, 0.06
"""Metres of its lower end over the tray, and from the gripper."""
REACHING_OUT_STEPS = 20
_STEPS_FOR_A_PICK, _STRAYED = 40, 0.4
"""A pick begins again after these, or once the gripper is these metres from the instrument."""
_STEPS_AFTER_TAKING = 25


class Progress(Handing):
    """The errand's `world.state`."""

    def __init__(self, world: "Simulator", task: "Errand") -> None:
        placed = [episode.placed for episode in world.episodes]
        self.traffic = Traffic(world, task.theatre, task.chassis.laser)
        self.folding = Folding(world, task.chassis.unfolding[1])
        self._poses_for = task.arm_poses(world.model)
        self.stage = np.full(world.count, Stage.TO_THE_TRAY.value)
        self._began = np.zeros(world.count, int)
        self.tray, self._lift_goal, self._resting_hand, self._docks, self._wander = (
            np.array([each[name] for each in placed])
            for name in ("tray_pose", "lift_goal", "resting_hand", "docks", "wander")
        )
        self._offered_hand = world.goals.copy()
        world.goals[:] = self._resting_hand
        world.paths = world.goals[:, None].copy()
        super().__init__(world, task.env.instruments)

    @property
    def dock(self) -> np.ndarray:
        """Where the base must stop."""
        return self._docks[self._rows, 1 * (self.stage >= Stage.TO_THE_SURGEON)]

    @property
    def arm_goal(self) -> np.ndarray:
        """Where the handle must go: up from the tray, and later to the palm."""
        return np.where(self.stage[:, None] <= Stage.PICKING, self._lift_goal, self._world.goals)

    @property
    def holding(self) -> np.ndarray:
        return self._to_grasp < IN_THE_GRIPPER

    @property
    def _to_grasp(self) -> np.ndarray:
        return length(self.grasp - self._world.tip.position)

    @property
    def over(self) -> np.ndarray:
        lost = (self.stage > Stage.PICKING) & ~self.holding & (self.since_taken < 0)
        return (lost & (self.strides[self._rows, self.request] < 1e-4)) | (
            self.since_taken >= _STEPS_AFTER_TAKING
        )

    def advance(self) -> None:
        offset, elapsed = base_pose(self._world) - self.dock, self._world.steps - self._began
        near = (length(offset[:, :3]) < TOLERANCE) & (
            abs(wrapped(offset[:, 3])) < HEADING_TOLERANCE
        )
        parked, folded = near & self.traffic.stopped, self.folding.arrived
        ends = {
            Stage.TO_THE_TRAY: parked,
            Stage.UNFOLDING: folded,
            Stage.PICKING: self.holding & (self.heights[self._rows, self.request] > LIFTED),
            Stage.FOLDING: folded,
            Stage.TO_THE_SURGEON: parked,
            Stage.OFFERING: folded,
            Stage.WAITING: elapsed >= REACHING_OUT_STEPS,
            Stage.HANDING_OVER: False,
        }
        ended = np.choose(self.stage, list(ends.values()))
        missed = (elapsed >= _STEPS_FOR_A_PICK) | (self._to_grasp > _STRAYED)
        change = np.where(ended, 1, -1 * (missed & (self.stage == Stage.PICKING)))
        if change.any():
            self.stage += change
            self._began[change != 0] = self._world.steps
            for stage, pose in self._poses_for.items():
                self.folding.begin((change != 0) & (self.stage == stage), pose)

    def move_hand(self) -> None:
        """The surgeon reaches out once the robot offers, and then wanders as in the nurse task."""
        world, elapsed = self._world, self._world.steps - self._began
        share = np.clip(self.stage - Stage.WAITING + elapsed / REACHING_OUT_STEPS, 0, 1)
        share = np.where(self.stage < Stage.WAITING, 0, (1 - np.cos(np.pi * share)) / 2)
        goals = self._resting_hand + share[:, None] * (self._offered_hand - self._resting_hand)
        wandered = np.minimum(elapsed, self._wander.shape[1] - 1) * (self.stage > Stage.WAITING)
        goals[:, :3] += self._wander[self._rows, wandered]
        open_hands = self.since_taken < 0
        world.goals[open_hands] = goals[open_hands]
        world.paths = world.goals[:, None].copy()
