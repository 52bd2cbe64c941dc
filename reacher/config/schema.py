"""The settings of every run. Each part adds its own. The defaults are the fast reach recipe."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny, model_validator

from reacher import parts
from reacher.config.values import (
    AnyCase,
    FileName,
    Listed,
    Number,
    Settings,
    Size,
    SizeOrStock,
    Sizes,
    Whole,
    folded_keys,
    validated,
)
from reacher.errors import InputError

MAX_EPISODE_STEPS = 30_000
MAX_HISTORY = 100
MAX_SNAPSHOTS = 1000
DESCRIBED_ROBOT = "mjcf"


def _ascending(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError(f"give the lower end first, as [{span[1]:g}, {span[0]:g}]")
    return span


class Weights(dict[str, Any]):
    """A mapping that can be hashed, as the settings that hold it must be."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


Name = Annotated[str, AnyCase]
Anchor = Annotated[Literal["rising", "centred"], AnyCase]
Seed = Annotated[Whole, Field(ge=0, lt=2**32)]
Coordinate = Annotated[Number, Field(ge=-5, le=5)]
Factor = Annotated[Number, Field(ge=0.1, le=10)]
FactorRange = Annotated[tuple[Factor, Factor], Listed, AfterValidator(_ascending)]
Costs = Annotated[dict[Name, Annotated[Number, Field(ge=0, le=1000)]], AfterValidator(Weights)]


class EnvConfig(Settings):
    """The task, the robot and where goals come from. A task's `Settings` extend these."""

    task: Name = "reach"
    """What must get to the goal: the gripper (reach), an object, or the robot's base (drive)."""
    robot: Annotated[Name, FileName] = "fetch"
    """The arm: a name, or a YAML file that describes an MJCF model."""
    control: Name = "cartesian"
    """cartesian, ik: move the gripper, by a weld or by motors. joint, base: their velocities."""
    region: SizeOrStock = None
    """Full widths of the goal region in metres: XxYxZ, or XxY if flat. null: the stock goals."""
    anchor: Anchor = "rising"
    """Where the region sits: rising from table height, or centred on the gripper's start."""
    centre: Annotated[tuple[Coordinate, Coordinate, Coordinate], Listed] | None = None
    """The region's centre as [x, y, z] in metres, in place of the anchor."""
    tolerance: Number = Field(0.05, ge=0.001, le=0.5)
    """A goal is met when it is nearer than this, in metres."""
    episode_steps: Whole = Field(50, ge=1, le=MAX_EPISODE_STEPS)
    """Control steps in an episode, 0.04 s each."""
    reward: Annotated[Literal["sparse", "dense"], AnyCase] = "sparse"
    """sparse: 0 where the goal is met, else -1. dense: minus the distance in metres."""
    costs: Costs = Field(default_factory=Weights)
    """Weights on the task's facts, such as table_contact, that are taken off the reward."""
    start_region: Size | None = None
    """Widths of a region that the gripper starts in. null: the fixed start pose."""
    sensor_noise: Number = Field(0.0, ge=0, le=0.5)
    """Standard deviation of Gaussian noise on each observed value, in that value's unit."""
    action_delay: Whole = Field(0, ge=0, le=MAX_HISTORY)
    """Control steps between an action and its effect."""
    mass_scale: FactorRange = (1.0, 1.0)
    """Range of a factor, drawn per episode, on the mass of the arm, instrument and object."""
    friction_scale: FactorRange = (1.0, 1.0)
    """Range of a factor, drawn per episode, on the friction of every surface."""
    damping_scale: FactorRange = (1.0, 1.0)
    """Range of a factor, drawn per episode, on the damping of the arm's joints."""

    @model_validator(mode="after")
    def _start_is_within_reach(self) -> Self:
        if self.start_region and max(vars(self.start_region).values()) > 0.6:
            raise ValueError("env.start_region must be within reach: at most 0.6 m wide")
        return self

    def __reduce__(self) -> Any:
        return section_of, ("env", dict(self))  # Its class is made when it is first needed.


class AgentConfig(Settings):
    """What every learner has. An agent's `Settings` extend these."""

    algorithm: Name = "sac"
    """The learning algorithm."""
    features: Annotated[Literal["raw", "scaled", "relative"], AnyCase] = "relative"
    """The networks' inputs: raw coordinates, centred and scaled ones, or the task's own."""
    history: Annotated[Whole, Field(ge=0, le=MAX_HISTORY)] | None = None
    """Past actions among the inputs. null: env.action_delay of them, or as a cost needs."""
    skip_blocked_fingers: bool = True
    """Learn no finger action in tasks whose fingers are blocked."""
    gamma: Number = Field(0.9, ge=0, le=1)
    """The discount factor."""


