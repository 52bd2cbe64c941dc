"""Ctrl-C and SIGTERM in training: stop where a checkpoint can be saved, but do not wait long."""

import _thread
import contextlib
import signal
import threading
from collections.abc import Iterator

from reacher.errors import Interrupted

PATIENCE_SECONDS = 1.0
PATIENCE_SHARE = 0.1
"""Giving up loses all that is unsaved, which is worth a wait of this share of its time."""


class Stop:
    """A signal only sets `requested`, except between `allow` and `hold`.

    There it starts a timer, which raises `Interrupted` in whatever code is running by then. So no
    rollout or update needs to look for it.
    """

    def __init__(self) -> None:
        self.requested = self._overdue = False
        self._patience: float | None = None
        self._timer: threading.Timer | None = None

    def allow(self, unsaved_seconds: float = 0) -> None:
        """The work that follows may be thrown away."""
        self._patience = max(PATIENCE_SECONDS, PATIENCE_SHARE * unsaved_seconds)
        self.check()

    def hold(self) -> None:
        """The work that follows must not be cut."""
        self._patience = None

    def check(self) -> None:
        if self.requested:
            self.hold()
            raise Interrupted

    def _on_signal(self, *_: object) -> None:
        repeated, self.requested = self.requested, True
        if self._patience is None:
            return
        if not repeated:
            self._timer = threading.Timer(self._patience, self._give_up)
            self._timer.start()
        elif self._overdue:
            self.check()

    def _give_up(self) -> None:
        self._overdue = True
        _thread.interrupt_main()

    def _close(self) -> None:
        self.hold()
        if self._timer:
            self._timer.cancel()
            self._timer.join()


@contextlib.contextmanager
def signals_deferred() -> Iterator[Stop]:
    stop = Stop()
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, stop._on_signal))
        stack.callback(stop._close)
        yield stop
