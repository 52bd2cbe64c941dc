import itertools
import json
import pkgutil
import random
import shlex
import shutil
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import BaseCallback
from support import cli, contents, refused, spawn, wait_until

import reacher
from reacher.agents.vec_env import PracticeEnv
from reacher.policy import Policy
from reacher.runs import writer
from reacher.runs.checkpoint import load_checkpoint, save_checkpoint
from reacher.runs.folder import checksum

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
# One set of settings serves every algorithm.
pytestmark = pytest.mark.filterwarnings("ignore:.* no effect with agent:reacher.Notice")
LONG = ["smoke", "--set=train.steps=3000", "--set=train.checkpoint_seconds=0"]


def outcome(path):
    run = reacher.open_run(path)
    curve = [(row["steps"], row["reward"], row["success_rate"]) for row in run.progress()]
    return (run.path / "policy.safetensors").read_bytes(), curve


def interrupt_at(step):
    return lambda done, *_: done == step and signal.raise_signal(signal.SIGINT)


def extend(steps, **options):
    return reacher.train(out="runs/a", resume=True, overrides={"train.steps": steps}, **options)


def at_once(steps, config="reach"):
    return outcome(reacher.train(config, overrides=BUSY | {"train.steps": steps}).path)


def edit_record(path, **fields):
    record = Path(path, "run.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | fields))


class Killed(BaseException):
    """Nothing handles it, so it leaves the files as SIGKILL would."""


@pytest.fixture
def short():
    return reacher.train(overrides=BUSY | {"train.steps": 120}, out="runs/a")


@pytest.fixture
def stopped_extension(short):
    with pytest.raises(reacher.Interrupted):
        extend(2_000_000, on_progress=interrupt_at(180))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    cli("train", *LONG, "--out", folder)
    return outcome(folder)


@pytest.mark.parametrize(
    "config", ["reach", "paper", "handover", "td3", "ddpg", "tqc", "ppo", "trpo"]
)
def test_an_interrupted_run_ends_like_an_unbroken_one(config):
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
    assert "has done 1,000 steps" in refused(*resume, "--set", "train.steps=10")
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


@pytest.mark.parametrize("fate", ["stopped at", "is unfinished at", "failed after"])
def test_an_unfinished_extension_leaves_the_last_finished_policy_in_use(fate, monkeypatch):
    settings = BUSY | {"train.steps": 120, "train.checkpoint_seconds": 0}
    short = reacher.train(overrides=settings, out="runs/a")
    weights, scores = short.policy().to_bytes(), reacher.evaluate(short, episodes=3)[0].summary()
    assert (short.policy_steps, short.note) == (120, None)

    def end(callback):
        if callback.model.num_timesteps < 180:
            return
        if fate == "stopped at":
            signal.raise_signal(signal.SIGINT)
        elif fate == "is unfinished at":
            raise Killed
        else:
            callback.model.update.weights.fill_(np.nan)

    with monkeypatch.context() as patch:
        patch.setattr(BaseCallback, "_on_rollout_end", end)
        with pytest.raises((reacher.Interrupted, Killed, reacher.ReacherError)):
            extend(2_000_000)

    assert reacher.load("runs/a").to_bytes() == reacher.load().to_bytes() == weights
    run = reacher.open_run("runs/a")
    note = f"extension to 2,000,000 steps {fate} {run.record.steps}; using the policy of 120 steps"
    assert (run.policy_steps, run.note) == (120, f"an {note}")
    assert run.record.checksums["policy.safetensors"] == checksum("policy.safetensors", weights)
    assert reacher.evaluate(run, episodes=3)[0].summary()["final_error"] == scores["final_error"]
    assert note in cli("eval", "--episodes", 1).stderr
    assert note in cli("export", "runs/a", "--out", "p.onnx").stderr
    child = reacher.train(parent=run, overrides={"train.steps": 30})
    assert child.policy().to_bytes() == weights and child.record.parent_steps == 120
    assert extend(210).note is None and outcome("runs/a") == at_once(210)


def test_the_report_of_a_stopped_extension_says_which_policy_it_shows(stopped_extension):
    assert "using the policy of 120 steps" in cli("report", "--episodes", 1).stderr
    assert "using the policy of 120 steps" in Path("runs/a/report.html").read_text("utf-8")


def test_the_policy_of_a_stopped_extension_is_still_checked(stopped_extension):
    Path("runs/a/policy.safetensors").write_bytes(b"other")
    assert "policy.safetensors was edited" in refused("eval", "runs/a")


@pytest.mark.parametrize("config", ["handover", "td3", "ppo"])
@pytest.mark.parametrize("target", [180, 240])
def test_any_target_from_the_steps_done_is_accepted(config, target):
    with pytest.raises(reacher.Interrupted):
        reacher.train(config, overrides=BUSY, out="runs/a", on_progress=interrupt_at(180))
    assert "--set train.steps=180" in refused("eval", "runs/a")
    with pytest.raises(reacher.InputError, match="steps to 180 or more"):
        extend(120)
    assert extend(target).policy_steps == target
    assert outcome("runs/a") == at_once(target, config)


def test_an_extension_that_an_earlier_release_stranded_can_be_ended(stopped_extension):
    config = checksum("config.yaml", Path("runs/a/config.yaml").read_bytes())
    edit_record("runs/a", extended_from=None, checksums={"config.yaml": config})
    checkpoint = load_checkpoint(Path("runs/a/checkpoint.safetensors"))
    checkpoint["agent"]["unlogged"] = {}
    save_checkpoint(Path("runs/a/checkpoint.safetensors"), checkpoint)
    assert "--set train.steps=180" in refused("eval", "runs/a")
    extend(180)
    assert outcome("runs/a") == at_once(180)


def test_a_kill_after_any_write_of_an_extension_leaves_a_policy_with_its_true_steps(short):
    policies = {120: short.policy().to_bytes(), 150: at_once(150)[0]}
    shutil.copytree("runs/a", "start")
    write, seen = writer.write_atomically, []
    for allowed in range(1, 30):
        shutil.rmtree("runs/a")
        shutil.copytree("start", "runs/a")
        left = iter(range(allowed - 1))

        def write_then_die(path, content, left=left):
            write(path, content)
            if next(left, None) is None:
                raise Killed

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(writer, "write_atomically", write_then_die)
            try:
                extend(150)
                break
            except Killed:
                run = reacher.open_run("runs/a")
        assert reacher.load("runs/a").to_bytes() == policies[run.policy_steps]
        seen.append(run.policy_steps)
        assert extend(150).policy().to_bytes() == policies[150]
    assert seen[0] == 120 and seen[-2:] == [150, 150]


@pytest.mark.parametrize("state", ["short", "stopped_extension"])
def test_without_its_checkpoint_a_run_is_not_trained_again_over_its_curves(state, request):
    request.getfixturevalue(state)
    Path("runs/a/checkpoint.safetensors").unlink()
    before = contents("runs/a")
    message = refused("train", "--resume", "--out", "runs/a", "--set", "train.steps=300")
    assert "without its checkpoint" in message and "reacher train --from runs/a" in message
    assert contents("runs/a") == before


def test_a_run_that_trained_on_since_it_was_opened_is_not_called_damaged(short):
    extend(150)
    with pytest.raises(reacher.InputError, match="open it again"):
        short.policy()


def test_a_stopped_run_whose_files_say_cuda_goes_on_with_a_cpu(monkeypatch):
    with pytest.raises(reacher.Interrupted):
        reacher.train(overrides=BUSY, out="run", on_progress=interrupt_at(180))
    config, path = Path("run/config.yaml"), Path("run/checkpoint.safetensors")
    config.write_text(config.read_text().replace("device: cpu", "device: cuda"))
    edit_record("run", checksums={"config.yaml": checksum("config.yaml", config.read_bytes())})
    checkpoint = load_checkpoint(path)
    checkpoint["config"]["train.device"] = "cuda"
    checkpoint["agent"]["torch"]["cuda_rng"] = np.zeros(16, np.uint8)
    save_checkpoint(path, checkpoint)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda *_: pytest.fail("touched CUDA"))

    assert "set train.device=cpu" in refused("train", "--resume", "--out", "run")
    cli("train", "--resume", "--out", "run", "--set", "train.device=cpu")
    assert reacher.open_run("run").config.train.device == "cpu"
    assert outcome("run") == at_once(300)


