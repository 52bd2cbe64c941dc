"""Refuses a floor plan that cannot be built or driven through, by the names in it."""

import numpy as np

from reacher.errors import InputError
from reacher.tasks.rooms.footprints import discs, gaps, wall_gaps
from reacher.tasks.rooms.routes import CELL, MARGIN, FloorMap
from reacher.tasks.rooms.theatre import (
    ARM_ROOM,
    LEAST_DISTANCE,
    PARKING_MARGIN,
    Room,
    Theatre,
    dock,
    swept,
)

_TOUCHING = -1e-6
"""Furniture may stand against a wall, or against other furniture."""


def check_plan(theatre: Theatre) -> None:
    room = theatre.empty_room()
    try:
        _check_things(theatre, room)
        _check_stops(theatre, room)
    except InputError as error:
        raise InputError(f"env.room {theatre.name}: {error}") from None


def _check_things(theatre: Theatre, room: Room) -> None:
    present = np.flatnonzero(room.present)
    things, prints = [theatre.things[at] for at in present], room.prints[present]
    for thing, gap in zip(things, wall_gaps(prints, theatre.size), strict=True):
        if gap < _TOUCHING:
            raise InputError(
                f"{thing.name} reaches {-gap:.2f} m through a wall; `at` is its centre, measured "
                "from a corner of the room"
            )
    between = gaps(prints, prints)
    for first, second in np.argwhere(np.triu(between < _TOUCHING, 1)):
        one, other = things[first], things[second]
        if max(one.underside, other.underside) < min(one.height, other.height):
            raise InputError(f"{one.name} overlaps {other.name} by {-between[first, second]:.2f} m")
    for at, walk in zip(np.flatnonzero(room.walking).tolist(), swept(room), strict=True):
        if obstacle := _in_the_way(theatre, room, walk, at):
            raise InputError(f"{theatre.things[at].name} would walk into {obstacle}")


def _in_the_way(theatre: Theatre, room: Room, footprint: np.ndarray, own: int = -1) -> str | None:
    others = [at for at in np.flatnonzero(room.present) if at != own]
    between = gaps(footprint[None], room.prints[others])[0]
    if (between < _TOUCHING).any():
        return theatre.things[others[between.argmin()]].name
    return "a wall" if wall_gaps(footprint[None], theatre.size)[0] < _TOUCHING else None


def _check_stops(theatre: Theatre, room: Room) -> None:
    plan, needed = theatre.plan, theatre.radius + MARGIN
    stops = [("the start", plan.start.pose)] if plan.start else []
    if not theatre.errand:
        stops += [(f"the goal {goal.name}", goal.pose) for goal in plan.goals]
    for name, pose in stops:
        if obstacle := _in_the_way(theatre, room, discs(pose[None], needed + CELL)[0]):
            raise InputError(
                f"{name} is too near {obstacle}: it needs {needed + CELL:g} m all round"
            )
    for name, at in theatre.stations.items() if theatre.errand else ():
        if room.present[at]:
            pose = dock(theatre.things[at], room.prints[at])
            stops.append((f"the {name}", pose))
            if obstacle := _in_the_way(theatre, room, discs(pose[None], ARM_ROOM)[0], at):
                raise InputError(
                    f"the robot cannot work at the {name}: it parks at "
                    f"{pose[:2].round(2).tolist()}, and {obstacle} is within {ARM_ROOM:g} m"
                )
    floor = FloorMap(theatre.size, room.prints[room.present], theatre.radius)
    parts, cells = floor.parts(MARGIN), np.argwhere(floor.spare >= PARKING_MARGIN)
    way = f"a gap must be {2 * needed + CELL:g} m wide"
    for name, pose in stops:
        part = parts[floor.cell(pose)]
        if (plan.start or theatre.errand) and part != parts[floor.cell(stops[0][1])]:
            raise InputError(f"{name} has no route from {stops[0][0]}; {way}")
        drawn_partner = not plan.start or len(stops) == 1
        distances = np.hypot(*(CELL * cells[parts[*cells.T] == part] - pose[:2]).T)
        if drawn_partner and not (distances >= LEAST_DISTANCE).any():
            raise InputError(f"{name} has no route to a place {LEAST_DISTANCE:g} m away; {way}")
