"""The errors that carry a message for the user, and the parts that such messages share."""

import difflib
import shlex
from collections.abc import Iterable
from pathlib import Path


class ReacherError(Exception):
    """A job failed. The CLI prints the message and exits with 1."""


class InputError(ReacherError, ValueError):
    """What the user gave cannot be used. The CLI prints the message and exits with 2."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped the job. The message says how to go on."""


def alternatives(word: str, choices: Iterable[str]) -> str:
    """What would work in place of `word`: the nearest choice, or else all of them."""
    known = list(choices)
    nearest = difflib.get_close_matches(word[:100], known, n=1)
    return f"did you mean {nearest[0]}?" if nearest else f"choose from {', '.join(known)}"


def command_line(*arguments: object) -> str:
    """A reacher command that is safe to paste into a shell."""
    words = (f"./{a}" if isinstance(a, Path) and str(a)[0] == "-" else str(a) for a in arguments)
    return shlex.join(["reacher", *words])


def describe(error: BaseException) -> str:
    """One line for the user on what went wrong."""
    if isinstance(error, ReacherError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'the output'}: {error.strerror}"
    if isinstance(error, MemoryError) or "can't allocate memory" in str(error):
        return "out of memory; use smaller networks, buffers or batches"
    return f"{type(error).__name__}: {error}"
