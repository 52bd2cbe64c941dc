"""Bounded reads, and writes that leave either the old file or the whole new one."""

import codecs
import csv
import os
import re
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any, BinaryIO

from reacher.errors import InputError, ReacherError

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".partial"


def read_text(path: Path, max_characters: int) -> str:
    """A UTF-8 file's text, without a byte-order mark and with its line ends as newlines."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(max_characters + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if len(text) > max_characters:
        raise InputError(f"{path} is too large: the limit is {max_characters:,} characters")
    return text


def partial_name(path: Path) -> Path:
    """A hidden sibling of `path` to fill before it is renamed into place."""
    return path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")


def is_partial(path: Path) -> bool:
    """Whether `partial_name` made this name. A user's `.thesis.partial` is not ours to delete."""
    return path.suffix == PARTIAL_SUFFIX and bool(re.fullmatch(r"\.[0-9a-f]{32}", path.stem))


def numbered_names(path: Path) -> Iterator[Path]:
    """rows.csv, rows-2.csv, rows-3.csv and so on."""
    return chain([path], (path.with_stem(f"{path.stem}-{number}") for number in count(2)))


@dataclass
class Output:
    """A file that the user asked for. If its name is taken during the work, it gets the next."""

    asked: Path
    force: bool
    path: Path
    """Where it is, once written."""

    def __str__(self) -> str:
        if self.path == self.asked:
            return str(self.path)
        return f"{self.path} instead, to keep the {self.asked} that appeared meanwhile"

    def claim(self) -> Path:
        if self.force and not self.asked.is_dir():
            return self.asked
        names = numbered_names(self.asked)
        while True:
            self.path = next(names)
            with suppress(FileExistsError):
                self.path.touch(exist_ok=False)
                return self.path

    def require_as_asked(self) -> None:
        """Fail the job, so that no script goes on to read the other file as its result."""
        if self.path != self.asked:
            raise ReacherError(f"wrote {self}")


@contextmanager
def replacing(target: Path | Output) -> Iterator[BinaryIO]:
    """A file that takes the place of `target` if the block ends well."""
    if isinstance(target, Output):
        # It may lie in a run's folder, whose next writer clears away partial names.
        path, partial = target.asked, partial_name(target.asked).with_suffix(".writing")
    else:
        path, partial = target, partial_name(target)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target.claim() if isinstance(target, Output) else path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def write_atomically(path: Path | Output, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode(errors="replace") if isinstance(content, str) else content)


def _as_text(cell: Any) -> Any:
    """A leading quote keeps a spreadsheet from running a user's text as a formula."""
    formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if formula else cell


def write_csv(
    path: Path | Output, rows: Iterable[Mapping[str, Any]], columns: Iterable[str] = ()
) -> None:
    """Write rows as they come. The columns default to the first row's keys."""
    rows, columns = iter(rows), list(columns)
    if not columns:
        first = next(rows)
        rows, columns = chain([first], rows), list(first)
    with replacing(path) as file:
        table = csv.writer(codecs.getwriter("utf-8")(file, "replace"), lineterminator="\n")
        table.writerow(map(_as_text, columns))
        table.writerows([_as_text(row.get(column)) for column in columns] for row in rows)


def output_path(path: PathLike, suffixes: Collection[str], force: bool) -> Output:
    """Check a file that the user asked for, before the work that fills it."""
    path = Path(path)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in {' or '.join(suffixes)}")
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if os.path.lexists(path) and not force:
        raise InputError(f"{path} exists; choose another name, or replace it with --force")
    require_writable(path)
    return Output(path, force, path)


def require_writable(path: Path) -> None:
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {path}: {folder} is not a writable folder")
