"""The study file."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from reacher.config.keys import dotted
from reacher.config.schema import Anchor, Seed
from reacher.config.values import Listed, Settings, Sizes, Whole, validated
from reacher.evaluation.episodes import MAX_EPISODES

MAX_CELLS = 20_000


def _as_dotted(settings: Any) -> Any:
    return dotted((settings or {}).items()) if isinstance(settings, dict | None) else settings


def _unseeded(settings: dict[str, Any]) -> dict[str, Any]:
    if "seed" in settings:
        raise ValueError("a study gives its seeds under the key seeds")
    return settings


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    seen = set()
    for value in values:
        if value in seen:
            raise ValueError(f"{value} is repeated; give it once")
        seen.add(value)
    return values


Name = Annotated[str, Field(min_length=1, max_length=200)]
Dotted = BeforeValidator(_as_dotted)
Changes = Annotated[dict[str, Any], Dotted, AfterValidator(_unseeded)]
Distinct = AfterValidator(_distinct)
Choices = Annotated[list[Any], Field(min_length=1)]


class Tests(Settings):
    """Every run is tested in each region, at each anchor, under each of the settings."""

    regions: Annotated[Sizes, Distinct] = Field((None,), min_length=1)
    anchors: Annotated[tuple[Anchor, ...], Listed, Distinct] = Field(("rising",), min_length=1)
    settings: dict[Name, Changes] = Field({"default": {}}, min_length=1)
    episodes: Whole = Field(500, ge=1, le=MAX_EPISODES)
    seed: Seed = 0
    until_hit: bool = False


class Variant(Settings):
    name: Name
    config: str | None = None
    """Takes the place of the study's `configs`."""
    set: Changes = Field({})
    test_settings: dict[Name, Changes] | None = Field(None, min_length=1)
    """Takes the place of the study's `evaluate.settings`."""


class StudyFile(Settings):
    configs: Annotated[tuple[str, ...], Listed, Distinct] = Field(("reach",), min_length=1)
    set: Changes = Field({})
    grid: Annotated[dict[str, Choices], Dotted, AfterValidator(_unseeded)] = Field({})
    variants: tuple[Variant, ...] = ()
    seeds: Annotated[tuple[Seed, ...], Listed, Distinct] = Field((0, 1, 2, 3, 4), min_length=1)
    evaluate: Tests = Tests()


def count_as_seeds(document: dict[Any, Any]) -> None:
    """Turn `seeds: 3` into `seeds: [0, 1, 2]`."""
    if isinstance(document.get("seeds"), str | int) and "," not in str(document["seeds"]):
        count = validated(_SeedCount, {"seeds": document["seeds"]}).seeds
        document["seeds"] = list(range(count))


class _SeedCount(Settings):
    seeds: Whole = Field(ge=1, le=MAX_CELLS)
