"""Draws a simulation, with its goal and goal region or path. Only this module needs OpenGL."""

import importlib
import os
import subprocess
import sys
import threading
from functools import cache
from typing import Any, NamedTuple

import mujoco
import numpy as np

from reacher.errors import ReacherError
from reacher.sim.framing import HEIGHT, WIDTH, CameraChoice
from reacher.sim.model import build_spec
from reacher.sim.simulator import Simulator

_REGION_COLOUR = (0.0, 0.45, 0.7, 0.13)
_EDGE_COLOUR = (0.0, 0.35, 0.6, 1.0)
_PATH_DOTS, _ARROW_WIDTH = 300, 0.035
_GOAL_COLOUR = (0.9, 0.35, 0.0, 1.0)
_TOLERANCE_COLOUR = (0.9, 0.6, 0.0, 0.18)


def has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def backend_works(backend: str) -> bool:
    """Tried in another process, since a broken driver can crash the one that loads it."""
    probe = "import mujoco; c = mujoco.GLContext(8, 8); c.make_current(); c.free()"
    env = {k: v for k, v in os.environ.items() if k != "PYOPENGL_PLATFORM"} | {"MUJOCO_GL": backend}
    return not subprocess.run(
        [sys.executable, "-c", probe], env=env, capture_output=True
    ).returncode


@cache
def _context_class() -> Any:
    if sys.platform != "linux":
        return mujoco.GLContext
    chosen = os.environ.get("MUJOCO_GL", "").lower()
    backends = ["egl", "osmesa", "glfw"] if has_display() else ["egl", "osmesa"]
    for backend in sorted(backends, key=lambda name: name != chosen):
        if backend_works(backend):
            os.environ.pop("PYOPENGL_PLATFORM", None)  # The backend's module sets its own.
            return importlib.import_module(f"mujoco.{backend}").GLContext
    raise ReacherError(
        "rendering needs EGL or OSMesa, and neither works here; install libosmesa6 "
        "(Debian, Ubuntu) or mesa-libOSMesa (Fedora)"
    )


class Moment(NamedTuple):
    """What moves in a picture."""

    qpos: np.ndarray
    mocap_pos: np.ndarray
    mocap_quat: np.ndarray
    view: np.ndarray
    """The point to look at, then azimuth, elevation and distance."""

    def after(self, earlier: "Moment", share: float) -> "Moment":
        """This share of the way from an earlier one, for frames between long steps."""
        if share > 1 - 1e-9:
            return self
        return Moment(*(a + share * (b - a) for a, b in zip(earlier, self, strict=True)))

    def aim(self, camera: mujoco.MjvCamera) -> None:
        camera.lookat = self.view[:3]
        camera.azimuth, camera.elevation, camera.distance = self.view[3:]


