import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load
from stable_baselines3.common.callbacks import BaseCallback
from support import cli, contents, read_csv, refused, spawn

import reacher
from reacher.policy import Policy
from reacher.sim.streams import Purpose, Stream
from reacher.sim.task import make_task
from reacher.training.session import Session

ALGORITHMS = {
    "sac": "smoke",
    "td3": "td3",
    "ddpg": "ddpg",
    "tqc": "tqc",
    "ppo": "ppo",
    "trpo": "trpo",
}


def tiny(config, warmup=None):
    settings = {"train.steps": 240, "train.simulations": 4, "agent.batch_size": 40}
    if config in ("ppo", "trpo"):
        return settings | {"agent.rollout_steps": 80}
    return settings | ({"agent.warmup_steps": warmup} if warmup else {})


def weights(run):
    return (run.path / "policy.safetensors").read_bytes()


def test_the_default_recipe_reaches_the_largest_box_from_flat_goals(reach_run):
    assert reach_run.record.steps == 1000 and make_task(reach_run.config.env).box.high[2] == 0.42
    [result] = reacher.evaluate(reach_run, "0.6x1.1x0.6", episodes=200)
    assert result.held >= 0.99


def test_train_prints_an_evaluation_and_writes_the_run():
    output = cli(
        "train", "smoke", "--out", "my run", "--set", "train.eval_regions=[0.2x0.2]"
    ).stdout
    assert "held %" in output and "--out 'my run'" in output
    record = json.loads(Path("my run/run.json").read_text())
    assert (record["format"], record["status"], record["steps"]) == (2, "finished", 200)
    assert record["seconds"] > 0 and record["versions"]["torch"] == torch.__version__
    rows = read_csv("my run/progress.csv")
    assert [row["steps"] for row in rows] == ["100", "200"]
    for row in rows:
        assert -50 <= float(row["reward"]) <= 0
        assert all(0 <= float(row[name]) <= 1 for name in ("success_rate", "held_0.2x0.2"))


def test_a_good_run_states_its_table_contact_and_the_next_command():
    output = cli("train", "--out", "my run").stdout
    assert output.startswith("Trained 1,000 steps") and "Next: reacher table 'my run'" in output
    assert float(re.search(r"touched the table % +(\S+)", output)[1]) > 50


@pytest.mark.parametrize(
    ("sets", "cause", "remedy"),
    [
        (["train.steps=100"], "with no update", "--set train.steps=800"),
        (["agent.learning_rate=1e-9"], "This policy fails", "--set train.steps=4000"),
        (["env.centre=1.3,0.75,0.2"], "buried in the table", "env.centre"),
    ],
)
def test_training_that_failed_says_so_and_what_to_try(sets, cause, remedy):
    output = cli("train", *(f"--set={each}" for each in sets)).stdout
    assert cause in output and remedy in output.splitlines()[-1] and "Next:" not in output
    assert ("Trained" in output) == (cause != "with no update")


@pytest.mark.parametrize(
    ("config", "steps"),
    [("td3", 1200), ("ddpg", 1200), ("tqc", 800), ("ppo", 4800), ("trpo", 4800)],
)
def test_every_other_algorithm_learns(config, steps):
    run = reacher.train(config, overrides={"train.steps": steps, "env.reward": "dense"})
    assert reacher.evaluate(run, episodes=50)[0].held >= 0.9


def test_the_averaged_actor_is_the_one_that_is_stored():
    last, averaged = (
        reacher.train("smoke", overrides={"agent.average_updates": count}).policy().tensors
        for count in (1, 20)
    )
    for name, array in last.items():
        assert np.array_equal(array, averaged[name]) != name.startswith("actor."), name


def test_a_seed_gives_the_same_weights_with_any_threads_or_monitoring_and_from_config_yaml():
    first = reacher.train("smoke", seed=5, threads=1)
    watched = {"train.eval_regions": ["0.2x0.2"], "train.eval_episodes": 2}
    assert weights(reacher.train("smoke", seed=5, threads=3, overrides=watched)) == weights(first)
    assert weights(reacher.train(first.path / "config.yaml")) == weights(first)
    assert weights(reacher.train("smoke", seed=6)) != weights(first)


def test_training_and_test_goals_differ_under_one_seed():
    task = make_task(reacher.load_config().env)
    goals = [tuple(e.goal) for p in Purpose for e in Stream(p, 0).episodes(task, range(500))]
    assert len(set(goals)) == 500 * len(Purpose)


@pytest.mark.parametrize(("simulations", "warmup"), [(1, 0), (3, 1), (8, 16), (60, 7)])
def test_any_warm_up_trains_and_everything_counts_transitions(simulations, warmup):
    overrides = {"train.simulations": simulations, "agent.warmup_steps": warmup, "train.steps": 240}
    agent = Session(reacher.load_config("paper", overrides | {"agent.batch_size": 8})).agent
    agent.learn(240, pause=lambda: None)
    agent.finish()
    assert agent.model.update.state_dict()["steps"] == 240 - warmup
    run = reacher.train("smoke", overrides=overrides | {"train.log_every": 120})
    assert [row["steps"] for row in run.progress()] == [120, 240]


@pytest.mark.parametrize("config", ALGORITHMS.values())
def test_the_stored_policy_acts_as_sb3s_networks_do(config):
    session = Session(reacher.load_config(config, tiny(config)))
    session.agent.learn(240, pause=lambda: None)
    step = session.practice.step(np.full((4, 3), 0.5))
    expected, _ = session.agent.model.predict(step.features, deterministic=True)
    policy = Policy.from_arrays(load(session.policy().to_bytes()))
    actions = policy(session.practice.task.layout.split(step.after))
    np.testing.assert_allclose(actions[:, :3], expected, atol=1e-5)
    assert not actions[:, 3].any()


