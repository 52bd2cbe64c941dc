"""`plan_study`: expand a study file into its cells, and validate every one."""

import hashlib
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from reacher.config import Config, EnvConfig, Overrides, load_config
from reacher.config.documents import SHIPPED, STUDIES, find_document, read_mapping
from reacher.config.loading import as_yaml, dotted, override_pairs, read_settings, setting
from reacher.config.values import folded_keys, validated
from reacher.errors import InputError
from reacher.evaluation.subjects import YARDSTICKS, task_for_test
from reacher.files import PathLike
from reacher.learn.training import check_config
from reacher.study.schema import MAX_CELLS, StudyFile, Tests, Variant, count_as_seeds

MAX_RESULTS = 200_000


class Test(BaseModel):
    """One evaluation of a cell."""

    name: str
    """That of its test-time settings."""
    region: str
    anchor: str
    env: EnvConfig
    episodes: int
    seed: int
    until_hit: bool


class Cell(BaseModel):
    """One seed of one variant: all that a worker needs."""

    variant: str
    config: Config
    yardstick: str | None
    """A controller that is tested in place of a trained policy."""
    tests: list[Test]

    @property
    def seed(self) -> int | None:
        return None if self.yardstick else self.config.seed

    @property
    def folder(self) -> str:
        """A name that is safe, and unique, on any file system."""
        slug = re.sub(r"[^a-z0-9_.=]+", "-", self.variant.lower()).strip("-.")[:60]
        if slug != self.variant:
            slug += "-" + hashlib.sha256(self.variant.encode()).hexdigest()[:8]
        return f"{slug}-{'yardstick' if self.yardstick else f'seed{self.seed}'}"


@dataclass(frozen=True)
class Plan:
    name: str
    cells: list[Cell]
    varied: list[str]
    """The keys that the grid and the variants set."""


def _read_study(
    study: PathLike, overrides: Overrides | None
) -> tuple[Path, StudyFile, dict[str, Any]]:
    """The file's path, its content, and the overrides that are settings of every cell."""
    path = find_document(study, STUDIES)
    document = folded_keys(read_mapping(path))
    for_cells = []
    for key, value in override_pairs(overrides):
        section, _, name = key.strip().lower().partition(".")
        if section == "seeds":
            document["seeds"] = value
        elif section == "evaluate" and isinstance(document.setdefault(section, {}), dict):
            document[section] = folded_keys(document[section]) | {name: value}
        else:
            for_cells.append((key, value))
    count_as_seeds(document)
    return path, validated(StudyFile, document, path), dotted(for_cells)


def plan_study(study: PathLike, overrides: Overrides | None = None) -> Plan:
    """The cells of a study file, or of a shipped study.

    Overrides are settings for every cell, `seeds`, or keys under `evaluate`.
    """
    path, file, forced = _read_study(study, overrides)
    varied = list(dict.fromkeys([*file.grid, *(key for v in file.variants for key in v.set)]))
    if clash := [key for key in forced if key in ("seed", *varied)]:
        raise InputError(f"the study varies {clash[0]}, so --set cannot fix it")
    bases = [
        (variant, config)
        for variant in file.variants or [None]
        for config in ([variant.config] if variant and variant.config else file.configs)
    ]
    _check_size(file, [variant for variant, _ in bases])

    @cache
    def base_settings(config: str) -> dict[str, Any]:
        if config.lower() in YARDSTICKS:
            return {"agent.mirror": False}  # It learns nothing, so no setting can contradict it.
        return read_settings(find_document(config, SHIPPED, beside=path.parent))

    @cache
    def tests(env: EnvConfig, base: int, yardstick: str | None) -> list[Test]:
        variant = bases[base][0]
        settings = (variant and variant.test_settings) or file.evaluate.settings
        return list(_tests(env, file.evaluate, settings, yardstick))

    cells: dict[str, list[Cell]] = {}
    for (base, (variant, config)), values in product(
        enumerate(bases), product(*file.grid.values())
    ):
        point = dict(zip(file.grid, values, strict=True))
        name = _name(file, variant, config, point)
        if name in cells:
            raise InputError(f"{path}: two variants are both {name}; give each once")
        yardstick = config.lower() if config.lower() in YARDSTICKS else None
        own = variant.set if variant else {}
        try:
            if both := own.keys() & point.keys():
                raise InputError(f"{min(both)} is set by both the variant and the grid")
            resolved = load_config(
                Config(), base_settings(config) | file.set | own | point | forced
            )
            check_config(resolved)
            own_tests = tests(resolved.env, base, yardstick)
        except InputError as error:
            raise InputError(f"{path}, variant {name}: {error}") from None
        configs = (resolved.model_copy(update={"seed": seed}) for seed in file.seeds)
        cells[name] = [
            Cell.model_construct(variant=name, config=each, yardstick=yardstick, tests=own_tests)
            for each in ([resolved] if yardstick else configs)
        ]
    return Plan(path.stem, [cell for seeds in cells.values() for cell in seeds], varied)


def varied_settings(cell: Cell, plan: Plan) -> dict[str, int | float | str]:
    values = {key: setting(cell.config, key) for key in plan.varied}
    return {key: v if type(v) in (int, float) else as_yaml(v) for key, v in values.items()}


def _check_size(file: StudyFile, variants: list[Variant | None]) -> None:
    each = len(file.seeds) * math.prod(map(len, file.grid.values()))
    if each * len(variants) > MAX_CELLS:
        raise InputError(
            f"the study has {each * len(variants):,} cells; the limit is {MAX_CELLS:,}"
        )
    tests = file.evaluate
    settings = sum(len((v and v.test_settings) or tests.settings) for v in variants)
    results = each * settings * len(tests.regions) * len(tests.anchors)
    if results > MAX_RESULTS:
        raise InputError(f"the study has {results:,} tests of runs; the limit is {MAX_RESULTS:,}")


def _name(file: StudyFile, variant: Variant | None, config: str, point: Mapping[str, Any]) -> str:
    parts = [variant.name] if variant else []
    for key, value in point.items():
        text = f"[{', '.join(map(str, value))}]" if isinstance(value, list) else value
        parts.append(f"{key}={'null' if value is None else text}")
    if not parts or (len(file.configs) > 1 and not (variant and variant.config)):
        parts.insert(0, config.removesuffix(".yaml"))
    return ", ".join(parts)


def _tests(
    env: EnvConfig, tests: Tests, settings: Mapping[str, Mapping[str, Any]], yardstick: str | None
) -> Iterator[Test]:
    for (name, changes), anchor, region in product(settings.items(), tests.anchors, tests.regions):
        if clash := changes.keys() & {"env.region", "env.anchor"}:
            raise InputError(f"test {name} sets {min(clash)}; list it under evaluate's own keys")
        place = {"env.region": region, "env.anchor": anchor}
        task = task_for_test(env, {**place, **changes}, trained=not yardstick)
        if yardstick:
            YARDSTICKS[yardstick](task)
        yield Test.model_construct(
            name=name,
            region=task.region_name,
            anchor=task.placement,
            env=task.env,
            episodes=tests.episodes,
            seed=tests.seed,
            until_hit=tests.until_hit,
        )
