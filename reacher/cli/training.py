"""The commands that make runs: train, sweep and import."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import reacher
from reacher.cli.console import named_or_newest, progress, show
from reacher.cli.options import ConfigName, RunFolder, Sets, Threads, out_option, whole_option
from reacher.errors import ReacherError, command_line

if TYPE_CHECKING:
    from reacher.runs import Run

FIRST_LOOK_EPISODES, FIRST_LOOK_STEPS = 100, 30_000


def train(
    config: ConfigName = None,
    seed: Annotated[int | None, whole_option("Seeds the whole run. Default: the config's.")] = None,
    out: RunFolder = None,
    sets: Sets = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    parent: Annotated[
        Path | None, Option("--from", metavar="RUN", help="Start from this run's weights.")
    ] = None,
    threads: Threads = None,
) -> None:
    """Train a policy. With no CONFIG: the fast reach recipe."""
    if parent:
        named_or_newest(str(parent))
    with progress("steps") as on_progress:
        run = reacher.train(
            config,
            seed=seed,
            out=out,
            overrides=sets,
            resume=resume,
            parent=parent,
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
    workers: Annotated[int | None, whole_option("Local processes. Default: one a core.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the cells on this Dask cluster.")
    ] = None,
    sets: Sets = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check and list the cells.")] = False,
) -> None:
    """Train and test many seeds and settings. Run it again to go on."""
    if dry_run:
        from reacher.reports.tables import plan_grid

        show(plan_grid(reacher.plan_study(study, sets)).text())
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