class TrainConfig(Settings):
    """How long training runs, where, and what it logs."""

    steps: Whole = Field(1000, ge=1, le=10**9)
    """Environment transitions, summed over simulations."""
    simulations: Whole = Field(4, ge=1, le=1024)
    """Simulations that step together."""
    device: Annotated[Literal["cpu", "cuda"], AnyCase] = "cpu"
    """Where the networks learn. Physics always runs on the CPU."""
    learner_threads: Whole = Field(1, ge=1, le=256)
    """Threads for the networks. More than one helps only with large networks."""
    log_every: Whole = Field(200, ge=1, le=10**9)
    """Transitions between the rows of progress.csv."""
    eval_regions: Sizes = Field((), max_length=20)
    """Regions in which to measure success at each row of progress.csv."""
    eval_episodes: Whole = Field(50, ge=1, le=10_000)
    """Episodes in each of those measurements."""
    keep_every: Whole = Field(0, ge=0, le=10**9)
    """Transitions between the policies that are kept for --at. 0: none."""
    checkpoint_seconds: Number = Field(10.0, ge=0, le=86_400)
    """Least time between checkpoints."""
    tensorboard: bool = False
    """Also write TensorBoard logs. Needs the tensorboard extra."""

    @model_validator(mode="after")
    def _keeps_few_enough(self) -> Self:
        if self.keep_every and self.steps > MAX_SNAPSHOTS * self.keep_every:
            raise ValueError(f"train.keep_every would keep over {MAX_SNAPSHOTS:,} policies")
        return self


SECTIONS: dict[str, type[Settings]] = {"env": EnvConfig, "agent": AgentConfig, "train": TrainConfig}
CHOICES = {
    "env": {"task": "task", "robot": "robot", "control": "control"},
    "agent": {"algorithm": "agent"},
    "train": {},
}
"""In each section, the keys that choose a part, with that part's kind."""


@cache
def _combined(section: str, *own: type[Settings]) -> type[Settings]:
    bases = [base for base in dict.fromkeys(own) if base.model_fields] or [SECTIONS[section]]
    if len(bases) == 1:
        return bases[0]
    namespace = {"__module__": __name__, "model_config": {"use_attribute_docstrings": False}}
    return type(SECTIONS[section].__name__, tuple(bases), namespace)


def with_robot_file(values: Mapping[str, Any]) -> dict[str, Any]:
    """A file as `env.robot` stands for the robot that reads such files, and for its `env.arm`."""
    suffix = Path(str(values.get("robot", ""))).suffix.lower()
    if suffix in (".xml", ".mjcf", ".urdf"):
        raise InputError("env.robot takes a YAML file, with the keys mjcf, hand, tip and base")
    if suffix in (".yaml", ".yml"):
        return {**values, "robot": DESCRIBED_ROBOT, "arm": values["robot"]}
    return dict(values)


def section_class(section: str, values: Mapping[str, Any]) -> type[Settings]:
    """The settings of a section, together with those of the parts that its values choose."""
    own: list[type[Settings]] = []
    values = with_robot_file(values)
    for key, kind in CHOICES[section].items():
        defaults = own[0] if own else SECTIONS[section]  # A task may prefer a robot or control.
        name = str(values.get(key, defaults.model_fields[key].default)).strip().lower()
        try:
            own.append(parts.find(kind, name).Settings)
        except InputError as error:
            raise InputError(f"{section}.{key}: {error}") from None
    return _combined(section, *own)


def section_of(section: str, values: Mapping[str, Any]) -> Any:
    """A section with these values, less those that its parts do not have."""
    values = with_robot_file(folded_keys(values))
    model = section_class(section, values)
    fields = model.model_fields
    return validated(model, {k: v for k, v in values.items() if k in fields}, prefix=section)


def _of_its_parts(section: str) -> BeforeValidator:
    return BeforeValidator(lambda v: section_of(section, v) if isinstance(v, Mapping) else v)


Env = Annotated[SerializeAsAny[EnvConfig], _of_its_parts("env")]


class Config(Settings):
    """Everything that decides a training run."""

    seed: Seed = 0
    """Seeds the weights, the exploration and the training goals."""
    env: Env = Field(default_factory=lambda: section_of("env", {}))
    agent: Annotated[SerializeAsAny[AgentConfig], _of_its_parts("agent")] = Field(
        default_factory=lambda: section_of("agent", {})
    )
    train: TrainConfig = Field(default_factory=TrainConfig)

    @property
    def parts(self) -> list[tuple[str, str]]:
        """The kind and name of each part that it chooses."""
        return [
            (kind, getattr(getattr(self, section), key))
            for section, choices in CHOICES.items()
            for key, kind in choices.items()
        ]

    def with_steps(self, steps: int) -> Self:
        return self.model_copy(update={"train": self.train.model_copy(update={"steps": steps})})

    @model_validator(mode="after")
    def _episodes_fit_in_memory(self) -> Self:
        if self.train.simulations * self.env.episode_steps > 500_000:
            raise ValueError("train.simulations times env.episode_steps is over 500,000")
        return self
