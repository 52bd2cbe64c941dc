"""Resolves a study's variants: the trained ones, and the yardsticks beside them."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from reacher.config import Config, EnvConfig
from reacher.config.documents import SHIPPED, find_document
from reacher.config.keys import beside, build, build_section, ignored, notify_of_ignored, plain
from reacher.config.loading import layered, read_settings
from reacher.config.schema import SECTIONS
from reacher.config.values import validated
from reacher.errors import InputError, notify
from reacher.evaluation.subjects import REWARD_KEYS, YARDSTICKS, yardstick_control
from reacher.runs.copying import policy_config
from reacher.study.listed import listed_runs
from reacher.study.schema import StudyFile, Variant
from reacher.study.testing import NamedSettings, Test, plan_tests
from reacher.training.checking import check_new_config


class Source(NamedTuple):
    """A finished run that a study lists."""

    name: str
    policy: str
    """Its checksum."""


class Cell(BaseModel):
    """One seed of one variant: all that a worker needs."""

    variant: str
    config: Config
    yardstick: str | None
    """A controller that is tested in place of a trained policy."""
    tests: list[Test]
    source: Source | None = None
    """A run that is copied in place of training the config."""

    @property
    def is_trained_here(self) -> bool:
        return not self.yardstick and not self.source

    @property
    def seed(self) -> int | None:
        return None if self.yardstick else self.config.seed

    @property
    def folder(self) -> str:
        """A name that is safe, and unique, on any file system."""
        slug = re.sub(r"[^a-z0-9_.=]+", "-", self.variant.lower()).strip("-.")[:60]
        if slug != self.variant:
            slug += "-" + hashlib.sha256(self.variant.encode()).hexdigest()[:8]
        if self.source:  # Imported runs may share a seed.
            return f"{slug}-run{self.source.policy[:12]}"
        return f"{slug}-{'yardstick' if self.yardstick else f'seed{self.seed}'}"

    def with_seed(self, seed: int) -> "Cell":
        return self.model_copy(update={"config": self.config.model_copy(update={"seed": seed})})


class Combination(NamedTuple):
    """A config or yardstick, under one of the file's variants, at one point of the grid."""

    name: str
    base_name: str
    """Its name without the point of the grid."""
    variant: Variant | None
    config: str
    point: dict[str, Any]
    point_number: int
    runs: tuple[str, ...] = ()
    """Finished runs in place of the config. The study's training settings do not reach them."""

    @property
    def yardstick(self) -> str | None:
        return self.config.lower() if self.config.lower() in YARDSTICKS else None

    @property
    def own_settings(self) -> dict[str, Any]:
        return self.variant.set if self.variant else {}

    @property
    def test_settings(self) -> NamedSettings | None:
        return self.variant.test_settings if self.variant else None


_Peer = tuple[Combination, Cell]
"""A trained config that a yardstick stands beside."""


