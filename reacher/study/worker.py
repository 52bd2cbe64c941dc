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
from reacher.runs.folder import POLICY
from reacher.study.cell import CELL_FILE
from reacher.study.child import Child
from reacher.study.variants import Cell

Files = dict[str, bytes]


Step = Callable[[Cell, Path, int], None]
"""Works on a cell in a scratch folder, with so many threads."""


class Job(NamedTuple):
    """Plain data, since only the child process gets the plug-ins that a cell's settings need."""

    cell: str
    plugins: bytes
    threads: int
    argv: list[str]
    """The command line, for run.json."""
    files: Files
    """What the folder starts with."""
    train: Step | None
    """What this leaves in the folder comes back, even if `score` fails."""
    score: Step
    """Writes cell.json."""


class Outcome(NamedTuple):
    files: Files
    """What to add to the cell's folder. After a failed test, that is still the trained run."""
    failure: str | None = None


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
            for name, content in job.files.items():
                write_atomically(folder / name, content)
            if job.train:
                child.call(partial(_in_child, job.train, job, folder), abandoned)
                files = _read(folder, folder.rglob("[!.]*"))
            child.call(partial(_in_child, job.score, job, folder), abandoned)
            return Outcome(files | _read(folder, [folder / CELL_FILE]))
        except ReacherError as error:
            kept = "trained, but its test failed: " if POLICY in files | job.files else ""
            return Outcome(files, f"{kept}{error}")
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        """Call it once no job is running."""
        for child in self._children.values():
            child.close()


def _in_child(step: Step, job: Job, folder: Path) -> None:
    sys.argv = job.argv
    parts.unpack(job.plugins)
    step(Cell.model_validate_json(job.cell), folder, job.threads)


def _read(folder: Path, paths: Iterable[Path]) -> Files:
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in paths if p.is_file()}
