"""The commands that score policies: eval, compare and table."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import reacher
from reacher.cli.console import all_named, named_or_newest, progress, show, tell
from reacher.cli.options import (
    Anchor,
    At,
    Columns,
    Force,
    Json,
    Offset,
    PathFile,
    PolicyName,
    Rate,
    Sets,
    TestSeed,
    Threads,
    Unit,
    out_option,
    whole_option,
)
from reacher.files import output_path, write_csv


def evaluate(
    run: PolicyName = None,
    at: At = None,
    region: Annotated[
        list[str] | None,
        Option(metavar="R", help="Widths in metres, as 0.6x1.1x0.6. Repeatable. Default: its own."),
    ] = None,
    anchor: Anchor = None,
    centre: Annotated[
        str | None, Option(metavar="X,Y,Z", help="The region's centre, in place of an anchor.")
    ] = None,
    goals: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV of x, y and z in metres, to score.")
    ] = None,
    path: PathFile = None,
    rate: Rate = None,
    columns: Columns = None,
    unit: Unit = None,
    offset: Offset = None,
    episodes: Annotated[int | None, whole_option("For each region. Default: 1000.")] = None,
    seed: TestSeed = 0,
    until_hit: Annotated[bool, Option("--until-hit", help="End episodes at the hit.")] = False,
    sets: Sets = None,
    json: Json = False,
    out: Annotated[Path | None, out_option("FILE", "Write a CSV row for each episode.")] = None,
    trajectories: Annotated[
        Path | None, Option(metavar="FILE", help="Write every step's state and action as .npz.")
    ] = None,
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Score a policy in goal regions, or on your own goals."""
    from reacher.reports.saving import as_json, save_episodes, save_trajectories
    from reacher.reports.tables import evaluation_text, goal_notes

    asked = ((out, ".csv", save_episodes), (trajectories, ".npz", save_trajectories))
    outputs = [(output_path(name, [suffix], force), save) for name, suffix, save in asked if name]
    run = named_or_newest(run, at)
    with progress("episodes") as on_progress:
        results = reacher.evaluate(
            run,
            region or (),
            anchor=anchor,
            centre=centre,
            goals=goals,
            path=path,
            rate=rate,
            columns=columns,
            unit=unit,
            offset=offset,
            episodes=episodes,
            seed=seed,
            until_hit=until_hit,
            overrides=sets,
            trajectories=trajectories is not None,
            threads=threads,
            on_progress=on_progress,
        )
    for output, save in outputs:
        save(results, output)
        tell(f"Wrote {output}")
    if json and (goals or path):
        tell("\n".join(goal_notes(results[0])))
    show(as_json([each.summary() for each in results]) if json else evaluation_text(results))
    for output, _ in outputs:
        output.require_as_asked()


def compare(
    runs: Annotated[
        list[str],
        Argument(
            metavar="RUN RUN...",
            help="Runs, scripted or random. Or a study, and any of its variants. "
            "The first is the baseline.",
        ),
    ],
    region: Annotated[
        list[str] | None, Option(metavar="R", help="Repeatable. Default: the first run's own.")
    ] = None,
    episodes: Annotated[int | None, whole_option("For each region. Default: 1000.")] = None,
    seed: Annotated[int | None, whole_option("Picks the test goals. Default: 0.")] = None,
    at: At = None,
    sets: Sets = None,
    json: Json = False,
    out: Annotated[
        Path | None, out_option("FILE", "Write the goals that they disagree on as CSV.")
    ] = None,
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Test whether policies, or a study's variants, differ."""
    from reacher.reports.comparisons import policies_text, variants_text
    from reacher.reports.saving import as_json

    path = output_path(out, [".csv"], force) if out else None
    with progress("episodes") as on_progress:
        found: list[Any] = reacher.compare(
            all_named(runs, at),
            region or (),
            episodes=episodes,
            seed=seed,
            overrides=sets,
            threads=threads,
            on_progress=on_progress,
        )
    summaries = [each.summary() for each in found]
    if path:
        write_csv(path, (row for each in found for row in each.rows()), found[0].columns)
        tell(f"Wrote {path}")
    if json:
        show(as_json(summaries))
    elif "variant" in summaries[0]:
        show(variants_text(summaries))
    else:
        show(policies_text(summaries, [found[0].baseline, *(each.other for each in found)]))
    if path:
        path.require_as_asked()


def table(
    runs: Annotated[
        list[str] | None,
        Argument(
            metavar="[RUN]...", help="Runs, a study, scripted or random. Default: the newest."
        ),
    ] = None,
    episodes: Annotated[int | None, whole_option("For each row. Default: the paper's.")] = None,
    at: At = None,
    anchor: Anchor = None,
    seed: TestSeed = 0,
    sets: Sets = None,
    scripted: Annotated[
        bool | None, Option(help="Add the scripted controller. Default: if goals are buried.")
    ] = None,
    json: Json = False,
    out: Annotated[Path | None, out_option("FILE", "Also write .csv, .json, .md or .tex.")] = None,
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Measure the paper's Table I, beside its figures."""
    from reacher.reports.saving import TABLE_SUFFIXES, as_json, save_table
    from reacher.reports.tables import paper_grid

    path = output_path(out, TABLE_SUFFIXES, force) if out else None
    runs = all_named(runs or [], at)
    with progress("episodes") as on_progress:
        result = reacher.table(
            runs,
            episodes=episodes,
            anchor=anchor,
            seed=seed,
            overrides=sets,
            scripted=scripted,
            threads=threads,
            on_progress=on_progress,
        )
    if path:
        save_table(result, path)
        tell(f"Wrote {path}")
    show(as_json(result.rows) if json else paper_grid(result).text())
    if path:
        path.require_as_asked()