@pytest.mark.parametrize(
    ("config", "settings", "updates"),
    [
        ("reach", {}, 63),  # 0.3 for each of the 210 steps after the warm-up.
        ("td3", {"train.steps": 90}, 0),
        ("ppo", {"agent.epochs": 2}, 30),  # 5 rollouts, of 3 minibatches.
    ],
)
def test_the_record_counts_gradient_updates(config, settings, updates):
    assert reacher.train(config, overrides=BUSY | settings).record.updates == updates


@pytest.mark.parametrize(
    ("config", "owner", "method", "call"),
    [
        ("ppo", PracticeEnv, "step_wait", 5),
        ("ppo", PracticeEnv, "step_wait", 50),
        ("ppo", torch.optim.Adam, "step", 35),
        ("td3", torch.optim.Adam, "step", 20),
        ("reach", "reacher.agents.sac_update.SacUpdate", "apply_gradient", 20),
        ("reach", "reacher.agents.sac_update.SacUpdate", "apply_gradient", 63),  # The last burst.
    ],
)
def test_ctrl_c_ends_an_endless_rollout_or_update(config, owner, method, call, monkeypatch):
    owner = pkgutil.resolve_name(owner) if isinstance(owner, str) else owner
    original, calls = getattr(owner, method), itertools.count(1)

    def endless(*arguments):
        if next(calls) == call:
            signal.raise_signal(signal.SIGINT)
            wait_until(lambda: False, seconds=20)
        return original(*arguments)

    threads = threading.active_count()
    with monkeypatch.context() as patch, pytest.raises(reacher.Interrupted) as stop:
        patch.setattr(owner, method, endless)
        reacher.train(config, overrides=BUSY | {"train.checkpoint_seconds": 0}, out="run")
    record = reacher.open_run("run").record
    assert record.status == "interrupted" and threading.active_count() <= threads
    expected = f"step {record.steps}" if record.steps else "before the first checkpoint"
    assert expected in str(stop.value)
    reacher.train(out="run", resume=True)
    assert outcome("run") == at_once(300, config)


