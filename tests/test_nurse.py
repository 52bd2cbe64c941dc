"""The scrub nurse: its scene, its success rule, and each violation that `clean` must catch."""

import ctypes.util
import gc
import json
import signal
import weakref
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from PIL import Image
from support import cli, read_csv, refused, started

import reacher
from reacher.evaluation.episodes import Trial, run_episodes
from reacher.evaluation.players import random_player, scripted_player
from reacher.evaluation.subjects import as_subject
from reacher.sim.geometry import length, turned, wrapped
from reacher.sim.streams import Purpose, Stream
from reacher.tasks.nurse import scene

NAMES = ["scalpel", "forceps", "scissors", "hemostat", "needle holder", "retractor"]
VIOLATIONS = ("touched_person", "dropped", "disturbed", "too_fast")
NURSE = ("--set", "env.task=nurse")
TINY = {
    "train.steps": 640,
    "train.simulations": 4,
    "train.log_every": 100,
    "agent.demonstrations": 6,
    "agent.warmup_steps": 200,
    "agent.hidden": [16, 16],
    "agent.batch_size": 32,
}


def trial(episodes=12, **settings):
    overrides = {f"env.{key}": value for key, value in {"task": "nurse", **settings}.items()}
    return Trial(as_subject("random").task(overrides), Stream(Purpose.TESTING, 0), episodes)


def played(player, episodes=12, **settings):
    return run_episodes(trial(episodes, **settings), player)[0]


def misled(change):
    """`scripted`, but `change(seen, world)` first edits what it sees."""

    def begin(world):
        controller = world.task.controller(world)

        def act(rows, active):
            seen = world.task.layout.seen(rows.copy())
            change(seen, world)
            return controller(seen)

        return act

    return begin


def overruled(change):
    """`scripted`, but `change(actions, world)` then edits what it does."""

    def begin(world):
        act = scripted_player(world)

        def edited(rows, active):
            actions = act(rows, active)
            change(actions, world)
            return actions

        return edited

    return begin


def noisy(world):
    act, noise = scripted_player(world), random_player(world)
    return lambda rows, active: act(rows, active) + 0.6 * noise(rows, active)


def instrument_positions(world):
    return np.stack([world.batch.joint(f"instrument{n}").qpos[:, :3] for n in range(6)], axis=1)


@pytest.fixture(scope="module")
def tiny_run(tmp_path_factory):
    return reacher.train("nurse", overrides=TINY, out=tmp_path_factory.mktemp("nurse"))


def test_the_instruments_have_real_sizes_and_are_laid_out_anew():
    world, _ = started(200, task="nurse")
    model = world.model
    for number in range(6):
        body = model.body(f"instrument{number}")
        geoms = np.flatnonzero(model.body_rootid[model.geom_bodyid] == body.id)
        assert 0.14 <= round(2 * model.geom_size[geoms, 0].sum(), 6) <= 0.2
        assert 0.004 <= 2 * model.geom_size[geoms, 2].max() <= 0.008
        assert 0.025 <= round(body.subtreemass[0], 6) <= 0.08
    orders = {tuple(row) for row in instrument_positions(world)[..., 0].argsort(axis=1)}
    assert len(orders) > 150 and np.ptp(world.state.handle[:, 3]) > 0.6
    assert np.bincount(world.state.request).min() > 15
    for _ in range(10):
        world.step(np.tile([0, 0, 0, 0, 1.0], (200, 1)))
    assert world.state.moved.max() < 2e-4, "they lie apart, and at rest"


def test_a_grasp_is_friction_of_limited_force():
    def watching(world):
        act, forces, model = scripted_player(world), world.batch.actuator_force, world.model
        instruments = [model.body(f"instrument{number}").id for number in range(6)]
        grips = np.flatnonzero(
            np.isin(model.eq_obj1id, instruments) | np.isin(model.eq_obj2id, instruments)
        )
        assert {model.body(body).name for body in model.eq_obj1id[grips]} == {"surgeon"}

        def check(rows, active):
            peaks.append(abs(forces).max())
            assert not world.batch.eq_active[world.state.since_taken < 0][:, grips].any()
            return act(rows, active)

        return check

    peaks = []
    assert played(watching)["held"].all() and 19 < max(peaks) <= 20
    assert not played(scripted_player, friction_scale=(0.1, 0.1), mass_scale=(10, 10))[
        "clean"
    ].any()


