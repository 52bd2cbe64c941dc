"""Furnishes a room for each episode: what its floor plan fixes, and the rest at random."""

from dataclasses import dataclass
from itertools import cycle, islice
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from reacher.config import EnvConfig
from reacher.config.values import FileName, Number, Whole
from reacher.errors import InputError
from reacher.tasks.rooms.footprints import ahead_of, discs, gaps, strips, wall_gaps
from reacher.tasks.rooms.plan import MAX_THINGS, FloorPlan, PlanOrFile, RoomSize
from reacher.tasks.rooms.routes import CELL, MARGIN, FloorMap
from reacher.tasks.rooms.things import (
    OPERATING_TABLE,
    PERSON_RADIUS,
    SURGEON,
    TRAY_TROLLEY,
    TROLLEYS,
    Thing,
    person,
)

LEAST_DISTANCE = 2.0
"""From a start to a goal, where either is drawn."""
PARKING_MARGIN = 0.15
"""Metres to spare around the robot at a start or goal that is drawn, and through a drawn room."""
WALKWAY = 0.9
"""What is drawn keeps this far from the operating table, where there is space for that."""
ARM_ROOM = 0.7
"""The radius that is kept clear where the robot unfolds its arm."""
DOCKS = {"tray": 0.65, "surgeon": 1.22}
"""How far in front of each the robot parks, facing it."""
DEFAULT_SIZE, DEFAULT_CLUTTER, DEFAULT_STAFF = (6.0, 6.0), 4, 2
MOST_COVERED = 0.3
_SPACING, _CANDIDATES, _ATTEMPTS, _LONGEST_WALK = 0.05, 24, 200, 4.0
Count = Annotated[Whole, Field(ge=0, le=MAX_THINGS)]


class RoomSettings(EnvConfig):
    room: Annotated[PlanOrFile, FileName] = None
    """A floor plan's YAML file. null: a new room around an operating table in each episode."""
    room_size: RoomSize | None = None
    """That new room's sides in metres, as 8x7. null: 6x6."""
    clutter: Count | None = None
    """Trolleys that are placed at random. null: 4, or none in a floor plan."""
    staff: Count | None = None
    """People who are placed at random. null: 2, or none in a floor plan."""
    staff_speed: Number = Field(0.0, ge=0, le=1.5)
    """Metres a second at which the staff walk to and fro. 0: they stand."""
    laser_noise: Number = Field(0.0, ge=0, le=0.5)
    """Standard deviation in metres of Gaussian noise on each ray."""

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        if self.room and self.room_size:
            raise ValueError("env.room_size: the floor plan in env.room has its own size")
        return self


def dock(station: Thing, poses: np.ndarray) -> np.ndarray:
    return ahead_of(poses, DOCKS[station.name], turn=np.pi)


@dataclass(eq=False)
class Room:
    """One episode's. Poses are x, y and heading."""

    size: tuple[float, float]
    prints: np.ndarray
    """The footprint of each of the theatre's things. NaN if it is not there."""
    walks_to: np.ndarray
    """For each, the far end of its walk."""
    stops: np.ndarray
    """The robot's start, and then each goal."""

    @property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.prints[:, 0])

    @property
    def walking(self) -> np.ndarray:
        return self.present & (self.walks_to != self.prints[:, :2]).any(axis=1)


class _NoRoom(Exception):
    """This attempt at a room has failed."""


