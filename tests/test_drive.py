"""The drive task: the base, the laser, contact, rooms and floor plans."""

import json
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
import yaml
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon
from PIL import Image
from support import ROOT, cli, read_csv, refused, started, task_with

import reacher
from reacher.evaluation.episodes import Trial, run_episodes
from reacher.evaluation.players import random_player
from reacher.sim.geometry import wrapped
from reacher.sim.streams import Purpose, Stream
from reacher.tasks.rooms import footprints

DRIVE = ("--set", "env.task=drive")
EXAMPLE = ROOT / "docs/examples/theatre.yaml"
STEP, RADIUS = 0.32, 0.29
TINY = ("train.steps=1280", "agent.demonstrations=4", "agent.warmup_steps=400", "agent.hidden=16")


def hall(**more):
    """An empty room, with the start at (2, 4) facing along x."""
    goals = [{"name": "far end", "at": [6, 4]}]
    return {"size": "12x8", "start": {"at": [2, 4]}, "goals": goals} | more


def box(name, at, size="1x1", **more):
    return {"name": name, "at": at, "size": size, **more}


def polygon(points):
    return Polygon([*points, points[0]], closed=True)


def ahead(observation):
    return np.tile([1.0, 0], (len(observation["observation"]), 1))


def outcome(policy, room, episodes=1, **env):
    overrides = {f"env.{k}": v for k, v in {"task": "drive", "room": room, **env}.items()}
    return reacher.evaluate(policy, episodes=episodes, overrides=overrides)[0].summary()


def first_crossing(origin, direction, outline):
    """Plain geometry: how far a ray goes before it crosses a side of a polygon."""
    nearest = np.inf
    for start, end in zip(outline, np.roll(outline, 1, axis=0), strict=True):
        matrix = np.column_stack([direction, start - end])
        if abs(np.linalg.det(matrix)) > 1e-12:
            far, share = np.linalg.solve(matrix, start - origin)
            nearest = min(nearest, far) if far > 0 and 0 <= share <= 1 else nearest
    return nearest


def to_circle(origin, direction, centre, radius):
    along = (centre - origin) @ direction
    half_chord = radius**2 - (centre - origin) @ (centre - origin) + along**2
    return along - np.sqrt(half_chord) if along > 0 and half_chord > 0 else np.inf


@pytest.mark.parametrize("task", ["drive", "errand"])
def test_the_laser_agrees_with_plain_geometry_while_staff_walk(task):
    world, rows = started(3, task=task, staff_speed=0.7)
    before = world.state.traffic.prints.copy()
    for _ in range(8):
        rows = world.step(np.full((3, world.task.action_size), 0.5))
    seen, prints = world.task.layout.seen(rows), world.state.traffic.prints
    assert np.nanmax(abs(prints - before)[..., :2]) > 0.2
    walls = np.array([[0, 0], [6, 0], [6, 6], [0, 6.0]])
    for (x, y, _, heading), ranges, things in zip(seen["base"], seen["laser"], prints, strict=True):
        origin = np.array([x + 0.235 * np.cos(heading), y + 0.235 * np.sin(heading)])
        for angle, measured in zip(np.linspace(-110, 110, 96), ranges, strict=True):
            ray = np.array([f(heading + np.radians(angle)) for f in (np.cos, np.sin)])
            hits = [first_crossing(origin, ray, walls)]
            for cx, cy, turn, long, wide, radius in things[~np.isnan(things[:, 0])]:
                axes = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
                corners = [cx, cy] + np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * [
                    long,
                    wide,
                ] @ axes
                round_hit = to_circle(origin, ray, np.array([cx, cy]), radius)
                hits.append(round_hit if radius else first_crossing(origin, ray, corners))
            assert measured == pytest.approx(min(hits), abs=1e-6)


