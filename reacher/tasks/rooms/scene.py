"""A theatre's walls and things in the model, and how they look."""

from typing import Any

import numpy as np

from reacher.tasks.rooms.theatre import Theatre
from reacher.tasks.rooms.things import PERSON_RADIUS, Thing

ROOM = "room"
"""The body that holds the walls and the furniture. People are mocap bodies of their own."""
SOLID_GROUP = 1
"""Their geoms, which is what the laser sees."""
ABSENT = -10.0
"""The height of a thing that an episode does not have."""
_SOLID: dict[str, Any] = {"group": SOLID_GROUP, "condim": 1, "priority": 2}
"""With no friction, a robot that grazes one slides along it."""
_WALL_HEIGHT, _WALL_THICKNESS = 2.5, 0.3
_GOWN, _SKIN, _DRAPE = [0.2, 0.55, 0.55, 1], [0.85, 0.68, 0.56, 1], [0.25, 0.5, 0.72, 1]
_STEEL, _DARK = [0.8, 0.82, 0.85, 1], [0.42, 0.45, 0.5, 1]
_FLOOR, _LINES, _WHITE = [0.6, 0.66, 0.64, 1], [0.5, 0.56, 0.54, 1], [0.94, 0.94, 0.92, 1]
_SEEN_ONLY: dict[str, Any] = {"contype": 0, "conaffinity": 0, "material": "matt"}


def body_name(number: int) -> str:
    return f"thing{number}"


def _walls(size: tuple[float, float], thickness: float) -> list[tuple[list[float], list[float]]]:
    """The centre and the half widths of each."""
    (x, y), half = size, thickness / 2
    along_x = [([x / 2, at], [x / 2 + thickness, half]) for at in (-half, y + half)]
    return along_x + [([at, y / 2], [half, y / 2]) for at in (-half, x + half)]


def _add_prism(
    body: Any, thing: Thing, low: float, high: float, grown: float = 0, **more: Any
) -> None:
    import mujoco

    halves, half_height = [side / 2 + grown for side in thing.size], (high - low) / 2
    shape = mujoco.mjtGeom.mjGEOM_BOX if len(halves) == 2 else mujoco.mjtGeom.mjGEOM_CYLINDER
    body.add_geom(
        type=shape, pos=[0, 0, low + half_height], size=[*halves, half_height, 0][:3], **more
    )


def add_room(spec: Any, theatre: Theatre) -> None:
    import mujoco

    room = spec.worldbody.add_body(name=ROOM)
    for centre, halves in _walls(theatre.size, _WALL_THICKNESS):
        room.add_body().add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=[*centre, _WALL_HEIGHT / 2],
            size=[*halves, _WALL_HEIGHT / 2],
            **_SOLID,
        )
    for number, thing in enumerate(theatre.things):
        moves = thing.kind == "person"
        parent = spec.worldbody if moves else room
        body = parent.add_body(name=body_name(number), pos=[0, 0, ABSENT], mocap=moves)
        _add_prism(body, thing, thing.underside, thing.height, **_SOLID)


def decorate_room(spec: Any, theatre: Theatre) -> None:
    import mujoco

    for geom in spec.geoms:
        if geom.group == SOLID_GROUP or geom.type == mujoco.mjtGeom.mjGEOM_PLANE:
            geom.rgba, geom.material = [0, 0, 0, 0], ""
    spec.add_material(name=_SEEN_ONLY["material"], specular=0)
    _draw_floor(spec.body(ROOM), *theatre.size)
    for number, thing in enumerate(theatre.things):
        body, low, high = spec.body(body_name(number)), thing.underside, thing.height
        if thing.kind == "person":
            _draw_person(body, high)
        elif thing.kind == "table":
            _add_prism(body, thing, low, high, rgba=_DRAPE, **_SEEN_ONLY)
            _draw(body, "ELLIPSOID", [-0.1, 0, high], [0.8, 0.24, 0.16], _DRAPE)
            _draw(body, "SPHERE", [0.78, 0, high + 0.07], 0.1, _SKIN)
        else:
            _add_prism(body, thing, low, high, rgba=_STEEL, **_SEEN_ONLY)
            for band in np.arange(low + 0.04, high - 0.04, 0.25):
                _add_prism(body, thing, band, band + 0.02, 0.002, rgba=_DARK, **_SEEN_ONLY)


def _draw(body: Any, shape: str, centre: Any, size: Any, colour: list[float]) -> None:
    import mujoco

    kind, size = getattr(mujoco.mjtGeom, f"mjGEOM_{shape}"), np.broadcast_to(size, 3)
    body.add_geom(type=kind, pos=centre, size=size, rgba=colour, **_SEEN_ONLY)


def _draw_floor(room: Any, x: float, y: float) -> None:
    _draw(room, "BOX", [x / 2, y / 2, -0.012], [x / 2, y / 2, 0.01], _FLOOR)
    for metre in np.arange(1, x):  # Lines, which show motion.
        _draw(room, "BOX", [metre, y / 2, -0.001], [0.008, y / 2, 0.001], _LINES)
    for metre in np.arange(1, y):
        _draw(room, "BOX", [x / 2, metre, -0.001], [x / 2, 0.008, 0.001], _LINES)
    for centre, halves in _walls((x, y), 0.08):  # Cut down, to see in from any side.
        _draw(room, "BOX", [*centre, 0.15], [*halves, 0.15], _WHITE)


def _draw_person(body: Any, neck: float) -> None:
    _draw(body, "CYLINDER", [0, 0, neck * 0.27], [0.19, neck * 0.27, 0], _GOWN)
    _draw(body, "ELLIPSOID", [0, 0, neck * 0.58], [0.19, 0.2, neck * 0.42], _GOWN)
    _draw(body, "ELLIPSOID", [0, 0, neck - 0.13], [0.12, PERSON_RADIUS, 0.12], _GOWN)
    for side in (-1, 1):
        _draw(body, "CAPSULE", [0.02, 0.18 * side, neck - 0.33], [0.05, 0.17, 0], _GOWN)
    _draw(body, "SPHERE", [0, 0, neck + 0.1], 0.115, _SKIN)
    _draw(body, "ELLIPSOID", [-0.025, 0, neck + 0.17], [0.105, 0.11, 0.06], _WHITE)
    _draw(body, "ELLIPSOID", [0.065, 0, neck + 0.06], [0.06, 0.08, 0.045], _WHITE)
