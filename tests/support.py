"""Helpers that several test files share."""

import csv
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

from reacher.cli import app
from reacher.config.keys import build_section
from reacher.sim.simulator import Simulator
from reacher.sim.streams import Purpose, Stream
from reacher.sim.task import make_task

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
REACHER = BIN / "reacher"


def cli(*arguments, code=0):
    """Run a command in this process. An exception that would print a traceback propagates."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def refused(*arguments):
    """The one message of a command that exits with 2 and leaves no file behind."""
    before = set(Path().rglob("*"))
    result = cli(*arguments, code=2)
    assert not result.stdout
    assert set(Path().rglob("*")) == before
    return result.stderr


def spawn(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([REACHER, *map(str, arguments)], **pipes | options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def task_with(**settings):
    """The task under these `env` settings."""
    return make_task(build_section("env", {f"env.{key}": value for key, value in settings.items()}))


def started(count=1, seed=0, **settings):
    """A simulator at the start of `count` episodes, and their first flat observations."""
    task = task_with(**settings)
    simulator = Simulator(task, count, measured=True)
    return simulator, simulator.reset(Stream(Purpose.TESTING, seed).episodes(task, range(count)))


def drifting_actions(episodes, steps=50, size=4, seed=0):
    """Random actions with a bias for each episode, which drives the arm into things."""
    rng = np.random.default_rng(seed)
    noise, bias = (
        rng.uniform(-1, 1, (episodes, steps, size)),
        rng.uniform(-1, 1, (episodes, 1, size)),
    )
    return (noise + 1.5 * bias).astype(np.float32)


def follow(simulator, actions, reading):
    """A true reading at the start and after each step: (episode, step, value)."""
    task = simulator.task
    read = {each.name: each.read for each in (*task.tracked, *task.layout.readings)}[reading]
    values = [read(simulator).copy()]
    for step in np.swapaxes(actions, 0, 1):
        simulator.step(step)
        values.append(read(simulator).copy())
    return np.stack(values, 1)
