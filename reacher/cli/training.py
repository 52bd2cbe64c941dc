"""The commands that make runs: train, sweep and tune."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import reacher
from reacher.cli.console import named_or_newest, progress, show
from reacher.cli.options import At, ConfigName, RunFolder, Sets, Threads, out_option, whole_option
from reacher.errors import InputError, ReacherError, command_line

if TYPE_CHECKING:
    from reacher.runs import Run

FIRST_LOOK_EPISODES, FIRST_LOOK_STEPS = 100, 30_000
Workers = Annotated[int | None, whole_option("Local processes. Default: one a core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]


def train(
    config: ConfigName = None,
    seed: Annotated[int | None, whole_option("Seeds the whole run. Default: the config's.")] = None,
    out: RunFolder = None,
    sets: Sets = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    parent: Annotated[
        Path | None, Option("--from", metavar="RUN", help="Start from this run's weights.")
    ] = None,
    at: At = None,
    threads: Threads = None,
) -> None:
    """Train a policy. With no CONFIG: the fast reach recipe."""
    if at is not None and parent is None:
        raise InputError("--at picks a policy of the run in --from; give that too")
    source = named_or_newest(str(parent), at) if parent else None
    with progress("steps") as on_progress:
        run = reacher.train(
            config,
            seed=seed,
            out=out,
            overrides=sets,
            resume=resume,
            parent=source,
            threads=threads,
            on_progress=on_progress,
        )

    from reacher.reports.first_look import headline

    show(f"{headline(run)}\n\n")
    first_look(run, threads)


def first_look(run: "Run", threads: int | None) -> None:
    from reacher.reports.first_look import first_look_text

    affordable = max(10, FIRST_LOOK_STEPS // run.env.episode_steps)
    [result] = reacher.evaluate(run, episodes=min(FIRST_LOOK_EPISODES, affordable), threads=threads)
    show(f"{first_look_text(run, result)}\n")


def sweep(
    study: Annotated[
        str, Argument(metavar="STUDY", help="A YAML file, or a name from `reacher config`.")
    ],
    out: Annotated[Path | None, out_option("DIR", "Default: runs/STUDY.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    sets: Sets = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check it, and say what is left to do.")
    ] = False,
) -> None:
    """Train and test many seeds and settings. Run it again to go on."""
    if dry_run:
        from reacher.reports.tables import work_grid

        work = reacher.preview_sweep(
            study, out=out, workers=workers, scheduler=scheduler, overrides=sets
        )
        show(work_grid(work).text())
        return
    with progress("cells") as on_progress:
        done = reacher.sweep(
            study,
            out=out,
            workers=workers,
            scheduler=scheduler,
            overrides=sets,
            on_progress=on_progress,
        )

    from reacher.reports.study_tables import means_grid

    show(f"{means_grid(done).text()}\nNext: {command_line('report', done.path)}\n")
    if done.failures:
        cells = len(done.record.cells)
        raise ReacherError(
            f"{len(done.failures)} of {cells} cells failed; a new sweep retries them"
        )


def tune(
    search: Annotated[
        str, Argument(metavar="SEARCH", help="A YAML file, or a name from `reacher config`.")
    ],
    out: Annotated[Path | None, out_option("DIR", "Default: runs/SEARCH-search.")] = None,
    trials: Annotated[int | None, whole_option("In all. Default: the search's.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Search for better settings. Run it again to go on."""
    with progress("trials") as on_progress:
        done = reacher.tune(
            search,
            out=out,
            trials=trials,
            workers=workers,
            scheduler=scheduler,
            on_progress=on_progress,
        )

    from reacher.reports.search_tables import headline_grid, winner_grid
    from reacher.tuning.folder import BEST

    grids = "\n".join(grid.text() for grid in (winner_grid(done), headline_grid(done)) if grid)
    commands = command_line("train", done.path / BEST), command_line("report", done.path)
    show(f"{grids}\nNext: {', or '.join(commands)}\n")
