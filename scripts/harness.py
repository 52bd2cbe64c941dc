"""What the measuring scripts share: timed commands, the peers' environment, and tables."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from reacher.reports.grid import Grid

SCRIPTS = Path(__file__).resolve().parent
REACHER = Path(sys.executable).parent / "reacher"
PEERS = Path(os.environ.get("REACHER_PEERS", SCRIPTS.parent / ".peers"))
SEED = 900
LARGEST = "--region 0.6x1.1x0.6"
# The stock Fetch environments cannot be built on MuJoCo 3.12 or later.
PEER_PACKAGES = [
    "torch==2.13.0",
    "mujoco<3.12",
    "gymnasium-robotics",
    "stable-baselines3",
    "sbx-rl",
]


class Timed(NamedTuple):
    seconds: float
    peak_mb: float
    stdout: str

    def json(self) -> Any:
        return json.loads(self.stdout)


def timed(*command: object) -> Timed:
    """Run a whole command, start-up included. The peak is that of its largest process."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=errors)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{process.args} failed:\n{errors.read()}")
        return Timed(
            seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), out.read()
        )


def ours(arguments: str) -> Timed:
    return timed(REACHER, *arguments.split())


@cache
def trained(config: str) -> Timed:
    """Leaves the run in a folder named after the config."""
    return ours(f"train {config} --seed {SEED} --out {config}")


def cost(result: Timed) -> list[str]:
    return [f"{result.seconds:.1f}", f"{result.peak_mb:.0f}"]


def peer(script: str, arguments: str) -> Timed:
    """Run a script in the peers' own environment, which is built on first use."""
    if not (PEERS / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
        subprocess.run([PEERS / "bin/pip", "install", "--quiet", *PEER_PACKAGES], check=True)
        (PEERS / "ready").touch()
    return timed(PEERS / "bin/python", SCRIPTS / script, *arguments.split())


def print_table(title: str, header: list[str], rows: list[list[str]], labels: int = 1) -> None:
    print(f"## {title}\n\n{Grid(header, rows, labels=labels).markdown()}", flush=True)


def chosen(parts: dict[str, Any]) -> list[Any]:
    """The parts named on the command line, or all of them."""
    if not set(sys.argv[1:]) <= parts.keys():
        sys.exit(f"usage: {sys.argv[0]} [{' | '.join(parts)}]...")
    return [parts[name] for name in sys.argv[1:] or parts]
