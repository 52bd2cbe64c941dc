"""The one registry of tasks, robots, controls, agents and metrics: ours and the user's alike.

Code gets here only by an import, `--plugin` or an installed entry point. A name is just looked up.
"""

import dis
import hashlib
import importlib.util
import inspect
import os
import re
import sys
import types
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from reacher import fingerprints
from reacher.errors import USER_FILES, InputError, alternatives, describe
from reacher.files import PathLike
from reacher.gymnasium_ids import register_built_in, register_environment

ENTRY_POINT_GROUP = "reacher.plugins"
KINDS = ("task", "robot", "control", "agent", "metric")
_BUILT_IN = ("reacher.robots", "reacher.tasks", "reacher.agents.built_in", "reacher.classics")
_NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")

Part = TypeVar("Part")


class Origin(NamedTuple):
    """The plug-in that a part comes from."""

    name: str
    sha256: str


@dataclass
class _Entry:
    part: Any
    module: str
    plugin: str | None = None
    """The plug-in's name. None if the part is built in."""
    file: Path | None = None
    sha256: str | None = None
    """Of its file. None in a script or notebook, whose calls may change freely."""
    statement: tuple[int, int] = (0, 0)
    """The hash of the code that registered it, and the line."""

    @cached_property
    def origin(self) -> Origin:
        """Not worked out before it is needed, since a part may use what is defined after it."""
        assert self.plugin
        return Origin(self.plugin, self.sha256 or fingerprints.of_part(self.part, self.module))

    def redefines(self, earlier: "_Entry") -> bool:
        """As when a cell is run again, or a file is both imported and given as `--plugin`."""
        (code, line), (earlier_code, earlier_line) = self.statement, earlier.statement
        same_place = self.module == earlier.module or (self.file and self.file == earlier.file)
        twice = code == earlier_code and line != earlier_line
        return bool(same_place) and not twice and _title(self.part) == _title(earlier.part)


_entries: dict[str, dict[str, _Entry]] = {kind: {} for kind in KINDS}
_installed_modules: set[str] = set()
_loaded = False


def register(part: Part) -> Part:
    """Make a task, robot, control, agent or metric known by its `name`. Works as a decorator."""
    caller = sys._getframe(1)
    module, file = caller.f_globals["__name__"], Path(caller.f_code.co_filename)
    entry = _Entry(part, module, statement=(hash(caller.f_code), caller.f_lineno))
    if not module.startswith("reacher."):
        _load_installed()
        USER_FILES.add(caller.f_code.co_filename)
        # IPython gives each cell a file whose name is a number.
        is_file = os.path.isfile(file) and not file.stem.isdigit()  # noqa: PTH113 - Never raises.
        entry.plugin, entry.file = (file.name, file.resolve()) if is_file else ("a notebook", None)
        if is_file and module != "__main__":
            entry.sha256 = fingerprints.of_source(file.read_bytes())
    _add(entry)
    return part


def _add(entry: _Entry) -> None:
    part, where = entry.part, entry.plugin or "reacher"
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
    if taken and not entry.redefines(taken):
        raise InputError(
            f"{where}: the {kind} name {name} is taken by {_title(taken.part)} of "
            f"{taken.plugin or 'reacher'}; give {_title(part)} a name of its own"
        )
    if entry.plugin and isinstance(part, type) and (fault := _fault_of(part)):
        raise InputError(f"{where}: the {kind} {name} {fault}")
    _entries[kind][name] = entry
    if kind == "task" and entry.plugin:
        register_environment(name, part.Settings.model_fields["episode_steps"].default)


def _title(part: Any) -> str:
    return getattr(part, "__qualname__", None) or part.name


def _fault_of(part: Any) -> str | None:
    """What would otherwise fail much later, and in a line that is not the user's."""
    base = [each for each in part.__mro__ if "kind" in vars(each)][-1]
    if not (isinstance(part.Settings, type) and issubclass(part.Settings, base.Settings)):
        return f"needs Settings that extend {base.__name__}.Settings"
    own = [v for each in part.__mro__ if not issubclass(base, each) for v in vars(each).values()]
    assigned = {
        step.argval
        for method in filter(inspect.isfunction, own)
        for step in dis.get_instructions(method)
        if step.opname == "STORE_ATTR"
    }
    unset = [key for key in inspect.get_annotations(base) if not hasattr(part, key)]
    lacking = [key for key in unset if key not in assigned] + sorted(part.__abstractmethods__)
    return f"must define {', '.join(lacking)}" if lacking else None


def _load_installed() -> None:
    """Ours, then every installed plug-in, whatever a config may name."""
    global _loaded
    if _loaded:
        return
    _loaded = True  # Already, since a plug-in that is being loaded registers its parts.
    try:
        for module in _BUILT_IN:
            importlib.import_module(module)
        for point in entry_points(group=ENTRY_POINT_GROUP):
            _installed_modules.add(point.module.partition(".")[0])
            _import_installed(point.name, point.module)
    except BaseException:
        _loaded = False
        raise


def _import_installed(name: str, module: str) -> None:
    try:
        if (spec := importlib.util.find_spec(module)) and spec.origin:
            USER_FILES.add(spec.origin)
        importlib.import_module(module)
    except Exception as error:
        raise InputError(f"the installed plug-in {name}: {describe(error)}") from error


def load_plugin(path: PathLike) -> None:
    """Run a Python file, which registers its parts."""
    path = Path(path).resolve()
    if not path.is_file() or path.suffix != ".py":
        raise InputError(f"--plugin {path} is not a .py file")
    name = f"reacher_plugin_{hashlib.sha256(str(path).encode()).hexdigest()[:12]}"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    USER_FILES.add(str(path))
    register_built_in()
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
    return {f"{kind} {name}": e.origin for kind, name, e in entries if e and e.plugin}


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
    return [entry for kind in _entries.values() for entry in kind.values() if entry.plugin]


def pack() -> bytes:
    """The parts that a worker's installed packages do not give it, code included."""
    import cloudpickle

    own = [e for e in _plugged_in() if e.module.partition(".")[0] not in _installed_modules]
    for entry in own:
        _ = entry.origin  # Settled here, since a copy of the part may not hash the same.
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
