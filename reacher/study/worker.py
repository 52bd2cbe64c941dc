"""Runs cells in child processes, which send back the files of the cell's folder.

A process each keeps cells apart: they would share torch's random state in the threads of a Dask
worker, and a crash would take its neighbours with it. A child serves many cells, so it imports
torch once, and it ends when its parent does.
"""

import contextlib
import os
import pickle
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from reacher.errors import ReacherError, describe
from reacher.study.cell import run_cell
from reacher.study.plan import Cell

Files = dict[str, bytes]
_idle: "queue.SimpleQueue[subprocess.Popen[bytes]]" = queue.SimpleQueue()
_children: "set[subprocess.Popen[bytes]]" = set()


class Job(NamedTuple):
    cell: Cell
    threads: int
    argv: list[str]
    """The sweep's command line, for run.json."""


def run_in_child(job: Job) -> Files:
    try:
        child = _idle.get_nowait()
    except queue.Empty:
        # Its own session keeps Ctrl-C from it, which the parent handles.
        command, pipe = [sys.executable, "-Pm", __name__], subprocess.PIPE
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
        _children.add(child)
    assert child.stdin and child.stdout
    try:
        pickle.dump(job, child.stdin)
        child.stdin.flush()
        answer = pickle.load(child.stdout)
    except (EOFError, OSError, ValueError, pickle.UnpicklingError):
        raise ReacherError(f"its process died with exit code {child.wait()}") from None
    _idle.put(child)
    if isinstance(answer, str):
        raise ReacherError(answer)
    return answer


def stop_children() -> None:
    while not _idle.empty():
        _idle.get()
    while _children:
        child = _children.pop()
        assert child.stdin
        with contextlib.suppress(OSError):
            child.stdin.close()
        child.wait()


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What libraries print must not mix with the answers.
    scratch, jobs = Path(tempfile.mkdtemp(prefix="reacher-")), queue.SimpleQueue[Job]()

    def listen() -> None:
        try:
            while True:
                jobs.put(pickle.load(sys.stdin.buffer))
        finally:  # The parent is done, or dead.
            shutil.rmtree(scratch, ignore_errors=True)
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        job, folder = jobs.get(), scratch / "cell"
        sys.argv = job.argv
        answer: Files | str
        try:
            run_cell(job.cell, folder, job.threads)
            paths = (path for path in folder.rglob("[!.]*") if path.is_file())
            answer = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        except Exception as error:
            answer = describe(error)
        shutil.rmtree(folder, ignore_errors=True)
        with contextlib.suppress(BrokenPipeError):
            pickle.dump(answer, answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
