"""The study file."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, model_validator

from reacher.config.keys import dotted
from reacher.config.schema import Anchor, Seed
from reacher.config.values import Listed, Settings, Sizes, Whole
from reacher.evaluation.episodes import MAX_EPISODES

MAX_CELLS = 20_000


def _as_dotted(settings: Any) -> Any:
    return dotted((settings or {}).items()) if isinstance(settings, dict | None) else settings


def _unseeded(settings: dict[str, Any]) -> dict[str, Any]:
    if "seed" in settings:
        raise ValueError("give the seeds under the key seeds")
    return settings


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    seen = set()
    for value in values:
        if value in seen:
            raise ValueError(f"{value} is repeated; give it once")
        seen.add(value)
    return values


def counted_from(first: int, most: int) -> Callable[[Any], Any]:
    """Lets `seeds: 3` stand for three seeds."""
    count = TypeAdapter[int](Annotated[Whole, Field(ge=1, le=most)])

    def seeds(given: Any) -> Any:
        if isinstance(given, str | int) and "," not in str(given):
            return list(range(first, first + count.validate_python(given)))
        return given

    return seeds


Name = Annotated[str, Field(min_length=1, max_length=200)]
Dotted = BeforeValidator(_as_dotted)
Unseeded = AfterValidator(_unseeded)
Changes = Annotated[dict[str, Any], Dotted, Unseeded]
Distinct = AfterValidator(_distinct)
Counted = BeforeValidator(counted_from(0, MAX_CELLS))
Folders = Annotated[tuple[str, ...], Listed, Distinct]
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
    runs: Folders = ()
    """Finished runs, as its seeds, in place of training any."""
    set: Changes = Field({})
    test_settings: dict[Name, Changes] | None = Field(None, min_length=1)
    """Takes the place of the study's `evaluate.settings`."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.runs and self.config:
            raise ValueError(f"{self.name} has both a config and runs; give one of them")
        return self


class StudyFile(Settings):
    configs: Annotated[tuple[str, ...], Listed, Distinct] = Field(("reach",), min_length=1)
    runs: Folders = ()
    """Finished runs, each a variant of its own."""
    set: Changes = Field({})
    grid: Annotated[dict[str, Choices], Dotted, Unseeded] = Field({})
    variants: tuple[Variant, ...] = ()
    seeds: Annotated[tuple[Seed, ...], Listed, Distinct, Counted] = Field(
        (0, 1, 2, 3, 4), min_length=1
    )
    evaluate: Tests = Tests()
