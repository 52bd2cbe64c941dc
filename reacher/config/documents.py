"""Reads YAML within limits. Scalars stay text, so the schema alone says what is a number."""

import re
from pathlib import Path
from typing import Any

import yaml

from reacher.errors import InputError, alternatives
from reacher.files import PathLike, read_text

MAX_CHARACTERS = 256_000
MAX_DEPTH = 16
MAX_VALUES = 100_000
_MERGE = "tag:yaml.org,2002:merge"

_PACKAGE = Path(__file__).parents[1]
# A wheel has the configs inside the package; a checkout has them beside it.
SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
STUDIES = SHIPPED / "studies"


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _fault(f"repeated key {key.value}; give it once", key)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("(?i)(~|null|none|)$"), None)
_Loader.add_implicit_resolver(_MERGE, re.compile("<<$"), ["<"])


def _fault(problem: str, where: Any) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=where.start_mark)


def _check_limits(text: str) -> None:
    """Measure the document as its aliases would expand, without expanding them."""
    values = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # Values and levels under each.
    unclosed: list[list[Any]] = [[None, 0, 0]]  # Anchor, values before it, levels under it.
    for event in yaml.parse(text, _Loader):
        levels = 0
        if getattr(event, "tag", None):
            raise _fault("tags such as !!python are not read; write a plain value", event)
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


def find_document(name: PathLike, shipped: Path, beside: Path = Path()) -> Path:
    """The YAML file at the path `name`, or else the one of that name in the folder `shipped`."""
    known = {path.stem: path for path in sorted(shipped.glob("*.yaml"))}
    path = beside / name
    if path.exists() and not path.is_dir():
        return path
    stem = str(name).lower().removesuffix(".yaml")
    if stem not in known:
        raise InputError(
            f"{name} is neither a file nor a shipped name; {alternatives(stem, known)}"
        )
    return known[stem]
