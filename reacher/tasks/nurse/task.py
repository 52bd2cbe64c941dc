"""The nurse task: its settings, readings, actions, outcome and features."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field, model_validator

from reacher.config import EnvConfig
from reacher.config.schema import MAX_EPISODE_STEPS, Costs, Weights
from reacher.config.values import Number, Whole
from reacher.errors import alternatives
from reacher.parts import register
from reacher.region import Box, Region
from reacher.sim.facts import Facts
from reacher.sim.geometry import capped, length, turned, wrapped
from reacher.sim.layout import Reading, Seen, Value
from reacher.sim.metric import Grouping, Metric
from reacher.sim.robot import MAX_MOVE, Stance
from reacher.sim.task import STEP_SECONDS, Episode, Task, View
from reacher.tasks.nurse import safety, scene, surgeon
from reacher.tasks.nurse.handing import (
    CLOSING_STEPS,
    LIMITED_SPEED,
    OPENING_STEPS,
    Handing,
    allowed_speed,
    grip_name,
)
from reacher.tasks.nurse.instruments import (
    GRASP_TO_HANDLE,
    STANDARD_SET,
    InstrumentName,
    Instruments,
    add_instrument,
    body_name,
    draw_instrument,
)
from reacher.tasks.nurse.scripted import MAX_TURN, Scripted
from reacher.tasks.tabletop import FINGER_VELOCITY, FINGERS, GRIPPER, GRIPPER_VELOCITY

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

LOWEST_GRIPPER = scene.TRAY_TOP + scene.FINGERTIP - scene.TOWEL + 0.0005
ARM_ACTIONS = 5
FINE_MOVE = 0.02
"""Metres a step near the tray, where exploring with full moves scatters the instruments."""
CRASH_COST, OFF_CENTRE_COST = 1.0, 0.5
_CAMERAS = {"wide": (165, -30), "surgeon": (195, -42), "above": (180, -75)}
_START = (0.95, 0.24, 0.66)


def _heading(world: "Simulator") -> np.ndarray:
    """That of a rod between the fingers."""
    axes = world.tip.axes
    return np.arctan2(axes[:, 1, 2], axes[:, 0, 2])


def _to_palm(world: "Simulator") -> np.ndarray:
    return length(world.goals[:, :3] - world.tip.position)


HANDLE = Reading("handle", 4, "pose", lambda world: world.state.handle)


@register
class Nurse(Task):
    name = "nurse"
    readings: tuple[Reading, ...] = (
        GRIPPER,
        Reading("gripper_heading", 1, "heading", lambda world: _heading(world)[:, None]),
        Reading(
            "gripper_direction", 3, "direction", lambda world: world.tip.axes[:, :, 0], unit="1"
        ),
        GRIPPER_VELOCITY,
        FINGERS,
        FINGER_VELOCITY,
        Reading("grasp_point", 3, "position", lambda world: world.state.grasp),
        HANDLE,
        Reading(
            "distance_to_palm",
            1,
            "other",
            lambda world: _to_palm(world)[:, None],
            unit="m",
            sign="away",
        ),
        Reading(
            "taken",
            1,
            "other",
            lambda world: 1.0 * (world.state.since_taken[:, None] >= 0),
            unit="1",
            frame="",
            sign="1 once the hand has begun to close",
        ),
    )
    achiever = "handle"
    heading_tolerance = np.radians(20)
    facts = (*safety.FACTS, *Task.facts)
    metrics: tuple[Metric, ...] = safety.METRICS
    tracked: tuple[Reading, ...] = (GRIPPER, HANDLE, FINGERS)
    mirror_axes = "x"
    cameras = (*_CAMERAS, "close")
    marks_goal = False
    sky = (0.36, 0.46, 0.5)  # Steel is hard to see against white.

    start = _START
    origin = goal_middle = (1.28, 0.86, 0.75)
    stock_region = Region(0.3, 0.3, 0.3)
    box_floor = flat_height = scene.TRAY_TOP + 0.08
    lowest_start = scene.TRAY_TOP + 0.06
    furniture = {"tray": scene.TRAY}  # noqa: RUF012
    achiever_radius = surgeon.PALM_DEPTH + surgeon.THICKNESS
    stance = Stance(tip=_START, heading=scene.AHEAD, torso=scene.RAISED_TORSO)
    moves_fingers = sleeps = True
    substeps = 10
    action_size = ARM_ACTIONS

    class Settings(EnvConfig):
        tolerance: Number = Field(0.03, ge=0.001, le=0.5)
        """A goal is met when it is nearer than this, in metres."""
        episode_steps: Whole = Field(80, ge=1, le=MAX_EPISODE_STEPS)
        """Control steps in an episode, 0.04 s each."""
        costs: Costs = Field(
            default_factory=lambda: Weights(disturbance=2, person_contact=1, falling=3)
        )
        """What each step pays for the task's facts, by name."""
        hand_speed: Number = Field(0.1, ge=0, le=1)
        """The most metres a second at which the surgeon's hand wanders."""
        instruments: Instruments = Field(
            STANDARD_SET, min_length=1, max_length=scene.MAX_INSTRUMENTS
        )
        """What lies on the tray: each one's name, size, mass and shape."""
        request: InstrumentName | None = None
        """The instrument that is asked for. null: another in each episode."""
        speed_limiter: bool = True
        """Slow the gripper down near the surgeon's hand."""

        @model_validator(mode="after")
        def _asks_for_what_is_there(self) -> Self:
            names = [item.name for item in self.instruments]
            if len(set(names)) < len(names):
                raise ValueError("env.instruments: each needs a name of its own")
            if self.request is not None and self.request not in names:
                hint = alternatives(self.request, names)
                raise ValueError(f"env.request: there is no {self.request} on the tray; {hint}")
            return self

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.control.take_moves()
        self.names = [item.name for item in env.instruments]
        self.groupings = (Grouping("instrument", tuple(self.names), lambda w: w.state.request),)

    def scene(self, spec: Any) -> None:
        import mujoco

        spec.memory = 2**20  # Each simulation keeps its own, since bodies sleep.
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
        scene.fit_gripper(spec, self.robot)
        scene.add_tray(spec, self.robot)
        for number, item in enumerate(self.env.instruments):
            add_instrument(spec, number, item, [-1, 0.1 * number, item.thickness / 2])
        surgeon.add_surgeon(spec)
        for number in range(len(self.names)):
            grip = spec.add_equality(
                name=grip_name(number),
                type=mujoco.mjtEq.mjEQ_WELD,
                objtype=mujoco.mjtObj.mjOBJ_BODY,
                name1=surgeon.HAND,
                name2=body_name(number),
                active=False,
            )
            grip.data[:11] = [0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0.1]

    def decorate(self, spec: Any) -> None:
        scene.draw_tray(spec, on_a_stand=not self.stance.mobile)
        for number, item in enumerate(self.env.instruments):
            draw_instrument(spec, number, item)

    def draw(self, rng: np.random.Generator) -> Episode:
        return self.draw_in(self.box, rng)

    def draw_in(self, hands: Box, rng: np.random.Generator) -> Episode:
        goal = np.append(hands.sample(rng), scene.AHEAD + rng.uniform(-np.pi / 4, np.pi / 4))
        request = int(rng.random() * len(self.names))
        placed = {
            "request": self.names.index(self.env.request) if self.env.request else request,
            "wander": surgeon.wander(rng, self.env.hand_speed, self.env.episode_steps),
            "tray": scene.lay_out(rng, self.env.instruments),
        }
        return Episode(rng, goal, placed)

    def reset(self, world: "Simulator") -> None:
        if world.paths is None and self.env.hand_speed:
            offsets = np.array([episode.placed["wander"] for episode in world.episodes])
            world.paths = world.goals[:, None] + np.pad(offsets, ((0, 0), (0, 0), (0, 1)))
        world.fingers[:] = scene.FINGER_TRAVEL
        world.state = Handing(world, self.env.instruments)

    def command(self, world: "Simulator", actions: np.ndarray) -> None:
        """Move forward, left and up in the gripper's frame; turn the wrist; set the fingers."""
        handing, heading, tip = world.state, _heading(world), world.tip.position
        handing.before_step()
        move = turned(actions[:, :3] * self.stride(world, tip, _to_palm(world))[:, None], heading)
        turn, fingers = actions[:, 3] * MAX_TURN, actions[:, 4]
        since = handing.since_taken
        if (taken := since > 0).any():  # From here on, a rule lets go and draws back.
            leaving = (since > CLOSING_STEPS + OPENING_STEPS) & (_to_palm(world) < 0.2)
            back = turned(np.tile([-0.5, 0, 0.85], (world.count, 1)), world.goals[:, 3])
            move = np.where(
                taken[:, None], leaving[:, None] * LIMITED_SPEED * STEP_SECONDS * back, move
            )
            turn = np.where(taken, 0, turn)
            fingers = np.where(taken, np.where(since > CLOSING_STEPS, 1, -1), fingers)
        if self.env.speed_limiter:
            most = STEP_SECONDS * allowed_speed(_to_palm(world))
            move *= (most / np.maximum(length(move), most))[:, None]
        move[:, 2] = np.maximum(move[:, 2], LOWEST_GRIPPER - tip[:, 2])
        self.control.move_hand(world, move, heading, turn)
        opening = np.interp(fingers, (-1, 1), (-scene.SQUEEZE, scene.FINGER_TRAVEL))
        world.move_fingers(opening[:, None] - world.fingers)

    def action_values(self) -> list[Value]:
        stride = f"{MAX_MOVE:g} m/step, or less near the tray and the hand"
        return [
            *(
                Value(f"move.{way}", stride, "gripper's heading", way)
                for way in ("forward", "left", "up")
            ),
            Value("turn", f"{MAX_TURN:g} rad/step", "world", "anticlockwise about +z"),
            Value("fingers", "1", "gripper", "1 is open, and -1 squeezes"),
        ]

    def stride(self, world: "Simulator", gripper: np.ndarray, to_palm: np.ndarray) -> np.ndarray:
        """The metres that an action of 1 asks for: fewer near the tray and the hand."""
        limit = STEP_SECONDS * allowed_speed(to_palm) if self.env.speed_limiter else np.inf
        to_tray = self.to_tray(world, gripper)
        return np.minimum(np.interp(to_tray, (0.05, 0.15), (FINE_MOVE, MAX_MOVE)), limit)

    def to_tray(self, world: "Simulator", points: np.ndarray) -> np.ndarray:
        return length(points - np.clip(points, scene.TRAY.low, scene.TRAY.high))

    def react(self, world: "Simulator") -> None:
        handing = world.state
        handing.measure()
        handing.after_step(self.success(handing.handle, world.goals, world.facts))

    @property
    def success_text(self) -> str:
        return "the requested instrument is in the hand, and the robot has drawn back,"

    def met(self, world: "Simulator") -> np.ndarray:
        """The robot has let go and drawn back, and the requested instrument is in the hand."""
        return world.state.released & (world.distance() < self.env.tolerance)

    def reward(self, achieved: np.ndarray, goal: np.ndarray, facts: Facts) -> np.ndarray:
        """Relabelling moves the hand, so running into it is also judged from the goal itself."""
        crashing = _runs_into_the_hand(achieved, goal) & (facts["taken"] == 0)
        # The hand wanders, so the middle of the tolerance is worth more than its edge.
        off_centre = self.off_centre(achieved, goal)
        edge = OFF_CENTRE_COST * off_centre * (off_centre < 1) * (facts["taken"] == 0)
        return super().reward(achieved, goal, facts) - CRASH_COST * crashing - edge

    @property
    def reward_bounds(self) -> tuple[float, float]:
        low, high = super().reward_bounds
        return low - CRASH_COST, high

    def features(self, seen: Seen) -> Any:
        heading, handle, palm = seen["gripper_heading"], seen["handle"], seen["desired_goal"]

        def local(vectors: Any) -> Any:
            return turned(vectors, -heading[:, 0])

        to_grasp = local(seen["grasp_point"] - seen["gripper"]) + np.array([0, 0, 0.013])
        to_palm = local(palm[:, :3] - handle[:, :3])
        askew, to_turn = wrapped(handle[:, 3:] - heading), wrapped(palm[:, 3:] - handle[:, 3:])
        values = [
            2 * capped(to_grasp, 0.2),
            capped(to_grasp, 0.025),
            2 * capped(to_palm, 0.4),
            1.5 * capped(to_palm, 0.12),
            capped(to_palm, 0.04),
            np.tanh(4 * askew),
            to_turn,
            np.tanh(4 * to_turn),
            30 * local(seen["gripper_velocity"]),
            2 * local(seen["gripper_direction"])[:, :2],
            50 * seen["fingers"].sum(axis=1, keepdims=True) - 1,
            80 * seen["finger_velocity"].sum(axis=1, keepdims=True),
            np.tanh(30 * (seen["gripper"][:, 2:] - LOWEST_GRIPPER)),
            np.tanh(30 * (seen["grasp_point"][:, 2:] - scene.TRAY_TOP)),
            np.clip(5 * (seen["distance_to_palm"] - 0.22), 0, 1),
            seen["taken"],
        ]
        return np.concatenate(values, axis=1)

    def reflect_actions(self, axis: int) -> np.ndarray:
        return np.array([1, -1, 1, -1, 1])

    def controller(self, world: "Simulator") -> Callable[[Seen], np.ndarray]:
        return Scripted(partial(self.stride, world))

    def caption(self, world: "Simulator", index: int) -> str:
        return f'"{self.names[world.state.request[index]].capitalize()}, please."'

    def view(self, camera: str, world: "Simulator", index: int) -> View:
        """All but close frame the tray together with this episode's hand."""
        if camera == "close":
            return View(tuple(world.tip.position[index] + [0, 0.04, 0]), 205, -28, 0.45)
        hand, tray = world.episodes[index].goal[:3], scene.TRAY_MIDDLE
        azimuth, elevation = _CAMERAS[camera]
        middle = tuple((hand + tray) / 2 + [0, -0.02, 0.03])
        return View(middle, azimuth, elevation, 0.47 + 0.75 * length(hand - tray))


def _runs_into_the_hand(handle: np.ndarray, palm: np.ndarray) -> np.ndarray:
    """Whether the handle is in, or a gripper that holds it is under, a bar across the palm."""
    along, across, up = turned(handle[:, :3] - palm[:, :3], -palm[:, 3]).T
    askew = handle[:, 3] - palm[:, 3]
    grip_along = along - GRASP_TO_HANDLE * np.cos(askew)
    grip_across = across - GRASP_TO_HANDLE * np.sin(askew)
    low = (up < -0.012) & (up > -0.075)
    handle_hits = low & (abs(along) < surgeon.HALF_WIDTH + 0.025) & (abs(across) < 0.13)
    beside = (abs(grip_along) < surgeon.HALF_WIDTH + 0.025) & (abs(grip_across) < 0.15)
    return handle_hits | (beside & (up < 0.01) & (up > -0.35))
