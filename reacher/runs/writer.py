"""Writing a run: one process at a time, and in an order that a crash cannot spoil."""

import itertools
import platform
import shlex
import shutil
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from reacher.config import Config, config_yaml, load_config
from reacher.errors import InputError
from reacher.files import is_partial, partial_name, write_atomically, write_csv
from reacher.policy import Policy
from reacher.runs.folder import (
    CONFIG,
    FORMAT,
    POLICY,
    PROGRESS,
    RECORD,
    ROBOT,
    SNAPSHOTS,
    Run,
    RunRecord,
    Snapshot,
    checksum,
    snapshot_name,
)
from reacher.runs.listing import RUNS
from reacher.sim.description import describe
from reacher.sim.task import make_task

LOCK = ".lock"
_PACKAGES = ("reacher", "mujoco", "gymnasium-robotics", "stable-baselines3", "torch", "numpy")
PROGRESS_COLUMNS = ("steps", "seconds", "episodes", "reward", "success_rate", "hit_rate")


def fresh_folder(name: str) -> Path:
    """Make a folder under `runs/` that no other process has, even in the same second."""
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{name[:100]}"
    RUNS.mkdir(exist_ok=True)
    path, attempts = RUNS / stem, itertools.count(2)
    while True:
        try:
            path.mkdir()
            return path
        except FileExistsError:
            path = RUNS / f"{stem}-{next(attempts)}"


def is_vacant(path: Path) -> bool:
    """Whether `path` holds nothing, or only what a start that was cut short left there."""
    if not path.is_dir():
        return not path.exists()
    names = {entry.name for entry in path.iterdir() if not is_partial(entry)}
    return names <= {LOCK} or (names == {LOCK, CONFIG} and _is_our_config(path / CONFIG))


def _is_our_config(path: Path) -> bool:
    try:
        return config_yaml(load_config(path)).encode() == path.read_bytes()
    except InputError:
        return False


def require_vacant(path: Path) -> None:
    if not is_vacant(path):
        hint = " or go on with --resume" if (path / RECORD).exists() else ""
        raise InputError(f"{path} exists and is never overwritten; choose another --out{hint}")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make `folder` and keep other writers out. With flock, the lock ends with the process."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = _acquired(folder)
    try:
        for leftover in filter(is_partial, list(folder.iterdir())):
            (shutil.rmtree if leftover.is_dir() else Path.unlink)(leftover)
        yield
    finally:
        lock.release()


def require_unlocked(folder: Path) -> None:
    if (folder / LOCK).exists():
        _acquired(folder).release()


def _acquired(folder: Path) -> BaseFileLock:
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "flock not supported")  # It uses a marker file then.
            lock.acquire()
    except Timeout:
        raise InputError(
            f"another process is writing {folder}; wait for it, or stop it. If none is, one was "
            f"killed on a filesystem without flock: delete {folder / LOCK}"
        ) from None
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder / LOCK)) from None
    return lock


def new_record(**fields: Any) -> RunRecord:
    program = Path(sys.argv[0])
    through_cli = program.stem == "reacher" or program.parts[-2:] == ("reacher", "__main__.py")
    return RunRecord(
        updated=datetime.now(UTC),
        command=shlex.join(["reacher", *sys.argv[1:]]) if through_cli else "Python API",
        versions={"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
        **fields,
    )


class RunWriter:
    """Use it inside `locked(path)`. run.json alone says that the other files are complete."""

    def __init__(self, path: Path, record: RunRecord) -> None:
        self.path, self.record = path, record

    @property
    def run(self) -> Run:
        return Run(self.path, self.record)

    def begin(self, config: Config) -> None:
        """A policy that the run has finished with before stays usable, and becomes a snapshot."""
        run = self.run
        if run.finished:
            asked = min(int(run.settings["train.steps"]), run.policy_steps)
            record = self.record
            self._keep(run.policy_bytes(), record.steps, asked, record.seconds, record.updates)
        kept = {POLICY: self.record.checksums[POLICY]} if run.has_policy else {}
        if (self.path / RECORD).exists():
            self.update(
                format=FORMAT,
                status="training",
                error=None,
                checksums=kept,
                extended_from=run.policy_steps if run.has_policy else None,
                finishing=None,
            )
        write_atomically(self.path / CONFIG, config_yaml(config))
        self.update(checksums=self._checksums(CONFIG) | kept)
        self._task = make_task(config.env)
        if model := self._task.robot.own_model:
            write_atomically(self.path / ROBOT, model)

    def update(self, **fields: Any) -> None:
        self._store(self._record_with(**fields))

    def write_progress(self, rows: Sequence[Mapping[str, Any]]) -> None:
        columns = dict.fromkeys(itertools.chain(PROGRESS_COLUMNS, *rows))
        write_csv(self.path / PROGRESS, rows, columns)

    def keep(self, policy: Policy, steps: int, asked: int, seconds: float, updates: int) -> None:
        self._keep(self._described(policy), steps, asked, seconds, updates)

    def finish(self, policy: Policy, rows: Sequence[Mapping[str, Any]], **fields: Any) -> Run:
        self.write_progress(rows)
        content = self._described(policy)
        checksums = self._checksums(CONFIG, PROGRESS) | {POLICY: checksum(POLICY, content)}
        finished = self._record_with(
            status="finished", checksums=checksums, extended_from=None, **fields
        )
        # Announced first, so that run.json describes whichever policy a crash leaves.
        self.update(finishing=finished)
        write_atomically(self.path / POLICY, content)
        self._store(finished)
        return self.run

    def _described(self, policy: Policy) -> bytes:
        policy.description = describe(self._task, policy.state_size)
        return policy.to_bytes()

    def _keep(
        self, policy: bytes, steps: int, asked: int, seconds: float, updates: int | None
    ) -> None:
        if steps in self.record.snapshots:
            return
        partial = partial_name(self.path / POLICY)  # Here, where the next writer clears it away.
        write_atomically(partial, policy)
        (self.path / SNAPSHOTS).mkdir(exist_ok=True)
        partial.replace(self.path / snapshot_name(steps))
        kept = Snapshot(
            asked=asked, seconds=seconds, updates=updates, checksum=checksum(POLICY, policy)
        )
        self.update(snapshots=self.record.snapshots | {steps: kept})

    def _record_with(self, **fields: Any) -> RunRecord:
        return self.record.model_copy(update={**fields, "updated": datetime.now(UTC)})

    def _store(self, record: RunRecord) -> None:
        write_atomically(self.path / RECORD, record.to_text())
        self.record = record

    def _checksums(self, *names: str) -> dict[str, str]:
        return {name: checksum(name, (self.path / name).read_bytes()) for name in names}
