"""`report`: one HTML page that opens offline, with its figures and tables as files beside it."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from reacher.comparing.entry import table
from reacher.errors import InputError
from reacher.evaluation.episodes import run_episodes
from reacher.evaluation.results import Evaluation
from reacher.evaluation.scoring import evaluate
from reacher.evaluation.subjects import as_subject, task_for_test
from reacher.files import PathLike
from reacher.paper.table import PAPER_BOXES, regions_for
from reacher.region import Box
from reacher.runs import STUDY_FILE, Run, finished_run
from reacher.runs.listing import split_steps
from reacher.sharing.report_files import check_destination, store_report
from reacher.sim.sketch import Sketch
from reacher.sim.task import make_task
from reacher.study.folder import Study, open_study
from reacher.threads import thread_budget
from reacher.tuning.advisor import importances
from reacher.tuning.folder import SEARCH_FILE, Search, open_search

if TYPE_CHECKING:
    from reacher.reports.sections import Findings

MAP_EPISODES_FACTOR = 15
DEFAULT_EPISODES = 200
MAX_EPISODES = 50_000
SKETCHES, SKETCHED_FAILURES = 12, 8


def report(
    source: Run | Study | Search | PathLike | None = None,
    *,
    out: PathLike | None = None,
    episodes: int = DEFAULT_EPISODES,
    force: bool = False,
) -> Path:
    """Write the report of a run, a study or a search, and return the page's path.

    Figures (PNG, PDF) and tables (Markdown, LaTeX) go into the folder `STEM-files` beside it.

    Args:
        source: Its folder. None: the newest finished run.
        out: None: `report.html` in that folder.
        episodes: For each table row of a run's report. Its failure map has 15 times as many.
        force: Replace files that are not an earlier report's, or that were edited since.
    """
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {episodes}")
    subject = _opened(source)
    earlier = f"-{subject.snapshot}" if isinstance(subject, Run) and subject.snapshot else ""
    page = Path(out or subject.path / f"report{earlier}.html")
    check_destination(page, force)

    from reacher.reports.page import render_page
    from reacher.reports.sections import run_sections, search_sections, study_sections
    from reacher.reports.style import figure_style

    title = subject.path.name if subject.path.is_absolute() else str(subject.path)
    with figure_style():
        if isinstance(subject, Study):
            rendered = render_page(title, None, study_sections(subject))
        elif isinstance(subject, Search):
            rendered = render_page(title, None, search_sections(subject, importances(subject)))
        else:
            rendered = render_page(
                title, subject, run_sections(subject, _measure(subject, episodes))
            )
    store_report(page, *rendered, force)
    return page


def _opened(source: Run | Study | Search | PathLike | None) -> Run | Study | Search:
    if isinstance(source, Study | Search):
        return source
    if source is None or isinstance(source, Run):
        return finished_run(source)
    path, steps = split_steps(source)
    for name, open_folder in ((STUDY_FILE, open_study), (SEARCH_FILE, open_search)):
        if (path / name).exists():
            if steps is not None:
                raise InputError(f"--at picks a policy of a run, and {path} is none")
            return open_folder(path)
    return finished_run(source)


def failure_data(run: Run, episodes: int) -> tuple[Evaluation, Box]:
    """Hits in the task's largest test region, and the run's training region."""
    trained = make_task(run.env)
    [result] = evaluate(run, regions_for(trained)[-1], episodes=episodes, until_hit=True)
    return result, trained.box


def _measure(run: Run, episodes: int) -> "Findings":
    from reacher.reports.sections import Findings, InRegions
    from reacher.sim.model import arm_at_start

    [own] = evaluate(run, episodes=episodes)
    task = own.trial.task
    if not task.has_regions:
        return Findings(own, None, _sketches(run, own))
    regions = regions_for(task)
    in_regions = InRegions(
        table=table(run, episodes=episodes) if regions == PAPER_BOXES else None,
        tested=[task_for_test(task.env, {"env.region": region}, True) for region in regions],
        failures=failure_data(run, MAP_EPISODES_FACTOR * episodes)[0],
        arm=arm_at_start(task),
    )
    return Findings(own, in_regions, {})


def _sketches(run: Run, played: Evaluation) -> dict[str, Sketch]:
    """Some failures and some successes, by their titles. They are played again to be tracked."""
    held = played.columns["held"]
    clean = played.columns.get("clean", held)
    failures = np.flatnonzero(~clean)[: max(SKETCHED_FAILURES, SKETCHES - clean.sum())]
    numbers = [*failures.tolist(), *np.flatnonzero(clean)[: SKETCHES - len(failures)].tolist()]
    trial = replace(
        played.trial, episodes=len(numbers), only=tuple(numbers), keep_trajectories=True
    )
    columns, tracks = run_episodes(trial, as_subject(run).player, thread_budget(None))
    sketches = {}
    for place, (number, episode) in enumerate(zip(numbers, trial.draw(0, SKETCHES), strict=True)):
        own = {
            name: values[place, : columns["steps"][place] + 1] for name, values in tracks.items()
        }
        if sketch := trial.task.sketch(episode, own):
            failed = f"failed {sketch.ending}".strip()
            outcome = "clean" if clean[number] else "held, not clean" if held[number] else failed
            sketches[f"{number}: {outcome}"] = sketch
    return sketches
