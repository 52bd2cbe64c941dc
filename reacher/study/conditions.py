"""What a study's variants are tested under, as text for tables and as numbers for results.csv."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from pydantic import BaseModel

from reacher.config import EnvConfig
from reacher.config.keys import COSTS, plain
from reacher.errors import InputError
from reacher.evaluation.subjects import changed_settings, settings_text, unusual_settings
from reacher.region import Region
from reacher.study.variants import Cell

_PARTS = {2: ("low", "high"), 3: ("x", "y", "z")}


class Conditions(BaseModel):
    env: str
    """The variant's env settings that are not the default, apart from where goals lie."""
    tests: dict[str, str]
    """What the tests of each name change in that env."""
    numbers: dict[str, dict[str, int | float]] = {}
    """For the tests of each name, their value of each key that any test of the study changes."""


def conditions_of(cells: Iterable[Cell]) -> dict[str, Conditions]:
    """By variant."""
    variants = {cell.variant: cell for cell in cells}
    envs = {name: {t.name: t.env for t in cell.tests} for name, cell in variants.items()}
    changes = {
        name: {test: _changes(variants[name].config.env, env) for test, env in tested.items()}
        for name, tested in envs.items()
    }
    keys = list({key: 0 for own in changes.values() for each in own.values() for key in each})
    found = {}
    for name, cell in variants.items():
        own = unusual_settings(cell.config.env)
        found[name] = Conditions(
            env=settings_text(own) if own else "",
            tests={test: settings_text(changed) for test, changed in changes[name].items()},
            numbers={test: _numbers(env, keys) for test, env in envs[name].items() if keys},
        )
    return found


def _changes(trained: EnvConfig, tested: EnvConfig) -> dict[str, Any]:
    centre = {"env.centre": list(tested.centre)} if tested.centre else {}
    return changed_settings(trained, tested) | centre


def _numbers(env: EnvConfig, keys: list[str]) -> dict[str, int | float]:
    values = plain("env", env)
    numbers: dict[str, int | float] = {}
    for key in keys:
        value = values.get(key, 0 if key.startswith(COSTS) else None)
        if isinstance(size := getattr(env, key.removeprefix("env."), None), Region):
            value = [size.x, size.y, size.z]
        if isinstance(value, list) and len(value) in _PARTS:
            named = {f"{key}.{part}": v for part, v in zip(_PARTS[len(value)], value, strict=True)}
        else:
            named = {key: value}
        numbers |= {f"test.{k}": +v for k, v in named.items() if isinstance(v, int | float)}
    return numbers


@lru_cache(maxsize=1024)
def region_columns(name: str) -> Mapping[str, float | None]:
    """Empty where the goals fill no box, as the stock ones of `handover` and those in a room."""
    try:
        widths: Mapping[str, float] = vars(Region.parse(name))
    except InputError:
        widths = {}
    return {f"region_{axis}": widths.get(axis) for axis in "xyz"}
