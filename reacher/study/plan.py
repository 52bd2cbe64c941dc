"""`plan_study`: expand a study file into its cells, and validate every one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from reacher.config import Overrides
from reacher.config.documents import STUDIES, find_document, read_mapping
from reacher.config.keys import dotted, setting
from reacher.config.loading import as_yaml, override_pairs
from reacher.config.values import folded_keys, validated
from reacher.errors import InputError
from reacher.files import PathLike
from reacher.study.listed import names_a_run
from reacher.study.schema import MAX_CELLS, StudyFile, Variant
from reacher.study.variants import Cell, Combination, Expansion

MAX_RESULTS = 200_000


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
    return path, validated(StudyFile, document, path), dotted(for_cells)


def plan_study(study: PathLike, overrides: Overrides | None = None) -> Plan:
    """The cells of a study file, or of a shipped study.

    Overrides are settings for every cell, `seeds`, or keys under `evaluate`.
    """
    path, file, forced = _read_study(study, overrides)
    varied = list(dict.fromkeys([*file.grid, *(key for v in file.variants for key in v.set)]))
    if clash := [key for key in forced if key in ("seed", *varied)]:
        raise InputError(f"the study varies {clash[0]}, so --set cannot fix it")
    cells: dict[str, list[Cell]] = {}
    for own in Expansion(path, file, forced).variants(_combinations(file, path.parent)):
        if own[0].variant in cells:
            raise InputError(f"{path}: two variants are both {own[0].variant}; give each once")
        cells[own[0].variant] = own
    return Plan(path.stem, [cell for seeds in cells.values() for cell in seeds], varied)


def _combinations(file: StudyFile, folder: Path) -> list[Combination]:
    """Each base at each point of the grid. Finished runs come once, whatever the grid."""
    only_runs = file.runs and not file.model_fields_set & {"configs", "variants", "set", "grid"}
    bases: dict[tuple[int | None, str], tuple[Variant | None, str, tuple[str, ...]]] = {}
    for number, variant in enumerate(file.variants or ([] if only_runs else [None])):
        if variant and variant.runs:
            bases[number, ""] = variant, "", variant.runs
            continue
        own = variant and variant.config
        for config in [own] if own else file.configs:
            if not names_a_run(config, folder):
                bases[number, config] = variant, config, ()
            elif own:
                bases[number, ""] = variant, "", (config,)
            else:
                bases[None, config] = None, "", (config,)
    bases |= {(None, run): (None, "", (run,)) for run in file.runs}
    _check_size(file, [(variant, runs) for variant, _, runs in bases.values()])

    points = [dict(zip(file.grid, values, strict=True)) for values in product(*file.grid.values())]
    combinations = []
    for variant, config, runs in bases.values():
        if runs:
            name = variant.name if variant else runs[0].rstrip("/")
            combinations.append(Combination(name, name, variant, "", {}, 0, runs))
            continue
        base_name = _name(file, variant, config, {})
        combinations += [
            Combination(_name(file, variant, config, point), base_name, variant, config, point, n)
            for n, point in enumerate(points)
        ]
    return combinations


def varied_settings(cell: Cell, plan: Plan) -> dict[str, int | float | str]:
    """A yardstick has only env settings; its others are empty."""

    def shown(key: str) -> int | float | str:
        if cell.yardstick and not key.startswith("env."):
            return ""
        value = setting(cell.config, key)
        return value if type(value) in (int, float) else as_yaml(value)

    return {key: shown(key) for key in plan.varied}


def _check_size(file: StudyFile, bases: list[tuple[Variant | None, tuple[str, ...]]]) -> None:
    each = len(file.seeds) * math.prod(map(len, file.grid.values()))
    if (cells := sum(len(runs) or each for _, runs in bases)) > MAX_CELLS:
        raise InputError(f"the study has {cells:,} cells; the limit is {MAX_CELLS:,}")
    tests = file.evaluate
    settings = sum(
        (len(runs) or each) * len((variant and variant.test_settings) or tests.settings)
        for variant, runs in bases
    )
    results = settings * len(tests.regions) * len(tests.anchors)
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
