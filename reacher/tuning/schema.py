"""The search file."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from reacher.config.schema import Anchor, Seed
from reacher.config.values import AnyCase, Listed, Number, Settings, Sizes, Whole
from reacher.evaluation.episodes import MAX_EPISODES
from reacher.study.schema import Changes, Distinct, Dotted, Unseeded, counted_from

MAX_TRIALS = 2000
MAX_SEEDS = 100
FIRST_TEST_SEED = 1000
TRIAL_SEEDS = range(1_000_000, 1_000_000 + 2 * MAX_SEEDS * MAX_TRIALS)
Counted = BeforeValidator(counted_from(FIRST_TEST_SEED, MAX_SEEDS))
Seeds = Annotated[tuple[Seed, ...], Listed, Distinct, Field(min_length=1, max_length=MAX_SEEDS)]


class Range(Settings):
    """Two ends, or a list of choices."""

    low: Number | None = None
    high: Number | None = None
    log: bool = False
    choices: list[Any] = Field([], max_length=100)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.choices and (self.low, self.high, self.log) == (None, None, False):
            return self
        if self.choices or self.low is None or self.high is None:
            raise ValueError("give a list of choices, or two ends as {low: 0.001, high: 0.1}")
        if self.low >= self.high:
            raise ValueError(f"low must be under high, not {self.low:g} and {self.high:g}")
        if self.log and self.low <= 0:
            raise ValueError("with log, low must be over 0")
        return self


def _as_range(given: Any) -> Any:
    if isinstance(given, dict | Range):
        return given
    return {"choices": given} if isinstance(given, list) else {}


class Objective(Settings):
    regions: Annotated[Sizes, Distinct] = Field((None,), min_length=1, max_length=20)
    """Success is the mean over these."""
    anchor: Anchor = "rising"
    measure: Annotated[Literal["held", "hit"], AnyCase] = "held"
    steps_to: Number | None = Field(None, gt=0, le=1)
    """Seek the fewest steps to this share of successes, in place of the most successes."""
    episodes: Whole = Field(100, ge=1, le=MAX_EPISODES)


class FinalTest(Settings):
    seeds: Annotated[Seeds, Counted] = tuple(FIRST_TEST_SEED + n for n in range(5))
    episodes: Whole = Field(500, ge=1, le=MAX_EPISODES)
    seed: Seed = 0
    """Picks the test goals."""


class SearchFile(Settings):
    config: str = "reach"
    set: Changes = Field({})
    ranges: Annotated[dict[str, Annotated[Range, BeforeValidator(_as_range)]], Dotted, Unseeded] = (
        Field(min_length=1)
    )
    seeds: Whole = Field(3, ge=1, le=MAX_SEEDS)
    trials: Whole = Field(20, ge=1, le=MAX_TRIALS)
    objective: Objective = Objective()
    test: FinalTest = FinalTest()

    @model_validator(mode="after")
    def _tests_on_fresh_seeds(self) -> Self:
        if shared := [seed for seed in self.test.seeds if seed in TRIAL_SEEDS]:
            raise ValueError(f"test.seeds must be fresh, but a trial may train with {shared[0]}")
        return self

    def trial_seed(self, trial: int, place: int) -> int:
        """Each trial has its own, or the search would fit the settings to a few first weights."""
        return TRIAL_SEEDS[2 * self.seeds * (trial - 1) + place]
