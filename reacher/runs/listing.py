"""Finding runs."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reacher.config.values import whole_number
from reacher.errors import InputError
from reacher.files import PathLike
from reacher.policy import Policy
from reacher.runs.folder import RECORD, Run, open_run
from reacher.sim.task import make_task

RUNS = Path("runs")
STUDY_FILE = "study.json"


def _run_folders(root: PathLike) -> Iterator[Path]:
    """The runs under `root`, at any depth. A study's cells are left to the study."""
    for folder, subfolders, files in os.walk(root):
        if RECORD in files or STUDY_FILE in files:
            subfolders.clear()
        if RECORD in files:
            yield Path(folder)


def _stock_region(run: Run) -> str:
    return "stock" if run.env_plugins else make_task(run.env).region_name


def _describe(path: Path) -> dict[str, Any]:
    try:
        run = open_run(path)
        if run.has_policy:
            run.verify()
        settings = run.settings
        return {
            "run": str(path),
            "status": run.record.status,
            "task": settings["env.task"],
            "region": settings["env.region"] or _stock_region(run),
            "algorithm": settings["agent.algorithm"],
            "seed": int(settings["seed"]),
            "demonstrations": run.record.demonstrations,
            "plugins": sorted({origin.name for origin in run.record.plugins.values()}),
            "steps": run.record.steps,
            "policy_steps": run.policy_steps if run.has_policy else None,
            "kept_steps": run.kept_steps,
            "note": run.note,
            "seconds": run.record.seconds,
            "updated": run.record.updated.isoformat(),
        }
    except InputError as error:
        return {"run": str(path), "status": "unreadable", "error": str(error)}


def list_runs(root: PathLike = RUNS) -> list[dict[str, Any]]:
    """A summary of each run under `root`, oldest first."""
    return sorted(map(_describe, _run_folders(root)), key=lambda row: row.get("updated", ""))


def split_steps(name: PathLike) -> tuple[Path, int | None]:
    """The folder and the steps of `RUN@STEPS`. A folder that exists may have any name."""
    found = re.fullmatch(r"(.+)@(\d[\d_.,eE]*)", os.fspath(name))
    if not found or os.path.exists(name):  # noqa: PTH110 - Never raises.
        return Path(name), None
    return Path(found[1]), whole_number(found[2], name)


def study_and_steps(name: object) -> tuple[Path, int | None] | None:
    """As `split_steps`, if it names a study."""
    if not isinstance(name, str | os.PathLike):
        return None
    path, steps = split_steps(name)
    return (path, steps) if os.path.exists(path / STUDY_FILE) else None  # noqa: PTH110


def finished_run(run: Run | PathLike | None = None) -> Run:
    """The given run, or else the newest finished one under `runs/`, with its files checked.

    A run whose extension is unfinished counts, with its last finished policy: see `Run.note`.
    `RUN@STEPS` is an earlier policy, of any run that kept one.
    """
    if run is None:
        run = _newest_finished()
    elif not isinstance(run, Run):
        path, steps = split_steps(run)
        run = open_run(path) if steps is None else open_run(path).at(steps)
    run.verify()
    return run


def _newest_finished() -> Run:
    finished = []
    for path in _run_folders(RUNS):
        try:
            run = open_run(path)
        except InputError:
            continue
        if run.has_policy:
            finished.append(run)
    if not finished:
        raise InputError(
            f"there is no finished run under {RUNS}/; name one, or run `reacher train`"
        )
    return max(finished, key=lambda run: run.record.updated)


def load(run: Run | PathLike | None = None) -> Policy:
    """A run's last finished policy, with SB3's `predict`. Needs no torch or environment."""
    return finished_run(run).policy()
