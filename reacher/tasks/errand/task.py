"""The errand task: the nurse's scene in a room, on a base that drives."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from reacher.config.schema import MAX_EPISODE_STEPS, Costs, Weights
from reacher.config.values import Whole
from reacher.parts import register
from reacher.region import Region
from reacher.sim.geometry import turned, turned_quaternion, wrapped
from reacher.sim.layout import Reading, Seen, Value
from reacher.sim.robot import Stance
from reacher.sim.sketch import Sketch
from reacher.sim.task import Episode, Skill, View
from reacher.tasks.drive import Drive, driving_features
from reacher.tasks.errand import folding, outcomes
from reacher.tasks.errand.stages import DRIVING, NURSING, Progress, Stage
from reacher.tasks.nurse import instruments, scene, surgeon
from reacher.tasks.nurse.task import ARM_ACTIONS, Nurse
from reacher.tasks.rooms import measures
from reacher.tasks.rooms.driver import Driver
from reacher.tasks.rooms.footprints import ahead_of
from reacher.tasks.rooms.indoors import Indoors
from reacher.tasks.rooms.scene import body_name
from reacher.tasks.rooms.theatre import RoomSettings
from reacher.tasks.rooms.things import SURGEON

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

HANDS = Region(0.3, 0.3, 0.3).above((0.59, 0.115, Nurse.box_floor))
"""Where the hand is held out, in the frame of the dock: as it is from the nurse's base."""
_READY = {Stage.UNFOLDING: (0.58, 0.0, 0.66, 0.0), Stage.OFFERING: (0.32, -0.46, 0.78, scene.AHEAD)}
"""The gripper's pose in the base's frame at the end of these stages."""
_LIFT_GOAL = np.array([0.3, 0.55, 0.3, scene.AHEAD])
"""In the tray's frame, among the nurse's own goals: its policy fails to pick for others."""
_RESTING_HEIGHT = 0.8
_CONTACT_DAMPING = 280.0
"""Per second. Much over the rate of the substeps, a grasp chatters."""
_STEPS_A_DRIVING_STEP = round(Drive.step_seconds / Nurse.step_seconds)
"""The base and the laser keep the drive's period. A policy that is asked more often bumps."""
_CAPTIONS = {stage: phase for phase, stages in outcomes.PHASES.items() for stage in stages}
_NURSES_KEYS = (
    *("robot", "control", "max_speed", "tolerance", "sensor_noise", "action_delay"),
    *("hand_speed", "instruments", "request", "speed_limiter"),
    *("mass_scale", "friction_scale", "damping_scale"),
)
_DRIVES_KEYS = ("robot", "sensor_noise", *RoomSettings.__annotations__)
_STAGE = Reading(
    "stage",
    1,
    "other",
    lambda world: 1.0 * world.state.stage[:, None],
    unit="1",
    frame="",
    sign="counts the stages from 0",
)


