"""An environment's camera or window, which opens on first use."""

import atexit
from typing import Any

from reacher.envs.arguments import whole
from reacher.errors import InputError, alternatives
from reacher.sim.framing import MAX_PIXELS_A_SIDE
from reacher.sim.scene import Camera, Window
from reacher.sim.simulator import Simulator


def checked_mode(mode: str | None, modes: list[str]) -> str | None:
    if mode and mode not in modes:
        raise InputError(f"unknown render_mode {mode}; {alternatives(mode, modes)}")
    return mode


class Display:
    def __init__(self, simulator: Simulator, width: int, height: int) -> None:
        self.width = whole("width", width, MAX_PIXELS_A_SIDE)
        self.height = whole("height", height, MAX_PIXELS_A_SIDE)
        self._simulator = simulator
        self._open: Camera | Window | None = None

    def camera(self) -> Camera:
        return self._opened(Camera, self.width, self.height)

    def window(self) -> Window:
        return self._opened(Window)

    def close(self) -> None:
        if self._open is not None:
            self._open.close()
            self._open = None
            atexit.unregister(self.close)

    def _opened(self, kind: type, *size: int) -> Any:
        if not isinstance(self._open, kind):
            self.close()
            self._open = kind(self._simulator, *size)
            atexit.register(self.close)  # Later than that, OpenGL is already gone.
        return self._open
