"""The instruments: how a config describes one, and its body.

An instrument's frame has its origin where the robot should grasp it, and x towards its handle.
"""

import re
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from reacher.config.values import AnyCase, Listed, Number, Settings
from reacher.errors import alternatives

GRASP_TO_HANDLE = 0.09
"""Metres from the origin to the middle of the handle, which must get to the palm."""
HANDLE_LENGTH = 0.05
BUTT = GRASP_TO_HANDLE + HANDLE_LENGTH / 2
END_LENGTH = 0.035
ANYTHING, SURGEONS_FINGERS = 1, 2
"""Collision bits. A handle passes through the surgeon's fingers, so that they can close on it."""
_STEEL, _DARK_STEEL = [0.8, 0.82, 0.86, 1], [0.5, 0.53, 0.58, 1]


def _spaced(name: Any) -> Any:
    """Lets needle-holder and Needle_Holder name the needle holder."""
    return " ".join(re.split(r"[\s_-]+", name.strip().lower())) if isinstance(name, str) else name


InstrumentName = Annotated[str, BeforeValidator(_spaced), Field(min_length=1, max_length=40)]


class Instrument(Settings):
    """Sizes are in metres, and the mass in kilograms."""

    name: InstrumentName
    length: Number = Field(0.16, ge=0.13, le=0.24)
    thickness: Number = Field(0.006, ge=0.003, le=0.015)
    width: Number = Field(0.009, ge=0.004, le=0.025)
    """Of the shank, which the robot grasps."""
    mass: Number = Field(0.04, ge=0.01, le=0.25)
    handle: Annotated[Literal["flat", "rings", "loop"], AnyCase] = "flat"
    end: Annotated[Literal["blade", "prongs", "shears", "curved", "jaws", "hook"], AnyCase] = "jaws"
    gold: bool = False
    """Gilded rings, which mark a needle holder."""

    @property
    def point(self) -> float:
        """The x of its working end's tip."""
        return BUTT - self.length

    @property
    def handle_width(self) -> float:
        return {"flat": self.width + 0.003, "rings": 0.044, "loop": 0.026}[self.handle]


STANDARD_SET = (
    Instrument(name="scalpel", length=0.16, thickness=0.004, mass=0.025, end="blade"),
    Instrument(name="forceps", length=0.15, thickness=0.006, width=0.011, mass=0.028, end="prongs"),
    Instrument(name="scissors", length=0.17, mass=0.055, width=0.011, handle="rings", end="shears"),
    Instrument(
        name="hemostat", length=0.14, thickness=0.005, mass=0.03, handle="rings", end="curved"
    ),
    Instrument(name="needle holder", length=0.18, mass=0.05, handle="rings", gold=True),
    Instrument(
        name="retractor",
        length=0.2,
        thickness=0.008,
        width=0.014,
        mass=0.08,
        handle="loop",
        end="hook",
    ),
)


def _standard_by_name(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    standard = {item.name: item for item in STANDARD_SET}
    if _spaced(given) not in standard:
        raise ValueError(
            f"{given} is not in the standard set; {alternatives(_spaced(given), standard)}. "
            "Describe another as {name: probe, length: 0.15}"
        )
    return standard[_spaced(given)]


Instruments = Annotated[
    tuple[Annotated[Instrument, BeforeValidator(_standard_by_name)], ...], Listed
]


def body_name(number: int) -> str:
    return f"instrument{number}"


def end_name(number: int) -> str:
    return f"working_end{number}"


def add_instrument(spec: Any, number: int, item: Instrument, position: list[float]) -> None:
    """Three boxes, which only physics meets: `draw_instrument` gives it its looks."""
    import mujoco

    body = spec.worldbody.add_body(name=body_name(number), pos=position)
    # With no armature, so thin a body blows up about its long axis.
    body.add_joint(name=body.name, type=mujoco.mjtJoint.mjJNT_FREE, armature=2e-5, damping=2e-4)
    end = body.add_body(name=end_name(number))
    neck, throat = BUTT - HANDLE_LENGTH, item.point + END_LENGTH
    for owner, start, stop, width, meets in (
        (body, neck, BUTT, item.handle_width, ANYTHING),
        (body, throat, neck, item.width, ANYTHING),
        (end, item.point, throat, item.width, ANYTHING | SURGEONS_FINGERS),
    ):
        owner.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=[(start + stop) / 2, 0, 0],
            size=[(stop - start) / 2, width / 2, item.thickness / 2],
            mass=item.mass * (stop - start) / item.length,
            conaffinity=meets,
            solref=[0.012, 1],
            solimp=[0.99, 0.999, 0.001, 0.5, 2],
            priority=1,
            rgba=[0, 0, 0, 0],
        )