def _in_the_world(poses: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Poses of x, y, z and heading, which are given in a frame that has those too."""
    poses = np.atleast_2d(poses)
    positions = turned(poses[:, :3], np.full(len(poses), frame[3])) + frame[:3]
    return np.column_stack([positions, wrapped(poses[:, 3] + frame[3])])


@register
class Errand(Indoors, Nurse):
    name = "errand"
    readings = (
        *Nurse.readings,
        Reading("arm_goal", 4, "pose", lambda world: world.state.arm_goal),
        *measures.READINGS,
        Reading("dock", 4, "pose", lambda world: world.state.dock),
        _STAGE,
    )
    skills = (
        Skill("nurse", {"desired_goal": "arm_goal"}, _NURSES_KEYS),
        Skill("drive", {"achieved_goal": "base", "desired_goal": "dock"}, _DRIVES_KEYS),
    )
    facts = (*Nurse.facts, measures.BUMP)
    metrics = outcomes.METRICS
    tracked = (*Nurse.tracked, measures.BASE, measures.BUMPING, _STAGE)
    mirror_axes = ""
    furniture = {}  # noqa: RUF012
    cameras = ("follow", "cuts", "room", "above", "close")
    stance = Stance(torso=scene.RAISED_TORSO, mobile=True)
    stops_at_stations = True
    action_size = ARM_ACTIONS + 2

    class Settings(RoomSettings, Nurse.Settings):
        episode_steps: Whole = Field(1500, ge=1, le=MAX_EPISODE_STEPS)
        """Control steps in an episode, 0.04 s each."""
        costs: Costs = Field(default_factory=lambda: Weights(Nurse.Settings().costs, bump=8))
        """What each step pays for the task's facts, by name."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.refuse_changes("its arm must fold away", "locked_joints")
        if not self.control.drags_hand:
            raise self.refuse(f"env.control {env.control}", "use cartesian")
        self._arm_poses: dict[Stage, Any] = {}

    def scene(self, spec: Any) -> None:
        super().scene(spec)
        spec.memory = 2**21
        # MuJoCo's friction lets a grasp creep by the arm's centripetal acceleration over the
        # contact's damping. The nurse's would lose 1 cm in folding and unfolding.
        for number in range(len(self.names)):
            for geom in spec.body(instruments.body_name(number)).find_all("geom"):
                geom.solref = [-(geom.solref[0] ** -2), -_CONTACT_DAMPING]
        self.wheels.build(spec)
        folding.add_motors(spec, self.robot)

    def arm_poses(self, model: Any) -> dict[Stage, Any]:
        """The angles that each of the folding stages ends with."""
        from reacher.sim.kinematics import angles_for

        if not self._arm_poses:
            robot, self._arm_poses = self.robot, {Stage.FOLDING: self.chassis.unfolding[0]}
            for stage, (*tip, heading) in _READY.items():
                down = turned_quaternion(robot.pointing_down, np.array([heading]))[0]
                pan = np.arctan2(tip[1], tip[0])
                near = np.add(robot.rest_angles, [pan, 0, 0, 0, 0, 0, pan - heading])
                self._arm_poses[stage] = angles_for(
                    model, robot.joints.values(), robot.tip, tip, down, near
                )[0]
        return self._arm_poses

    def draw(self, rng: np.random.Generator) -> Episode:
        episode = self.draw_in(HANDS, rng)
        placed = episode.placed = episode.placed | self.draw_room(rng)
        room, stations = placed["room"], self.theatre.stations
        placed["docks"] = np.insert(room.stops[1:], 2, 0, axis=1)
        episode.goal = _in_the_world(episode.goal, placed["docks"][1])[0]
        resting = ahead_of(room.prints[stations["surgeon"]], 0.1)[:2]
        placed["resting_hand"] = np.array([*resting, _RESTING_HEIGHT, episode.goal[3]])
        # The handles point away from the robot.
        x, y, heading = room.prints[stations["tray"], :3]
        tray = placed["tray_pose"] = np.array([x, y, scene.TRAY_TOP, heading + np.pi - scene.AHEAD])
        placed["tray"] = _in_the_world(placed["tray"] - [*scene.TRAY_MIDDLE, 0], tray)
        placed["lift_goal"] = _in_the_world(_LIFT_GOAL, tray)[0]
        return episode

    def arrange(self, world: "Simulator") -> None:
        super().arrange(world)
        world.put("tray", np.array([episode.placed["tray_pose"] for episode in world.episodes]))
        self.wheels.brake(world, np.zeros(world.count, bool))

    def reset(self, world: "Simulator") -> None:
        world.fingers[:] = scene.FINGER_TRAVEL
        world.state = Progress(world, self)

    def command(self, world: "Simulator", actions: np.ndarray) -> None:
        """The nurse's actions, and then the base's. Each counts only in its own stages."""
        progress = world.state
        driving, nursing = DRIVING[progress.stage], NURSING[progress.stage]
        arm = actions[:, :ARM_ACTIONS] * nursing[:, None]
        arm[~nursing, -1] = np.where(progress.stage < Stage.PICKING, 1, -1)[~nursing]
        progress.move_hand()
        super().command(world, arm)
        progress.folding.command(~nursing)
        if (world.steps - 1) % _STEPS_A_DRIVING_STEP == 0:
            self.wheels.ramp(world, actions[:, ARM_ACTIONS:] * driving[:, None], Drive.step_seconds)
        self.wheels.brake(world, ~driving)
        progress.traffic.walk()

    def action_values(self) -> list[Value]:
        return [*super().action_values(), *self.wheels.action_values()]

    def to_tray(self, world: "Simulator", points: np.ndarray) -> np.ndarray:
        tray = world.state.tray
        return super().to_tray(world, turned(points - tray[:, :3], -tray[:, 3]) + scene.TRAY_MIDDLE)

    def react(self, world: "Simulator") -> None:
        super().react(world)
        world.state.advance()
        scanning = DRIVING[world.state.stage] & (world.steps % _STEPS_A_DRIVING_STEP == 0)
        world.state.traffic.update(np.flatnonzero(scanning))

    def over(self, world: "Simulator") -> np.ndarray:
        return world.state.over

    def features(self, seen: Seen) -> Any:
        arm = super().features(Seen(seen, desired_goal=seen["arm_goal"]))
        driving = driving_features(seen, seen["dock"], self.chassis)
        return np.concatenate([arm, driving, seen["stage"] / 4], axis=1)

    def controller(self, world: "Simulator") -> Callable[[Seen], np.ndarray]:
        nurse, driver = super().controller(world), Driver(world, self.theatre, world.state.traffic)

        def act(seen: Seen) -> np.ndarray:
            arm = nurse(Seen(seen, desired_goal=seen["arm_goal"]))
            return np.hstack([arm, driver(seen["base"], world.state.dock)])

        return act

    def decorate(self, spec: Any) -> None:
        super().decorate(spec)
        body = spec.body(body_name(self.theatre.stations["surgeon"]))
        surgeon.draw_upper_arm(spec, body, [0.05, -0.17, SURGEON.height - 0.17])

    def arrows(self, world: "Simulator", index: int) -> list[tuple[np.ndarray, np.ndarray]]:
        driving = DRIVING[world.state.stage[index]]
        return self.floor_arrow(world.state.dock[index]) if driving else []

    def caption(self, world: "Simulator", index: int) -> str:
        return f"{super().caption(world, index)}\n{_CAPTIONS[world.state.stage[index]]}"

    def view(self, camera: str, world: "Simulator", index: int) -> View:
        """Up close while the robot is parked. Only follow moves between those places."""
        progress = world.state
        x, y, _, heading = progress.dock[index]
        if camera == "close":
            return View(
                tuple(world.tip.position[index]), np.degrees(world.qpos[index, 2]) + 125, -28, 0.5
            )
        if camera in ("room", "above") or DRIVING[progress.stage[index]]:
            return super().view(camera, world, index)
        at_the_tray = progress.stage[index] < Stage.TO_THE_SURGEON
        middle = ahead_of(np.array([x, y, heading]), 0.48 if at_the_tray else 0.55, -0.03)
        azimuth = np.degrees(heading) + (130 if at_the_tray else 100)
        return View((middle[0], middle[1], 0.72), azimuth, -32, 1.15 if at_the_tray else 1.35)

    def sketch(self, episode: Episode, tracks: Mapping[str, np.ndarray]) -> Sketch:
        sketch, stage = super().sketch(episode, tracks), int(tracks["stage"][-1, 0])
        return sketch._replace(ending=_CAPTIONS[Stage(stage)])
