"""`tune`: run the trials that a search's folder still lacks, and then test the winner."""

import contextlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from reacher import parts
from reacher.config.documents import SEARCHES, find_document
from reacher.config.loading import differences
from reacher.errors import InputError, Interrupted, ReacherError
from reacher.evaluation.scoring import OnProgress
from reacher.files import PathLike, require_writable
from reacher.runs import RUNS
from reacher.runs.writer import is_vacant, locked
from reacher.sim.streams import Purpose
from reacher.study.cell import CELL_FILE
from reacher.study.executors import Executor, Pending, open_executor
from reacher.study.variants import Cell
from reacher.study.worker import Job, Outcome
from reacher.training.checking import try_plugins
from reacher.tuning.advisor import Advisor, require_optuna
from reacher.tuning.folder import (
    BASE,
    SCRIPTED,
    SEARCH_FILE,
    Attempt,
    Search,
    SearchRecord,
    open_search,
)
from reacher.tuning.schema import MAX_TRIALS
from reacher.tuning.scoring import Score, score_seed
from reacher.tuning.space import Space, plan_search


def tune(
    search: PathLike,
    *,
    out: PathLike | None = None,
    trials: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: OnProgress | None = None,
) -> Search:
    """Search for better settings, and measure the winner beside the base on fresh seeds.

    Args:
        search: A YAML path, or a shipped search's name.
        out: Its folder. None: `runs/<search name>-search`. A search that is there goes on.
        trials: How many in all, with those that the folder holds. None: as the file says.
        workers: Local processes. None: one for each core.
        scheduler: The address of a Dask scheduler, whose workers then run the trials.
    """
    require_optuna()
    if trials is not None and not 1 <= trials <= MAX_TRIALS:
        raise InputError(f"--trials must be from 1 to {MAX_TRIALS:,}, not {trials}")
    space = plan_search(search)
    path = RUNS / f"{find_document(search, SEARCHES).stem}-search" if out is None else Path(out)
    _opened(path, space)  # So that a refusal writes nothing.
    try_plugins(space.base)
    with open_executor(workers, scheduler) as executor, locked(path):
        folder = _opened(path, space)
        runner = _Runner(folder, executor, trials or space.file.trials, on_progress)
        try:
            runner.run_trials()
            runner.run_finalists()
            runner.run_final_test()
        except KeyboardInterrupt:
            raise Interrupted(
                "stopped; finished trials are kept, and the same command goes on"
            ) from None
        finally:
            folder.write_outputs()
    return folder


def _opened(path: Path, space: Space) -> Search:
    if (path / SEARCH_FILE).exists():
        record = open_search(path).record
        _require_same(record, space, path)
        record.file, record.base = space.file, space.base
    elif is_vacant(path):
        used = parts.origins({part for config in space.probes() for part in config.parts})
        record = SearchRecord(file=space.file, base=space.base, plugins=used)
    else:
        raise InputError(f"{path} exists and is not a search; choose another --out")
    require_writable(path / SEARCH_FILE)
    return Search(path, record)


def _require_same(stored: SearchRecord, space: Space, path: Path) -> None:
    for change in parts.changed_plugins(stored.plugins, path):
        raise InputError(f"{change} began; restore it, or choose another --out")
    changes = list(differences(stored.base, space.base).values()) + [
        f"{key} has changed"
        for key in ("ranges", "seeds", "objective", "test")
        if getattr(stored.file, key) != getattr(space.file, key)
    ]
    if changes:
        raise InputError(
            f"{path} holds another search ({'; '.join(changes)}); choose another --out"
        )