def test_laser_noise_has_its_size_and_changes_nothing_else():
    (world, plain), (_, noisy) = (started(20, task="drive", laser_noise=n) for n in (0, 0.02))
    difference, laser = noisy - plain, world.task.layout.slices["laser"]
    assert difference[:, laser].std() == pytest.approx(0.02, rel=0.06)
    assert not np.delete(difference, laser, axis=1).any()


@settings(max_examples=15)
@given(st.lists(st.tuples(st.floats(-1, 1), st.floats(-1, 1)), min_size=4, max_size=4))
def test_the_base_moves_as_a_unicycle_that_ramps_to_its_commands(commands):
    world, rows = started(task="drive", room=hall(start={"at": [6, 4]}, goals=[]))
    pose, speeds = np.array([6.0, 4, 0]), np.zeros(2)
    for forward, turn in np.repeat(commands, 2, axis=0):
        rows = world.step(np.array([[forward, turn]]))
        wanted = np.array([max(forward, 0), 1.5 * turn * abs(turn)])
        change = np.clip(wanted - speeds, [-1.5 * STEP, -4 * STEP], [1.5 * STEP, 4 * STEP])
        for _ in range(200):
            speeds += change / 200
            pose += (
                STEP
                / 200
                * np.array([*speeds[0] * np.array([np.cos(pose[2]), np.sin(pose[2])]), speeds[1]])
            )
        seen = world.task.layout.seen(rows)
        assert seen["base_speeds"][0] == pytest.approx(speeds, abs=0.1)
        assert seen["base"][0, :2] == pytest.approx(pose[:2], abs=0.05)
        assert abs(wrapped(seen["base"][0, 3] - pose[2])) < 0.06


def test_the_base_keeps_its_limits_and_does_not_go_sideways():
    world, _ = started(task="drive", room=hall(start={"at": [6, 4]}, goals=[]))
    states = []
    for action in [[0, 0]] + [[5, 1]] * 5 + [[1, -1]] * 5 + [[-1, 0]] * 5:
        world.step(np.array([action], float))
        states.append([*world.qvel[0], world.qpos[0, 2]])
    x, y, turn, heading = np.transpose(states)
    cos, sin = np.cos(heading), np.sin(heading)
    forward, sideways = x * cos + y * sin, y * cos - x * sin
    assert 0.99 < forward.max() < 1.01 and forward.min() > -1e-3 and abs(forward[-1]) < 1e-3
    assert abs(np.diff(forward)).max() / STEP < 1.52 and abs(turn).max() < 1.51
    assert abs(np.diff(turn)).max() / STEP < 4.05 and abs(sideways).max() < 0.02


def test_the_tucked_robot_stays_within_its_radius():
    model = started(task="drive")[0].model
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    for geom in np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_MESH):
        mesh = model.mesh(model.geom_dataid[geom])
        points = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        placed = points @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom]
        assert np.hypot(*placed[:, :2].T).max() < RADIUS


@pytest.mark.parametrize(
    ("extra", "bumped", "person"),
    [
        ({"furniture": [box("beside the way", [4, 4.8])]}, 0, 0),
        ({"furniture": [box("grazed", [4, 4.755])]}, 1, 0),
        ({"furniture": [box("kerb", [4, 4], height=0.1)]}, 1, 0),
        ({"furniture": [box("lamp", [4, 4], underside=1.4, height=1.6)]}, 1, 0),
        ({"furniture": [box("high lamp", [4, 4], underside=1.6, height=1.8)]}, 0, 0),
        ({"staff": [{"name": "porter", "at": [4, 4.3]}]}, 1, 1),
    ],
)
def test_contact_of_any_part_is_caught(extra, bumped, person):
    result = outcome(ahead, hall(**extra), episode_steps=12)
    assert (result["bumped"], result["touched_person"]) == (bumped, person)


