"""Every setting, with its type, limits and meaning. The defaults are the fast reach recipe."""

from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from reacher.config.values import (
    AnyCase,
    Listed,
    Number,
    Settings,
    Size,
    SizeOrStock,
    Sizes,
    Whole,
)
from reacher.region import Region

Joint = Literal[
    "shoulder_pan",
    "shoulder_lift",
    "upperarm_roll",
    "elbow_flex",
    "forearm_roll",
    "wrist_flex",
    "wrist_roll",
]
ARM_JOINTS: tuple[Joint, ...] = get_args(Joint)
ON_POLICY = ("ppo", "trpo")
MAX_BATCH_VALUES = 2**25


def _ascending(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError(f"give the lower end first, as [{span[1]:g}, {span[0]:g}]")
    return span


Anchor = Annotated[Literal["rising", "centred"], AnyCase]
Seed = Annotated[Whole, Field(ge=0, lt=2**32)]
Coordinate = Annotated[Number, Field(ge=-5, le=5)]
Factor = Annotated[Number, Field(ge=0.1, le=10)]
FactorRange = Annotated[tuple[Factor, Factor], Listed, AfterValidator(_ascending)]
Joints = Annotated[
    tuple[Annotated[Joint, AnyCase], ...],
    Listed,
    AfterValidator(lambda names: tuple(joint for joint in ARM_JOINTS if joint in names)),
]
Widths = Annotated[tuple[Annotated[Whole, Field(ge=1, le=2048)], ...], Listed]


class EnvConfig(Settings):
    """The task, the robot and where goals come from."""

    task: Annotated[Literal["reach", "handover", "push"], AnyCase] = "reach"
    """What must get to the goal: the gripper (reach), or an object that it carries or pushes."""
    region: SizeOrStock = None
    """Full widths of the goal region in metres: XxYxZ, or XxY if flat. null: the stock goals."""
    anchor: Anchor = "rising"
    """Where the region sits: rising from table height, or centred on the gripper's start."""
    centre: Annotated[tuple[Coordinate, Coordinate, Coordinate], Listed] | None = None
    """The region's centre as [x, y, z] in metres, in place of the anchor."""
    tolerance: Number = Field(0.05, ge=0.001, le=0.5)
    """A goal is met when it is nearer than this, in metres."""
    episode_steps: Whole = Field(50, ge=1, le=1000)
    """Control steps in an episode, 0.04 s each."""
    reward: Annotated[Literal["sparse", "dense"], AnyCase] = "sparse"
    """sparse: 0 where the goal is met, else -1. dense: minus the distance in metres."""
    control: Annotated[Literal["cartesian", "joint"], AnyCase] = "cartesian"
    """cartesian: move the gripper along x, y and z. joint: a velocity for each free joint."""
    locked_joints: Joints = ()
    """Arm joints that keep their start angle."""
    instrument_length: Number = Field(0.0, ge=0, le=0.3)
    """Length in metres of a rigid instrument whose tip must reach the goal. 0: the bare gripper."""
    instrument_angle: Number = Field(0.0, ge=-90, le=90)
    """The instrument's angle from straight down, in degrees. Positive points away from the base."""
    start_region: Size | None = None
    """Widths of a region that the gripper starts in. null: the fixed start pose."""
    object_region: Size = Region(0.3, 0.3)
    """Widths of the flat region that the object starts in."""
    object_centre: Annotated[tuple[Coordinate, Coordinate], Listed] | None = None
    """That region's centre as [x, y] in metres. null: under the gripper's fixed start."""
    sensor_noise: Number = Field(0.0, ge=0, le=0.5)
    """Standard deviation of Gaussian noise on each observed value, in that value's unit."""
    action_delay: Whole = Field(0, ge=0, le=100)
    """Control steps between an action and its effect."""
    mass_scale: FactorRange = (1.0, 1.0)
    """Range of a factor, drawn per episode, on the mass of the arm, instrument and object."""
    friction_scale: FactorRange = (1.0, 1.0)
    """Range of a factor, drawn per episode, on the friction of every surface."""
    damping_scale: FactorRange = (1.0, 1.0)
    """Range of a factor, drawn per episode, on the damping of the arm's joints."""

    @property
    def free_joints(self) -> tuple[Joint, ...]:
        return tuple(joint for joint in ARM_JOINTS if joint not in self.locked_joints)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.free_joints:
            raise ValueError("env.locked_joints locks all seven joints; leave one free")
        if self.instrument_angle and not self.instrument_length:
            raise ValueError("env.instrument_angle needs an env.instrument_length above 0")
        if not self.object_region.flat:
            raise ValueError("env.object_region lies on the table; give two widths, as 0.3x0.3")
        if self.start_region and max(vars(self.start_region).values()) > 0.6:
            raise ValueError("env.start_region must be within reach: at most 0.6 m wide")
        return self


class AgentConfig(Settings):
    """The algorithm and its networks."""

    algorithm: Annotated[Literal["sac", "td3", "ddpg", "tqc", "ppo", "trpo"], AnyCase] = "sac"
    """The learning algorithm. ppo and trpo are on-policy; the rest are off-policy."""
    features: Annotated[Literal["raw", "scaled", "relative"], AnyCase] = "relative"
    """The networks' inputs: raw coordinates, centred and scaled ones, or offsets to the goal."""
    skip_blocked_fingers: bool = True
    """Learn no finger action in tasks whose fingers are blocked."""
    hidden: Widths = Field((64, 64), min_length=1, max_length=6)
    """Widths of the hidden layers of the actor and of each critic."""
    learning_rate: Number = Field(3e-3, gt=0, le=1000)
    """Adam's step size."""
    gamma: Number = Field(0.9, ge=0, le=1)
    """The discount factor."""
    batch_size: Whole = Field(128, ge=2, le=65_536)
    """Transitions in one update."""
    her: bool = True
    """Off-policy: relabel replayed goals with positions reached later in the same episode."""
    her_goals: Whole = Field(4, ge=1, le=100)
    """Off-policy: relabelled transitions for each real one."""
    mirror: bool = True
    """Off-policy: reflect replayed transitions at random along the task's symmetric axes."""
    replay_unfinished: bool = True
    """Off-policy: also replay the episodes that are still running."""
    eventful_share: Number = Field(0.0, ge=0, le=1)
    """Off-policy: share of each batch drawn by how far an episode moved and lifted its object."""
    buffer_size: Whole = Field(1_000_000, ge=1, le=10_000_000)
    """Off-policy: transitions kept for replay, rounded up to whole episodes."""
    warmup_steps: Whole = Field(200, ge=0, le=10**9)
    """Off-policy: transitions gathered before the first update."""
    updates_per_step: Number = Field(0.5, gt=0, le=100)
    """Off-policy: updates for each transition."""
    tau: Number = Field(0.05, gt=0, le=1)
    """Off-policy: how far each update moves the target networks."""
    initial_alpha: Number = Field(0.1, gt=0, le=100)
    """SAC, TQC: the first weight of the entropy term, which is then tuned automatically."""
    entropy_per_action: Number = Field(-1.0, ge=-10, le=0.5)
    """SAC, TQC: the entropy that this weight is tuned towards, for each action."""
    entropy_in_target: bool = False
    """SAC: add the entropy term to the critics' target."""
    clip_target: bool = True
    """SAC: clip the critics' target to the returns that the reward allows."""
    critic_reduction: Annotated[Literal["min", "mean"], AnyCase] = "min"
    """SAC: how the two critics combine, in their target and in the actor's loss."""
    average_updates: Whole = Field(1, ge=1, le=10**6)
    """SAC: deliver the actor's weights as a moving average over about this many updates."""
    action_noise: Number = Field(0.3, ge=0, le=10)
    """TD3, DDPG: standard deviation of the exploration noise."""
    rollout_steps: Whole = Field(1600, ge=2, le=1_000_000)
    """On-policy: transitions in one rollout, rounded up to a multiple of train.simulations."""
    epochs: Whole = Field(10, ge=1, le=1000)
    """On-policy: passes over each rollout. TRPO makes them for its critic only."""
    gae_lambda: Number = Field(0.9, ge=0, le=1)
    """On-policy: the lambda of generalised advantage estimation."""

    @property
    def on_policy(self) -> bool:
        return self.algorithm in ON_POLICY

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in ("her", "mirror"):
            if self.on_policy and getattr(self, key):
                raise ValueError(
                    f"agent.{key} needs a replay buffer, and agent.algorithm {self.algorithm} has "
                    f"none; set agent.{key}=false, or start from the config {self.algorithm}"
                )
        if self.batch_size * sum(self.hidden) > MAX_BATCH_VALUES:
            raise ValueError(
                f"agent.batch_size times the sum of agent.hidden is over {MAX_BATCH_VALUES:,}"
            )
        return self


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
    checkpoint_seconds: Number = Field(10.0, ge=0, le=86_400)
    """Least time between checkpoints."""
    tensorboard: bool = False
    """Also write TensorBoard logs. Needs the tensorboard extra."""


class Config(Settings):
    """Everything that decides a training run."""

    seed: Seed = 0
    """Seeds the weights, the exploration and the training goals."""
    env: EnvConfig = EnvConfig()
    agent: AgentConfig = AgentConfig()
    train: TrainConfig = TrainConfig()

    @model_validator(mode="after")
    def _mirroring_is_sound(self) -> Self:
        asymmetries = {
            f"agent.features {self.agent.features}": self.agent.features != "relative",
            "env.control joint": self.env.control == "joint",
            "env.locked_joints": bool(self.env.locked_joints),
            "env.instrument_angle": self.env.instrument_angle != 0,
        }
        for setting, present in asymmetries.items():
            if self.agent.mirror and present:
                raise ValueError(
                    f"agent.mirror needs a symmetry that {setting} breaks; set agent.mirror=false"
                )
        return self

    @model_validator(mode="after")
    def _episodes_fit_in_memory(self) -> Self:
        if self.train.simulations * self.env.episode_steps > 500_000:
            raise ValueError("train.simulations times env.episode_steps is over 500,000")
        return self
