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
        Option(metavar="FILE", help="Its VecNormalize statistics. Only numbers are read."),
    ] = None,
    task: Annotated[
        str | None, Option(metavar="NAME", help="Its task, if the zip does not show it.")
    ] = None,
    reward: Annotated[
        str | None, Option(metavar="sparse|dense", help="Its reward, if the zip does not show it.")
    ] = None,
    unnormalised: Annotated[
        bool, Option("--unnormalised", help="It had no VecNormalize, if the zip does not show it.")
    ] = False,
    unmatched_statistics: Annotated[
        bool,
        Option("--unmatched-statistics", help="Take statistics from another moment of training."),
    ] = False,
) -> None:
    """Turn a stock SB3 SAC, TQC, TD3 or DDPG model into a run."""
    run = reacher.import_model(
        model,
        out=out,
        trust_pickle=trust_pickle,
        task=task,
        reward=reward,
        unnormalised=unnormalised,
        unmatched_statistics=unmatched_statistics,
    )
    env = run.config.env
    show(
        f"Imported a {run.config.agent.algorithm} model for {env.task}, with the {env.reward} "
        f"reward and episodes of {env.episode_steps} steps.\n\n"
    )
    first_look(run, None)
