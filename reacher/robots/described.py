"""A user's arm: an MJCF file, and the YAML file that says how to use it."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from reacher.config.documents import read_named
from reacher.config.schema import DESCRIBED_ROBOT, Coordinate
from reacher.config.values import FileName, Listed, Number, Settings, validated
from reacher.errors import InputError
from reacher.parts import register
from reacher.robots.arm import MAX_JOINTS, PREFIX, Arm, Mount
from reacher.sim import kept

USUAL_JOINT_SPEED = 1.5
MAX_BYTES = 50_000_000
Text = Annotated[
    str, BeforeValidator(lambda v: str(v) if isinstance(v, Path) else v), Field(min_length=1)
]
Offset = Annotated[Number, Field(ge=-1, le=1)]
Speeds = Annotated[tuple[Annotated[Number, Field(ge=0.05, le=50)], ...], Listed]


class ArmFile(Settings):
    name: Text = "arm"
    mjcf: Text
    hand: Text
    tip: Annotated[tuple[Offset, Offset, Offset], Listed]
    base: Annotated[tuple[Coordinate, Coordinate, Annotated[Number, Field(ge=0, le=5)]], Listed]
    heading: Number = Field(0, ge=-360, le=360)
    fingers: Annotated[tuple[Text, ...], Listed] = ()
    joint_speeds: Speeds = Field((USUAL_JOINT_SPEED,), min_length=1, max_length=MAX_JOINTS)
    joints: tuple[str, ...] = ()
    sha256: str = ""
    """These two are filled in from the model, so that a stored config needs no file to be read."""

    @model_validator(mode="after")
    def _fits_its_model(self) -> Self:
        if len(self.fingers) != len(set(self.fingers)) or len(self.fingers) not in (0, 2):
            raise ValueError("fingers: name the slide joints of two fingers, or none")
        if not self.sha256:
            model, joints = self.read()
            path = str(Path(self.mjcf).resolve())
            vars(self).update(mjcf=path, joints=tuple(joints), sha256=kept.remember(model))
        if len(self.joint_speeds) not in (1, len(self.joints)):
            raise ValueError(
                f"joint_speeds: give one for all, or one for each of {', '.join(self.joints)}"
            )
        return self

    def read(self) -> tuple[str, list[str]]:
        import mujoco

        from reacher.robots.reduction import reduced

        path = Path(self.mjcf)
        if not path.is_file():
            raise InputError(f"mjcf: there is no file {path}")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"mjcf: {path} is over the limit of {MAX_BYTES:,} bytes")
        try:
            return reduced(mujoco.MjSpec.from_file(str(path)), self.hand, self.fingers)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(
                f"mjcf: MuJoCo refuses {path}: {' '.join(str(error).split())}"
            ) from None


def _from_its_file(value: Any) -> Any:
    if not isinstance(value, str | Path):
        return value
    given = read_named(path := Path(value))
    if isinstance(given.get("mjcf"), str):
        given["mjcf"] = path.parent / Path(given["mjcf"]).expanduser()
    return validated(ArmFile, given, path)


@register
class Described(Arm):
    name = DESCRIBED_ROBOT

    class Settings(Arm.Settings):
        arm: Annotated[ArmFile | None, BeforeValidator(_from_its_file), FileName] = None
        """What the YAML file in env.robot says. Naming that file sets both keys."""

    def __init__(self, env: Any) -> None:
        self._file: ArmFile = env.arm
        self.joints = self.joints_under(env)
        self.fingers = tuple(PREFIX + name for name in self._file.fingers)
        speeds = self._file.joint_speeds
        self.joint_speeds = speeds * (len(self.joints) // len(speeds))
        super().__init__(env)

    @classmethod
    def joints_under(cls, env: Any) -> Mapping[str, str]:
        if env.arm is None:
            raise InputError("env.robot: name the YAML file that describes the arm")
        return {name.lower(): PREFIX + name for name in env.arm.joints}

    @property
    def title(self) -> str:
        return self._file.name

    @property
    def own_model(self) -> str:
        file = self._file
        try:
            if not kept.recall(file.sha256):
                kept.remember(file.read()[0])
        except InputError as error:
            raise InputError(f"env.robot {file.name}: {error}") from None
        if model := kept.recall(file.sha256):
            return model
        raise InputError(
            f"env.robot {file.name}: {file.mjcf} has changed; restore it, or name the arm's YAML "
            "file again in env.robot"
        )

    def mount(self) -> Mount:
        file = self._file
        return Mount(self.own_model, file.tip, file.base, math.radians(file.heading))