class Expansion:
    """Resolves combinations into cells, reading each config and planning each test list once."""

    def __init__(self, path: Path, file: StudyFile, forced: dict[str, Any]) -> None:
        self._path, self._file, self._forced = path, file, forced
        self._configs: dict[str, dict[str, Any]] = {}
        self._sections: dict[tuple[str, str], Any] = {}
        self._tests: dict[tuple[EnvConfig, int, str | None], list[Test]] = {}

    def variants(self, combinations: list[Combination]) -> Iterator[list[Cell]]:
        """The cells of each variant, in the file's order."""
        trained = {
            number: self._listed(own) if own.runs else self._trained(own)
            for number, own in enumerate(combinations)
            if not own.yardstick
        }
        at_point: dict[int, list[_Peer]] = {}
        for number, (cell, *_) in trained.items():
            combination = combinations[number]
            at_point.setdefault(combination.point_number, []).append((combination, cell))

        by_number = {number: [cells] for number, cells in trained.items()}
        beside: dict[str, list[tuple[int, str, Cell]]] = {}
        for number, own in enumerate(combinations):
            if not own.yardstick:
                continue
            peers = _peers(own, at_point.get(own.point_number, []))
            by_number[number] = [] if peers else [[self._yardstick(own, None)]]
            for peer in peers:
                title = own.config if own.variant is peer[0].variant else own.base_name
                cell = self._yardstick(own, peer)
                beside.setdefault(title, []).append((number, peer[0].name, cell))
        for title, candidates in beside.items():
            for number, cell in _one_for_each_env(title, candidates):
                by_number[number].append([cell])
        return (cells for number in sorted(by_number) for cells in by_number[number])

    def _listed(self, own: Combination) -> list[Cell]:
        with self._naming(own.name):
            if own.own_settings:
                raise InputError("a finished run keeps its settings; change them in test_settings")
            if self._file.set or self._file.grid or self._forced:
                notify("set and grid do not reach the finished runs that the study lists")
            return [
                self._cell(own, policy_config(run), own.test_settings).model_copy(
                    update={"source": Source(run.name, str(run.policy_checksum))}
                )
                for run in listed_runs(own.runs, self._path.parent)
            ]

    def _trained(self, own: Combination) -> list[Cell]:
        with self._naming(own.name):
            if own.config not in self._configs:
                document = find_document(own.config, SHIPPED, beside=self._path.parent)
                self._configs[own.config] = read_settings(document)
            settings = layered(self._configs[own.config], self._settings(own))
            sections = {name: self._section(name, settings, own.point) for name in SECTIONS}
            config = validated(Config, sections | {"seed": settings.get("seed", 0)})
            check_new_config(config)
            return list(map(self._cell(own, config, own.test_settings).with_seed, self._file.seeds))

    def _section(self, name: str, settings: dict[str, Any], point: dict[str, Any]) -> Any:
        """A grid repeats most sections many times, so each is built and checked once."""
        own = {key: value for key, value in settings.items() if key.startswith(name)}
        if (key := (name, repr(own))) not in self._sections:
            self._sections[key] = section = build_section(name, own)
            if sentence := ignored(point, name, section):
                raise InputError(f"{sentence}, so the grid may not vary it")
            notify_of_ignored(own, **{name: section})
        return self._sections[key]

    def _yardstick(self, own: Combination, peer: _Peer | None) -> Cell:
        """It takes the env and the tests of its peer, under a control that it knows."""
        with self._naming(f"{own.name} for {peer[0].name}" if peer else own.name):
            settings, test_settings = self._settings(own), own.test_settings
            if peer:
                asked = {} if own.variant is peer[0].variant else own.own_settings
                asked = beside(self._path.parent, asked)
                env = plain("env", peer[1].config.env)
                # Only the study itself can put `random` under another control.
                control = settings.get("env.control") if own.yardstick == "random" else None
                control = control or yardstick_control(peer[1].config.env)
                settings = env | {"env.control": control} | asked
                test_settings = test_settings or peer[0].test_settings
            only_env = {key: value for key, value in settings.items() if key.startswith("env.")}
            config = build(only_env)
            return self._cell(own, config, test_settings)

    def _settings(self, own: Combination) -> dict[str, Any]:
        if both := own.own_settings.keys() & own.point.keys():
            raise InputError(f"{min(both)} is set by both the variant and the grid")
        written = layered(self._file.set, own.own_settings | own.point)
        return layered(beside(self._path.parent, written), self._forced)

    def _cell(self, own: Combination, config: Config, test_settings: NamedSettings | None) -> Cell:
        evaluate = self._file.evaluate
        settings = test_settings or evaluate.settings
        key = (config.env, id(settings), own.yardstick)
        if key not in self._tests:
            found = {name: beside(self._path.parent, each) for name, each in settings.items()}
            self._tests[key] = plan_tests(config.env, evaluate, found, own.yardstick)
        return Cell.model_construct(
            variant=own.name, config=config, yardstick=own.yardstick, tests=self._tests[key]
        )

    @contextmanager
    def _naming(self, variant: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self._path}, variant {variant}: {error}") from None


def _peers(yardstick: Combination, trained: list[_Peer]) -> list[_Peer]:
    """The configs of the yardstick's own variant, or else all that have its task."""
    if siblings := [peer for peer in trained if peer[0].variant is yardstick.variant]:
        return siblings
    task = str(yardstick.own_settings.get("env.task", "")).strip().lower()
    return [peer for peer in trained if task in ("", peer[1].config.env.task)]


def _without_reward(env: EnvConfig) -> str:
    return str({k: v for k, v in plain("env", env).items() if not k.startswith(REWARD_KEYS)})


def _one_for_each_env(
    title: str, candidates: list[tuple[int, str, Cell]]
) -> Iterator[tuple[int, Cell]]:
    """If the envs differ, each yardstick is named after the first variant that has its env."""
    first: dict[object, tuple[int, str, Cell]] = {}
    for number, peer, cell in candidates:
        faced = tuple((t.name, _without_reward(t.env)) for t in cell.tests)
        first.setdefault(faced, (number, peer, cell))
    for number, peer, cell in first.values():
        name = f"{title} for {peer}" if len(first) > 1 else title
        yield number, cell.model_copy(update={"variant": name})
