"""A child process that runs one call at a time, and ends as soon as its parent lets go of it.

A process each keeps cells apart: they would share torch's random state in the threads of a Dask
worker, and a crash would take its neighbours with it. A child serves many cells, so it imports
torch once.
"""

import multiprocessing
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, wait
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from pathlib import Path

from loky import BrokenProcessPool, ProcessPoolExecutor

from reacher.errors import ReacherError, describe

POLL_SECONDS = 0.05
_ENVIRONMENT = {
    "PYTHONSAFEPATH": "1",  # A user's random.py must not take the place of Python's.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # Importing torch would count as a leak.
}


class Child:
    """A loky pool of one process, since a crash breaks the whole pool that it happens in."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="reacher-", ignore_cleanup_errors=True)
        self.scratch = Path(self._scratch.name)
        watched, self._lifeline = multiprocessing.Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(
            1, initializer=_prepare, initargs=(watched, self.scratch), env=_ENVIRONMENT
        )
        if sys.platform != "win32":
            # Ctrl-C is the parent's to handle. The process inherits this thread's mask, which
            # starting the tracker would reset.
            resource_tracker.ensure_running()
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])

    @property
    def closed(self) -> bool:
        return self._lifeline.closed

    def call(self, function: Callable[[], None], abandoned: Callable[[], bool]) -> None:
        """Raises ReacherError if it fails, and CancelledError once `abandoned()` is true."""
        try:
            future = self._pool.submit(_failure_of, function)
            while not wait([future], POLL_SECONDS).done:
                if abandoned():
                    self.close()
                    raise CancelledError
            failure = future.result()
        except BrokenProcessPool as error:
            self.close()
            exit_code = re.search(r"\{(.+)\}", str(error))
            failure = f"its process died: {exit_code[1]}" if exit_code else "its process died"
        if failure:
            raise ReacherError(failure)

    def close(self) -> None:
        self._lifeline.close()
        self._pool.shutdown(kill_workers=True)
        self._scratch.cleanup()


def _prepare(lifeline: Connection, scratch: Path) -> None:
    def end_with_parent() -> None:
        try:
            lifeline.poll(None)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            os._exit(0)

    os.dup2(2, 1)  # What libraries print must not mix with the sweep's results.
    threading.Thread(target=end_with_parent, daemon=True).start()


def _failure_of(function: Callable[[], None]) -> str | None:
    try:
        function()
    except KeyboardInterrupt:
        signal.raise_signal(signal.SIGTERM)  # Training had put it off.
    except Exception as error:
        return describe(error)
    return None