def test_the_laser_passes_under_what_hangs_and_a_wall_stops_the_robot():
    world, rows = started(
        task="drive",
        room=hall(furniture=[box("top", [4, 6], "1x4", underside=1.6, height=2)], goals=[]),
    )
    assert world.task.layout.seen(rows)["laser"][0, 48] > 9.7
    for _ in range(45):
        world.step(np.array([[1.0, 0]]))
    assert world.facts["bump"][0] and world.qpos[0, 0] == pytest.approx(12 - RADIUS, abs=0.02)


def test_passing_through_the_goal_is_no_hit_and_a_bump_spoils_an_arrival():
    assert outcome(ahead, hall())["hit"] == 0
    kerb = hall(furniture=[box("kerb", [4, 4.755], height=0.1)])

    def straight(observation):
        x, y, _, _ = (observation["desired_goal"] - observation["achieved_goal"]).T
        return np.column_stack([np.minimum(x, 1), 0 * y])

    clear, grazing = outcome(straight, hall()), outcome(straight, kerb)
    assert (clear["held"], clear["clean"], grazing["held"], grazing["clean"]) == (1, 1, 1, 0)
    assert clear["path_over_shortest"] == pytest.approx(1, abs=0.01)
    askew = hall(goals=[{"name": "askew", "at": [6, 4], "heading": 12}])
    assert outcome(straight, askew)["hit"] == 0


def test_the_shortest_path_round_a_pillar_is_near_the_exact_one():
    cli(
        "eval",
        "scripted",
        *DRIVE,
        "--episodes",
        1,
        "--out",
        "rows.csv",
        "--set",
        f"env.room={json.dumps(hall(furniture=[box('pillar', [4, 4], 1.42)]))}",
    )
    exact = 2 * np.sqrt(3) + np.pi / 3  # Two tangents, and an arc of the pillar grown to 1 m.
    [row] = read_csv("rows.csv")
    assert exact - 0.01 < float(row["shortest_path"]) < 1.035 * exact
    assert row["clean"] == "1" and float(row["driven"]) > exact


@pytest.mark.parametrize("env", [{}, {"clutter": 12}, {"room_size": "9x5", "staff": 5}])
def test_drawn_rooms_have_no_overlaps_and_scripted_solves_each(env):
    task = task_with(task="drive", **env)
    for episode in Stream(Purpose.TESTING, 0).episodes(task, range(20)):
        room = episode.placed["room"]
        outlines = [footprints.outline(each) for each in room.prints[room.present]]
        assert len(outlines) == 1 + env.get("clutter", 4) + env.get("staff", 2)
        assert all(((o > 0) & (o < room.size)).all() for o in outlines)
        shapes = [polygon(each) for each in outlines]
        assert not any(a.intersects_path(b) for n, a in enumerate(shapes) for b in shapes[:n])
        assert np.hypot(*np.diff(room.stops[:, :2], axis=0)[0]) >= 2
    assert outcome("scripted", None, 20, **env)["clean"] == 1


@settings(max_examples=30)
@given(st.integers(0, 2**32 - 1))
def test_the_gap_between_footprints_is_that_of_their_outlines(seed):
    rng = np.random.default_rng(seed)
    pair = rng.uniform([0, 0, -4, 0.05, 0.05, 0], [2, 2, 4, 1.2, 0.3, 0], (2, 6))
    pair[1, 3:] = [0, 0, 0.3] if seed % 2 else pair[1, 3:]
    outlines = [footprints.outline(each) for each in pair]
    first, second = (np.linspace(o, np.roll(o, 1, axis=0), 50).reshape(-1, 2) for o in outlines)
    gap = footprints.gaps(pair[:1], pair[1:])[0, 0]
    if polygon(outlines[0]).intersects_path(polygon(outlines[1])):
        assert gap < 0
    else:
        apart = np.linalg.norm(first[:, None] - second, axis=2).min()
        assert gap == pytest.approx(apart, abs=0.03)


