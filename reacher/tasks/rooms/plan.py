"""A floor plan, as its YAML file describes it. Lengths are metres, and headings degrees."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from reacher.config.documents import read_named
from reacher.config.values import Listed, Number, Settings, validated

MAX_SIDE = 20
MAX_THINGS = 100


def _sides(value: Any) -> Any:
    """Lets `2x0.7` stand for [2, 0.7], as it does for a region."""
    if isinstance(value, str) and re.search("[x×*]", value, re.IGNORECASE):
        sides = re.split("[x×*]", value.lower())
        return [side.strip().removesuffix("m").replace(",", ".") for side in sides]
    return value


def _or_none(value: Any) -> Any:
    return () if value is None else value


Label = Annotated[str, Field(min_length=1, max_length=60)]
Coordinate = Annotated[Number, Field(ge=0, le=MAX_SIDE)]
Place = Annotated[tuple[Coordinate, Coordinate], Listed]
Side = Annotated[Number, Field(ge=0.02, le=MAX_SIDE)]
RoomSide = Annotated[Number, Field(ge=2, le=MAX_SIDE)]
RoomSize = Annotated[tuple[RoomSide, RoomSide], Listed, BeforeValidator(_sides)]
Optional = BeforeValidator(_or_none)


class Spot(Settings):
    at: Place
    heading: Number = Field(0, ge=-360, le=360)

    @property
    def pose(self) -> np.ndarray:
        return np.array([*self.at, np.radians(self.heading)])


class Goal(Spot):
    name: Label


class Furniture(Goal):
    size: Annotated[tuple[Side, ...], Listed, BeforeValidator(_sides)] = Field(
        min_length=1, max_length=2
    )
    """A box's length and width, or a cylinder's diameter."""
    height: Number = Field(0.9, ge=0.02, le=3)
    underside: Number = Field(0, ge=0, le=3)

    @model_validator(mode="after")
    def _has_a_thickness(self) -> Self:
        if self.underside >= self.height:
            raise ValueError(f"the underside of {self.name} must be below its height")
        return self


class Person(Settings):
    name: Label
    at: Place
    to: Place | None = None
    """The other end of the line that they walk along."""


class FloorPlan(Settings):
    name: Label = "floor plan"
    size: RoomSize
    furniture: Annotated[tuple[Furniture, ...], Optional] = Field((), max_length=MAX_THINGS)
    staff: Annotated[tuple[Person, ...], Optional] = Field((), max_length=MAX_THINGS)
    start: Spot | None = None
    goals: Annotated[tuple[Goal, ...], Optional] = Field((), max_length=MAX_THINGS)
    tray: Spot | None = None
    surgeon: Spot | None = None


def _from_its_file(value: Any) -> Any:
    if not isinstance(value, str | Path):
        return value
    return validated(FloorPlan, read_named(Path(value)), value)


PlanOrFile = Annotated[FloorPlan | None, BeforeValidator(_from_its_file)]
