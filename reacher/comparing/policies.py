"""Two policies on the same episodes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from reacher.config import Overrides, parse_overrides
from reacher.config.keys import build_section, plain
from reacher.config.loading import as_yaml
from reacher.errors import InputError
from reacher.evaluation.episodes import Trial
from reacher.evaluation.results import Z_95, Evaluation
from reacher.evaluation.scoring import DEFAULT_EPISODES, OnProgress, run_trials
from reacher.evaluation.subjects import (
    PLACEMENT_KEYS,
    Evaluable,
    Subject,
    as_subject,
    settings_to_match,
    yardstick_env,
)
from reacher.region import Region
from reacher.sim.streams import Purpose, Stream


def paired_interval(gained: int, lost: int, episodes: int) -> list[float]:
    """Bonett and Price's 95% interval of a difference of paired shares."""
    count = episodes + 2
    difference = (gained - lost) / count
    half = Z_95 * math.sqrt(((gained + lost + 2) / count - difference**2) / count)
    return [max(-1.0, difference - half), min(1.0, difference + half)]


@dataclass(frozen=True)
class PolicyComparison:
    """A policy against the baseline, in one region."""

    baseline: Evaluation
    other: Evaluation

    @property
    def _gains(self) -> np.ndarray:
        """For each episode: 1 if only the other held it, -1 if only the baseline did."""
        return self.other.columns["held"].astype(int) - self.baseline.columns["held"]

    def summary(self) -> dict[str, Any]:
        """What `reacher compare --json` prints for it."""
        from scipy.stats import binomtest

        gains, trial = self._gains, self.baseline.trial
        gained, lost = int((gains > 0).sum()), int((gains < 0).sum())
        return {
            "policy": self.other.policy,
            "baseline": self.baseline.policy,
            "region": self.baseline.region,
            "seed": trial.stream.seed,
            "episodes": trial.episodes,
            "held": self.other.held,
            "baseline_held": self.baseline.held,
            "difference": (gained - lost) / trial.episodes,
            "interval": paired_interval(gained, lost, trial.episodes),
            "p_value": float(binomtest(gained, gained + lost).pvalue) if gained + lost else 1.0,
            "only_policy": gained,
            "only_baseline": lost,
            "settings": self.other.settings,
            "baseline_settings": self.baseline.settings,
            "disagreements": list(self.disagreements()),
        }

    def disagreements(self) -> Iterator[dict[str, Any]]:
        """The episodes that just one of the two held."""
        gains, goals = self._gains, self.baseline.columns["goal"]
        for episode in np.flatnonzero(gains).tolist():
            yield {
                "episode": episode,
                **dict(zip((*"xyz", "heading"), goals[episode].tolist(), strict=False)),
                "held_by": (self.other if gains[episode] > 0 else self.baseline).policy,
            }

    @property
    def columns(self) -> list[str]:
        """Those of `rows`, which may have none."""
        goal = (*"xyz", "heading")[: self.baseline.columns["goal"].shape[1]]
        return ["policy", "baseline", "region", "episode", *goal, "held_by"]

    def rows(self) -> Iterator[dict[str, Any]]:
        """What `reacher compare --out` writes."""
        names = {"policy": self.other.policy, "baseline": self.baseline.policy}
        return (names | {"region": self.baseline.region} | row for row in self.disagreements())


def compare_policies(
    policies: Sequence[Evaluable],
    regions: Sequence[str | Region],
    episodes: int | None,
    seed: int,
    overrides: Overrides | None,
    threads: int | None,
    on_progress: OnProgress | None,
) -> list[PolicyComparison]:
    if len(policies) < 2:
        raise InputError("compare takes two or more runs, or a study")
    subjects = _in_one_place(list(map(as_subject, policies)))
    count = DEFAULT_EPISODES if episodes is None else episodes
    jobs, stream = [], Stream(Purpose.TESTING, seed)
    for region in regions if regions else (None,):
        settings = parse_overrides(overrides, **{"env.region": region})
        trials = [(each, Trial(each.task(settings), stream, count)) for each in subjects]
        _require_one_test(trials)
        jobs += trials
    results, width = run_trials(jobs, threads, on_progress), len(subjects)
    return [
        PolicyComparison(baseline, other)
        for place in range(1, width)
        for baseline, other in zip(results[::width], results[place::width], strict=True)
    ]


def _in_one_place(subjects: list[Subject]) -> list[Subject]:
    """All take the first run's region. What is not a run takes its other settings too."""
    env = next((each for each in subjects if each.run), subjects[0]).env
    own = plain("env", env)
    place = {key: own[key] for key in PLACEMENT_KEYS}

    def placed(subject: Subject) -> Subject:
        if not subject.run:
            return replace(subject, env=yardstick_env(env) if subject.yardstick else env)
        if subject.env.task != env.task:
            raise InputError(
                f"{subject.name} does the task {subject.env.task} and the first run {env.task}, "
                "so they share no episodes"
            )
        return replace(subject, env=build_section("env", place, subject.env))

    return list(map(placed, subjects))


def _require_one_test(trials: list[tuple[Subject, Trial]]) -> None:
    (first, leading), *others = trials
    for subject, trial in others:
        for key, value in settings_to_match(trial.task.env, leading.task.env).items():
            own = plain("env", trial.task.env)[key]
            raise InputError(
                f"{first.name} has {key} {as_yaml(value):.60} and {subject.name} "
                f"{as_yaml(own):.60}, so their episodes would differ; test all alike with "
                f"--set {key}=VALUE"
            )