class Theatre:
    """`errand`: the goals are at the tray and the surgeon, drawn if the plan lacks them."""

    def __init__(self, env: Any, radius: float, errand: bool = False) -> None:
        self.radius, self.errand, self._walks = radius, errand, env.staff_speed > 0
        self.plan = plan = env.room or FloorPlan(size=env.room_size or DEFAULT_SIZE)
        self.size, self._margin = plan.size, MARGIN if env.room else PARKING_MARGIN
        self.name = plan.name if env.room else "{:g}x{:g} room".format(*plan.size)
        usual = (0, 0) if env.room else (DEFAULT_CLUTTER, DEFAULT_STAFF)
        self._clutter = usual[0] if env.clutter is None else env.clutter
        staff = usual[1] if env.staff is None else env.staff

        self.things: list[Thing] = []
        """All that any episode may have."""
        self._poses: list[Any] = []
        for each in plan.furniture:
            self._add(Thing(each.name, each.size, each.height, each.underside), each.pose)
        self._listed = [self._add(person(each.name), [*each.at, 0]) for each in plan.staff]
        self._table = None if env.room else self._add(OPERATING_TABLE)
        self.stations = {
            station.name: self._add(station, spot.pose if spot else None)
            for station, spot in ((TRAY_TROLLEY, plan.tray), (SURGEON, plan.surgeon))
            if spot or errand
        }
        """Their places among the things."""
        kinds = max(self._clutter, len(TROLLEYS)) if self._clutter else 0
        self._trolleys = [self._add(each) for each in islice(cycle(TROLLEYS), kinds)]
        self._staff = [self._add(person(f"staff {number + 1}")) for number in range(staff)]

        self._fixed = np.column_stack(
            [np.reshape(self._poses, (-1, 3)), np.reshape([t.extent for t in self.things], (-1, 3))]
        )
        self._check_space()

    def _add(self, thing: Thing, pose: Any = None) -> int:
        self.things.append(thing)
        self._poses.append([np.nan] * 3 if pose is None else pose)
        return len(self.things) - 1

    def _check_space(self) -> None:
        drawn = [*self._trolleys[: self._clutter], *self._staff]
        covered = sum(self.things[at].area for at in drawn) / np.prod(self.size)
        if covered > MOST_COVERED:
            raise InputError(
                f"env.clutter and env.staff would cover {covered:.0%} of the {self.name}, and the "
                f"limit is {MOST_COVERED:.0%}"
            )

    def empty_room(self) -> Room:
        """With only what the plan fixes."""
        prints = self._fixed.copy()
        walks_to = prints[:, :2].copy()
        for at, each in zip(self._listed, self.plan.staff, strict=True):
            walks_to[at] = each.to or each.at
        return Room(self.size, prints, walks_to, np.zeros((0, 3)))

    def floor_map(self, room: Room, prints: np.ndarray | None = None) -> FloorMap:
        """Of these footprints, or else of all that stays where it is."""
        standing = room.present & ~(room.walking & self._walks)
        prints = room.prints[standing] if prints is None else prints
        return FloorMap(self.size, prints, self.radius)

    def draw(self, rng: np.random.Generator) -> Room:
        plan = self.plan
        goal = plan.goals[rng.integers(len(plan.goals))] if plan.goals else None
        for _ in range(_ATTEMPTS):
            try:
                return self._attempt(rng, plan.start and plan.start.pose, goal and goal.pose)
            except _NoRoom:
                continue
        needs = "the tray, the surgeon and " * self.errand
        raise InputError(
            f"the {self.name} has no space for {needs}a drive of {LEAST_DISTANCE:g} m, in "
            f"{_ATTEMPTS} tries; make it larger, or lower env.clutter or env.staff"
        )

    def _attempt(self, rng: np.random.Generator, start: Any, goal: Any) -> Room:
        room = self.empty_room()
        prints = room.prints
        given = [pose for pose in (start, None if self.errand else goal) if pose is not None]
        clear = discs(np.reshape(given, (-1, 3)), self.radius + PARKING_MARGIN)

        def place(at: int, poses: np.ndarray, allowed: Any = True) -> None:
            candidates = np.column_stack([poses, np.tile(prints[at, 3:], (len(poses), 1))])
            allowed &= self._fits(room, candidates, clear)
            table = prints[[self._table]] if self._table not in (None, at) else prints[:0]
            roomy = allowed & (gaps(candidates, table) >= WALKWAY).all(axis=1)
            prints[at] = candidates[_first(roomy if roomy.any() else allowed)]
            room.walks_to[at] = prints[at, :2]

        if self._table is not None:
            place(self._table, self._anywhere(rng, spread=0.2))
        goals = [goal]
        if self.errand:
            for at in self.stations.values():
                if room.present[at]:
                    clear = np.vstack([clear, discs(dock(self.things[at], prints[[at]]), ARM_ROOM)])
            for at in reversed(self.stations.values()):  # The surgeon has fewer places to choose.
                if not room.present[at]:
                    poses = self._places_for(at, room, rng)
                    zones = discs(dock(self.things[at], poses), ARM_ROOM)
                    place(at, poses, self._fits(room, zones, clear[:0]) & self._far(room, zones))
                    clear = np.vstack([clear, discs(dock(self.things[at], prints[[at]]), ARM_ROOM)])
            goals = [dock(self.things[at], prints[at]) for at in self.stations.values()]
        for at in (*rng.permutation(self._trolleys)[: self._clutter], *self._staff):
            place(at, self._anywhere(rng))
        room.stops = self._stops(room, rng, start, goals)
        if self._walks:  # Last, so that a walking speed meets the same rooms.
            clear = np.vstack([clear, discs(room.stops, self.radius + PARKING_MARGIN)])
            for at in self._staff:
                room.walks_to[at] = self._end_of_walk(at, room, clear, rng)
        return room

    def _anywhere(self, rng: np.random.Generator, spread: float = 1.0) -> np.ndarray:
        shares = rng.uniform(-0.5, 0.5, (_CANDIDATES, 3))
        return np.column_stack(
            [(0.5 + spread * shares[:, :2]) * self.size, 2 * np.pi * shares[:, 2]]
        )

    def _places_for(self, at: int, room: Room, rng: np.random.Generator) -> np.ndarray:
        if self.things[at] is not SURGEON or self._table is None:
            return self._anywhere(rng)
        # At a long side of the table, and turned away from it to face the robot.
        table, poses = room.prints[self._table], []
        aside = table[4] + PERSON_RADIUS + 2 * _SPACING
        for along, turn, side in rng.uniform(-1, 1, (_CANDIDATES, 3)):
            outwards = np.copysign(1, side)
            poses.append(
                ahead_of(table, 0.6 * along, outwards * aside, outwards * np.pi / 2 + turn / 2)
            )
        return np.array(poses)

    def _fits(self, room: Room, candidates: np.ndarray, clear: np.ndarray) -> np.ndarray:
        taken = np.vstack([room.prints[room.present], swept(room), clear])
        nearest = gaps(candidates, taken).min(axis=1, initial=np.inf)
        return np.minimum(nearest, wall_gaps(candidates, self.size)) >= _SPACING

    def _far(self, room: Room, points: np.ndarray) -> np.ndarray:
        """Whether these are a drive away from each dock that is already there."""
        far = np.ones(len(points), bool)
        for at in self.stations.values():
            if room.present[at]:
                other = dock(self.things[at], room.prints[at])
                far &= np.hypot(*(points[:, :2] - other[:2]).T) >= LEAST_DISTANCE
        return far

    def _stops(self, room: Room, rng: np.random.Generator, start: Any, goals: list[Any]) -> Any:
        """Draws the start and the first goal if they are None. All are then joined by routes."""
        floor = FloorMap(self.size, room.prints[room.present], self.radius)
        parts = floor.parts(self._margin)
        cells = np.argwhere(floor.spare >= PARKING_MARGIN)
        stops = [start, *goals]
        for own, other in ((1, 0), (0, 1)):
            if stops[own] is None:
                allowed = np.ones(len(cells), bool)
                if (partner := stops[other]) is not None:
                    allowed = np.hypot(*(CELL * cells - partner[:2]).T) >= LEAST_DISTANCE
                    allowed &= parts[*cells.T] == parts[floor.cell(partner)]
                if not allowed.any():
                    raise _NoRoom
                stops[own] = [*CELL * rng.choice(cells[allowed]), rng.uniform(-np.pi, np.pi)]
                stops[own] = np.array(stops[own])
        joined = {parts[floor.cell(stop)] for stop in stops}
        if len(joined) > 1 or 0 in joined:
            raise _NoRoom
        return np.array(stops)

    def _end_of_walk(self, at: int, room: Room, clear: np.ndarray, rng: Any) -> np.ndarray:
        """The farthest of some places that the person can walk straight to."""
        own = room.prints[at, :2]
        lengths, angles = rng.uniform([0, -np.pi], [_LONGEST_WALK, np.pi], (_CANDIDATES, 2)).T
        ends = own + lengths[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        others = Room(
            self.size, np.delete(room.prints, at, 0), np.delete(room.walks_to, at, 0), room.stops
        )
        free = self._fits(others, strips(own, ends, PERSON_RADIUS), clear)
        return ends[np.argmax(lengths * free)] if free.any() else own


def swept(room: Room) -> np.ndarray:
    """The footprints of the walks."""
    return strips(room.prints[room.walking, :2], room.walks_to[room.walking], PERSON_RADIUS)


def _first(allowed: np.ndarray) -> int:
    if not allowed.any():
        raise _NoRoom
    return int(allowed.argmax())
