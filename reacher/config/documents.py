"""Reads YAML within limits. Scalars stay text, so the schema alone says what is a number."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from reacher.config.values import check_commas, folded_keys
from reacher.errors import InputError, alternatives
from reacher.files import PathLike, read_text

MAX_CHARACTERS = 256_000
MAX_DEPTH = 16
MAX_VALUES = 100_000
_STANDARD = "tag:yaml.org,2002:"
_PLAIN_TAGS = [_STANDARD + name for name in ("float", "int", "bool", "str")]

_PACKAGE = Path(__file__).parents[1]
# A wheel has the configs inside the package; a checkout has them beside it.
SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
STUDIES = SHIPPED / "studies"
SEARCHES = SHIPPED / "searches"
KINDS = {SHIPPED: ("config", "train"), STUDIES: ("study", "sweep"), SEARCHES: ("search", "tune")}
"""What the shipped files of each folder are, and the command that runs one."""


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode):
                if node.flow_style and key.value[:1].isdigit() and value.value == "":
                    raise _fault(
                        f"the comma before {key.value} ends the value; write numbers as 1024 or "
                        "0.05, and lists in brackets",
                        key,
                    )
                if key.value in seen:
                    raise _fault(f"repeated key {key.value}; give it once", key)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list[Any]:
        if node.flow_style:
            try:
                check_commas(_as_typed(node.value))
            except ValueError as error:
                raise _fault(str(error), node) from None
        return super().construct_sequence(node, deep)


_Loader.add_implicit_resolver(f"{_STANDARD}null", re.compile("(?i)(~|null|none|)$"), None)
_Loader.add_implicit_resolver(f"{_STANDARD}merge", re.compile("<<$"), ["<"])
for _tag in _PLAIN_TAGS:
    _Loader.add_constructor(_tag, lambda loader, node: node.value)


def _as_typed(items: list[yaml.Node]) -> str:
    """What stood between a list's brackets, as far as its commas and bare numbers go."""
    texts = [n.value if isinstance(n, yaml.ScalarNode) and not n.style else "_" for n in items]
    gaps = (after.start_mark.index - before.end_mark.index for before, after in pairwise(items))
    commas = ["," if gap == 1 else ", " for gap in gaps]
    return "".join(comma + text for comma, text in zip(["", *commas], texts, strict=False))


def _fault(problem: str, where: Any) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=where.start_mark)


def _check_limits(text: str) -> None:
    """Measure the document as its aliases would expand, without expanding them."""
    values = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # Values and levels under each.
    unclosed: list[list[Any]] = [[None, 0, 0]]  # Anchor, values before it, levels under it.
    for event in yaml.parse(text, _Loader):
        levels = 0
        tag = getattr(event, "tag", None)
        if tag and not (tag in _PLAIN_TAGS and isinstance(event, yaml.ScalarEvent)):
            typed = tag.replace(_STANDARD, "!!")
            raise _fault(f"tags such as {typed!r:.80} are not read; write a plain value", event)
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append([event.anchor, values, 0])
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, under = unclosed.pop()
            levels = under + 1
            anchors[anchor] = (values - before, levels)
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = (1, 0)
            values += 1
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise _fault(f"alias *{event.anchor} names no finished anchor", event)
            size, levels = anchors[event.anchor]
            values += size
        unclosed[-1][2] = max(unclosed[-1][2], levels)
        if len(unclosed) - 1 + levels > MAX_DEPTH:
            raise _fault(f"nested deeper than {MAX_DEPTH} levels", event)
        if values > MAX_VALUES:
            raise _fault(f"over {MAX_VALUES:,} values, with aliases expanded", event)


def parse_yaml(text: str, source: object) -> Any:
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # As pasted from a web page.
    try:
        _check_limits(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line = text.split("\n")[mark.line : mark.line + 1] if mark else []
        hint = "; indent with spaces, not tabs" if "\t" in "".join(line) else ""
        where = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{source}{where}: {error.problem}{hint}") from None
    except (yaml.YAMLError, UnicodeError):
        raise InputError(f"{source} holds control characters; save it as UTF-8 text") from None


def read_mapping(path: Path) -> dict[Any, Any]:
    document = parse_yaml(read_text(path, MAX_CHARACTERS), path)
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold lines of `key: value`")
    return document


def read_named(path: Path) -> dict[str, Any]:
    """A file that a setting names. The config then holds its keys, and does not depend on it."""
    return {"name": path.stem[:60]} | folded_keys(read_mapping(path))


def shipped_documents(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("*.yaml"), key=lambda path: path.stem)}


def locate(name: PathLike, shipped: Path, beside: Path = Path()) -> Path | None:
    """The file at the path `name`, or else the one in `shipped` whose bare name it is."""
    path = beside / name
    if path.exists() and not path.is_dir():
        return path
    return shipped_documents(shipped).get(str(name).lower())


def find_document(name: PathLike, shipped: Path, beside: Path = Path()) -> Path:
    """As `locate`, but where there is none, say what may have been meant."""
    if found := locate(name, shipped, beside):
        return found
    path, known = beside / name, shipped_documents(shipped)
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a YAML file, or one of {', '.join(known)}")
    for folder, (kind, command) in KINDS.items():
        if locate(name, folder, beside):
            raise InputError(
                f"{name} is a {kind}, not a {KINDS[shipped][0]}; "
                f"run it with: reacher {command} {name}"
            )
    for suffix in (".yaml", ".yml"):
        if (near := path.with_name(path.stem + suffix)).is_file():
            raise InputError(f"there is no file {path}; did you mean {near}?")
    stem = path.stem.lower()
    if stem in known:
        raise InputError(f"there is no file {path}; for the shipped one, write just {stem}")
    raise InputError(f"{path} is neither a file nor a shipped name; {alternatives(stem, known)}")