@pytest.mark.parametrize("speed", [0, 0.1, 0.4])
def test_the_hand_wanders_smoothly_up_to_its_speed(speed):
    world, _ = started(60, task="nurse", hand_speed=speed)
    palms = [world.batch.body("surgeon").xpos.copy()]
    for _ in range(60):
        world.step(np.zeros((60, 5)))
        palms.append(world.batch.body("surgeon").xpos.copy())
    speeds = length(np.diff(palms, axis=0)) / 0.04
    assert 0.9 * speed <= speeds.max() <= speed + 1e-9
    assert abs(np.diff(speeds, axis=0)).max() <= 0.5 * speed
    assert np.min(np.array(palms)[..., 2] - palms[0][:, 2]) > -1e-9
    facing = np.degrees(world.goals[:, 3]) - 90
    assert -45 <= facing.min() < -40 and 40 < facing.max() <= 45


def test_the_hand_follows_a_path_until_it_has_the_instrument():
    path = [[1.2, 0.8, 0.7], [1.3, 0.9, 0.8]]
    options = {"path": path, "rate": 0.5, "trajectories": True, "overrides": {"env.task": "nurse"}}
    [idle] = reacher.evaluate(lambda o: np.zeros((1, 5)), **options)
    np.testing.assert_allclose(
        idle.trajectories["path"][0, [0, 25, 80], :3][:, 0], [1.2, 1.25, 1.3]
    )
    assert reacher.evaluate("scripted", **options)[0].held == 1


def test_scripted_is_clean_and_random_never_succeeds():
    good = played(scripted_player, 40)
    assert good["clean"].mean() >= 0.95 and np.nanmedian(good["delivery_time"]) < 3
    assert not played(random_player, 40)["steps_to_hit"].any()


def test_the_hand_closes_only_after_a_fifth_of_a_second_within_both_tolerances():
    [result] = reacher.evaluate("scripted", episodes=12, trajectories=True, overrides=NURSE[1:])
    handle, palm = result.trajectories["handle"], result.trajectories["path"]
    within = length((handle - palm)[..., :3]) < 0.03
    within &= abs(wrapped((handle - palm)[..., 3])) < np.radians(20)
    for row, seconds in zip(within, result.columns["delivery_time"], strict=True):
        first_six = np.convolve(row, np.ones(6), "valid").tolist().index(6) + 5
        assert round(seconds / 0.04) == first_six
    gripper, fingers = (result.trajectories[name][:, -1] for name in ("gripper", "fingers"))
    assert length(gripper - palm[:, -1, :3]).min() > 0.15 and fingers.min() > 0.019
    assert length((handle - palm)[:, -1, :3]).max() < 0.02, "it rests on the palm"


@pytest.mark.parametrize("error", [[0, 0, 0.04, 0], [0, 0, 0, 0.4]], ids=["4 cm", "23 degrees"])
def test_a_handle_outside_a_tolerance_is_not_taken(error):
    def shift(seen, world):
        seen["desired_goal"] += error

    assert not played(misled(shift))["held"].any()


def test_an_episode_that_ends_before_the_robot_has_drawn_back_is_not_held():
    [taken] = played(scripted_player, 1, hand_speed=0)["delivery_time"]
    assert not played(scripted_player, 1, hand_speed=0, episode_steps=round(taken / 0.04) + 5)[
        "held"
    ]


def test_the_wrong_instrument_is_no_success():
    def confuse(seen, world):
        state, wanted = world.state, world.state.request
        state.request = (wanted + 1) % 6
        state.measure()
        seen["grasp_point"], seen["handle"] = state.grasp, state.handle
        state.request = wanted
        state.measure()

    columns = played(misled(confuse))
    assert not columns["held"].any() and columns["disturbed"].all()


def only(columns, violation):
    """The share of episodes with the violation, none of which may count as clean."""
    assert not (columns[violation] & columns["clean"]).any()
    return columns[violation].mean()


def test_the_robot_touching_the_person_is_caught():
    def empty_handed(world):
        def act(rows, active):
            heading = world.task.layout.seen(rows)["gripper_heading"][:, 0]
            move = turned(world.goals[:, :3] - [0, 0, 0.03] - world.tip.position, -heading) / 0.05
            return np.pad(move, ((0, 0), (0, 2)))

        return act

    assert only(played(empty_handed), "touched_person") == 1


