"""The errors that carry a message for the user, and the parts that such messages share."""

import difflib
import shlex
import traceback
import warnings
from collections.abc import Iterable
from pathlib import Path


class ReacherError(Exception):
    """A job failed. The CLI prints the message and exits with 1."""


class InputError(ReacherError, ValueError):
    """What the user gave cannot be used. The CLI prints the message and exits with 2."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped the job. The message says how to go on."""


class Notice(UserWarning):
    """Something that the user should know, though the job goes on. The CLI prints it."""


USER_FILES: set[str] = set()
"""The source files of plug-ins, so that an error can point at the user's own line."""
COMMAND_PREFIX: list[str] = []
"""The `--plugin` options of this command, which a command that it suggests needs too."""


def notify(text: str) -> None:
    warnings.warn(text, Notice, stacklevel=3)


def user_line(error: BaseException) -> str | None:
    """The innermost line of a plug-in that the error passed through."""
    if isinstance(error, SyntaxError) and error.filename in USER_FILES:
        return f"{error.filename}, line {error.lineno}: {(error.text or '').strip()}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in USER_FILES]
    if not frames:
        return None
    return f"{frames[-1].filename}, line {frames[-1].lineno}: {frames[-1].line or frames[-1].name}"


def located(function: object) -> str:
    """Where a plug-in defines this function, to put before a message. Else nothing."""
    code = getattr(function, "__code__", None)
    mine = code and code.co_filename in USER_FILES
    return f"{code.co_filename}, line {code.co_firstlineno}: " if code and mine else ""


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.75) -> str | None:
    """The choice that `word` may be a slip of the pen for."""
    return next(iter(difflib.get_close_matches(word[:100], list(choices), 1, cutoff)), None)


def alternatives(word: str, choices: Iterable[str]) -> str:
    """What would work in place of `word`: a choice that is close, or else all of them."""
    known = list(choices)
    found = nearest(word, known)
    return f"did you mean {found}?" if found else f"choose from {', '.join(known)}"


def command_line(*arguments: object) -> str:
    """A reacher command that is safe to paste into a shell."""
    words = (f"./{a}" if isinstance(a, Path) and str(a)[0] == "-" else str(a) for a in arguments)
    return shlex.join(["reacher", *COMMAND_PREFIX, *words])


def describe(error: BaseException) -> str:
    """What went wrong, in one line, and then the line of the user's own code if it has one."""
    line = user_line(error)
    return f"{_cause(error)}\n  at {line}" if line else _cause(error)


def _cause(error: BaseException) -> str:
    if isinstance(error, ReacherError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'the output'}: {error.strerror}"
    if isinstance(error, MemoryError) or "can't allocate memory" in str(error):
        return "out of memory; use smaller networks, buffers or batches"
    return f"{type(error).__name__}: {error}"
