"""What a worker thread does with a job, on this machine or on a Dask worker."""

import shutil
import sys
import threading
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from reacher import parts
from reacher.errors import ReacherError
from reacher.files import write_atomically
from reacher.runs.folder import CHECKPOINT
from reacher.study.cell import CELL_FILE, score_cell, train_cell
from reacher.study.child import Child
from reacher.study.variants import Cell

Files = dict[str, bytes]


class Job(NamedTuple):
    """Plain data, since only the child process gets the plug-ins that a cell's settings need."""

    cell: str
    plugins: bytes
    trains: bool
    threads: int
    argv: list[str]
    """The sweep's command line, for run.json."""
    run: Files
    """The cell's run if it is already trained, so that it only needs testing."""


class Outcome(NamedTuple):
    files: Files
    """What to add to the cell's folder. After a failed test, that is still the trained run."""
    failure: str | None = None


def files_to_test(folder: Path) -> Files:
    """What a test needs of a stored run."""
    paths = (path for path in folder.glob("[!.]*") if path.name not in (CHECKPOINT, CELL_FILE))
    return _read(folder, paths)


class Workers:
    """Gives each thread that runs jobs a child process of its own."""

    def __init__(self) -> None:
        self._children: dict[int, Child] = {}

    def run(self, job: Job, abandoned: Callable[[], bool]) -> Outcome:
        thread = threading.get_ident()
        if thread not in self._children or self._children[thread].closed:
            self._children[thread] = Child()
        child = self._children[thread]
        folder, files = child.scratch / "cell", {}
        try:
            for name, content in job.run.items():
                write_atomically(folder / name, content)
            if job.trains:
                child.call(partial(_in_child, train_cell, job, folder), abandoned)
                files = _read(folder, folder.rglob("[!.]*"))
            child.call(partial(_in_child, score_cell, job, folder), abandoned)
            return Outcome(files | _read(folder, [folder / CELL_FILE]))
        except ReacherError as error:
            kept = "trained, but its test failed: " if files or job.run else ""
            return Outcome(files, f"{kept}{error}")
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        """Call it once no job is running."""
        for child in self._children.values():
            child.close()


def _in_child(step: Callable[[Cell, Path, int], None], job: Job, folder: Path) -> None:
    sys.argv = job.argv
    parts.unpack(job.plugins)
    step(Cell.model_validate_json(job.cell), folder, job.threads)


def _read(folder: Path, paths: Iterable[Path]) -> Files:
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in paths if p.is_file()}
