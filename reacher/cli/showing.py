"""The commands that show what is there: report, play, export, runs and config."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import reacher
from reacher.cli.console import named_or_newest, show
from reacher.cli.options import (
    At,
    Columns,
    ConfigName,
    Force,
    Json,
    Offset,
    PathFile,
    PolicyName,
    Rate,
    RunName,
    Sets,
    TestSeed,
    Unit,
    out_option,
    whole_option,
)
from reacher.errors import InputError, command_line
from reacher.files import read_text


def report(
    source: Annotated[
        str | None,
        Argument(metavar="[FOLDER]", help="A run, study or search. Default: the newest run."),
    ] = None,
    out: Annotated[Path | None, out_option("FILE", "Default: report.html in its folder.")] = None,
    episodes: Annotated[int, whole_option("For each table row of a run's report.")] = 200,
    at: At = None,
    force: Force = False,
) -> None:
    """Write an HTML report of a run, a study or a search."""
    from reacher.sharing.report_files import files_folder

    page = reacher.report(named_or_newest(source, at), out=out, episodes=episodes, force=force)
    show(f"Wrote {page}, and its figures and tables in {files_folder(page)}\n")


def play(
    run: PolicyName = None,
    at: At = None,
    region: Annotated[str | None, Option(metavar="R", help="Default: the run's own.")] = None,
    path: PathFile = None,
    rate: Rate = None,
    columns: Columns = None,
    unit: Unit = None,
    offset: Offset = None,
    request: Annotated[
        str | None, Option(metavar="NAME", help="The instrument to ask for.")
    ] = None,
    camera: Annotated[
        str | None,
        Option(metavar="NAME|AZ,EL,DIST", help="A task's camera, or degrees and metres."),
    ] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="Pixels. Default: 560x416.")] = None,
    step: Annotated[int | None, whole_option("For a still. Default: the first hit.")] = None,
    speed: Annotated[float, Option(metavar="X", help="Times real time.")] = 1.0,
    seed: TestSeed = 0,
    episodes: Annotated[int | None, whole_option("Default: 4 in a video, or one room.")] = None,
    sets: Sets = None,
    out: Annotated[Path | None, out_option("FILE", "A .gif, .mp4 or .png, or the viewer.")] = None,
    force: Force = False,
) -> None:
    """Watch a policy, in a window or as a video."""
    video = reacher.play(
        named_or_newest(run, at),
        region=region,
        path=path,
        rate=rate,
        columns=columns,
        unit=unit,
        offset=offset,
        request=request,
        camera=camera,
        size=size,
        step=step,
        speed=speed,
        seed=seed,
        episodes=episodes,
        overrides=sets,
        out=out,
        force=force,
    )
    if video:
        show(f"Wrote {video}\n")


def export(
    out: Annotated[Path, out_option("FILE.onnx", "The file to write.")],
    run: RunName = None,
    at: At = None,
    force: Force = False,
) -> None:
    """Write a policy as ONNX, features included."""
    error = reacher.export(named_or_newest(run, at), out, force=force)
    show(f"Wrote {out}. Its actions are within {error:.1e} of the policy's.\n")


def runs(json: Json = False) -> None:
    """List the runs under runs/, oldest first."""
    from reacher.reports.saving import as_json
    from reacher.reports.tables import runs_grid

    found = reacher.list_runs()
    text = runs_grid(found).text() if found else "No runs yet. Make one with: reacher train\n"
    show(as_json(found) if json else text)


def config(name: ConfigName = None, sets: Sets = None) -> None:
    """List the shipped configs, studies and searches, or show one."""
    from reacher.config.documents import KINDS, MAX_CHARACTERS
    from reacher.reports.grid import Grid

    if name and (found := _study_or_search(name)):
        path, is_search = found
        if sets and is_search:
            raise InputError(f"{name} is a search; change its base under its key set")
        if sets:
            dry_run = command_line("sweep", name, "--dry-run", *(f"--set={each}" for each in sets))
            raise InputError(f"{name} is a study; see what --set makes of it with: {dry_run}")
        (reacher.plan_search if is_search else reacher.plan_study)(path)
        show(read_text(path, MAX_CHARACTERS).rstrip() + "\n")
        return
    if name or sets:
        show(reacher.config_yaml(reacher.load_config(name or "reach", sets), explain=True))
        return
    lists = {kind: reacher.shipped_configs(folder) for folder, (kind, _) in KINDS.items()}
    grids = (Grid([k, "what it is"], [*map(list, v.items())], labels=2) for k, v in lists.items())
    show("\n".join(grid.text() for grid in grids))


def _study_or_search(name: str) -> tuple[Path, bool] | None:
    """Its file, and whether it is a search. A shipped config comes before others of its name."""
    from reacher.config.documents import KINDS, locate, read_mapping
    from reacher.config.schema import SECTIONS
    from reacher.config.values import folded_keys

    path = next(filter(None, (locate(name, folder) for folder in KINDS)), None)
    if path is None or not path.is_file():  # A pipe can be read only once.
        return None
    keys = folded_keys(read_mapping(path)).keys()
    if not keys or {key.partition(".")[0] for key in keys} & {"extends", "seed", *SECTIONS}:
        return None
    from reacher.study.schema import StudyFile  # Slow to import, so only once it is no config.

    return (path, "ranges" in keys) if keys & {"ranges", *StudyFile.model_fields} else None
