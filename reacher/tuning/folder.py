"""A search's folder: the one file that it goes on from, and what follows from that file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel

from reacher import parts
from reacher.config import Config, config_yaml
from reacher.files import PathLike, write_atomically, write_csv
from reacher.runs.folder import FORMAT, read_record
from reacher.tuning.schema import SearchFile
from reacher.tuning.scoring import Score
from reacher.tuning.space import Space

SEARCH_FILE = "search.json"
BEST = "best.yaml"
TRIALS = "trials.csv"
TEST = "test.csv"
FINALISTS = 3
BASE, SCRIPTED = "base", "scripted"


class Attempt(BaseModel):
    """A trial: one point of the ranges, on as many seeds as it has earned."""

    number: int
    point: dict[str, int | float]
    status: Literal["running", "complete", "pruned", "failed"] = "running"
    scores: list[Score] = []
    error: str | None = None

    @property
    def name(self) -> str:
        return f"trial {self.number}"

    def mean(self, field: str) -> float | None:
        values = [getattr(score, field) for score in self.scores]
        return round(fmean(values), 6) if values and None not in values else None


class _Header(BaseModel):
    format: int = FORMAT
    plugins: dict[str, parts.Origin] = {}


class SearchRecord(_Header):
    """The content of search.json."""

    file: SearchFile
    base: Config
    trials: list[Attempt] = []
    tests: dict[str, list[Score]] = {}
    """On fresh seeds and the test goals: the base, `scripted`, and each trial that has won."""


@dataclass(frozen=True)
class Search:
    """A search's folder, finished or not."""

    path: Path
    record: SearchRecord

    @cached_property
    def space(self) -> Space:
        return Space(self.record.file, self.record.base)

    @property
    def target(self) -> float | None:
        """The success that it seeks the fewest steps to. None: it seeks the most success."""
        return self.record.file.objective.steps_to

    def value(self, scores: list[Score]) -> float:
        """The objective. A seed that never gets there counts as slower than any that does."""
        if not (target := self.target):
            return fmean(score.success for score in scores)
        most = self.space.most_steps
        return fmean(
            (s.steps or 0) if s.reaches(target) else most * (3 - s.success / target) for s in scores
        )

    def score(self, trial: Attempt) -> float | None:
        """Over the seeds that it has had. None if it failed."""
        return round(self.value(trial.scores), 6) if trial.scores and not trial.error else None

    @property
    def finalists(self) -> list[Attempt]:
        """The best complete trials. They get as many seeds again, since some were only lucky."""
        seeds = self.record.file.seeds
        complete = (trial for trial in self.record.trials if trial.status == "complete")
        return sorted(complete, key=lambda trial: self._rank(trial.scores[:seeds]))[:FINALISTS]

    @property
    def winner(self) -> Attempt | None:
        """The best finalist so far, by validation goals alone."""
        return min(self.finalists, key=lambda trial: self._rank(trial.scores), default=None)

    def _rank(self, scores: list[Score]) -> tuple[float, float]:
        """Of equals, the one that ends nearest its goals comes first."""
        error = fmean(score.final_error or 0 for score in scores)
        return round((1 if self.target else -1) * self.value(scores), 9), error

    @property
    def trials(self) -> list[dict[str, Any]]:
        """The rows of trials.csv."""
        return [
            {
                "trial": trial.number,
                "status": trial.status,
                **self.space.shown(trial.point),
                "score": self.score(trial),
                "seeds": len(trial.scores),
                **{key: trial.mean(key) for key in ("success", "final_error", "steps", "seconds")},
                "error": trial.error,
            }
            for trial in self.record.trials
        ]

    @property
    def tests(self) -> list[dict[str, Any]]:
        """The rows of test.csv."""
        return [
            {"config": name, "seed": score.seed, "success": score.success}
            | {f"success_{region}": share for region, share in score.by_region.items()}
            | score.model_dump(include={"final_error", "steps", "seconds", "error"})
            for name, scores in self.record.tests.items()
            for score in scores
        ]

    def save(self) -> None:
        write_atomically(self.path / SEARCH_FILE, self.record.model_dump_json() + "\n")

    def write_outputs(self) -> None:
        for name, rows in ((TRIALS, self.trials), (TEST, self.tests)):
            if rows:
                write_csv(self.path / name, rows, {key: 0 for row in rows for key in row})
        if winner := self.winner:
            config = config_yaml(self.space.config(winner.point))
            write_atomically(
                self.path / BEST, f"# The winner of a search: {winner.name}.\n{config}"
            )


def open_search(path: PathLike) -> Search:
    """Open the folder that `tune` wrote, whether it is finished or not."""
    file = Path(path) / SEARCH_FILE
    parts.changed_plugins(read_record(file, _Header).plugins, path)  # Its settings are theirs.
    return Search(Path(path), read_record(file, SearchRecord))
