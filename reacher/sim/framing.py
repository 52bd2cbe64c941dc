"""Where a picture is taken from, and how large it is, as people type them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from reacher.errors import InputError, alternatives
from reacher.sim.task import Task

WIDTH, HEIGHT = 560, 416
MAX_PIXELS_A_SIDE = 8192


class CameraChoice(NamedTuple):
    name: str
    """One of the task's cameras, which says what to look at."""
    placed: tuple[float, float, float] | None = None
    """Azimuth and elevation in degrees and distance in metres, in place of that camera's own."""


def choose_camera(given: str | Sequence[float] | None, task: Task) -> CameraChoice:
    name = task.cameras[0] if given is None else str(given).strip().lower()
    if name in task.cameras:
        return CameraChoice(name)
    try:
        azimuth, elevation, distance = map(float, name.strip("[]()").split(","))
    except ValueError:
        raise InputError(
            f"--camera takes AZIMUTH,ELEVATION,DISTANCE or a name, not {name}; "
            f"{alternatives(name, task.cameras)}"
        ) from None
    if not (abs(azimuth) <= 360 and abs(elevation) <= 90 and 0 < distance <= 50):
        raise InputError(
            "--camera takes an azimuth within 360 degrees, an elevation within 90, and a distance "
            "of up to 50 m"
        )
    return CameraChoice(task.cameras[0], (azimuth, elevation, distance))


def frame_size(given: str | Sequence[int] | None) -> tuple[int, int]:
    if given is None:
        return WIDTH, HEIGHT
    found = re.fullmatch(r"[(\[]?\s*(\d{1,9})\s*[x×*,]\s*(\d{1,9})\s*[)\]]?", str(given).lower())
    if not found or not all(16 <= int(side) <= MAX_PIXELS_A_SIDE for side in found.groups()):
        raise InputError(
            f"--size takes WIDTHxHEIGHT, each from 16 to {MAX_PIXELS_A_SIDE:,} pixels, not {given}"
        )
    return int(found[1]), int(found[2])
