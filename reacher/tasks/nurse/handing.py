"""What happens in a batch of episodes: who holds what, and the rules that are not learned."""

from typing import TYPE_CHECKING

import numpy as np

from reacher.sim.geometry import UNTURNED, length, turned, turned_quaternion
from reacher.sim.task import STEP_SECONDS
from reacher.tasks.nurse import surgeon
from reacher.tasks.nurse.instruments import GRASP_TO_HANDLE, Instrument, body_name

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

PRESENTING_STEPS = round(0.2 / STEP_SECONDS)
CLOSING_STEPS, OPENING_STEPS, SETTLING_STEPS = 3, 2, 4
DRAWN_BACK = 0.04
"""Metres by which the gripper must have left where it let go."""
NEAR, SAFE_SPEED = 0.2, 0.25
"""Within these metres of the palm, the gripper must stay under these metres a second."""
LIMITED_SPEED = 0.225
_IN_THE_PALM = np.array([-GRASP_TO_HANDLE, 0, 0, *UNTURNED])


def grip_name(number: int) -> str:
    return f"surgeons_grip{number}"


class Handing:
    """The nurse task's `world.state`. `measure` updates its arrays."""

    def __init__(self, world: "Simulator", items: tuple[Instrument, ...]) -> None:
        model, batch, episodes = world.model, world.batch, world.episodes
        self._world, self._rows, count = world, np.arange(world.count), len(items)
        self.request = np.array([episode.placed["request"] for episode in episodes])
        self.others = np.arange(count) != self.request[:, None]
        first = model.joint(body_name(0)).qposadr[0]
        self._poses = world.qpos[:, first : first + 7 * count].reshape(-1, count, 7)
        self._grips = model.equality(grip_name(0)).id + self.request
        hand, knuckle = model.body(surgeon.HAND).mocapid[0], model.joint(surgeon.KNUCKLES[0])
        self._hand_position = batch.mocap_pos[:, hand]
        self._hand_quaternion = batch.mocap_quat[:, hand]
        self._knuckles = world.qpos[:, knuckle.qposadr[0] :][:, :3]
        self._knuckle_speeds = world.qvel[:, knuckle.dofadr[0] :][:, :3]
        self._reaches = np.array([[item.point, GRASP_TO_HANDLE] for item in items])

        laid = np.array([episode.placed["tray"] for episode in episodes])
        self._poses[..., :3] = laid[..., :3]
        self._poses[..., 3:] = turned_quaternion(UNTURNED, laid[..., 3].ravel()).reshape(
            -1, count, 4
        )
        self._presented = np.zeros(world.count, int)
        self.taken_at = np.full(world.count, np.inf)
        """The step after which the hand began to close."""
        self._let_go_at = np.zeros((world.count, 3))
        self.measure()
        self._ends_at_start = self._ends_before = self._ends
        self.move_surgeon()

    @property
    def since_taken(self) -> np.ndarray:
        """Steps; minus infinity where it is not."""
        return self._world.steps - self.taken_at

    @property
    def moved(self) -> np.ndarray:
        """The farthest that an end of another instrument is from where it was laid."""
        return (length(self._ends - self._ends_at_start).max(axis=2) * self.others).max(axis=1)

    @property
    def strides(self) -> np.ndarray:
        """How far each instrument has moved in this step."""
        return length(self._ends - self._ends_before).max(axis=2)

    @property
    def heights(self) -> np.ndarray:
        """Of each instrument's lower end, over where it lay."""
        return (self._ends - self._ends_at_start)[..., 2].min(axis=2)

    @property
    def released(self) -> np.ndarray:
        opened = self.since_taken >= CLOSING_STEPS + OPENING_STEPS
        return opened & (length(self._world.tip.position - self._let_go_at) >= DRAWN_BACK)

    def measure(self) -> None:
        w, x, y, z = np.moveaxis(self._poses[..., 3:], -1, 0)
        axes = np.stack(
            [1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)], axis=-1
        )
        self._ends = self._poses[:, :, None, :3] + self._reaches[..., None] * axes[:, :, None]
        wanted = self._rows, self.request
        self.grasp, axis = self._poses[wanted][:, :3], axes[wanted]
        self.handle = np.column_stack(
            [self._ends[wanted][:, 1], np.arctan2(axis[:, 1], axis[:, 0])]
        )

    def after_step(self, presented: np.ndarray) -> None:
        world = self._world
        # One sample more than steps, since the first only starts the clock.
        self._presented = np.where(presented, self._presented + 1, 0)
        closing = (self._presented > PRESENTING_STEPS) & np.isinf(self.taken_at)
        if closing.any():
            self.taken_at[closing], self._let_go_at[closing] = (
                world.steps,
                world.tip.position[closing],
            )
            if world.paths is not None:
                world.paths[closing] = world.goals[closing, None]
            self._take(np.flatnonzero(closing))

    def before_step(self) -> None:
        self._ends_before = self._ends
        self.move_surgeon()
        if (settling := np.flatnonzero(self.released)).size:
            # Once the robot has let go, the hand draws the handle into its palm.
            grips, at = self._world.batch.expand("eq_data"), (settling, self._grips[settling])
            grips[*at, 3:10] += (_IN_THE_PALM - grips[*at, 3:10]) / SETTLING_STEPS
            grips[*at, 6:10] /= length(grips[*at, 6:10])[:, None]

    def move_surgeon(self) -> None:
        goals = self._world.goals
        self._hand_position[:] = goals[:, :3]
        self._hand_quaternion[:] = turned_quaternion(UNTURNED, goals[:, 3])
        closed = np.clip(self.since_taken / CLOSING_STEPS, 0, 1)[:, None]
        self._knuckles[:] = surgeon.OPEN + closed * (surgeon.CLOSED - surgeon.OPEN)
        self._knuckle_speeds[:] = 0

    def _take(self, rows: np.ndarray) -> None:
        """The surgeon's grip is a weld, made where the instrument is."""
        batch, goals, grips = self._world.batch, self._world.goals[rows], self._grips[rows]
        poses = self._poses[rows, self.request[rows]]
        offsets = turned(poses[:, :3] - goals[:, :3], -goals[:, 3])
        turns = turned_quaternion(poses[:, 3:], -goals[:, 3])
        relative = np.hstack([offsets, np.copysign(1, turns[:, :1]) * turns])
        batch.expand("eq_data")[rows, grips, 3:10] = relative
        batch.eq_active[rows, grips] = True


def allowed_speed(distance: np.ndarray) -> np.ndarray:
    """The speed limiter, by metres from the gripper to the palm. It slows down in time."""
    return LIMITED_SPEED + 7 * np.maximum(distance - NEAR - 0.035, 0)
