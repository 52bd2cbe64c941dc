"""What every command prints with: results on stdout, all else on stderr, and the exit code."""

import contextlib
import functools
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import typer

from reacher.errors import InputError, Notice, ReacherError, describe, user_line

LOG_LINE_SECONDS = 10


def show(text: str) -> None:
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.flush()


def tell(text: str) -> None:
    """A closed stderr must not cost the user their job."""
    with contextlib.suppress(OSError):
        print(text, file=sys.stderr, flush=True)


@contextlib.contextmanager
def _unwrapping_interrupts() -> Iterator[None]:
    """Ctrl-C inside the import of a compiled module comes out as another error."""
    try:
        yield
    except (ImportError, RuntimeError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise


@contextlib.contextmanager
def _telling_notices() -> Iterator[None]:
    told, show_warning = set(), warnings.showwarning

    def show_notice(message: Any, category: Any, *where: Any, **options: Any) -> None:
        if category is not Notice:
            show_warning(message, category, *where, **options)
        elif str(message) not in told:
            told.add(str(message))
            tell(f"note: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("default", Notice)
        warnings.showwarning = show_notice
        yield


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with _unwrapping_interrupts(), _telling_notices():
                command(**arguments)
        except KeyboardInterrupt as stop:
            tell(str(stop) or "stopped")
            raise typer.Exit(130) from None
        except Exception as error:
            expected = isinstance(error, ReacherError | OSError | MemoryError | RuntimeError)
            if not expected and not user_line(error):
                raise
            tell(f"error: {describe(error)}")
            # Python flushes stdout once more as it exits, and would complain of the same fault.
            with contextlib.suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(2 if isinstance(error, InputError) else 1) from None

    return run


@contextlib.contextmanager
def progress(unit: str) -> Iterator[Callable[..., None]]:
    """Yields an `on_progress`: a live bar in a terminal, a line now and then in a log."""
    with contextlib.ExitStack() as stack:
        draw = _bar(stack) if sys.stderr.isatty() else _log_lines()

        def update(done: int, total: int, success: float | None = None) -> None:
            rate = "" if success is None else f", success {success:.0%}"
            draw(done, total, f"{done:,}/{total:,} {unit}{rate}")

        yield update


def _bar(stack: contextlib.ExitStack) -> Callable[[int, int, str], None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    columns = BarColumn(), "{task.description},", TimeRemainingColumn(), "left"
    bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
    task = stack.enter_context(bar).add_task("starting", total=None)
    return lambda done, total, text: bar.update(task, completed=done, total=total, description=text)


def _log_lines() -> Callable[[int, int, str], None]:
    last = time.monotonic()

    def draw(done: int, total: int, text: str) -> None:
        nonlocal last
        if time.monotonic() - last >= LOG_LINE_SECONDS:
            last = time.monotonic()
            tell(text)

    return draw


def named_or_newest(run: str | None, at: int | None = None) -> str:
    """The run for a command to use. Says which it is, and if its extension is unfinished."""
    return all_named([run] if run else [], at)[0]


def all_named(runs: list[str], at: int | None) -> list[str]:
    """`at` serves each folder that has no steps of its own."""
    from reacher.runs import finished_run, open_run
    from reacher.runs.listing import split_steps

    if not runs:
        runs = [str(finished_run().path)]
        tell(f"Using {runs[0]}, the newest finished run.")
    if at is not None:
        from reacher.evaluation.subjects import YARDSTICKS

        takers = [r for r in runs if r.lower() not in YARDSTICKS and split_steps(r)[1] is None]
        if not takers or at < 1:
            raise InputError("--at takes a number of steps from 1, and a run to pick its policy of")
        runs = [f"{run}@{at}" if run in takers else run for run in runs]
    for run in runs:
        with contextlib.suppress(InputError):  # The command itself judges a name that is no run.
            if note := open_run(run).note:
                tell(f"{run}: {note}.")
    return runs
