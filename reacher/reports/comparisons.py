"""What `compare` prints."""

from collections.abc import Sequence
from typing import Any

from reacher.evaluation.results import Evaluation
from reacher.reports.grid import MISSING, Grid, percent
from reacher.reports.tables import demonstration_notes, settings_note

Summary = dict[str, Any]
SHOWN_GOALS = 10


def difference_text(value: float, interval: Sequence[float] | None) -> str:
    """In points of percentage."""
    middle, *ends = (f"{100 * x:+.1f}" if x else "0.0" for x in (value, *(interval or ())))
    return f"{middle} [{', '.join(ends)}]" if ends else middle


def p_text(p_value: float | None) -> str:
    if p_value is None:
        return MISSING
    return "< 0.0001" if p_value < 1e-4 else f"{p_value:.2g}"


def _verdict(found: Summary) -> list[str]:
    return [difference_text(found["difference"], found["interval"]), p_text(found["p_value"])]


def policies_text(summaries: Sequence[Summary], results: Sequence[Evaluation]) -> str:
    """`results`: the baseline's first, and then the others'."""
    first, trial = summaries[0], results[0].trial
    rows = [
        [
            *(s["policy"], s["region"], percent(s["held"]), percent(s["baseline_held"])),
            *_verdict(s),
            *(f"{s[key]:,}" for key in ("only_policy", "only_baseline")),
        ]
        for s in summaries
    ]
    header = ["policy", "region", "held %", "baseline %", "difference [95%]", "p"]
    notes = [
        f"Baseline: {first['baseline']}. All played the same {trial.episodes:,} episodes a region. "
        "p: McNemar's exact test.",
        settings_note(results[0].settings, trial.task.env),
        *{
            f"{each.policy}: {note}": 0
            for each in results
            for note in demonstration_notes(each.demonstrations)
        },
        "This compares policies, not the recipes that made them: another seed may reverse it. "
        "For recipes, sweep a study and compare that.",
    ]
    grids = [Grid([*header, "only it held", "only baseline"], rows, notes, labels=2)]
    return "\n".join(grid.text() for grid in (*grids, *filter(None, map(_goals_grid, summaries))))


def _goals_grid(found: Summary) -> Grid | None:
    if not (goals := found["disagreements"]):
        return None
    axes = [key for key in goals[0] if key not in ("episode", "held_by")]
    rows = [
        [goal["held_by"], str(goal["episode"]), *(f"{goal[axis]:.3f}" for axis in axes)]
        for goal in goals[:SHOWN_GOALS]
    ]
    cut = [f"The first {SHOWN_GOALS} of {len(goals):,}; --out FILE.csv has them all."]
    header = [f"in {found['region']}, held only by", "episode", *axes]
    return Grid(header, rows, cut if len(goals) > SHOWN_GOALS else [])


def variants_text(summaries: Sequence[Summary]) -> str:
    first, measure = summaries[0], summaries[0]["measure"]
    parts = [k for k in ("test", "region", "anchor") if len({s[k] for s in summaries}) > 1]
    rows = [
        [
            s["variant"],
            ", ".join(s[part] for part in parts or ["region"]),
            f"{s['seeds']}, {s['baseline_seeds']}",
            *(percent(s[key]) for key in (measure, f"baseline_{measure}")),
            *_verdict(s),
        ]
        for s in summaries
    ]
    notes = [
        f"Baseline: {first['baseline']}. This compares recipes, and the seeds are the sample: "
        "Welch's interval, and a permutation test. No p is corrected for the others."
    ]
    if any(s["p_value"] is None for s in summaries):
        notes.append("An interval and a test take two seeds of each trained variant.")
    if any(1 < s[key] < 4 for s in summaries for key in ("seeds", "baseline_seeds")):
        notes.append("With three seeds against three, no p can be under 0.1.")
    if not all(s["exact"] for s in summaries):
        notes.append("With so many seeds, p rests on a random sample of the permutations.")
    if any(s["missing_seeds"] for s in summaries):
        notes.append("Seeds that failed or are not finished are left out.")
    header = ["variant", "test", "seeds", f"{measure} %", "baseline %", "difference [95%]", "p"]
    return Grid(header, rows, notes, labels=2).text()