def test_walkers_keep_their_speed_meet_the_same_rooms_and_spare_a_robot_at_rest():
    (_, standing), (world, walking) = (started(8, task="drive", staff_speed=s) for s in (0, 1))
    assert np.array_equal(standing, walking)
    room = hall(staff=[{"name": "porter", "at": [5, 4.1], "to": [0.5, 4.1]}])
    world, _ = started(task="drive", room=room, staff_speed=1)
    places = []
    for _ in range(30):
        world.step(np.zeros((1, 2)))
        places.append(world.batch.body("thing0").xpos[0, 0])
        assert not world.facts["bump"][0]
    assert abs(np.diff(places)).max() == pytest.approx(STEP) and max(places[10:]) == 5


def test_an_episode_does_not_depend_on_its_batch():
    trial = Trial(task_with(task="drive", staff_speed=1, laser_noise=0.05), Stream(2, 0), 5)
    together, apart = (run_episodes(trial, random_player, batch=size)[0] for size in (5, 2))
    for name, values in together.items():
        np.testing.assert_array_equal(values, apart[name], name)


def test_a_mirrored_room_gives_the_mirrored_observation():
    def seen(side):
        room = hall(
            start={"at": [2, 4 + side], "heading": 20 * side},
            goals=[{"name": "goal", "at": [7, 4 - 2 * side], "heading": 70 * side}],
            furniture=[box("cart", [4, 4 + 2 * side], heading=30 * side)],
        )
        world, _ = started(task="drive", room=room)
        return world.task, world.step(np.array([[1, 0.8 * side]]))

    (task, left), (_, right) = seen(1), seen(-1)
    features = (task.features(task.layout.seen(rows)) for rows in (task.reflect(left, 1), right))
    assert next(features) == pytest.approx(next(features), abs=0.01)


WALL = box("screen", [4, 4], "0.1x8")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            {"furniture": [box("bed", [4, 2], "3x0.2"), box("cart", [4, 2], "0.2x3")]},
            "bed overlaps cart",
        ),
        (
            {"furniture": [box("bed", [4, 2])], "staff": [{"name": "porter", "at": [4, 2.6]}]},
            "bed overlaps porter",
        ),
        ({"furniture": [box("bed", [11.8, 2])]}, "bed reaches 0.30 m through a wall"),
        ({"furniture": [box("bed", [6.5, 4])]}, "the goal far end is too near bed"),
        ({"start": {"at": [0.2, 4]}}, "the start is too near a wall"),
        ({"furniture": [WALL]}, "the goal far end has no route from the start"),
        ({"furniture": [box("screen", [4, 3.7], "0.1x7.4")]}, "far end has no route"),
        (
            {
                "furniture": [box("bed", [4, 2])],
                "staff": [{"name": "porter", "at": [3, 2], "to": [6, 2]}],
            },
            "porter would walk into bed",
        ),
        ({"furniture": [box("bed", [4, 2], underside=1)]}, "the underside of bed"),
        ({"furniture": [box("bed", [400, 200])]}, "furniture.at"),
        ({"furnitures": []}, "did you mean furniture"),
        ({"size": "50x8"}, "size"),
    ],
)
def test_a_bad_floor_plan_is_refused_by_name(change, cause):
    Path("ward.yaml").write_text(yaml.safe_dump(hall(**change)))
    message = refused("train", "drive", "--set", "env.room=ward.yaml")
    assert cause in message and "ward" in message


