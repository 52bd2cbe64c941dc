"""Optuna, which proposes and prunes. It is told the search anew at each start, and stores nothing.

Its own storages do not suit a kill: a journal keeps a stale lock or half a line, and SQLite does
not work on the network disks of clusters.
"""

import importlib.util
import warnings
from typing import Any

from reacher.errors import InputError
from reacher.tuning.folder import FINALISTS, Attempt, Search
from reacher.tuning.scoring import Score

RANDOM_TRIALS = 8
"""So many are drawn at random, before the sampler learns from them."""
UNPRUNED_TRIALS = 4
DIGITS = 3
GOOD_SHARE = 0.25
"""A key's importance is how much it sets this share of the best trials apart from the rest."""


def require_optuna() -> None:
    if not importlib.util.find_spec("optuna"):
        raise InputError("a search needs an extra: pip install '.[tune]'")


class Advisor:
    def __init__(self, search: Search) -> None:
        import optuna

        self._search, self._distributions = search, _distributions(search)
        trials = search.record.trials
        self._study = _new_study(
            search,
            # Another seed at each start, or its random trials would be drawn again.
            sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=len(trials)),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=UNPRUNED_TRIALS),
        )
        self._running: dict[int, Any] = {}
        for trial in trials:
            self._begin(trial)
            for count in range(1, min(len(trial.scores), search.record.file.seeds) + 1):
                self._report(trial, count)
            if trial.status != "running":
                self.end(trial)

    def propose(self) -> Attempt:
        """The base comes first, if it lies within the ranges."""
        number = len(self._search.record.trials) + 1
        if number == 1 and (base := self._search.space.base_point()):
            self._begin(trial := Attempt(number=number, point=dict(base)))
            return trial
        own = self._study.ask(self._distributions)
        point = {key: self._rounded(key, own.params[key]) for key in self._distributions}
        trial = Attempt(number=number, point=point)
        self._running[trial.number] = own
        return trial

    def gives_up(self, trial: Attempt) -> bool:
        """Call it after each seed."""
        self._report(trial, len(trial.scores))
        return self._running[trial.number].should_prune() or not self._can_be_a_finalist(trial)

    def end(self, trial: Attempt) -> None:
        """A failed trial counts as pruned, so that the sampler learns to keep away from it."""
        from optuna.trial import TrialState

        own = self._running.pop(trial.number)
        if trial.status == "complete":
            self._study.tell(own, self._search.value(trial.scores))
        else:
            self._study.tell(own, state=TrialState.PRUNED)

    def _can_be_a_finalist(self, trial: Attempt) -> bool:
        """If its other seeds were perfect. The median alone would keep all while most score 0."""
        search, seeds = self._search, self._search.record.file.seeds
        if len(finalists := search.finalists) < FINALISTS:
            return True
        perfect = [Score(seed=None, by_region={"": 1}, steps=0)] * (seeds - len(trial.scores))
        gap = search.value([*trial.scores, *perfect]) - search.value(finalists[-1].scores[:seeds])
        return gap <= 1e-9 if search.target else gap >= -1e-9

    def _begin(self, trial: Attempt) -> None:
        self._study.enqueue_trial(trial.point)
        self._running[trial.number] = self._study.ask(self._distributions)

    def _report(self, trial: Attempt, seeds: int) -> None:
        self._running[trial.number].report(self._search.value(trial.scores[:seeds]), seeds)

    def _rounded(self, key: str, pick: int | float) -> int | float:
        """So that best.yaml can be read and quoted."""
        if isinstance(pick, int):
            return pick
        span = self._distributions[key]
        rounded = float(f"{pick:.{DIGITS}g}")
        near = abs(rounded - pick) < 0.01 * (span.high - span.low)
        return rounded if near and span.low <= rounded <= span.high else pick


def importances(search: Search) -> dict[str, float]:
    """PED-ANOVA, as shares that sum to 1. Empty if the trials' scores say nothing."""
    require_optuna()
    import optuna

    scored = [(t, value) for t in search.record.trials if (value := search.score(t)) is not None]
    if len(scored) < RANDOM_TRIALS or len({value for _, value in scored}) < 2:
        return {}
    study, distributions = _new_study(search), _distributions(search)
    study.add_trials(
        optuna.trial.create_trial(params=trial.point, distributions=distributions, value=value)
        for trial, value in scored
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It calls the evaluator experimental, and warns of ties.
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=GOOD_SHARE)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)


def _new_study(search: Search, **options: Any) -> Any:
    import optuna

    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(direction="minimize" if search.target else "maximize", **options)
    finally:
        optuna.logging.set_verbosity(before)


def _distributions(search: Search) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    found: dict[str, Any] = {}
    for key, own in search.record.file.ranges.items():
        if own.low is None or own.high is None:
            found[key] = CategoricalDistribution(range(len(own.choices)))
        elif search.space.is_whole(key):
            found[key] = IntDistribution(int(own.low), int(own.high), log=own.log)
        else:
            found[key] = FloatDistribution(own.low, own.high, log=own.log)
    return found