class Scene:
    """A lit copy of a simulator's model, posed like one of its simulations."""

    def __init__(self, simulator: Simulator, camera: CameraChoice | None = None) -> None:
        self._simulator, self._task = simulator, simulator.task
        self._camera = camera or CameraChoice(self._task.cameras[0])
        spec = build_spec(self._task)
        spec.worldbody.add_light(
            type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
            dir=[-0.3, 0.2, -1],
            diffuse=[0.45] * 3,
            castshadow=False,
        )
        for texture in spec.textures:
            if texture.type == mujoco.mjtTexture.mjTEXTURE_SKYBOX:
                texture.rgb1 = texture.rgb2 = self._task.sky
        self._task.decorate(spec)
        for site in spec.sites:
            site.rgba = [0, 0, 0, 0]
        # With it, fixed bodies would stay where they were compiled.
        spec.option.enableflags &= ~mujoco.mjtEnableBit.mjENBL_SLEEP.value
        self.model = spec.compile()
        self.model.vis.headlight.ambient = 0.25
        self.model.vis.quality.shadowsize = 0
        self.data = mujoco.MjData(self.model)

    def moment(self, index: int = 0) -> Moment:
        world, batch = self._simulator, self._simulator.batch
        at, *placed = self._task.view(self._camera.name, world, index)
        view = np.array([*at, *(self._camera.placed or placed)])
        arrays = (batch.qpos[index], batch.mocap_pos[index], batch.mocap_quat[index], view)
        return Moment(*(array.copy() for array in arrays))

    def pose(self, moment: Moment, index: int = 0) -> None:
        self.data.qpos, self.data.mocap_pos, self.data.mocap_quat, _ = moment
        for field in ("body_pos", "body_quat"):
            if (placed := self._simulator.batch.expanded(field)) is not None:
                getattr(self.model, field)[: placed.shape[1]] = placed[index]
        mujoco.mj_fwdKinematics(self.model, self.data)

    def add_markers(self, scene: mujoco.MjvScene, index: int = 0) -> None:
        def add(kind: Any, size: Any, position: np.ndarray, colour: tuple[float, ...]) -> None:
            geom, size = scene.geoms[scene.ngeom], np.broadcast_to(size, 3).astype(float)
            rgba = np.array(colour, np.float32)
            mujoco.mjv_initGeom(geom, kind, size, position, np.eye(3).ravel(), rgba)
            scene.ngeom += 1

        for start, end in self._task.arrows(self._simulator, index):
            add(mujoco.mjtGeom.mjGEOM_ARROW, 0, start, _GOAL_COLOUR)
            arrow = scene.geoms[scene.ngeom - 1]
            mujoco.mjv_connector(arrow, mujoco.mjtGeom.mjGEOM_ARROW, _ARROW_WIDTH, start, end)
        if not self._task.marks_goal:
            return
        box, goal, kinds = self._task.box, self._simulator.goals[index, :3], mujoco.mjtGeom
        centre, half = (box.low + box.high) / 2, np.maximum((box.high - box.low) / 2, 0.001)
        add(kinds.mjGEOM_SPHERE, 0.012, goal, _GOAL_COLOUR)
        add(kinds.mjGEOM_SPHERE, self._task.env.tolerance, goal, _TOLERANCE_COLOUR)
        if self._simulator.paths is None:
            add(kinds.mjGEOM_BOX, half, centre, _REGION_COLOUR)
            add(kinds.mjGEOM_LINEBOX, half, centre, _EDGE_COLOUR)
            return
        path = self._simulator.paths[index, :, :3]
        for point in path[:: -(-len(path) // _PATH_DOTS)]:
            add(kinds.mjGEOM_SPHERE, 0.004, point, _EDGE_COLOUR)


class Camera:
    """Renders a simulator's simulations to RGB arrays, with or without a display."""

    def __init__(
        self,
        simulator: Simulator,
        width: int = WIDTH,
        height: int = HEIGHT,
        camera: CameraChoice | None = None,
    ) -> None:
        self._viewport = mujoco.MjrRect(0, 0, width, height)
        self._gl = _context_class()(width, height)
        self._gl.make_current()
        self.scene = scene = Scene(simulator, camera)
        scene.model.vis.global_.offwidth, scene.model.vis.global_.offheight = width, height
        self._context = mujoco.MjrContext(scene.model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._geoms, self._view = mujoco.MjvScene(scene.model, 1000), mujoco.MjvCamera()

    def render(self, index: int = 0, moment: Moment | None = None) -> np.ndarray:
        scene, everything = self.scene, mujoco.mjtCatBit.mjCAT_ALL
        self._gl.make_current()
        moment = moment or scene.moment(index)
        scene.pose(moment, index)
        moment.aim(self._view)
        mujoco.mjv_updateScene(
            scene.model, scene.data, mujoco.MjvOption(), None, self._view, everything, self._geoms
        )
        scene.add_markers(self._geoms, index)
        viewport = self._viewport
        pixels = np.empty((viewport.height, viewport.width, 3), "u1")
        mujoco.mjr_render(viewport, self._geoms, self._context)
        mujoco.mjr_readPixels(pixels, None, viewport, self._context)
        return pixels[::-1].copy()

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()


class Window:
    """MuJoCo's interactive viewer, following a simulator's first simulation."""

    def __init__(self, simulator: Simulator, camera: CameraChoice | None = None) -> None:
        if not has_display() or not backend_works("glfw"):
            raise ReacherError("the viewer cannot open a window here; write a video with --out")
        from mujoco.viewer import launch_passive

        self.scene = scene = Scene(simulator, camera)
        others = set(threading.enumerate())
        self._viewer = launch_passive(
            scene.model, scene.data, show_left_ui=False, show_right_ui=False
        )
        self._threads = set(threading.enumerate()) - others
        self._aimed, self._follows = False, simulator.task.stance.mobile

    @property
    def is_open(self) -> bool:
        return bool(self._viewer.is_running())

    def render(self, moment: Moment | None = None) -> None:
        moment = moment or self.scene.moment()
        with self._viewer.lock():
            self.scene.pose(moment)
            if not self._aimed:  # From then on, the camera is the user's.
                moment.aim(self._viewer.cam)
                self._aimed = True
            elif self._follows:  # But for what it looks at.
                self._viewer.cam.lookat = moment.view[:3]
            self._viewer.user_scn.ngeom = 0
            self.scene.add_markers(self._viewer.user_scn)
        self._viewer.sync()

    def close(self) -> None:
        self._viewer.close()
        for thread in self._threads:  # Python crashes if it exits while the window is closing.
            thread.join(timeout=5)
