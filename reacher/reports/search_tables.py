"""A search's result, its winner and its trials, as grids."""

from collections import Counter
from statistics import median

from reacher.config.keys import setting
from reacher.config.loading import as_yaml
from reacher.reports.comparisons import difference_text, p_text
from reacher.reports.grid import MISSING, Grid, percent, with_interval
from reacher.study.statistics import difference, mean
from reacher.tuning.folder import BASE, SCRIPTED, Search
from reacher.tuning.scoring import Score


def _score_text(search: Search, score: float | None) -> str:
    return f"{score:,.0f}" if search.target and score is not None else percent(score)


def _plain(value: object) -> str:
    return str(value) if isinstance(value, float) else as_yaml(value)


def _steps_cells(scores: list[Score], target: float) -> list[str]:
    steps = [(s.steps or 0) if s.reaches(target) else float("inf") for s in scores]
    middle, *each = (f"{n:,.0f}" if n < float("inf") else "never" for n in (median(steps), *steps))
    return [middle, " ".join(each)]


def headline_grid(search: Search) -> Grid | None:
    """None until the winner has had its test."""
    file, tests, winner, target = (
        search.record.file,
        search.record.tests,
        search.winner,
        search.target,
    )
    names = [BASE, winner.name] if winner else []
    if not names or any(len(tests.get(name, [])) < len(file.test.seeds) for name in names):
        return None
    measure, rows = file.objective.measure, []
    shares = {name: [score.success for score in scores] for name, scores in tests.items()}
    for name in (*names, *{SCRIPTED} & tests.keys()):
        row = [f"best ({name})" if name == names[1] else name, with_interval(*mean(shares[name]))]
        if name == SCRIPTED:
            row += [MISSING] * (2 if target else 1)
        elif target:
            row += _steps_cells(tests[name], target)
        else:
            row.append(" ".join(map(percent, shares[name])))
        rows.append(row)
    regions = next((list(s.by_region) for own in tests.values() for s in own if s.by_region), [])
    notes = [
        f"{len(file.test.seeds)} fresh seeds and {file.test.episodes:,} test goals a region, in "
        f"{', '.join(regions)}. No trial saw either. Brackets: bootstrap 95% interval over seeds."
    ]
    if target:
        notes.append(f"Each seed trained until it first got to {100 * target:g}% {measure}.")
    elif (found := difference(shares[names[1]], shares[BASE])).p_value is not None:
        notes.append(
            f"Best less base: {difference_text(found.value, found.interval)} points (Welch's 95% "
            f"interval), p {p_text(found.p_value)} by a permutation test."
        )
    notes += [
        f"{name}, seed {score.seed}, failed and counts as no success: {score.error}"
        for name, scores in tests.items()
        for score in scores
        if score.error
    ]
    if earlier := [name for name in tests if name not in (*names, SCRIPTED)]:
        notes.append(f"Earlier winners that had this test too: {', '.join(earlier)}.")
    header = ["config", f"{measure} %", *["median steps"] * bool(target), "each seed"]
    return Grid(header, rows, notes)


def winner_grid(search: Search) -> Grid | None:
    if not (winner := search.winner):
        return None
    rows = [
        [key, _plain(setting(search.record.base, key)), str(value)]
        for key, value in search.space.shown(winner.point).items()
    ]
    counts = Counter(trial.status for trial in search.record.trials)
    note = (
        f"Trials: {', '.join(f'{n:,} {status}' for status, n in sorted(counts.items()))}. "
        "They were scored on validation goals, which flatter the winner."
    )
    return Grid(["key", BASE, winner.name], rows, [note])


def trials_grid(search: Search) -> Grid:
    keys = list(search.record.file.ranges)
    rows = [
        [str(row["trial"]), row["status"], _score_text(search, row["score"]), str(row["seeds"])]
        + [str(row[key]) for key in keys]
        for row in search.trials
    ]
    notes = [f"Trial {row['trial']}: {row['error']}" for row in search.trials if row["error"]]
    return Grid(["trial", "status", "score", "seeds", *keys], rows, notes, labels=2)
