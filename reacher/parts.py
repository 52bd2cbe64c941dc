"""The one registry of tasks, robots, controls, agents and metrics: ours and the user's alike.

Code gets here only by an import, `--plugin` or an installed entry point. A name is just looked up.
"""

import hashlib
import importlib
import re
import sys
import types
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from reacher.errors import USER_FILES, InputError, alternatives, describe
from reacher.files import PathLike
from reacher.gymnasium_ids import register_environment

ENTRY_POINT_GROUP = "reacher.plugins"
KINDS = ("task", "robot", "control", "agent", "metric")
_BUILT_IN = ("reacher.robots", "reacher.tasks", "reacher.agents.built_in")
_NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")

Part = TypeVar("Part")


class Origin(NamedTuple):
    """The plug-in that a part comes from."""

    name: str
    sha256: str


class _Entry(NamedTuple):
    part: Any
    module: str
    origin: Origin | None
    """None if it is built in."""


_entries: dict[str, dict[str, _Entry]] = {kind: {} for kind in KINDS}
_installed_modules: set[str] = set()
_loading = False


def register(part: Part) -> Part:
    """Make a task, robot, control, agent or metric known by its `name`. Works as a decorator."""
    caller = sys._getframe(1)
    module, file = caller.f_globals["__name__"], caller.f_code.co_filename
    if module.startswith("reacher."):
        _add(_Entry(part, module, None))
    else:
        _load_installed()
        USER_FILES.add(file)
        _add(_Entry(part, module, _origin(part, module, Path(file))))
    return part


def _add(entry: _Entry) -> None:
    part, where = entry.part, entry.origin.name if entry.origin else "reacher"
    kind, name = getattr(part, "kind", None), getattr(part, "name", None)
    if kind not in KINDS or isinstance(part, type) == (kind == "metric"):
        raise InputError(
            f"{where}: register takes a subclass of Task, Robot, Control or Agent, or a Metric; "
            f"not {part!r:.80}"
        )
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(
            f"{where}: the {kind} {_title(part)} needs a lower-case name, not {name!r}"
        )
    taken = _entries[kind].get(name)
    # Running a notebook's cell again defines the same part anew.
    if taken and (taken.module, _title(taken.part)) != (entry.module, _title(part)):
        owner = taken.origin.name if taken.origin else "reacher"
        raise InputError(
            f"{where}: the {kind} name {name} is taken by {_title(taken.part)} of {owner}; "
            f"give {_title(part)} a name of its own"
        )
    _entries[kind][name] = entry
    if kind == "task" and entry.origin:
        register_environment(name, part.Settings.model_fields["episode_steps"].default)


def _title(part: Any) -> str:
    return getattr(part, "__qualname__", None) or part.name


def _origin(part: Any, module: str, file: Path) -> Origin:
    if module != "__main__" and file.is_file():
        content = file.read_bytes().replace(b"\r\n", b"\n")
        return Origin(file.name, hashlib.sha256(content).hexdigest())
    # A script or notebook also holds the calls that use the part, and those may change freely.
    name = file.name if file.is_file() and not file.stem.isdigit() else "a notebook"
    return Origin(name, hashlib.sha256(" ".join(_contents(part)).encode()).hexdigest())


def _contents(value: Any) -> Iterator[str]:
    """What a part consists of, without file names, line numbers or addresses."""
    if isinstance(value, types.FunctionType):
        value = value.__code__
    if isinstance(value, types.CodeType):
        yield value.co_code.hex()
        yield from _contents((value.co_names, value.co_consts))
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _contents(item)
    elif hasattr(value, "model_fields"):
        yield from _contents([(key, field.default) for key, field in value.model_fields.items()])
    elif hasattr(value, "__dict__") and (hasattr(value, "name") or hasattr(value, "kind")):
        yield from _contents([item for item in vars(value).items() if item[0][0] != "_"])
    elif isinstance(value, str | int | float):
        yield repr(value)


@cache
def _load_installed() -> None:
    """Ours, then every installed plug-in, whatever a config may name."""
    global _loading
    if _loading:  # A plug-in that is being loaded registers its parts.
        return
    _loading = True
    try:
        for module in _BUILT_IN:
            importlib.import_module(module)
        for point in entry_points(group=ENTRY_POINT_GROUP):
            _installed_modules.add(point.module.partition(".")[0])
            try:
                point.load()
            except Exception as error:
                raise InputError(
                    f"the installed plug-in {point.name}: {describe(error)}"
                ) from error
    finally:
        _loading = False


def load_plugin(path: PathLike) -> None:
    """Run a Python file, which registers its parts."""
    path = Path(path).resolve()
    if not path.is_file() or path.suffix != ".py":
        raise InputError(f"--plugin {path} is not a .py file")
    name = f"reacher_plugin_{hashlib.sha256(str(path).encode()).hexdigest()[:12]}"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    USER_FILES.add(str(path))
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except InputError:
        raise
    except Exception as error:
        raise InputError(describe(error)) from error
    if not any(entry.module == name for entry in _plugged_in()):
        raise InputError(
            f"{path.name} registers nothing; pass each part to reacher.extend.register"
        )


def named(kind: str) -> dict[str, Any]:
    """Every part of a kind, by name."""
    _load_installed()
    return {name: entry.part for name, entry in _entries[kind].items()}


def find(kind: str, name: str) -> Any:
    _load_installed()
    if name not in _entries[kind]:
        hint = alternatives(name, _entries[kind]).rstrip("?")
        raise InputError(f"unknown {kind} {name}; {hint}, or load your own with --plugin")
    return _entries[kind][name].part


def origins(used: Iterable[tuple[str, str]]) -> dict[str, Origin]:
    """The plug-ins behind these kinds and names, under keys such as "task obstacle"."""
    _load_installed()
    entries = ((kind, name, _entries[kind].get(name)) for kind, name in used)
    return {f"{kind} {name}": e.origin for kind, name, e in entries if e and e.origin}


def changed_plugins(recorded: dict[str, Origin], user: object) -> list[str]:
    """A sentence for each recorded plug-in that has changed. Refuses one that is missing."""
    now, changes = origins((key.split()[0], key.split()[-1]) for key in recorded), []
    for key, then in recorded.items():
        if key not in now:
            raise InputError(
                f"{user} needs the {key} from the plug-in {then.name}, which is not loaded; "
                f"add --plugin FILE before the command, or import it"
            )
        if now[key].sha256 != then.sha256:
            changes.append(f"the plug-in {then.name}, with the {key}, has changed since {user}")
    return changes


def _plugged_in() -> list[_Entry]:
    return [entry for kind in _entries.values() for entry in kind.values() if entry.origin]


def pack() -> bytes:
    """The parts that a worker's installed packages do not give it, code included."""
    import cloudpickle

    own = [e for e in _plugged_in() if e.module.partition(".")[0] not in _installed_modules]
    modules = {sys.modules[e.module] for e in own if e.module in sys.modules.keys() - {"__main__"}}
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps((own, USER_FILES))
    except Exception as error:
        raise InputError(f"a plug-in cannot be sent to workers: {describe(error)}") from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def unpack(packed: bytes) -> None:
    """In a worker: take these parts, in place of those of an earlier sweep."""
    import pickle

    _load_installed()
    for entry in _plugged_in():
        if entry.module.partition(".")[0] not in _installed_modules:
            del _entries[entry.part.kind][entry.part.name]
    own, files = pickle.loads(packed)
    USER_FILES.update(files)
    for entry in own:
        _add(entry)