class _Runner:
    def __init__(
        self, search: Search, executor: Executor, trials: int, on_progress: OnProgress | None
    ) -> None:
        self._search, self._executor, self._record = search, executor, search.record
        self._trials = max(trials, len(search.record.trials))
        self._on_progress: Callable[[int, int], None] = on_progress or (lambda *_: None)
        self._plugins = parts.pack()

    def run_trials(self) -> None:
        """A trial's seeds run one after another, so that a weak one can end early."""
        trials, advisor = self._record.trials, Advisor(self._search)
        waiting = [trial for trial in trials if trial.status == "running"]
        pending = Pending[Attempt](self._executor)
        while True:
            while len(pending) < self._executor.slots() and (waiting or len(trials) < self._trials):
                if not waiting:
                    trials.append(advisor.propose())
                self._start(waiting.pop(0) if waiting else trials[-1], pending, advisor)
            self._search.save()
            self._on_progress(sum(t.status != "running" for t in trials), self._trials)
            if not pending:
                return
            trial, outcome = pending.take()
            self._judge(trial, _score(outcome, None), advisor)
            self._search.save()
            if trial.status == "running":
                waiting.append(trial)
            else:
                self._search.write_outputs()

    def _start(self, trial: Attempt, pending: Pending[Attempt], advisor: Advisor) -> None:
        try:
            job = self._seed_of(trial, len(trial.scores))
        except InputError as error:  # Keys that are each valid may not go together.
            self._judge(trial, Score(seed=None, error=str(error)), advisor)
        else:
            pending.add(trial, job)

    def _seed_of(self, trial: Attempt, place: int) -> Job:
        space, seed = self._search.space, self._record.file.trial_seed(trial.number, place)
        cell = space.cell(space.config(trial.point), seed, final=False)
        return self._job(cell, Purpose.VALIDATION)

    def _judge(self, trial: Attempt, score: Score, advisor: Advisor) -> None:
        if score.error:
            trial.status, trial.error = "failed", score.error
        else:
            trial.scores.append(score)
            weak = advisor.gives_up(trial)
            if len(trial.scores) == self._record.file.seeds:
                trial.status = "complete"
            elif weak:
                trial.status = "pruned"
        if trial.status != "running":
            advisor.end(trial)

    def run_finalists(self) -> None:
        """One that fails now gives its place to the next."""
        file, pending = self._record.file, Pending[Attempt](self._executor)
        while True:
            for trial in self._search.finalists:
                done = {score.seed for score in trial.scores}
                for place in range(file.seeds, 2 * file.seeds):
                    if file.trial_seed(trial.number, place) not in done:
                        pending.add(trial, self._seed_of(trial, place))
            if not pending:
                return
            while pending:
                trial, outcome = pending.take()
                if (score := _score(outcome, None)).error:
                    trial.status, trial.error = "failed", score.error
                else:
                    trial.scores = sorted([*trial.scores, score], key=lambda s: s.seed or 0)
                self._search.save()

    def run_final_test(self) -> None:
        space, winner, tests = self._search.space, self._search.winner, self._record.tests
        if not winner:
            raise ReacherError(f"every trial failed; the last: {self._record.trials[-1].error}")
        configs = {BASE: space.base, winner.name: space.config(winner.point)}
        cells = [
            (name, space.cell(config, seed, final=True))
            for name, config in configs.items()
            for seed in self._record.file.test.seeds
        ]
        with contextlib.suppress(InputError):  # The task may have no script.
            cells.append((SCRIPTED, space.cell(None, 0, final=True)))
        pending = Pending[tuple[str, int | None]](self._executor)
        for name, cell in cells:
            if not any(s.seed == cell.seed and not s.error for s in tests.get(name, [])):
                pending.add((name, cell.seed), self._job(cell, Purpose.TESTING))
        while pending:
            (name, seed), outcome = pending.take()
            others = [score for score in tests.get(name, []) if score.seed != seed]
            tests[name] = sorted([*others, _score(outcome, seed)], key=lambda s: s.seed or 0)
            self._search.save()

    def _job(self, cell: Cell, purpose: Purpose) -> Job:
        score = partial(score_seed, purpose, self._search.target)
        return Job(cell.model_dump_json(), self._plugins, 1, sys.argv, {}, None, score)


def _score(outcome: Outcome, seed: int | None) -> Score:
    if outcome.failure:
        return Score(seed=seed, error=outcome.failure)
    return Score.model_validate_json(outcome.files[CELL_FILE])
