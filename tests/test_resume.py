import random
import shlex
import shutil
import signal
import time
from pathlib import Path

import pytest
from support import ROOT, cli, contents, refused, spawn, wait_until

import reacher

BUSY = {
    "train.simulations": 3,
    "train.log_every": 30,
    "env.episode_steps": 17,
    "env.sensor_noise": 0.002,
    "env.action_delay": 1,
    "env.mass_scale": [0.8, 1.2],
    "agent.warmup_steps": 90,
    "agent.buffer_size": 120,
    "agent.rollout_steps": 60,
    "agent.batch_size": 20,
    "agent.hidden": [16, 16],
    "agent.updates_per_step": 0.3,
    "train.steps": 300,
}
LONG = ["smoke", "--set=train.steps=3000", "--set=train.checkpoint_seconds=0"]


def outcome(path):
    run = reacher.open_run(path)
    curve = [(row["steps"], row["reward"], row["success_rate"]) for row in run.progress()]
    return (run.path / "policy.safetensors").read_bytes(), curve


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    cli("train", *LONG, "--out", folder)
    return outcome(folder)


@pytest.mark.parametrize(
    "config", ["reach", "paper", "handover", "td3", "ddpg", "tqc", "ppo", "trpo"]
)
def test_an_interrupted_run_ends_like_an_unbroken_one(config):
    def interrupt_at(step):
        return lambda done, *_: done == step and signal.raise_signal(signal.SIGINT)

    for step in (60, 180):  # In the warm-up, and after the buffer has wrapped.
        with pytest.raises(reacher.Interrupted, match=f"step {step}"):
            reacher.train(
                config, overrides=BUSY, out="run", resume=True, on_progress=interrupt_at(step)
            )
    reacher.train(out="run", resume=True)
    assert outcome("run") == outcome(reacher.train(config, overrides=BUSY).path)


@pytest.mark.parametrize("config", ["handover", "ppo"])
def test_more_steps_extend_a_finished_run_as_if_asked_for_at_once(config):
    reacher.train(config, overrides=BUSY | {"train.steps": 180}, out="run")
    extended = reacher.train(out="run", resume=True, overrides={"train.steps": 300})
    assert extended.record.steps == 300
    assert outcome("run") == outcome(reacher.train(config, overrides=BUSY).path)


def test_sigkill_at_random_moments_loses_nothing(unbroken):
    def written(name):
        return Path("run", name).stat().st_mtime_ns if Path("run", name).exists() else 0

    rng, arguments = random.Random(0), LONG
    for name in ["run.json", *["checkpoint.safetensors"] * 3]:
        before = written(name)
        process = spawn("train", *arguments, "--resume", "--out", "run")
        wait_until(lambda name=name, before=before: written(name) > before)
        time.sleep(rng.uniform(0, 0.1))
        process.kill()
        assert process.wait() == -signal.SIGKILL
        assert "not finished" in refused("eval", "run")
        arguments = []
    cli("train", "--resume", "--out", "run")
    assert outcome("run") == unbroken


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_prints_the_command_that_goes_on(number, unbroken):
    process = spawn("train", *LONG, "--out", "runs/my run")
    wait_until(Path("runs/my run/checkpoint.safetensors").exists)
    process.send_signal(signal.SIGSTOP)
    assert "another process" in refused("train", "--resume", "--out", "runs/my run")
    process.send_signal(number)
    process.send_signal(signal.SIGCONT)
    message = process.communicate()[1]
    assert process.returncode == 130
    assert "no finished run" in refused("eval") and "interrupted" in cli("runs").stdout
    cli(*shlex.split(message.splitlines()[-1])[1:])
    assert outcome("runs/my run") == unbroken


def test_other_changes_are_refused_and_a_finished_run_is_left_alone(own_run):
    before = contents(own_run)
    resume = ("train", "--resume", "--out", own_run)
    assert "agent.gamma was 0.9 and is now 0.5" in refused(*resume, "--set", "agent.gamma=0.5")
    assert "train.steps was 1000" in refused(*resume, "--set", "train.steps=10")
    assert "seed was 0" in refused(*resume, "--seed", 1)
    assert "--from" in refused(*resume, "--from", own_run)
    assert "needs --out" in refused("train", "--resume")
    assert "no run to resume" in refused("train", "--resume", "--out", "nothing")
    cli(*resume)
    assert contents(own_run) == before


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:-9000] + b"?" + b[-8999:], lambda b: b""]
)
def test_a_damaged_checkpoint_is_refused(own_run, damage):
    path = own_run / "checkpoint.safetensors"
    path.write_bytes(damage(path.read_bytes()))
    message = refused("train", "--resume", "--out", own_run, "--set", "train.steps=2000")
    assert "edited or cut off" in message
    reacher.open_run(own_run).verify()


def test_an_unfinished_run_with_a_cut_off_config_does_not_resume_with_other_settings():
    with pytest.raises(reacher.Interrupted):
        reacher.train("paper", out="run", on_progress=lambda *_: signal.raise_signal(signal.SIGINT))
    Path("run/checkpoint.safetensors").unlink()
    Path("run/config.yaml").write_text(Path("run/config.yaml").read_text().partition("agent:")[0])
    assert "config.yaml was edited or cut off" in refused("train", "--resume", "--out", "run")


def test_a_stored_run_of_format_1_loads_evaluates_and_resumes():
    shutil.copytree(ROOT / "tests/data/format-1/run", "run")
    assert reacher.evaluate("run", episodes=50)[0].held >= 0.95
    stored = reacher.open_run("run").progress()
    run = reacher.train(out="run", resume=True, overrides={"train.steps": 1200})
    assert run.record.steps == 1200 and run.progress()[0] == stored[0]
    assert reacher.evaluate("run", episodes=50)[0].held >= 0.95


def test_a_stored_study_of_format_1_opens_and_goes_on():
    shutil.copytree(ROOT / "tests/data/format-1", "old")
    cells = contents("old/study/cells")
    assert [row["status"] for row in reacher.open_study("old/study").results] == ["finished"] * 2
    study = reacher.sweep("old/study.yaml", out="old/study", overrides=["seeds=2"], workers=1)
    assert [row["status"] for row in study.results] == ["finished"] * 3
    assert contents("old/study/cells").items() > cells.items()
