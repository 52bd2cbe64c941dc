"""What a task declares, and what follows from that together with the settings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from reacher import parts
from reacher.config import EnvConfig
from reacher.errors import InputError, alternatives
from reacher.region import Box, Point, Region
from reacher.sim.facts import ACTION_CHANGE, Fact, Facts
from reacher.sim.geometry import length, wrapped
from reacher.sim.layout import Layout, Reading, Seen, Value, unexplained
from reacher.sim.metric import Grouping, Metric
from reacher.sim.robot import Control, Robot, Stance
from reacher.sim.sketch import Sketch

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

STEP_SECONDS = 0.04
"""The stock control period."""


class Chance(NamedTuple):
    """A generator for each setting that is random, so that none shifts another's draws."""

    start: np.random.Generator
    noise: np.random.Generator
    dynamics: np.random.Generator


@dataclass
class Episode:
    """How one episode begins, and the generators for whatever else is random in it."""

    rng: np.random.Generator
    goal: np.ndarray
    placed: dict[str, Any] = field(default_factory=dict)
    """Whatever else the task drew, for its `reset`."""
    path: np.ndarray | None = None
    """If the goal moves: a row for the start and for each step. The last is held."""

    @cached_property
    def chance(self) -> Chance:
        return Chance(*self.rng.spawn(len(Chance._fields)))

    def aim(self, goal: np.ndarray) -> None:
        """Replace the goal by a position or by a path of them. A heading that they lack stays."""
        rows = np.tile(self.goal, (len(np.atleast_2d(goal)), 1))
        rows[:, : goal.shape[-1]] = goal
        self.goal, self.path = rows[0], rows if goal.ndim == 2 else None


class View(NamedTuple):
    """Where a camera looks from: degrees, and metres."""

    at: Point
    azimuth: float
    elevation: float
    distance: float


class Skill(NamedTuple):
    """A task whose policy does a part of another task's work."""

    task: str
    reads: Mapping[str, str] = {}
    """The readings that stand in for some of its own. It finds the others under their names."""
    settings: tuple[str, ...] = ()
    """The `env` keys that its training takes over, where they are not at their defaults."""


