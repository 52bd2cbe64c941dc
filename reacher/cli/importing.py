"""The command import."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import reacher
from reacher.cli.console import show
from reacher.cli.options import RunFolder
from reacher.cli.training import first_look


def import_model(
    model: Annotated[Path, Argument(metavar="MODEL.zip", help="From SB3's `model.save`.")],
    out: RunFolder = None,
    trust_pickle: Annotated[
        Path | None,
        Option(metavar="FILE", help="Its VecNormalize statistics. Loading them runs their code."),
    ] = None,
    task: Annotated[
        str | None, Option(metavar="NAME", help="Its task, if the zip does not show it.")
    ] = None,
    unnormalised: Annotated[
        bool, Option("--unnormalised", help="It was trained without VecNormalize.")
    ] = False,
) -> None:
    """Turn a stock SB3 SAC, TQC, TD3 or DDPG model into a run."""
    run = reacher.import_model(
        model, out=out, trust_pickle=trust_pickle, task=task, unnormalised=unnormalised
    )
    show(f"Imported a {run.config.agent.algorithm} model for {run.config.env.task}.\n\n")
    first_look(run, None)
