"""The errand: one continuous simulation, its stages, and a run that is made of two others."""

import json
import shutil
import signal
from itertools import groupby
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from support import ROOT, cli, contents, refused, spawn, started, task_with, wait_until

import reacher
from reacher.evaluation.episodes import Trial, play_out, run_episodes
from reacher.evaluation.players import scripted_player
from reacher.sim.geometry import length, turned
from reacher.sim.simulator import Simulator
from reacher.sim.streams import Purpose, Stream
from reacher.tasks.errand.stages import Stage

FAILURES = ["driving_to_the_tray", "picking", "carrying", "handing_over"]
SHORT_WAY = {
    "size": "5x4",
    "start": {"at": [2.0, 1.0]},
    "tray": {"at": [3.3, 1.0], "heading": 180},
    "surgeon": {"at": [3.9, 2.2], "heading": 180},
}
SMALL = "agent: {hidden: [8], batch_size: 8, demonstrations: 1, warmup_steps: 64}\n"


def errands(count, **settings):
    return Trial(task_with(task="errand", **settings), Stream(Purpose.TESTING, 0), count)


def overruled(change):
    def begin(world):
        act = scripted_player(world)

        def edited(rows, active):
            actions = act(rows, np.arange(world.count))
            change(actions, world)
            return actions[active]

        return edited

    return begin


def test_no_body_jumps_between_stages_and_the_grasp_is_friction_that_survives():
    trial = errands(3, staff_speed=0.5)
    world = Simulator(trial.task, 3, measured=True)
    places, stages, slips = world.batch.xpos, [], [[], [], []]
    handle = world.model.body(trial.task.robot.handle).id  # A target, and not a thing.
    before = None
    for score, *_ in play_out(world, scripted_player, trial.draw(0, 3)):  # noqa: B007
        stage, now = world.state.stage.copy(), np.delete(places, handle, axis=1)
        if stages:
            moved = length(now - before).max(axis=1)
            assert moved.max() < 0.08 and (moved[stage != stages[-1]] < 0.035).all()
        for row in np.flatnonzero((stage >= Stage.FOLDING) & (stage < Stage.HANDING_OVER)):
            offset = world.state.grasp[row] - world.tip.position[row]
            slips[row].append(offset @ world.tip.axes[row])
            on = np.flatnonzero(world.batch.eq_active[row])
            assert not any(world.model.equality(n).name.startswith("surgeon") for n in on)
        stages.append(stage)
        before = now
    assert score.held.all() and world.steps < 1300
    assert all(np.ptp(each, axis=0).max() < 0.006 for each in slips)
    assert all(list(dict.fromkeys(each)) == list(Stage) for each in np.transpose(stages))


def test_the_arm_copes_with_where_the_base_really_stopped():
    def stop_short(actions, world):
        pose = np.insert(world.qpos[:, :3], 2, 0, axis=1)
        left = turned(world.state.dock[:, :3] - pose[:, :3], -pose[:, 3])[:, 0]
        first = world.state.stage == Stage.TO_THE_TRAY
        actions[first, 5:] = np.column_stack([np.clip(left - 0.08, 0, 0.3), 0 * left])[first]
        if world.state.stage[0] == Stage.PICKING:
            stops.append(left[0])

    stops = []
    columns = run_episodes(errands(1, room=SHORT_WAY), overruled(stop_short))[0]
    assert columns["clean"].all() and min(stops) > 0.06 and np.ptp(stops) < 1e-3


def test_each_failure_is_put_down_to_its_stage():
    def sabotage(actions, world):
        stage = world.state.stage
        actions[0] = 0
        actions[1, :5] = 0
        if stage[2] == Stage.TO_THE_SURGEON and not bumped:  # Into the tray's trolley, once.
            actions[2, 5:] = 1, 0
            bumped.extend([True] * int(world.facts["bump"][2]))
        if stage[3] == Stage.HANDING_OVER:
            actions[3, 4] = 1

    bumped = []
    columns = run_episodes(errands(5, room=SHORT_WAY, episode_steps=750), overruled(sabotage))[0]
    failed = np.transpose([columns[f"failed_{stage}"] for stage in FAILURES])
    assert np.array_equal(failed, np.eye(5, 4))
    assert columns["bumped"].tolist() == [0, 0, 1, 0, 0] and columns["dropped"][3]
    assert columns["held"].tolist() == [0, 0, 1, 0, 1] and columns["clean"].sum() == 1
    assert columns["steps"][0] == 750 > columns["steps"][4]