class Task(ABC):
    """A task under given settings. It holds no simulation state: that is in the `Simulator`."""

    kind: ClassVar[str] = "task"
    name: ClassVar[str]
    Settings: ClassVar[type[EnvConfig]] = EnvConfig

    readings: tuple[Reading, ...]
    """The observation, in order."""
    achiever: str
    """The reading that must get to the goal: a position, or a pose if goals have a heading."""
    heading_tolerance: float = np.pi
    """Radians within which a goal's heading is met."""
    facts: tuple[Fact, ...] = (ACTION_CHANGE,)
    metrics: tuple[Metric, ...] = ()
    """Those that only this task has."""
    groupings: tuple[Grouping, ...] = ()
    tracked: tuple[Reading, ...] = ()
    """What `--trajectories` keeps."""
    placements: Mapping[str, int] = {}
    """The entries of `Episode.placed` that Gymnasium's `reset` may set, with their sizes."""
    mirror_axes: str = ""
    """The axes along which a reflected episode is as good as a real one."""

    skills: tuple[Skill, ...] = ()
    """For `agent.algorithm: skills`. An action is then all of theirs, in this order."""

    world_frame = "x ahead of the robot, y to its left, z up from the floor"
    has_regions = True
    """Whether goals come from a box that a test may move, resize, or replace by its own goals."""
    start: Point
    """Where the gripper starts."""
    origin: Point
    """The point that features measure positions from, and that mirrors pass through."""
    goal_middle: Point | None = None
    """What regions are anchored to. None: the start."""
    stock_region: Region
    """That of `env.region: null`."""
    box_floor: float
    """The height that a rising box starts at."""
    flat_height: float
    lowest_start: float = 0.0
    """The height that a start region is lifted to."""
    flat_goals: bool = False
    """Whether goals cannot leave `flat_height`."""
    furniture: Mapping[str, Box] = {}
    """The solids on the floor, which bury the goals inside them."""
    achiever_radius: float = 0.0
    """How near to them the achiever's centre can get."""

    cameras: tuple[str, ...] = ("wide",)
    """The names that `view` takes. The first is the default."""
    episodes_shown = 4
    """In a video, by default."""
    sky = (1.0, 1.0, 1.0)
    marks_goal = True
    """Draw the goal, and its region or path, over the scene."""

    stance = Stance()
    moves_fingers = False
    step_seconds = STEP_SECONDS
    substeps = 20
    stale_readings = False
    """Read positions one substep old, as the stock tasks with moving fingers do."""
    sleeps = False
    """Let bodies at rest sleep, which saves time in a scene with many."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.robot: Robot = parts.find("robot", env.robot)(env)
        self.control: Control = parts.find("control", env.control)(env, self.robot)
        self.tip = self.robot.tip
        """The site that `world.tip` and the shared metrics follow."""

    # The scene, and its episodes.

    def scene(self, spec: Any) -> None:
        """Add bodies to the robot's `MjSpec`."""

    def draw(self, rng: np.random.Generator) -> Episode:
        """Draw the goal first, so that every other setting meets the same goals."""
        return Episode(rng, self.box.sample(rng))

    def arrange(self, world: "Simulator") -> None:
        """Before `reset`: move the fixed bodies for `world.episodes`, by `world.put`."""

    def reset(self, world: "Simulator") -> None:
        """Place things for `world.episodes`. The arm is at its start."""

    def command(self, world: "Simulator", actions: np.ndarray) -> None:
        """Before each step's physics: carry out the actions, and move what moves by itself."""
        self.control.apply(world, actions)
        if self.moves_fingers:
            world.move_fingers(actions[:, -1:])

    def react(self, world: "Simulator") -> None:
        """After each step's physics, and before it is read: update `world.state`."""

    # The outcome. Relabelling calls `success` and `reward` with other goals and the same facts.

    def distance(self, achieved: np.ndarray, goal: np.ndarray) -> np.ndarray:
        offset = achieved - goal
        return length(offset if offset.shape[-1] == 3 else offset[..., :3])

    def success(self, achieved: np.ndarray, goal: np.ndarray, facts: Facts) -> np.ndarray:
        near = self.distance(achieved, goal) < self.env.tolerance
        if goal.shape[-1] == 3:
            return near
        return near & (abs(wrapped(achieved[..., 3] - goal[..., 3])) < self.heading_tolerance)

    def off_centre(self, achieved: np.ndarray, goal: np.ndarray) -> np.ndarray:
        """For goals with a heading: 0 in the middle of both tolerances, and 1 at an edge."""
        askew = abs(wrapped(achieved[:, 3] - goal[:, 3])) / self.heading_tolerance
        return np.maximum(self.distance(achieved, goal) / self.env.tolerance, askew)

    def reward(self, achieved: np.ndarray, goal: np.ndarray, facts: Facts) -> np.ndarray:
        if self.env.reward == "dense":
            reward = -self.distance(achieved, goal)
        else:
            reward = self.success(achieved, goal, facts) - 1.0
        for name, weight in self.costs.items():
            reward = reward - weight * facts[name]
        return reward

    @property
    def reward_bounds(self) -> tuple[float, float]:
        """The least and the most that a step can earn."""
        costs = sum(fact.most * self.costs.get(fact.name, 0) for fact in self.facts)
        return -np.inf if self.env.reward == "dense" else -1 - costs, 0

    @property
    def success_text(self) -> str:
        """What `met` asks, for the notes under results."""
        return f"within {100 * self.env.tolerance:g} cm"

    def met(self, world: "Simulator") -> np.ndarray:
        """Which episodes are successes as they stand: hit at any step, and held at the last."""
        return self.success(world.achieved, world.goals, world.facts)

    def over(self, world: "Simulator") -> np.ndarray | None:
        """Which episodes a test may end before the time limit, since nothing more can happen."""
        return None

    # Learning, and the yardstick.

    @abstractmethod
    def features(self, seen: Seen) -> Any:
        """The networks' inputs, shape (N, F), of about unit size. NumPy only: it is traced."""

    def reflect(self, rows: np.ndarray, axis: int) -> np.ndarray:
        """Flat observations in a mirrored world. Override it if that also reorders readings."""
        return self.layout.reflect(rows, axis)

    def reflect_actions(self, axis: int) -> np.ndarray:
        """The sign of each action value in that world."""
        signs = np.ones(self.action_size)
        signs[: self.control.size] = self.control.reflect(axis)
        return signs

    def asymmetry(self) -> str | None:
        """The setting, if any, that breaks the symmetry of `mirror_axes`."""
        if self.control.reflect(0) is None:
            return f"env.control {self.env.control}"
        return "env.locked_joints" if self.env.locked_joints else None

    def scripted(self, seen: Seen) -> np.ndarray:
        """A hand-written controller's actions. `steer` makes them of a move in metres."""
        raise InputError(f"env.task {self.env.task} has no scripted controller")

    def controller(self, world: "Simulator") -> Callable[[Seen], np.ndarray]:
        """`scripted` for episodes that have just begun. Override it if that needs a memory."""
        return self.scripted

    def steer(self, move: np.ndarray, fingers: np.ndarray | float = 0.0) -> np.ndarray:
        actions = np.empty((len(move), self.action_size))
        actions[:, -1], actions[:, : self.control.size] = fingers, self.control.towards(move)
        return actions

    # Showing it.

    def decorate(self, spec: Any) -> None:
        """Add what is only to be seen. Physics never pays for it."""

    def arrows(self, world: "Simulator", index: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """The starts and ends of arrows to draw over the scene."""
        return []

    def caption(self, world: "Simulator", index: int) -> str:
        """A few words to write on a video's frame."""
        return ""

    def view(self, camera: str, world: "Simulator", index: int) -> View:
        """Asked at each frame, so it may follow the action."""
        return View((1.2, 0.75, 0.62), 142, -18, 1.35 + 0.55 * length(self.box.high - self.box.low))

    def sketch(self, episode: Episode, tracks: Mapping[str, np.ndarray]) -> Sketch | None:
        """A played episode from above, for `report`, given its `tracked` readings by step."""
        return None

    def buried(self, goals: np.ndarray) -> np.ndarray:
        """Which goals the furniture keeps the achiever from."""
        depth = np.full(len(goals), -np.inf)
        for solid in self.furniture.values():
            depth = np.maximum(depth, solid.depth(goals[:, :3]))
        return depth + self.achiever_radius > self.env.tolerance

    def out_of_reach(self, goals: np.ndarray) -> np.ndarray:
        """Which goals even the stretched arm cannot meet, or lie under the floor."""
        beyond = self.robot.beyond_reach(goals[:, :3], self.stance) - length(
            np.array(self.stance.tool)
        )
        return np.maximum(beyond, -goals[:, 2]) > self.env.tolerance

    # What follows from the above.

    @cached_property
    def layout(self) -> Layout:
        sensors = {reading.name: reading for reading in self.readings}
        achiever = sensors.get(self.achiever)
        if achiever is None or achiever.kind not in ("position", "pose"):
            raise InputError(
                f"the achiever of the task {self.name} must name a position or pose reading; "
                f"{alternatives(self.achiever, sensors)}"
            )
        goals = (
            Reading("achieved_goal", achiever.size, achiever.kind, lambda world: world.achieved),
            Reading("desired_goal", achiever.size, achiever.kind, lambda world: world.goals),
        )
        return Layout((*self.readings, *self.control.readings, *goals), self.origin)

    @property
    def goal_size(self) -> int:
        return self.layout.size - self.layout.goal.start

    @cached_property
    def action_size(self) -> int:
        return self.control.size + (self.moves_fingers or self.control.idle_finger_action)

    @property
    def interface(self) -> dict[str, Any]:
        """The settings that fix what a policy takes and gives."""
        control = self.control.acts_like or self.control.name
        return {"env.task": self.env.task, "env.control": control} | self.control.interface

    def action_values(self) -> list[Value]:
        """What each means. Override it for actions of your own."""
        own = self.control.action_values()
        if self.action_size != len(own) + (self.moves_fingers or self.control.idle_finger_action):
            return unexplained("action", self.action_size)
        moving = Value("fingers", "1 m/step of each finger's target", "gripper", "open")
        return [*own, moving if self.moves_fingers else Value("unused", "1", "", "")][
            : self.action_size
        ]

    @cached_property
    def costs(self) -> dict[str, float]:
        return {name: weight for name, weight in self.env.costs.items() if weight}

    @cached_property
    def outcome_facts(self) -> list[Fact]:
        """The facts that `reward` or `success` read, which training measures and replay stores."""
        asked = set()

        class Spy(Facts):
            def __getitem__(self, name: str) -> np.ndarray:
                asked.add(name)
                return super().__getitem__(name)

        goals, spy = np.zeros((2, self.goal_size)), Spy({f.name: np.zeros(2) for f in self.facts})
        self.reward(goals, goals, spy)
        self.success(goals, goals, spy)
        return [fact for fact in self.facts if fact.name in asked]

    @property
    def symmetric_axes(self) -> list[int]:
        broken = "".join(fact.breaks_mirror for fact in self.outcome_facts)
        return [
            i for i, axis in enumerate("xyz") if axis in self.mirror_axes and axis not in broken
        ]

    @cached_property
    def all_metrics(self) -> list[Metric]:
        shared = parts.named("metric")
        for metric in self.metrics:
            if metric.name in shared or [m.name for m in self.metrics].count(metric.name) > 1:
                raise metric.fault("has a name that is taken")
        return [*shared.values(), *self.metrics]

    @property
    def region_name(self) -> str:
        return str(self.env.region or self.stock_region)

    @cached_property
    def box(self) -> Box:
        """Where goals come from."""
        region = self.env.region or self.stock_region
        if self.env.centre:
            return region.around(self.env.centre)
        middle = self.goal_middle or self.start
        if self.env.anchor == "centred":
            return region.around(middle)
        return region.above((*middle[:2], self.flat_height if region.flat else self.box_floor))

    @property
    def placement(self) -> str:
        return "explicit centre" if self.env.centre else self.env.anchor

    @cached_property
    def start_box(self) -> Box | None:
        """The start region: centred on the fixed start, but lifted clear of the furniture."""
        region = self.env.start_region
        if region is None:
            return None
        return region.above((*self.start[:2], max(self.lowest_start, self.start[2] - region.z / 2)))

    def require_regions(self, what: str) -> None:
        if not self.has_regions:
            raise self.refuse(what, "it has no goal regions; test it with eval and --set")

    def refuse(self, key: str, reason: str) -> InputError:
        return InputError(f"{key} does not suit env.task {self.env.task}: {reason}")


def make_task(env: EnvConfig) -> Task:
    """The task under these settings. Raises InputError if it cannot take one of them."""
    task: Task = parts.find("task", env.task)(env)
    task.control.fit(task)
    task.robot.fit(task)
    for key in ("region", "centre", "anchor"):
        if getattr(env, key) != EnvConfig.model_fields[key].default:
            task.require_regions(f"env.{key}")
    facts = [fact.name for fact in task.facts]
    for name in env.costs.keys() - facts:
        raise task.refuse(f"env.costs.{name}", f"it has no such fact; {alternatives(name, facts)}")
    return task
