"""The readings and measures of a robot that drives. Its task's state has a `traffic`."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from reacher.robots.base import base_pose, base_speeds
from reacher.sim.facts import Fact
from reacher.sim.geometry import length
from reacher.sim.layout import Reading
from reacher.sim.metric import Metric
from reacher.sim.sketch import Sketch
from reacher.tasks.rooms.footprints import outline
from reacher.tasks.rooms.theatre import Room, Theatre
from reacher.tasks.rooms.traffic import RAYS, sense_furniture, sense_people

_GAVE_UP = 0.1
"""Metres from the last goal, past which a sketch marks where the episode ended."""
BASE = Reading("base", 4, "pose", base_pose)
READINGS = (
    BASE,
    Reading(
        "base_speeds",
        2,
        "other",
        base_speeds,
        unit=("m/s", "rad/s"),
        labels=("forward", "turn"),
        frame="base",
        sign=("forward", "to the left"),
    ),
    Reading(
        "laser",
        RAYS,
        "other",
        lambda world: world.state.traffic.ranges,
        rest=2.0,
        unit="m",
        frame="laser, 0.235 m ahead of the base's centre",
        sign="outwards; evenly from 110 degrees right to 110 left",
    ),
)


def _sense_all(spec: Any, task: Any) -> None:
    sense_furniture(spec, task)
    sense_people(spec, task)


def _bump(world: Any) -> np.ndarray:
    return world.state.traffic.touched_furniture | world.state.traffic.touched_people


BUMP = Fact("bump", _bump, prepare=_sense_all)
BUMPING = Reading("bumping", 1, "other", lambda world: _bump(world)[:, None])


def shortest_route(theatre: Theatre, room: Room) -> np.ndarray | None:
    floor = theatre.floor_map(room)
    legs = [floor.shortest(*leg) for leg in pairwise(room.stops)]
    return None if any(leg is None for leg in legs) else np.vstack(legs)  # type: ignore[arg-type]


def _shortest(world: Any) -> np.ndarray:
    routes = (shortest_route(world.task.theatre, room) for room in world.state.traffic.rooms)
    return np.array([np.nan if r is None else length(np.diff(r, axis=0)).sum() for r in routes])


def _over_shortest(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    known = columns["held"] & (columns["shortest_path"] > 0)
    return columns["driven"] / np.where(known, columns["shortest_path"], np.nan)


BUMPED = Metric("bumped", "share", lambda world: world.facts["bump"], "any")
PATH = (
    Metric("driven", "m", lambda world: world.state.traffic.driven, "end", None),
    Metric("shortest_path", "m", _shortest, "start", None),
    Metric(
        "path_over_shortest",
        "",
        _over_shortest,
        "episode",
        "median",
        label="path / shortest path, median",
        digits=2,
    ),
)


def sketch_room(theatre: Theatre, room: Room, tracks: Mapping[str, np.ndarray]) -> Sketch:
    solids: dict[str, list[np.ndarray]] = {"furniture": [], "people at the start": []}
    for at in np.flatnonzero(room.present):
        kind = "people at the start" if theatre.things[at].kind == "person" else "furniture"
        solids[kind].append(outline(room.prints[at]))
    path, shortest = tracks["base"][:, :2], shortest_route(theatre, room)
    lines = {"path": path} | ({} if shortest is None else {"shortest path": shortest})
    poses = {"start": room.stops[:1], "goal": room.stops[1:]}
    faults = {"bump": path[tracks["bumping"][:, 0] > 0]}
    if np.hypot(*(path[-1] - room.stops[-1, :2])) > _GAVE_UP:
        faults["ended here"] = path[-1:]
    return Sketch(theatre.size, solids, lines, poses, faults)
