"""A search file, checked: its base config, and the config and cells of any point in its ranges."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reacher.config import Config
from reacher.config.documents import SEARCHES, SHIPPED, find_document, read_mapping
from reacher.config.keys import beside, build, ignored, setting
from reacher.config.loading import as_yaml, layered, load_config
from reacher.config.schema import CHOICES, SECTIONS
from reacher.config.values import validated
from reacher.errors import InputError
from reacher.evaluation.subjects import settings_to_match, yardstick_env
from reacher.files import PathLike
from reacher.study.schema import Tests
from reacher.study.testing import plan_tests
from reacher.study.variants import Cell
from reacher.training.checking import check_new_config
from reacher.training.skills import is_made_of_skills
from reacher.tuning.schema import SearchFile

Point = Mapping[str, int | float]
"""For each key, a number between its ends, or the place of one of its choices."""
_CHOOSING = {f"{section}.{key}" for section, keys in CHOICES.items() for key in keys}


@dataclass(frozen=True)
class Space:
    file: SearchFile
    base: Config

    def config(self, point: Point) -> Config:
        return self._with({key: self._value(key, pick) for key, pick in point.items()})

    def shown(self, point: Point) -> dict[str, int | float | str]:
        choices = self._shown_choices
        return {k: choices[k][int(pick)] if k in choices else pick for k, pick in point.items()}

    def base_point(self) -> Point | None:
        """Where the base itself lies. None if that is outside the ranges."""
        point = {}
        for key, own in self.file.ranges.items():
            value, choices = setting(self.base, key), [self._read(key, c) for c in own.choices]
            if value in choices:
                point[key] = choices.index(value)
            elif (
                own.low is None
                or own.high is None
                or value is None
                or not own.low <= value <= own.high
            ):
                return None
            else:
                point[key] = value
        return point

    def is_whole(self, key: str) -> bool:
        return type(self._read(key, self.file.ranges[key].low)) is int

    @cached_property
    def most_steps(self) -> int:
        """The longest training in the search."""
        if "train.steps" not in self.file.ranges:
            return self.base.train.steps
        return max(self._read("train.steps", value) for value in self.extremes("train.steps"))

    def extremes(self, key: str) -> list[Any]:
        own = self.file.ranges[key]
        return own.choices or [own.low, own.high]

    def cell(self, config: Config | None, seed: int, final: bool) -> Cell:
        """Whatever it trains in, it is scored in the base's env. No config: `scripted`."""
        objective, test = self.file.objective, self.file.test
        yardstick = None if config else "scripted"
        config = config or Config(env=yardstick_env(self.base.env))
        if not yardstick:
            check_new_config(config)
        tests = Tests(
            regions=objective.regions,
            anchors=(objective.anchor,),
            episodes=test.episodes if final else objective.episodes,
            seed=test.seed if final else 0,
            until_hit=objective.measure == "hit",
        )
        settings = {"default": settings_to_match(config.env, self.base.env)}
        planned = plan_tests(config.env, tests, settings, yardstick)
        return Cell(variant="", config=config, yardstick=yardstick, tests=planned).with_seed(seed)

    def probes(self) -> list[Config]:
        """The base, and the base with each choice and each end in turn."""
        each = (self._with({k: v}) for k in self.file.ranges for v in self.extremes(k))
        return [self.base, *each]

    def check(self) -> None:
        ranges = self.file.ranges
        if "env.task" in ranges:
            raise InputError("ranges: env.task cannot vary, since every trial takes the same test")
        probes = self.probes()
        for key, own in ranges.items():
            if (section := key.partition(".")[0]) in SECTIONS:
                unused = [ignored([key], section, getattr(each, section)) for each in probes]
                if all(unused):
                    raise InputError(f"ranges: {unused[0]}")
            if own.choices:
                if len(set(self._shown_choices[key])) < len(own.choices):
                    raise InputError(f"ranges: a choice of {key} is repeated; give it once")
            elif type(self._read(key, own.low)) not in (int, float):
                raise InputError(f"ranges: {key} is not one number, so give a list of choices")
        if self.file.objective.steps_to and any(map(is_made_of_skills, probes)):
            raise InputError("objective.steps_to needs one learning curve; tune each skill alone")
        self.cell(self.base, 0, final=True)

    @cached_property
    def _shown_choices(self) -> dict[str, list[int | float | str]]:
        def shown(key: str, typed: Any) -> int | float | str:
            value = self._read(key, typed)
            if isinstance(value, str) and isinstance(typed, str):
                return typed  # A robot's file, where the config has only its kind.
            return value if type(value) in (int, float) else as_yaml(value)

        ranges = self.file.ranges.items()
        return {k: [shown(k, each) for each in own.choices] for k, own in ranges if own.choices}

    def _value(self, key: str, pick: int | float) -> Any:
        choices = self.file.ranges[key].choices
        return choices[int(pick)] if choices else pick

    def _with(self, settings: Mapping[str, Any]) -> Config:
        return build(layered(settings), self.base)

    def _read(self, key: str, value: Any) -> Any:
        """As a config holds it, with the first of the search's parts that has the key."""
        chosen = _CHOOSING & self.file.ranges.keys() - {key}
        for part in ({}, *({k: each} for k in sorted(chosen) for each in self.extremes(k))):
            if (found := setting(self._with(part | {key: value}), key)) is not None:
                return found
        return None


def plan_search(search: PathLike) -> Space:
    """A search file, or a shipped search, with every choice and end of its ranges validated."""
    path = find_document(search, SEARCHES)
    file = validated(SearchFile, read_mapping(path), path)

    def found(key: str, choices: list[Any]) -> dict[str, Any]:
        return {"choices": [beside(path.parent, {key: each})[key] for each in choices]}

    ranges = {k: own.model_copy(update=found(k, own.choices)) for k, own in file.ranges.items()}
    try:
        document = find_document(file.config, SHIPPED, beside=path.parent)
        base = load_config(document, beside(path.parent, file.set))
        space = Space(file.model_copy(update={"ranges": ranges}), base)
        space.check()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return space
