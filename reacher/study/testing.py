"""The tests of a cell: each region, at each anchor, under each of the test-time settings."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

from pydantic import BaseModel

from reacher.config import EnvConfig
from reacher.config.schema import Env
from reacher.errors import InputError
from reacher.evaluation.episodes import Trial
from reacher.evaluation.subjects import YARDSTICKS, task_for_test
from reacher.sim.streams import Purpose, Stream
from reacher.sim.task import make_task
from reacher.study.schema import Tests

NamedSettings = Mapping[str, Mapping[str, Any]]


class TestKey(NamedTuple):
    """What the statistics pool seeds by. A cell's tests with one key are the same test."""

    name: str
    region: str
    anchor: str


class Test(BaseModel):
    """One evaluation of a cell."""

    name: str
    """That of its test-time settings."""
    region: str
    anchor: str
    env: Env
    episodes: int
    seed: int
    until_hit: bool

    @property
    def key(self) -> TestKey:
        return TestKey(self.name, self.region, self.anchor)

    @property
    def content(self) -> Hashable:
        """All that its result depends on, apart from the policy."""
        return self.env, self.episodes, self.seed, self.until_hit

    def trial(self, purpose: Purpose = Purpose.TESTING) -> Trial:
        return Trial(make_task(self.env), Stream(purpose, self.seed), self.episodes, self.until_hit)


def distinct(tests: Iterable[Test]) -> list[Test]:
    """Each test once, though a box can have two spellings, as `stock` and its widths."""
    first: dict[TestKey, Test] = {}
    for test in tests:
        first.setdefault(test.key, test)
    return list(first.values())


def plan_tests(
    env: EnvConfig, tests: Tests, settings: NamedSettings, yardstick: str | None
) -> list[Test]:
    return distinct(_every_combination(env, tests, settings, yardstick))


def _every_combination(
    env: EnvConfig, tests: Tests, settings: NamedSettings, yardstick: str | None
) -> Iterator[Test]:
    for (name, changes), anchor, region in product(settings.items(), tests.anchors, tests.regions):
        if clash := changes.keys() & {"env.region", "env.anchor"}:
            raise InputError(f"test {name} sets {min(clash)}; list it under evaluate's own keys")
        place: dict[str, Any] = {"env.region": region}
        if changes.get("env.centre") is None:
            place["env.anchor"] = anchor
        elif "anchors" in tests.model_fields_set:
            raise InputError(
                f"evaluate.anchors and the env.centre of test {name} both place the region; "
                "give one of them"
            )
        task = task_for_test(env, {**place, **changes}, trained=not yardstick)
        if yardstick:
            YARDSTICKS[yardstick][1](task)
        yield Test.model_construct(
            name=name,
            region=task.region_name,
            anchor=task.placement,
            env=task.env,
            episodes=tests.episodes,
            seed=tests.seed,
            until_hit=tests.until_hit,
        )
