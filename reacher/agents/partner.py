"""A second process for SAC's updates. A thread would spend its time waiting for Python's lock.

Both processes map the same memory, and take work from one pipe, a byte at a time. The learner
offers a step's updates, runs the physics, and draws the next batches. Meanwhile the partner makes
those updates, and in each it offers the passes of the second critic, for when the learner is free.

Whoever makes an offer takes it back if it is still there when they are free. So neither waits for
a process that is still starting, and who does a part never changes a bit of its result.
"""

import contextlib
import json
import mmap
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from reacher.agents.sac_update import Recipe, SacUpdate
from reacher.agents.stacked import Arena
from reacher.errors import ReacherError
from reacher.threads import blas_threads

MAX_UPDATES = 127
"""In one offer, whose byte is their number. `_CRITIC` plus a phase offers that of a critic."""
_CRITIC = 128
SPIN_SECONDS = 0.002
"""It polls for so long before it sleeps, since waking up takes a good part of an update."""
_DIED = "the process that shares the updates died; go on with --resume"


class _Slot(NamedTuple):
    """A `Batch` in the shared memory. That class's module would import SB3, which is slow."""

    features: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray


def _slots(recipe: Recipe, count: int, arena: Arena) -> list[tuple[Any, torch.Tensor]]:
    size = recipe.batch_size
    shapes = (2, size, recipe.features), (size, recipe.actions), (size,)
    return [
        (_Slot(*(arena.zeros(*s).numpy() for s in shapes)), arena.zeros(recipe.actions, 2 * size))
        for _ in range(count)
    ]


class _Crew:
    """What each of the two processes has."""

    def __init__(self, recipe: Recipe, slots: int, files: Sequence[int], other: int) -> None:
        """`other` can be read when the other process says that it is done, or has ended."""
        memory_file, self._offers, self._offering, self._answers, self._answering = files
        arena = Arena(memory=torch.frombuffer(mmap.mmap(memory_file, 0), dtype=torch.float32))
        self.update, self._slots = SacUpdate(recipe, arena), _slots(recipe, slots, arena)
        self._other = other
        self._watches = {pipe: select.poll() for pipe in (self._offers, self._answers)}
        for pipe, watch in self._watches.items():
            watch.register(pipe, select.POLLIN)
            watch.register(other, select.POLLIN)

    def _take(self, offer: int) -> None:
        if offer >= _CRITIC:
            self.update.run_critic(offer - _CRITIC, 1)
            os.write(self._answering, b".")
            return
        for batch, noise in self._slots[:offer]:
            self.update.compute_gradient(batch, noise, self._both_critics)
            self.update.apply_gradient()

    def _both_critics(self, phase: int) -> None:
        os.write(self._offering, bytes([_CRITIC + phase]))
        self.update.run_critic(phase, 0)
        if _read(self._offers):
            self.update.run_critic(phase, 1)
        elif self._wait(self._answers) is None:
            raise ReacherError(_DIED)

    def _wait(self, pipe: int) -> int | None:
        """Its next byte, or None as soon as there is news of the other process."""
        sleep_at = time.perf_counter() + SPIN_SECONDS
        while True:
            ready = dict(self._watches[pipe].poll(0 if time.perf_counter() < sleep_at else None))
            if pipe in ready and (byte := _read(pipe)):
                return byte[0]
            if self._other in ready:
                return None


class Partner(_Crew):
    """The learner's side. Linux only."""

    def __init__(self, like: SacUpdate, slots: int) -> None:
        recipe, measure = like.agent, Arena()
        _slots(recipe, slots, measure)
        with contextlib.ExitStack() as stack:
            files = [os.memfd_create("reacher"), *os.pipe2(os.O_NONBLOCK), *os.pipe2(os.O_NONBLOCK)]
            for each in files:
                stack.callback(os.close, each)
            os.ftruncate(files[0], 4 * (like.arena.used + measure.used))
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, json.dumps([recipe, slots, files])],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pass_fds=files,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                start_new_session=True,
            )
            stack.enter_context(self._process)
            stack.callback(self._process.kill)
            assert self._process.stdout
            super().__init__(recipe, slots, files, self._process.stdout.fileno())
            self.close = stack.pop_all().close

    def offer(self, batches: Iterable[Any]) -> None:
        count = 0
        for batch in batches:
            arrays, noise = self._slots[count]
            for slot, values in zip(arrays, batch, strict=True):
                slot[...] = values
            noise.normal_()
            count += 1
        os.write(self._offering, bytes([count]))

    def join(self) -> None:
        """Work until the offered updates are made."""
        while (offer := self._wait(self._offers)) is not None:
            self._take(offer)
            if offer < _CRITIC:
                return
        if not os.read(self._other, 1):
            raise ReacherError(_DIED)


class _Server(_Crew):
    def serve(self, done: int) -> None:
        while (offer := self._wait(self._offers)) is not None:
            self._take(offer)
            if offer < _CRITIC:
                os.write(done, b".")


def _read(pipe: int) -> bytes:
    try:
        return os.read(pipe, 1)
    except BlockingIOError:
        return b""


def _main(arguments: str) -> None:
    # A scheduler signals every process of a job, and the learner needs this one for its checkpoint.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    done = os.dup(1)
    os.dup2(2, 1)
    recipe, slots, files = json.loads(arguments)
    torch.set_num_threads(1)
    with torch.inference_mode(), blas_threads():
        _Server(Recipe(*recipe), slots, files, sys.stdin.fileno()).serve(done)


if __name__ == "__main__":
    _main(sys.argv[1])
