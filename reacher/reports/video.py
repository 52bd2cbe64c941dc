"""`play`: a policy at work, as a video file or in MuJoCo's viewer."""

import io
import itertools
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from reacher.config import Overrides, parse_overrides
from reacher.errors import InputError
from reacher.evaluation.episodes import Controller, play_out
from reacher.evaluation.subjects import Evaluable, as_subject
from reacher.files import PathLike, output_path, write_atomically
from reacher.sim.streams import Purpose, Stream
from reacher.sim.task import STEP_SECONDS

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

DEFAULT_VIDEO = Path("reacher.gif")
DEFAULT_EPISODES = 4
MAX_FRAMES = 3000
GIF_COLOURS = 128


def play(
    policy: Evaluable = None,
    *,
    region: str | None = None,
    seed: int = 0,
    episodes: int | None = None,
    overrides: Overrides | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> Path | None:
    """Show the first episodes that `evaluate` scores with the same region and seed.

    Args:
        out: A .gif or .mp4 file, which is returned. None: open the viewer, which plays until it
            is closed, or with no display write `reacher.gif`.
        episodes: None: four in a video, no end in the viewer.
        force: Replace an existing file.
    """
    subject, stream = as_subject(policy), Stream(Purpose.TESTING, seed)
    task = subject.task(parse_overrides(overrides, **{"env.region": region}))
    most = MAX_FRAMES // (task.env.episode_steps + 1)
    if episodes is not None and not 1 <= episodes <= most:
        raise InputError(f"episodes must be from 1 to {most} ({MAX_FRAMES} frames), not {episodes}")

    from reacher.sim.scene import Camera, Window, has_display
    from reacher.sim.simulator import Simulator

    simulator, controller = Simulator(task, 1), subject.controller(task)
    if out is None and has_display():
        with closing(Window(simulator)) as window:
            for _ in _steps(simulator, controller, stream, episodes):
                if not window.is_open:
                    break
                window.render()
                time.sleep(STEP_SECONDS)
        return None

    output = output_path(out or DEFAULT_VIDEO, (".gif", ".mp4"), force)
    with closing(Camera(simulator)) as camera:
        steps = _steps(simulator, controller, stream, episodes or min(DEFAULT_EPISODES, most))
        encode = _gif if output.asked.suffix.lower() == ".gif" else _mp4
        write_atomically(output, encode(camera.render() for _ in steps))
    output.require_as_asked()
    return output.path


def _steps(
    simulator: "Simulator", controller: Controller, stream: Stream, episodes: int | None
) -> Iterator[object]:
    for number in itertools.islice(itertools.count(), episodes):
        yield from play_out(simulator, controller, stream.episodes(simulator.task, number, 1))


def _gif(frames: Iterator[np.ndarray]) -> bytes:
    from PIL import Image

    # With one palette and no dithering, each frame stores only the pixels that moved.
    images = map(Image.fromarray, frames)
    first = next(images)
    palette = first.quantize(GIF_COLOURS, Image.Quantize.MAXCOVERAGE)
    indexed = (
        i.quantize(palette=palette, dither=Image.Dither.NONE)
        for i in itertools.chain([first], images)
    )
    content = io.BytesIO()
    next(indexed).save(
        content, "GIF", save_all=True, append_images=indexed, duration=1000 * STEP_SECONDS, loop=0
    )
    return content.getvalue()


def _mp4(frames: Iterator[np.ndarray]) -> bytes:
    import imageio.v2 as imageio

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "video.mp4"
        with imageio.get_writer(path, fps=1 / STEP_SECONDS) as video:
            for frame in frames:
                video.append_data(frame)
        return path.read_bytes()
