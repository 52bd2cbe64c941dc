"""`play`: a policy at work, as a video file or in MuJoCo's viewer."""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from reacher.config import Overrides, parse_overrides
from reacher.errors import InputError
from reacher.evaluation.episodes import MAX_EPISODES, Trial, play_out
from reacher.evaluation.players import Player
from reacher.evaluation.scoring import given_goals, task_for_goals
from reacher.evaluation.subjects import Evaluable, as_subject
from reacher.files import PathLike, output_path, write_atomically
from reacher.reports.video import as_gif, as_mp4
from reacher.sim.streams import Purpose, Stream
from reacher.sim.task import STEP_SECONDS

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

DEFAULT_VIDEO = Path("reacher.gif")
DEFAULT_EPISODES = 4
MAX_FRAMES = 3000


def play(
    policy: Evaluable = None,
    *,
    region: str | None = None,
    path: PathLike | None = None,
    rate: float | None = None,
    columns: str | Sequence[str | int] | None = None,
    unit: str | None = None,
    offset: str | Sequence[float] | None = None,
    seed: int = 0,
    episodes: int | None = None,
    overrides: Overrides | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> Path | None:
    """Show the first episodes that `evaluate` scores with the same region and seed.

    Args:
        path: A goal that moves, read as in `evaluate`, with `rate`, `columns`, `unit`, `offset`.
        out: A .gif or .mp4 file, which is returned. None: open the viewer, which plays until it
            is closed, or with no display write `reacher.gif`.
        episodes: None: four in a video, or one of a path; no end in the viewer.
        force: Replace an existing file.
    """
    subject, stream = as_subject(policy), Stream(Purpose.TESTING, seed)
    settings = parse_overrides(overrides, **{"env.region": region})
    given = given_goals(settings, None, path, rate, columns=columns, unit=unit, offset=offset)
    task = task_for_goals(subject, settings, given)
    trial, most = (
        Trial(task, stream, MAX_EPISODES, goals=given),
        MAX_FRAMES // (task.env.episode_steps + 1),
    )
    if not most:
        raise InputError(
            f"an episode of {task.env.episode_steps:,} steps is over the limit of {MAX_FRAMES:,} "
            f"frames; show its beginning with --set env.episode_steps={MAX_FRAMES - 1}"
        )
    if episodes is not None and not 1 <= episodes <= most:
        raise InputError(f"episodes must be from 1 to {most} ({MAX_FRAMES} frames), not {episodes}")

    from reacher.sim.scene import Camera, Window, has_display
    from reacher.sim.simulator import Simulator

    simulator = Simulator(task, 1)
    if out is None and has_display():
        with closing(Window(simulator)) as window:
            for _ in _steps(simulator, subject.player, trial, episodes):
                if not window.is_open:
                    break
                window.render()
                time.sleep(STEP_SECONDS)
        return None

    output = output_path(out or DEFAULT_VIDEO, (".gif", ".mp4"), force)
    with closing(Camera(simulator)) as camera:
        usual = 1 if given else min(DEFAULT_EPISODES, most)
        steps = _steps(simulator, subject.player, trial, episodes or usual)
        encode = as_gif if output.asked.suffix.lower() == ".gif" else as_mp4
        write_atomically(output, encode(camera.render() for _ in steps))
    output.require_as_asked()
    return output.path


def _steps(
    simulator: "Simulator", player: Player, trial: Trial, episodes: int | None
) -> Iterator[object]:
    for number in itertools.islice(itertools.count(), episodes):
        yield from play_out(simulator, player, trial.draw(number, 1))