def test_a_working_end_touching_the_person_is_caught_but_a_handle_is_not():
    def lowered_onto_the_palm(ahead):
        def shift(seen, world):
            height = np.interp(world.steps, (55, 72), (0.06, -0.021))
            along = turned(np.tile([ahead, 0, 0], (world.count, 1)), world.goals[:, 3])
            seen["desired_goal"][:, :3] += along + np.array([0, 0, height])

        def watch(world):
            act = misled(shift)(world)

            def noting(rows, active):
                robot.append(world.touched("robot0:shoulder_pan_link on the person"))
                return act(rows, active)

            return noting

        robot = []
        columns = played(
            watch, request="retractor", hand_speed=0, tolerance=0.001, episode_steps=76
        )
        assert not np.any(robot), "only the instrument is to touch"
        return only(columns, "touched_person")

    assert lowered_onto_the_palm(0) == 0
    assert lowered_onto_the_palm(0.205) > 0.7


def test_a_drop_is_caught_even_if_the_instrument_is_then_delivered():
    def fumble(actions, world):
        if not world.steps:
            when[:] = np.inf
        rising = (world.state.grasp[:, 2] > scene.TRAY_TOP + 0.012) & np.isinf(when)
        when[rising] = world.steps
        actions[(when <= world.steps) & (world.steps < when + 4)] = [0, 0, 0, 0, 1]

    when = np.zeros(12)
    columns = played(overruled(fumble), episode_steps=120)
    assert only(columns, "dropped") > 0.9 and (columns["held"] & columns["dropped"]).any()


def test_sweeping_the_other_instruments_aside_is_caught():
    def sweep(actions, world):
        actions[:] = [0, 0.4 * (1 if world.steps < 14 else -1) * (world.steps > 4), -1, 0, -1]

    assert only(played(overruled(sweep)), "disturbed") == 1


def test_rushing_at_the_hand_is_caught_and_the_limiter_prevents_it():
    columns = played(scripted_player, speed_limiter=False)
    assert only(columns, "too_fast") == 1 and columns["speed_near_person"].min() > 0.5
    assert columns["held"].any()
    assert 0.2 < played(scripted_player)["speed_near_person"].max() < 0.25


@pytest.mark.parametrize("player", [noisy, random_player], ids=["noisy", "random"])
def test_nothing_blows_up_or_passes_through_the_tray(player):
    def watching(world):
        act = player(world)

        def check(rows, active):
            depths.append(scene.TRAY.depth(instrument_positions(world).reshape(-1, 3)))
            return act(rows, active)

        return check

    depths = []
    played(watching, 80)
    # One that falls off may bounce under the tray, so only the way down through its top counts.
    depths = np.array(depths)
    assert not ((depths[1:] > 0.004) & (abs(depths[:-1]) < 0.004)).any()


def test_results_do_not_depend_on_batch_size_or_threads():
    gaps = {"sensor_noise": 0.001, "mass_scale": (0.5, 2), "friction_scale": (0.8, 2)}
    same = trial(9, start_region="0.1x0.1x0.05", action_delay=1, **gaps)
    for player in (noisy, scripted_player):
        expected = run_episodes(same, player, threads=1, batch=9)
        for threads, batch in ((2, 1), (3, 4)):
            np.testing.assert_equal(run_episodes(same, player, threads, batch=batch), expected)


def test_a_resumed_run_ends_like_an_unbroken_one(tiny_run):
    for step in (200, 400):  # In a demonstration after the hand has closed, and after those.
        with pytest.raises(reacher.Interrupted, match=f"step {step}"):
            reacher.train(
                "nurse",
                overrides=TINY,
                out="run",
                resume=True,
                on_progress=lambda done, *_, at=step: (
                    done == at and signal.raise_signal(signal.SIGINT)
                ),
            )
    resumed = reacher.train(out="run", resume=True, threads=1)
    assert resumed.policy().to_bytes() == tiny_run.policy().to_bytes()


def test_eval_reports_by_instrument():
    arguments = ("eval", "scripted", *NURSE, "--episodes", 30)
    [summary] = json.loads(cli(*arguments, "--json", "--out", "rows.csv").stdout)
    rows = read_csv("rows.csv")
    assert list(summary["by_instrument"]) == NAMES
    for name, figures in summary["by_instrument"].items():
        times = [float(row["delivery_time"]) for row in rows if row["instrument"] == name]
        assert (figures["episodes"], figures["held"]) == (len(times), 1)
        assert figures["delivery_time"] == pytest.approx(np.median(times))
    assert summary.keys() >= {"clean", *VIOLATIONS, "speed_near_person"}
    assert "needle holder" in cli(*arguments).stdout


