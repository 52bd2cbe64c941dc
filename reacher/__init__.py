"""Train the Fetch arm to reach goals, and measure how success depends on what papers leave out.

Importing this package registers the Gymnasium environments. Everything else loads on first use.
"""

import importlib
import os
import signal
import sys


def _started_as_the_command() -> bool:
    """`reacher` or `python -m reacher`, as against a program that imports the library."""
    program = "".join(sys.orig_argv[-len(sys.argv) :][:1])
    name = program.rpartition(os.sep)[2].removesuffix(".exe")
    return name == "reacher" and sys.argv[:1] in ([program], ["-m"])


def _stop_at_once(*_: object) -> None:
    print("stopped", file=sys.stderr, flush=True)
    os._exit(130)


# The command cannot catch Ctrl-C until this package is imported. `cli.main` takes over from here.
if _started_as_the_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, _stop_at_once)

from typing import TYPE_CHECKING, Any  # noqa: E402

from reacher.errors import InputError, Interrupted, Notice, ReacherError  # noqa: E402
from reacher.gymnasium_ids import register_built_in  # noqa: E402

if TYPE_CHECKING:
    from reacher.comparing.entry import compare, table
    from reacher.config import config_yaml, load_config, shipped_configs
    from reacher.evaluation.scoring import evaluate
    from reacher.importing.model import import_model
    from reacher.parts import load_plugin
    from reacher.runs import list_runs, load, open_run
    from reacher.sharing.export import export
    from reacher.sharing.play import play
    from reacher.sharing.report import report
    from reacher.study.folder import open_study
    from reacher.study.plan import plan_study
    from reacher.study.sweeping import preview_sweep, sweep
    from reacher.training.starting import train
    from reacher.tuning.folder import open_search
    from reacher.tuning.searching import tune
    from reacher.tuning.space import plan_search

_HOMES = {
    "compare": "comparing.entry",
    "config_yaml": "config",
    "evaluate": "evaluation.scoring",
    "export": "sharing.export",
    "import_model": "importing.model",
    "list_runs": "runs",
    "load": "runs",
    "load_config": "config",
    "load_plugin": "parts",
    "open_run": "runs",
    "open_search": "tuning.folder",
    "open_study": "study.folder",
    "plan_search": "tuning.space",
    "plan_study": "study.plan",
    "play": "sharing.play",
    "preview_sweep": "study.sweeping",
    "report": "sharing.report",
    "shipped_configs": "config",
    "sweep": "study.sweeping",
    "table": "comparing.entry",
    "train": "training.starting",
    "tune": "tuning.searching",
}
__all__ = ["InputError", "Interrupted", "Notice", "ReacherError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'reacher' has no attribute {name!r}")
    return getattr(importlib.import_module(f"reacher.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


# The command has no use for the ids, unless a plug-in has, and Gymnasium is slow to import.
if not _started_as_the_command():
    register_built_in()