def test_a_pick_that_strays_begins_again():
    def stray(actions, world):
        stages.append(world.state.stage[0])
        if (
            stages[-1] == Stage.PICKING
            and Stage.PICKING not in stages[: len(stages) - stages[::-1].index(Stage.UNFOLDING)]
        ):
            actions[0, :5] = 0, 0, 1, 0, -1

    stages = []
    assert run_episodes(errands(1, room=SHORT_WAY), overruled(stray))[0]["clean"].all()
    assert [stage for stage, _ in groupby(stages)][:6] == [0, 1, 2, 1, 2, 3]


def test_an_errand_does_not_depend_on_its_batch_or_the_one_before():
    trial = errands(2, room=SHORT_WAY, episode_steps=260, mass_scale=[0.9, 1.1])
    together, apart = (run_episodes(trial, scripted_player, batch=size)[0] for size in (2, 1))
    assert together["last_stage"].min() >= Stage.FOLDING
    for name, values in together.items():
        np.testing.assert_array_equal(values, apart[name], name)


def test_the_example_theatre_serves_an_errand_and_a_cramped_one_is_refused():
    example = errands(1, room=ROOT / "docs/examples/theatre.yaml")
    assert run_episodes(example, scripted_player)[0]["clean"].all()
    cramped = SHORT_WAY | {"furniture": [{"name": "stool", "at": [2.6, 2.9], "size": 0.3}]}
    message = refused("train", "errand", "--set", f"env.room={json.dumps(cramped)}")
    assert "cannot work at the surgeon" in message and "stool" in message


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A config of the errand whose skills have small networks."""
    folder = tmp_path_factory.mktemp("errand")
    for skill in ("drive", "nurse"):
        (folder / f"small-{skill}.yaml").write_text(
            f"extends: {skill}\n{SMALL}train.simulations: 2"
        )
    (folder / "tiny.yaml").write_text(
        "extends: errand\nenv: {episode_steps: 24, clutter: 1, hand_speed: 0}\ntrain.steps: 436\n"
        "agent.skills: {drive: small-drive.yaml, nurse: small-nurse.yaml}"
    )
    return folder / "tiny.yaml"


@pytest.fixture(scope="module")
def errand_run(tiny):
    return reacher.train(tiny, seed=3, out=tiny.parent / "run")


def policy_bytes(folder):
    return Path(folder, "policy.safetensors").read_bytes()


def test_each_skill_is_the_run_that_its_own_config_gives(errand_run, tiny):
    for name, own in (
        ("drive", {"env.clutter": 1, "train.steps": 280}),
        ("nurse", {"env.hand_speed": 0, "train.steps": 156}),
    ):
        alone = reacher.train(tiny.with_name(f"small-{name}.yaml"), seed=3, overrides=own, out=name)
        assert policy_bytes(alone.path) == policy_bytes(errand_run.skills()[name].path)
    assert (errand_run.record.steps, errand_run.record.demonstrations) == (436, 2)


@pytest.mark.parametrize("delay", [0, 2])
def test_the_policy_acts_as_its_skills_do_on_their_own_readings(errand_run, tiny, delay):
    run = reacher.train(tiny, overrides={"env.action_delay": 2}) if delay else errand_run
    policy, skills = run.policy(), {name: each.policy() for name, each in run.skills().items()}
    world, rows = started(4, task="errand")
    seen, state = world.task.layout.seen(rows), np.random.default_rng(0).random((4, 5 * delay))
    arm = np.hstack(
        [rows[:, : world.task.layout.slices["arm_goal"].start], seen["handle"], seen["arm_goal"]]
    )
    base = np.hstack([seen[name] for name in ("base", "base_speeds", "laser", "base", "dock")])
    nursing, remembered = skills["nurse"].act(arm, state)
    actions, next_state = policy.act(rows, state)
    assert np.array_equal(actions, np.hstack([nursing, skills["drive"].act(base, state[:, :0])[0]]))
    assert np.array_equal(next_state, remembered)


def test_every_command_takes_the_run(errand_run, opengl):
    shutil.copytree(errand_run.path, "runs/errand")
    [result] = json.loads(cli("eval", "--episodes", 2, "--json").stdout)
    assert result["failed_driving_to_the_tray"] == 1 and result["demonstrations"] == 2
    assert [row["task"] for row in reacher.list_runs()] == ["errand"]
    cli("export", "--out", "errand.onnx")
    cli("play", "--request", "forceps", "--size", "64x48", "--speed", 8)
    cli("report", "--episodes", 2)
    made = {path.stem for path in Path("runs/errand/report-files").glob("*.png")}
    assert made == {"curves-drive", "curves-nurse", "rooms"}
    assert "table does not suit env.task errand" in refused("table")
    env = gymnasium.make("reacher/Errand-v0")
    assert "bump" in env.step(reacher.load().predict(env.reset(seed=0)[0])[0])[-1]


def test_it_trains_on_from_a_run_and_as_a_cell_of_a_study(errand_run, tiny):
    child = reacher.train(parent=errand_run, out="child")
    assert child.skills()["drive"].record.parent == str(errand_run.path / "skills/drive")
    Path("study.yaml").write_text(f"configs: [{tiny}]\nseeds: [3]\nevaluate: {{episodes: 1}}")
    study = reacher.sweep("study.yaml", workers=1)
    [cell] = study.path.glob("cells/*seed3")
    assert policy_bytes(cell) == policy_bytes(errand_run.path)
    assert reacher.report(study).exists()


def test_finished_runs_take_the_place_of_training_and_may_then_go(errand_run, tiny):
    shutil.copytree(errand_run.path / "skills", "mine")
    given = {f"agent.skills.{name}": f"mine/{name}" for name in ("drive", "nurse")}
    before = contents("mine")
    both = reacher.train(tiny, overrides=given, out="both")
    assert policy_bytes("both") == policy_bytes(errand_run.path) and contents("mine") == before
    assert both.record.skills == {"nurse": "mine/nurse", "drive": "mine/drive"}
    reacher.train(tiny, seed=3, overrides={"agent.skills.drive": "mine/drive"}, out="one")
    assert policy_bytes("one") == policy_bytes(errand_run.path)
    shutil.rmtree("mine")
    longer = reacher.train(out="one", resume=True, overrides={"train.steps": 872})
    assert [each.record.steps for each in longer.skills().values()] == [312, 280]
    assert "cannot end at" in refused("train", "--resume", "--out=one", "--set=train.steps=100")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_errand_resumes_to_the_same_policy(tiny, how):
    longer = ("--set", "train.steps=4360", "--set", "train.checkpoint_seconds=0")
    with spawn("train", tiny, *longer, "--out", "broken") as process:
        wait_until(Path("broken/skills/drive/checkpoint.safetensors").exists)
        process.send_signal(how)
        message = process.stderr.read()
    assert how == signal.SIGKILL or message.rstrip().endswith("--resume --out broken")
    assert "not finished" in refused("eval", "broken")
    reacher.train(out="broken", resume=True)
    reacher.train(tiny, overrides=longer[1::2], out="whole")
    assert policy_bytes("broken") == policy_bytes("whole")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("agent.skills.drive=reach", "it needs env.task drive, and this has reach"),
        ("agent.skills.drive=nowhere", "agent.skills.drive: nowhere is neither"),
        ("agent.skills.drive=.", "is not a run"),
        ("agent.skills.driving=drive", "choose from nurse, drive"),
        ("agent.skills.drive=raw.yaml", "agent.features relative"),
        ("agent.skills.drive=slow.yaml", "memory"),
        ("agent.gamma=0.5", "belongs in a skill's config"),
        ("env.task=reach", "not made of other tasks"),
    ],
)
def test_skills_that_do_not_fit_are_refused(setting, cause):
    Path("raw.yaml").write_text("extends: drive\nagent: {features: raw, mirror: false}")
    Path("slow.yaml").write_text("extends: drive\nagent.history: 2")
    assert cause in refused("train", "errand", "--set", setting)
