"""The hand-written driver: it plans on the true map, follows the route, and turns on the spot."""

from typing import TYPE_CHECKING

import numpy as np

from reacher.robots.base import Base
from reacher.sim.geometry import length, wrapped
from reacher.tasks.rooms.theatre import Theatre
from reacher.tasks.rooms.traffic import Traffic

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

_LOOKAHEAD, _ARRIVED, _LOST = 0.35, 0.025, 0.08
_REPLANNING_SECONDS, _NOTICED = 0.6, 2.0
"""It plans again this often while someone walks within these metres."""


class Driver:
    def __init__(self, world: "Simulator", theatre: Theatre, traffic: Traffic) -> None:
        self._world, self._theatre, self._traffic = world, theatre, traffic
        self._routes: list[np.ndarray | None] = [None] * world.count
        self._goals = np.full((world.count, 4), np.nan)
        self._arrived = np.zeros(world.count, bool)
        self._walking = np.array([room.walking for room in traffic.rooms])
        self._walking &= world.task.env.staff_speed > 0

    def __call__(self, poses: np.ndarray, goals: np.ndarray) -> np.ndarray:
        """Both are x, y, z and heading."""
        left = length(goals[:, :2] - poses[:, :2])
        self._arrived = left < np.where(self._arrived, _LOST, _ARRIVED)
        to_walkers = self._to_walkers(poses)
        period = max(1, round(_REPLANNING_SECONDS / self._world.task.step_seconds))
        due = (length(to_walkers) < _NOTICED).any(axis=1) & (self._world.steps % period == 0)
        for row in np.flatnonzero(
            (goals != self._goals).any(axis=1) | (due & ~self._arrived)
        ).tolist():
            self._plan(row, poses[row], goals[row])
        self._goals = goals.copy()

        aims = goals[:, :2].copy()
        for row in np.flatnonzero(left > _LOOKAHEAD).tolist():
            aims[row] = self._aim(row, poses[row, :2])
        x, y = (aims - poses[:, :2]).T
        askew = wrapped(np.where(self._arrived, goals[:, 3], np.arctan2(y, x)) - poses[:, 3])
        speeds = np.minimum(np.clip(0.25 + 3 * self._traffic.spare, 0.25, 1), 1.4 * left)
        speeds *= (
            np.clip(1.25 - abs(askew) / 0.6, 0, 1) * ~self._arrived * np.hypot(x, y).astype(bool)
        )
        speeds *= self._yielding(to_walkers, poses[:, 3])
        return Base.actions(np.column_stack([speeds, 2 * askew]))

    def _to_walkers(self, poses: np.ndarray) -> np.ndarray:
        offsets = self._traffic.prints[..., :2] - poses[:, None, :2]
        return np.where(self._walking[..., None], offsets, 1e3)

    def _yielding(self, to_walkers: np.ndarray, headings: np.ndarray) -> np.ndarray:
        """A share of its speed: less, the nearer someone walks in front of it."""
        ahead = np.vecdot(
            to_walkers, np.column_stack([np.cos(headings), np.sin(headings)])[:, None]
        )
        nearest = np.where(ahead > 0.15, length(to_walkers), np.inf).min(axis=1, initial=np.inf)
        return np.clip((nearest - 0.6) / 0.9, 0, 1)

    def _plan(self, row: int, pose: np.ndarray, goal: np.ndarray) -> None:
        room, prints = self._traffic.rooms[row], self._traffic.prints[row]
        self._routes[row] = self._theatre.floor_map(room, prints[room.present]).careful(pose, goal)

    def _aim(self, row: int, place: np.ndarray) -> np.ndarray:
        """The first point of the route that is well ahead. With no route, it waits."""
        route = self._routes[row]
        if route is None:
            return place
        distances = length(route[:12] - place)
        route = self._routes[row] = route[distances.argmin() :]
        ahead = np.flatnonzero(length(route[:12] - place) >= _LOOKAHEAD)
        return route[ahead[0] if len(ahead) else -1]
