"""`play`: a policy at work, as a video file or in MuJoCo's viewer."""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from reacher.config import Overrides, parse_overrides
from reacher.errors import InputError
from reacher.evaluation.episodes import MAX_EPISODES, Trial, play_out
from reacher.evaluation.scoring import given_goals, task_for_goals
from reacher.evaluation.subjects import Evaluable, as_subject
from reacher.files import PathLike, output_path, write_atomically
from reacher.reports.video import FRAME_SECONDS, as_gif, as_mp4, as_png, captioned
from reacher.sim.framing import choose_camera, frame_size
from reacher.sim.streams import Purpose, Stream

if TYPE_CHECKING:
    from reacher.sim.scene import Moment, Scene

DEFAULT_VIDEO = Path("reacher.gif")
MAX_FRAMES = 3000
MAX_GIF_PIXELS = 2 * 10**9
"""Over all frames, which are in memory together."""


def play(
    policy: Evaluable = None,
    *,
    region: str | None = None,
    path: PathLike | None = None,
    rate: float | None = None,
    columns: str | Sequence[str | int] | None = None,
    unit: str | None = None,
    offset: str | Sequence[float] | None = None,
    request: str | None = None,
    camera: str | Sequence[float] | None = None,
    size: str | Sequence[int] | None = None,
    step: int | None = None,
    speed: float = 1.0,
    seed: int = 0,
    episodes: int | None = None,
    overrides: Overrides | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> Path | None:
    """Show the first episodes that `evaluate` scores with the same region and seed.

    Args:
        path: A goal that moves, read as in `evaluate`, with `rate`, `columns`, `unit`, `offset`.
        request: The instrument to ask for, in a task that has them: `env.request`.
        camera: One of the task's cameras, or an azimuth and elevation in degrees and a distance.
        size: A frame's width and height in pixels.
        step: The step that a still shows, in the last of the episodes. None: the first hit.
        speed: Seconds of the episode in each second of the video.
        out: A .gif, .mp4 or .png, which is returned. None: open the viewer, which plays until it
            is closed, or with no display write `reacher.gif`.
        episodes: None: four in a video, or one of a path, a room or a still; no end in the viewer.
        force: Replace an existing file.
    """
    subject, stream = as_subject(policy), Stream(Purpose.TESTING, seed)
    settings = parse_overrides(overrides, **{"env.region": region, "env.request": request})
    given = given_goals(settings, None, path, rate, columns=columns, unit=unit, offset=offset)
    task = task_for_goals(subject, settings, given)
    if request is not None and "request" not in type(task.env).model_fields:
        raise task.refuse("--request", "it has nothing to ask for")
    choice, (width, height) = choose_camera(camera, task), frame_size(size)
    still = out is not None and Path(out).suffix.lower() == ".png"
    if step is not None and not (still and 0 <= step <= task.env.episode_steps):
        raise InputError(
            f"--step picks a step from 0 to {task.env.episode_steps} for --out FILE.png"
        )
    trial = Trial(task, stream, MAX_EPISODES, goals=given)
    if not 0.1 <= speed <= 100:
        raise InputError(f"--speed must be from 0.1 to 100, not {speed:g}")
    steps_a_frame = speed * FRAME_SECONDS / task.step_seconds
    frames_each = int(task.env.episode_steps / steps_a_frame + 1e-6) + 1
    most = MAX_EPISODES if still else MAX_FRAMES // frames_each
    if not most:
        raise InputError(
            f"an episode of {task.env.episode_steps:,} steps is over the limit of {MAX_FRAMES:,} "
            "frames; raise --speed, or show its beginning with "
            f"--set env.episode_steps={int((MAX_FRAMES - 1) * steps_a_frame)}"
        )
    if episodes is not None and not 1 <= episodes <= most:
        raise InputError(f"episodes must be from 1 to {most} ({MAX_FRAMES} frames), not {episodes}")

    from reacher.sim.scene import Camera, Window, has_display
    from reacher.sim.simulator import Simulator

    simulator = Simulator(task, 1)

    def moments(scene: "Scene") -> Iterator["Moment"]:
        for number in itertools.islice(itertools.count(), episodes):
            steps = play_out(simulator, subject.player, trial.draw(number, 1))
            yield from _at_frame_times((scene.moment() for _ in steps), steps_a_frame)

    if out is None and has_display():
        with closing(Window(simulator, choice)) as window:
            for moment in moments(window.scene):
                if not window.is_open:
                    break
                window.render(moment)
                time.sleep(FRAME_SECONDS)
        return None

    output = output_path(out or DEFAULT_VIDEO, (".gif", ".mp4", ".png"), force)
    episodes = episodes or (1 if given or still else min(task.episodes_shown, most))
    gif = output.asked.suffix.lower() == ".gif"
    if gif and episodes * frames_each * width * height > MAX_GIF_PIXELS:
        raise InputError(f"a GIF may have {MAX_GIF_PIXELS:,} pixels in all; write an .mp4")
    with closing(Camera(simulator, width, height, choice)) as lens:

        def frame(moment: "Moment | None" = None) -> np.ndarray:
            return captioned(lens.render(0, moment), task.caption(simulator, 0))

        if still:
            for score, *_ in play_out(simulator, subject.player, trial.draw(episodes - 1, 1)):
                if score.first_hit[0] if step is None else simulator.steps == step:
                    break
            write_atomically(output, as_png(frame()))
        else:
            frames = map(frame, moments(lens.scene))
            write_atomically(output, as_gif(frames) if gif else as_mp4(frames))
    output.require_as_asked()
    return output.path


def _at_frame_times(steps: Iterator["Moment"], steps_a_frame: float) -> Iterator["Moment"]:
    frame, earlier = 0, None
    for step, moment in enumerate(steps):
        while (short := step - frame * steps_a_frame) > -1e-6:
            yield moment.after(earlier or moment, 1 - short)
            frame += 1
        earlier = moment
