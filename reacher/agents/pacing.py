"""Chooses between two ways of doing the same work, by timing both as it goes."""

import time

TRIAL_SECONDS = 0.04
RUN_SECONDS = 1.0
"""How long the faster way is kept before both are tried again."""


class Pacer:
    """A partner loses time on a machine whose cores are taken, which may change at any moment."""

    def __init__(self) -> None:
        self.shared = True
        self._trying = False
        self._seconds_each = {True: 0.0, False: 0.0}
        self._began, self._done = time.perf_counter(), 0

    def count(self, work: int) -> None:
        """Call it after each piece of work. It may change `shared`."""
        self._done += work
        elapsed = time.perf_counter() - self._began
        if elapsed < (TRIAL_SECONDS if self._trying else RUN_SECONDS):
            return
        pace = self._seconds_each
        pace[self.shared] = elapsed / self._done
        self.shared = pace[True] <= pace[False] if self._trying else not self.shared
        self._trying, self._began, self._done = not self._trying, self._began + elapsed, 0