def test_a_doorway_is_a_route_and_things_may_touch_or_be_stacked():
    furniture = [
        box("screen", [4, 3.6], "0.1x7.2"),
        box("locker", [4.55, 0.5]),
        box("shelf", [4.55, 0.5], underside=0.9, height=1),
    ]
    assert outcome("scripted", hall(furniture=furniture))["clean"] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("table", "scripted", *DRIVE), "table does not suit env.task drive"),
        (("eval", "scripted", *DRIVE, "--region", "0.3x0.3"), "env.region does not suit"),
        (("eval", "scripted", *DRIVE, "--anchor", "centred"), "env.anchor does not suit"),
        (("eval", "scripted", *DRIVE, "--goals", "goals.csv"), "--goals does not suit"),
        (("play", "scripted", *DRIVE, "--request", "scalpel"), "--request does not suit"),
        (("train", "drive", "--set", "env.control=joint"), "use base"),
        (("train", "--set", "env.control=base"), "use cartesian"),
        (("train", "drive", "--set", "env.mass_scale=[1, 2]"), "its arm is rigid"),
        (("train", "drive", "--set", "env.start_region=0.1x0.1"), "the room says where"),
        (("train", "drive", "--set", "train.eval_regions=0.3x0.3"), "no goal regions"),
        (("train", "drive", "--set", "env.clutter=60"), "would cover"),
        (("train", "drive", "--set", "env.room_size=2.5x2", "--set=env.clutter=0"), "no space"),
        (("train", "drive", "--set", "env.room=missing.yaml"), "cannot read missing.yaml"),
        (("train", "drive", f"--set=env.room={EXAMPLE}", "--set=env.room_size=7x7"), "own size"),
    ],
)
def test_what_makes_no_sense_says_so(arguments, cause):
    Path("goals.csv").write_text("1,1,0\n")
    assert cause in refused(*arguments)


def test_a_run_keeps_its_floor_plan_which_a_config_finds_beside_itself():
    Path("lab").mkdir()
    Path("lab/ward.yaml").write_bytes(EXAMPLE.read_bytes())
    Path("lab/mine.yaml").write_text("extends: drive\nenv: {room: ward.yaml}\n")
    Path("lab/study.yaml").write_text(
        "configs: [drive, scripted]\nseeds: 1\nevaluate: {settings: {own: {env.room: ward.yaml}}}"
    )
    assert {c.tests[0].region for c in reacher.plan_study("lab/study.yaml").cells} == {"ward"}
    run = reacher.train("lab/mine.yaml", overrides=TINY, out="run")
    Path("lab/ward.yaml").unlink()
    [result] = reacher.evaluate("run", episodes=6)
    assert {tuple(goal[:2]) for goal in result.columns["goal"]} == {(6.9, 2.8), (3.2, 5.0)}
    assert "env.room=ward," in cli("eval", "run", "--episodes", 2).stdout
    assert reacher.export(run, "drive.onnx") < 1e-3
    page = reacher.report(run, episodes=6)
    assert "Episodes from above" in page.read_text() and "Failure map" not in page.read_text()


def test_play_has_frames_between_the_long_steps_and_follows_the_robot(opengl):
    short = {"env.task": "drive", "env.room": hall(), "env.episode_steps": 4}
    for speed, count in ((1, 33), (4, 9)):
        reacher.play(ahead, overrides=short, speed=speed, size="64x48", out="a.gif", force=True)
        with Image.open("a.gif") as gif:
            seconds = sum(gif.seek(n) or gif.info["duration"] for n in range(gif.n_frames))
        assert seconds == 40 * count
    world, _ = started(task="drive", room=hall())
    for _ in range(6):
        world.step(np.array([[1.0, 0]]))
    assert world.task.view("follow", world, 0).at[0] == world.qpos[0, 0] > 3
    assert "--speed" in refused("play", "scripted", "--speed", 0)


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_it_is_a_gymnasium_environment():
    env = gymnasium.make("reacher/Drive-v0", clutter=2)
    check_env(env.unwrapped, skip_render_check=True)
    env.reset(seed=0)
    observation, reward, *_, info = env.step(np.array([1, 0], np.float32))
    goals = observation["achieved_goal"], observation["desired_goal"]
    assert env.unwrapped.compute_reward(*goals, info) == pytest.approx(reward)
    assert env.unwrapped.dt == STEP and env.spec.max_episode_steps == 80