@pytest.mark.parametrize("row", [2, 5])
def test_ctrl_c_ends_a_monitoring_evaluation_and_loses_nothing(row, monkeypatch):
    settings = BUSY | {"train.eval_regions": ["0.3x0.3"], "train.eval_episodes": 2}
    act, calls = Policy.act, []
    stop_at = 17 * (row - 1) + 3

    def act_and_interrupt(policy, *arguments):
        calls.append(arguments)
        if len(calls) == stop_at:
            signal.raise_signal(signal.SIGINT)
        return act(policy, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Policy, "act", act_and_interrupt)
        with pytest.raises(reacher.Interrupted, match=f"step {60 * row}, with a checkpoint"):
            reacher.train("ppo", overrides=settings, out="run")
    assert len(calls) == stop_at
    runs = reacher.train(out="run", resume=True), reacher.train("ppo", overrides=settings)
    resumed, whole = ([r | {"seconds": 0} for r in run.progress()] for run in runs)
    assert resumed == whole and outcome("run") == outcome(runs[1].path)


def test_ctrl_c_as_a_run_finishes_still_stops_the_program():
    with pytest.raises(reacher.Interrupted, match="had just finished"):
        reacher.train("ppo", overrides=BUSY, out="run", on_progress=interrupt_at(300))
    assert reacher.open_run("run").finished
