"""Stores a report's page and attachments, over an earlier report but never over a user's edits."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from reacher.errors import InputError, ReacherError
from reacher.files import numbered_names, output_path, write_atomically
from reacher.runs.folder import checksum

CHECKSUMS = ".checksums"
"""A line for each attachment that a report has written into the folder: its SHA-256 and name."""
_SEAL = b"<!-- reacher sha256 "


def files_folder(page: Path) -> Path:
    return page.with_name(f"{page.stem}-files")


def check_destination(page: Path, force: bool) -> None:
    """Refuse, before the work, what is already known to be in the way."""
    output_path(page, (".html", ".htm"), force=True)
    folder = files_folder(page)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder; choose another --out")
    names = [line.partition("  ")[2] for line in _written(folder)]
    obstacle = None if force else _obstacle(page, names or (p.name for p in folder.glob("[!.]*")))
    if obstacle:
        raise InputError(
            f"{obstacle} exists, and is not known to be an unedited report's; "
            "choose another --out, or replace it with --force"
        )


def store_report(page: Path, html: str, attachments: Mapping[str, bytes], force: bool) -> None:
    """If a user's file has come into the way, the report gets another name, and the error says."""
    obstacle = None if force else _obstacle(page, attachments)
    if obstacle:
        page = next(
            p for p in numbered_names(page) if not p.exists() and not files_folder(p).exists()
        )
    folder = files_folder(page)
    # First, and beside the earlier lines, so that any mix that a crash leaves is known as ours.
    lines = _written(folder) + [_line(name, content) for name, content in attachments.items()]
    write_atomically(folder / CHECKSUMS, "".join(f"{line}\n" for line in dict.fromkeys(lines)))
    for name, content in attachments.items():
        write_atomically(folder / name, content)
    write_atomically(page, _sealed(html.encode(errors="replace")))
    if obstacle:
        raise ReacherError(f"wrote {page} instead, to keep your {obstacle}")


def _obstacle(page: Path, names: Iterable[str]) -> Path | None:
    """The page, or one of the named attachments, if it is there and no report left it so."""
    if page.exists() and not (page.is_file() and _is_sealed(page.read_bytes())):
        return page
    folder = files_folder(page)
    written = _written(folder)
    for path in (folder / name for name in names):
        if path.exists() and not (
            path.is_file() and _line(path.name, path.read_bytes()) in written
        ):
            return path
    return None


def _written(folder: Path) -> list[str]:
    path = folder / CHECKSUMS
    return path.read_text("utf-8", "replace").splitlines() if path.exists() else []


def _line(name: str, content: bytes) -> str:
    return f"{checksum(name, content)}  {name}"


def _sealed(html: bytes) -> bytes:
    """The page carries its own checksum, since it is also kept without its folder."""
    return html + _SEAL + f"{checksum('page', html)} -->".encode()


def _is_sealed(content: bytes) -> bool:
    return content == _sealed(content.rpartition(_SEAL)[0])
