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
_SOLID = {"group": SOLID_GROUP, "condim": 1, "priority": 2}
"""With no friction, a robot that grazes one slides along it."""
_WALL_HEIGHT, _WALL_THICKNESS = 2.5, 0.3
_GOWN, _SKIN, _DRAPE = [0.2, 0.55, 0.55, 1], [0.85, 0.68, 0.56, 1], [0.25, 0.5, 0.72, 1]
_STEEL, _DARK = [0.8, 0.82, 0.85, 1], [0.42, 0.45, 0.5, 1]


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

    shapes, room = mujoco.mjtGeom, spec.body(ROOM)
    seen_only = {"contype": 0, "conaffinity": 0}
    for geom in spec.geoms:
        if geom.group == SOLID_GROUP or geom.type == shapes.mjGEOM_PLANE:
            geom.rgba, geom.material = [0, 0, 0, 0], ""

    def add(body: Any, shape: Any, centre: Any, size: Any, colour: list[float]) -> None:
        body.add_geom(
            type=shape, pos=centre, size=np.broadcast_to(size, 3), rgba=colour, **seen_only
        )

    x, y = theatre.size
    add(room, shapes.mjGEOM_BOX, [x / 2, y / 2, -0.012], [x / 2, y / 2, 0.01], [0.66, 0.72, 0.7, 1])
    for metre in range(1, int(np.ceil(max(x, y)))):  # Lines on the floor, which show motion.
        for centre, size, inside in (
            ([metre, y / 2], [0.008, y / 2], metre < x),
            ([x / 2, metre], [x / 2, 0.008], metre < y),
        ):
            if inside:
                add(
                    room, shapes.mjGEOM_BOX, [*centre, -0.001], [*size, 0.001], [0.56, 0.62, 0.6, 1]
                )
    for centre, halves in _walls(theatre.size, 0.08):  # Cut down, to see in from any side.
        add(room, shapes.mjGEOM_BOX, [*centre, 0.15], [*halves, 0.15], [0.92, 0.92, 0.9, 1])

    for number, thing in enumerate(theatre.things):
        body, low, high = spec.body(body_name(number)), thing.underside, thing.height
        if thing.kind == "person":
            _add_prism(body, thing, low, high - 0.15, rgba=_GOWN, **seen_only)
            add(
                body,
                shapes.mjGEOM_ELLIPSOID,
                [0, 0, high - 0.15],
                [PERSON_RADIUS] * 2 + [0.15],
                _GOWN,
            )
            add(body, shapes.mjGEOM_SPHERE, [0, 0, high + 0.09], 0.1, _SKIN)
            add(
                body, shapes.mjGEOM_ELLIPSOID, [-0.01, 0, high + 0.14], [0.104, 0.104, 0.07], _DRAPE
            )
            add(
                body,
                shapes.mjGEOM_ELLIPSOID,
                [0.06, 0, high + 0.06],
                [0.05, 0.07, 0.04],
                [1, 1, 1, 1],
            )
        elif thing.kind == "table":
            _add_prism(body, thing, low, high, rgba=_DRAPE, **seen_only)
            add(body, shapes.mjGEOM_ELLIPSOID, [-0.1, 0, high], [0.8, 0.24, 0.16], _DRAPE)
            add(body, shapes.mjGEOM_SPHERE, [0.78, 0, high + 0.07], 0.1, _SKIN)
        else:
            _add_prism(body, thing, low, high, rgba=_STEEL, **seen_only)
            for band in np.arange(low + 0.04, high - 0.04, 0.25):
                _add_prism(body, thing, band, band + 0.02, 0.002, rgba=_DARK, **seen_only)
