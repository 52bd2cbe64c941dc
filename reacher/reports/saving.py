"""Writes evaluations and Table I to the kind of file that the name's suffix asks for."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from reacher.evaluation.results import Evaluation
from reacher.evaluation.subjects import settings_text
from reacher.files import Output, replacing, write_atomically, write_csv
from reacher.paper.table import PaperTable
from reacher.reports.tables import paper_grid

TABLE_SUFFIXES = (".csv", ".json", ".md", ".tex", ".txt")


def as_json(rows: list[dict[str, Any]]) -> str:
    return json.dumps(rows, indent=2, allow_nan=False) + "\n"


def save_episodes(evaluations: Sequence[Evaluation], path: Output) -> None:
    write_csv(path, (row for evaluation in evaluations for row in evaluation.rows()))


def save_trajectories(evaluations: Sequence[Evaluation], path: Output) -> None:
    """One entry for each episode, in the order of the rows that `save_episodes` writes."""
    parts = [
        each.trajectories
        | {name: each.columns[name] for name in ("goal", "steps")}
        | {"region": np.full(each.trial.episodes, each.region)}
        | {"settings": np.full(each.trial.episodes, settings_text(each.settings))}
        | {"demonstrations": np.full(each.trial.episodes, each.demonstrations)}
        for each in evaluations
    ]
    arrays: Any = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    with replacing(path) as file:
        np.savez(file, **arrays)


def save_table(table: PaperTable, path: Output) -> None:
    suffix, grid = path.asked.suffix.lower(), paper_grid(table)
    if suffix == ".csv":
        write_csv(path, map(_flat_row, table.rows))
    elif suffix == ".json":
        write_atomically(path, as_json(table.rows))
    else:
        write_atomically(
            path, {".md": grid.markdown, ".tex": grid.latex, ".txt": grid.text}[suffix]()
        )


def _flat_row(row: dict[str, Any]) -> dict[str, Any]:
    plain = {key: value for key, value in row.items() if not isinstance(value, dict)}
    plain["settings"] = settings_text(row["settings"])
    hits = row["runs"] | (row["columns"] if len(row["columns"]) > 1 else {})
    return plain | {f"hit of {name}": hit for name, hit in hits.items()}