def draw_instrument(spec: Any, number: int, item: Instrument) -> None:
    import mujoco

    body, half = spec.body(body_name(number)), item.thickness / 2
    seen_only = {"contype": 0, "conaffinity": 0, "mass": 0, "material": "steel"}

    def wire(points: Any, radius: float = 0.0022, colour: list[float] = _STEEL) -> None:
        for start, stop in pairwise((*point, 0)[:3] for point in points):
            kind = mujoco.mjtGeom.mjGEOM_CAPSULE
            body.add_geom(
                type=kind, fromto=[*start, *stop], size=[radius, 0, 0], rgba=colour, **seen_only
            )

    def solid(kind: str, centre: Any, size: Any, colour: list[float] = _STEEL) -> None:
        shape = getattr(mujoco.mjtGeom, f"mjGEOM_{kind}")
        body.add_geom(type=shape, pos=centre, size=size, rgba=colour, **seen_only)

    def ring(x: float, y: float, long: float, wide: float, colour: list[float]) -> None:
        angles = np.linspace(0, 2 * np.pi, 13)
        wire(np.column_stack([x + long * np.cos(angles), y + wide * np.sin(angles)]), colour=colour)

    point, side = item.point, item.width / 2
    throat = point + END_LENGTH
    if item.handle == "rings":
        for sign in (1, -1):
            ring(
                BUTT - 0.015,
                sign * 0.012,
                0.013,
                0.009,
                [0.9, 0.7, 0.15, 1] if item.gold else _STEEL,
            )
            wire([(BUTT - 0.028, sign * 0.009), (0.02, sign * side * 0.6), (throat, 0)], 0.8 * half)
        solid("CYLINDER", [throat + 0.005, 0, 0], [side, half, 0], _DARK_STEEL)
    else:
        stop = BUTT - HANDLE_LENGTH * (item.handle == "loop")
        start = 0.05 if item.end == "prongs" else throat
        solid("BOX", [(start + stop) / 2, 0, 0], [(stop - start) / 2, side, half])
        if item.handle == "loop":
            ring(GRASP_TO_HANDLE, 0, 0.023, 0.011, _STEEL)
        for x in np.arange(start + 0.008, start + 0.035, 0.005):  # Ridges to hold it by.
            solid("BOX", [x, 0, 0], [0.0007, side * 1.04, half * 1.1], _DARK_STEEL)

    if item.end == "blade":
        solid("ELLIPSOID", [point + 0.017, 0.001, 0], [0.018, side, 0.0008], [1, 1, 1, 1])
        wire([(throat + 0.002, 0), (point + 0.016, 0)], 0.0014, _DARK_STEEL)
    elif item.end == "prongs":
        for sign in (1, -1):
            wire([(0.052, sign * 0.003), (0.0, sign * side * 0.8), (point, sign * side)], 0.0019)
    elif item.end == "shears":
        for sign in (1, -1):
            solid("ELLIPSOID", [point + 0.022, sign * 0.003, sign * 0.001], [0.023, 0.003, 0.0012])
    elif item.end == "curved":
        wire(
            [(throat, 0), (point + 0.018, 0), (point + 0.008, 0.002), (point + 0.001, 0.006)],
            0.0018,
        )
    elif item.end == "jaws":
        solid("ELLIPSOID", [point + 0.019, 0, 0], [0.02, side, half], _DARK_STEEL)
    else:
        solid("BOX", [point + END_LENGTH / 2, 0, 0], [END_LENGTH / 2, side * 1.3, 0.001])
        solid("BOX", [point + 0.001, 0, 0.011], [0.001, side * 1.3, 0.012])
