"""Run folders: reading them, finding them and writing them."""

from reacher.runs.folder import Run, RunRecord, open_run
from reacher.runs.listing import RUNS, STUDY_FILE, finished_run, list_runs, load

__all__ = [
    "RUNS",
    "STUDY_FILE",
    "Run",
    "RunRecord",
    "finished_run",
    "list_runs",
    "load",
    "open_run",
]