@pytest.mark.parametrize(
    ("config", "sets"),
    [
        *((name, []) for name in (*ALGORITHMS.values(), "push", "joints", "precise", "paper-cube")),
        *((name, ["agent.her=false", "env.reward=dense"]) for name in ("td3", "ddpg", "tqc")),
        ("joints", ["env.task=handover", "env.locked_joints=wrist_roll", "agent.features=scaled"]),
    ],
)
def test_every_config_trains_loads_evaluates_and_exports(config, sets):
    small = [f"{key}={value}" for key, value in tiny(config, warmup=200).items()]
    run = reacher.train(config, overrides=[*small, *sets])
    [summary] = json.loads(cli("eval", "--episodes", 3, "--json").stdout)
    assert (summary["policy"], summary["episodes"]) == (str(run.path), 3)
    assert reacher.export(run, "policy.onnx") < 1e-4


@pytest.mark.parametrize("config", ALGORITHMS.values())
def test_training_that_goes_nan_is_never_a_finished_run(config, monkeypatch):
    def poison(callback):
        with torch.no_grad():
            for parameter in callback.model.policy.parameters():
                parameter.fill_(np.nan)

    monkeypatch.setattr(BaseCallback, "_on_rollout_end", poison)
    sets = [f"--set={key}={value}" for key, value in tiny(config).items()]
    assert "went NaN" in cli("train", config, "--out", "run", *sets, code=1).stderr
    assert reacher.open_run("run").record.status == "failed"
    assert "failed in training" in refused("eval", "run")


def test_a_learning_rate_that_diverges_is_reported():
    sets = ["agent.learning_rate=1000", "agent.entropy_in_target=true", "agent.clip_target=false"]
    with pytest.raises(reacher.ReacherError, match="went NaN"):
        reacher.train("smoke", overrides=[*sets, "train.steps=2000"])


def test_an_existing_folder_is_never_overwritten(own_run):
    before = contents(own_run)
    assert "never overwritten" in refused("train", "smoke", "--out", own_run)
    assert "never overwritten" in refused("train", "smoke", "--out", own_run / "run.json")
    assert contents(own_run) == before


def test_trainings_in_the_same_second_get_their_own_folders(monkeypatch):
    from reacher.runs import writer

    now = writer.datetime.now()
    monkeypatch.setattr(writer, "datetime", type("Frozen", (), {"now": lambda *_: now}))
    assert len({writer.fresh_folder("reach") for _ in range(3)}) == 3


def test_two_processes_cannot_write_one_run():
    both = [spawn("train", "smoke", "--out", "run") for _ in range(2)]
    assert sorted(process.wait() for process in both) == [0, 2]
    reacher.open_run("run").verify()


def test_fine_tuning_starts_from_the_parents_weights_and_records_it(reach_run):
    unchanged = reacher.train(parent=reach_run, overrides={"train.steps": 200})
    assert weights(unchanged) == weights(reach_run)
    assert unchanged.progress()[0]["hit_rate"] == 1, "warm-up must use the parent's policy"
    cli("train", "--from", reach_run.path, "--out", "tuned", "--set", "env.action_delay=1")
    tuned = reacher.open_run("tuned")
    assert tuned.record.parent == str(reach_run.path) and weights(tuned) != weights(reach_run)
    assert tuned.config.agent.history == 0, "it keeps its parent's inputs"
    assert "agent.algorithm was sac" in refused("train", "td3", "--from", reach_run.path)
    assert "env.task" in refused("train", "handover", "--from", reach_run.path)


def test_tensorboard_gets_the_curve():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = reacher.train("smoke", overrides={"train.tensorboard": True})
    events = EventAccumulator(str(run.path / "tensorboard")).Reload().Scalars("success_rate")
    assert [(e.step, e.value) for e in events] == [
        (r["steps"], r["success_rate"]) for r in run.progress()
    ]


def test_cuda_trains_a_run_that_loads_on_the_cpu_or_is_a_clear_error():
    if not torch.cuda.is_available():
        assert "no CUDA device" in refused("train", "--set", "train.device=cuda")
        return
    run = reacher.train(overrides={"train.device": "cuda"})
    assert reacher.evaluate(run, episodes=50)[0].held > 0.9


def test_training_keeps_to_its_threads_and_gives_them_back():
    torch.set_num_threads(2)
    during = []
    reacher.train("smoke", on_progress=lambda *_: during.append(torch.get_num_threads()))
    assert (set(during), torch.get_num_threads()) == ({1}, 2)


def test_a_terminal_shows_a_bar_with_success_and_time_left():
    ours, terminal = os.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    process, shown = spawn("train", "smoke", stderr=terminal, env=env), b""
    os.close(terminal)
    with contextlib.suppress(OSError):  # Linux ends a terminal's output with an error.
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert process.wait() == 0
    assert b"200/200 steps, success" in shown and b"left" in shown


def test_a_policy_loads_alone_without_torch_or_mujoco(reach_run):
    script = (
        "import sys, numpy as np, reacher\n"
        "one = dict(observation=np.zeros(10), achieved_goal=np.zeros(3), desired_goal=np.ones(3))\n"
        "action, state = reacher.load(sys.argv[1]).predict(one, deterministic=True)\n"
        "print(action.shape, (action[:3] > 0).all(), state, {'torch', 'mujoco'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, reach_run.path], text=True)
    assert printed == "(4,) True None set()\n"