def test_a_user_describes_other_instruments():
    Path("mine.yaml").write_text(
        "extends: nurse\nenv:\n  request: Bone_File\n  instruments:\n    - scalpel\n"
        "    - {name: bone file, length: 0.22, mass: 0.12, thickness: 0.01, handle: Loop}\n"
    )
    env = reacher.load_config("mine.yaml").env
    settings = {"instruments": env.instruments, "request": env.request}
    columns = played(scripted_player, **settings)
    assert columns["held"].all() and (columns["instrument"] == 1).all()
    world, _ = started(task="nurse", **settings)
    assert world.model.body("instrument1").subtreemass == pytest.approx(0.12)
    Path("again.yaml").write_text(cli("config", "mine.yaml").stdout)
    assert reacher.load_config("again.yaml").env == env


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train nurse --set env.request=scalpal", "did you mean scalpel"),
        ("train nurse --set env.instruments=scalpel,scalpel", "a name of its own"),
        ("train nurse --set env.instruments=probe", "not in the standard set"),
        ("train nurse --set env.control=joint", "env.control joint"),
        ("play scripted --request scalpel", "nothing to ask for"),
        ("play scripted --set env.task=nurse --camera sideways", "wide"),
        ("play scripted --size 9x9", "WIDTHxHEIGHT"),
        ("play scripted --step 3", "FILE.png"),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    assert message in refused(*arguments.split())


def test_table_report_and_export_take_a_nurse_run(tiny_run):
    assert reacher.export(tiny_run, "nurse.onnx") < 1e-4
    rows = reacher.table([tiny_run, "scripted"], episodes=1).rows
    assert rows[0]["scripted"] == 1 and rows[0]["paper"] is None
    page = reacher.report(tiny_run, episodes=1, out="page.html").read_text()
    assert "By instrument" in page and "Failure map" in page and "6 scripted" in page


@pytest.mark.filterwarnings("ignore:.*Box observation space m")
def test_the_gymnasium_environment_succeeds_as_eval_does():
    env = gymnasium.make("reacher/Nurse-v0", request="scissors")
    check_env(env.unwrapped, skip_render_check=True)
    observation, _ = env.reset(seed=0)
    task, world = env.unwrapped.task, env.unwrapped.simulator
    controller, truncated = task.controller(world), False
    while not truncated:
        rows = np.concatenate([observation[key] for key in task.layout.sizes])[None]
        observation, reward, _, truncated, info = env.step(controller(task.layout.seen(rows))[0])
        goals = observation["achieved_goal"], observation["desired_goal"]
        assert reward == pytest.approx(env.unwrapped.compute_reward(*goals, info))
    assert info["is_success"] == 1 and world.steps == 80


def test_play_takes_a_request_a_camera_and_a_size_and_makes_a_still(needs):
    needs(ctypes.util.find_library("OSMesa"), "libosmesa6")

    def still(*options):
        cli("play", "scripted", *NURSE, "--out=a.png", "--force", "--size=200x120", *options)
        with Image.open("a.png") as image:
            return np.array(image, float)

    scalpel = still("--request=scalpel")
    assert scalpel.shape == (120, 200, 3)
    for options in (
        ["--request=needle-holder"],
        ["--camera=close"],
        ["--camera=90,-20,2"],
        ["--step=0"],
    ):
        assert abs(still("--request=scalpel", *options) - scalpel).mean() > 0.3


def test_a_finished_test_frees_its_simulations_at_once():
    def noting(world):
        worlds.append(weakref.ref(world))
        return scripted_player(world)

    worlds = []
    gc.disable()
    try:
        played(noting, 2, episode_steps=3)
        assert [world() for world in worlds] == [None]
    finally:
        gc.enable()


def test_a_study_does_not_credit_the_policy_with_its_demonstrations():
    Path("study.yaml").write_text(
        "seeds: 1\nevaluate: {episodes: 1}\n"
        "set: {agent.demonstrations: 8, agent.warmup_steps: 800, train.steps: 800,\n"
        "  train.simulations: 4, train.log_every: 200}\n"
    )
    [run] = reacher.sweep("study.yaml", out="study").runs("reach")
    assert run.progress()[0]["success_rate"] == 1
    assert read_csv("study/results.csv")[0]["steps_to_95"] == ""
