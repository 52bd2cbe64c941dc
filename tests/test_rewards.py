"""Costs, the mirrors that they leave, and demonstrations."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import pytest
import torch
from support import cli, drifting_actions, read_csv, refused, task_with

import reacher
from reacher.agents.mirrors import find_mirrors
from reacher.agents.replay import Batch
from reacher.extend import Reach, Reading
from reacher.policy import Inputs
from reacher.training.checking import with_history
from reacher.training.session import Session

COSTS = {"table_contact": 2, "action_change": 0.5}


def session(**settings):
    return Session(with_history(reacher.load_config("smoke", settings)))


@pytest.mark.parametrize(
    ("text", "sets"),
    [
        ("env: {costs: {table_contact: 2, Action_Change: 0.5}}", []),
        ("env.costs.table_contact: 2\nenv: {costs.action_change: 0.5}", []),
        ("env.costs: {table_contact: 1, action_change: 0.5}", ["env.costs.table_contact=2"]),
        ("seed: 0", ["env.costs={table_contact: 2, action_change: 0.5}"]),
        ("extends: base.yaml\nenv: {costs: {action_change: 0.5}}", []),
    ],
)
def test_costs_are_read_however_they_are_written(text, sets):
    Path("base.yaml").write_text("env: {costs: {table_contact: 2}}")
    Path("config.yaml").write_text(text)
    config = reacher.load_config("config.yaml", sets)
    assert config.env.costs == COSTS
    Path("again.yaml").write_text(reacher.config_yaml(config))
    assert reacher.load_config("again.yaml") == config
    changed = reacher.load_config(config, {"env.costs.table_contact": 0})
    assert changed.env.costs == {"table_contact": 0, "action_change": 0.5}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("env.costs.table_contat=1", "did you mean table_contact?"),
        ("env.costs.table_contact=-1", "env.costs.table_contact: must be greater than or equal"),
        ("env.costs.table_contact=much", "env.costs.table_contact: must be a valid number"),
        ("env.costs=1", "env.costs.KEY=VALUE"),
    ],
)
def test_a_bad_cost_is_refused(setting, message):
    assert message in refused("train", "--set", setting)


def test_a_grid_may_vary_a_cost():
    Path("study.yaml").write_text(
        "{configs: smoke, seeds: 1, set: {env.costs.table_contact: 2}, evaluate: {episodes: 2},"
        " grid: {env.costs.action_change: [0, 0.5]}}"
    )
    study = reacher.sweep("study.yaml", workers=1)
    assert [float(row["env.costs.action_change"]) for row in study.results] == [0, 0.5]
    runs = [reacher.open_run(study.path / row["run"]).config for row in study.results]
    assert [(run.agent.history, run.env.costs) for run in runs] == [
        (0, COSTS | {"action_change": 0}),
        (1, COSTS),
    ]
    assert reacher.sweep("study.yaml", workers=1).results == study.results


def test_gymnasium_pays_for_contact_and_for_change_of_action():
    env, vector = (
        gymnasium.make("reacher/Reach-v0", costs=COSTS),
        gymnasium.make_vec("reacher/Reach-v0", 2, costs=COSTS),
    )
    env.reset(seed=1, options={"goal": [1.34, 0.75, 0.45]})
    vector.reset(seed=0, options={"goal": [1.34, 0.75, 0.45]})
    last, touched = np.zeros(3), []
    for height in [-0.5] * 12 + [1.5] * 5:
        action = np.array([0.02, 0, height, height], np.float32)
        seen, reward, *_, info = env.step(action)
        change, last = np.mean((action[:3].clip(-1, 1) - last) ** 2), action[:3].clip(-1, 1)
        missed = np.linalg.norm(seen["achieved_goal"] - seen["desired_goal"]) >= 0.05
        touched.append(info["table_contact"])
        assert info["action_change"] == pytest.approx(change)
        assert reward == pytest.approx(-1.0 * missed - 2 * touched[-1] - 0.5 * change)
        assert env.unwrapped.compute_reward(
            seen["achieved_goal"], seen["desired_goal"], info
        ) == pytest.approx(reward)
        seen, rewards, *_, infos = vector.step(np.tile(action, (2, 1)))
        np.testing.assert_allclose(rewards, reward, atol=1e-6)
        np.testing.assert_allclose(
            vector.unwrapped.compute_reward(seen["achieved_goal"], seen["desired_goal"], infos),
            reward,
            atol=1e-6,
        )
    # The fingertips start 0.12 m above the table, and sink about 0.02 m a step.
    assert (touched[:3], touched[9:12], touched[-2:]) == ([0] * 3, [1] * 3, [0] * 2)


def test_sb3s_her_keeps_the_costs_or_says_how_to():
    from stable_baselines3 import SAC, HerReplayBuffer

    def replayed(**options):
        env = gymnasium.make("reacher/Reach-v0", costs={"action_change": 0.5})
        model = SAC(
            "MultiInputPolicy",
            env,
            buffer_size=200,
            replay_buffer_class=HerReplayBuffer,
            replay_buffer_kwargs=options,
            seed=0,
        )
        return model.learn(50).replay_buffer

    buffer = replayed(copy_info_dict=True)
    batch, taken = buffer.sample(64), buffer.actions[:50, 0, :3]
    steps = abs(batch.actions.numpy()[:, None, :3] - taken).sum(axis=2).argmin(axis=1)
    change = np.mean(np.diff(taken, axis=0, prepend=0) ** 2, axis=1)[steps]
    seen = batch.next_observations
    missed = (seen["achieved_goal"] - seen["desired_goal"]).norm(dim=1).numpy() >= 0.05
    np.testing.assert_allclose(batch.rewards[:, 0], -1.0 * missed - 0.5 * change, atol=1e-5)
    with pytest.raises(reacher.InputError, match="copy_info_dict=True"):
        replayed().sample(64)


def test_relabelling_keeps_the_costs():
    made = session(**{"env.costs": COSTS, "train.simulations": 4})
    practice, replay, layout = made.practice, made.agent.model.replay, made.practice.task.layout
    actions = drifting_actions(4, size=3).clip(-1, 1)
    actions[:2, :, 2] = -0.9
    actions[:2, :, :2] *= 0.1
    env = gymnasium.make_vec("reacher/Reach-v0", 4, costs={"table_contact": 1})
    env.reset(seed=0)
    touched, taken = [], []
    for step in actions.swapaxes(0, 1):
        replay.add(transition := practice.step(step))
        taken += [*np.hstack([transition.achieved, step])]
        touched.append(env.step(np.pad(step, [(0, 0), (0, 1)]))[4]["table_contact"])
    rows, drawn, rewards = (each[0] for each in replay.draw(1, 2000))
    found = abs(np.hstack([rows[1, :, :3], drawn])[:, None] - taken).sum(axis=2)
    contact = np.ravel(touched)[found.argmin(axis=1)]
    change = np.mean((drawn - rows[0, :, layout.size :]) ** 2, axis=1)
    goals = rows[1, :, layout.goal]
    missed = np.linalg.norm(rows[1, :, layout.achieved] - goals, axis=1) >= 0.05
    assert len(np.unique(goals, axis=0)) > 100
    assert np.count_nonzero(contact * ~missed) > 50
    np.testing.assert_allclose(rewards, -1.0 * missed - 2 * contact - 0.5 * change, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "lowest"),
    [({}, -10), ({"env.costs": COSTS}, -50), ({"env.costs": COSTS, "env.reward": "dense"}, -500)],
)
def test_the_critics_target_is_clipped_to_what_the_costs_allow(settings, lowest):
    """A step earns at least -1 - 2 * 1 - 0.5 * 4, and gamma is 0.9."""
    made = session(**settings)
    model, size = made.agent.model, made.practice.feature_size
    with torch.no_grad():
        for weights in (*model.critic.parameters(), *model.critic_target.parameters()):
            weights.zero_()
    with torch.inference_mode():
        zeros = np.zeros((2, 32, size), np.float32)
        model.update(Batch(zeros, zeros[0, :, :3], np.full(32, -500, np.float32)))
    assert model.update.losses()["critic_loss"] == pytest.approx(lowest**2, rel=1e-4)


def mirrors_of(task, history=0):
    return find_mirrors(task, Inputs.of(task, "relative", history, 3), 3)


def test_a_cost_for_table_contact_breaks_the_mirror_in_z():
    def flips(**costs):
        return {tuple(signs) for signs in mirrors_of(task_with(costs=costs)).action_signs}

    assert flips() == flips(action_change=1, table_contact=0)
    assert len(flips()) == 8
    assert flips(table_contact=1) == {(x, y, 1) for x in (1, -1) for y in (1, -1)}


def test_a_mirror_flips_the_remembered_actions_too():
    mirrors = mirrors_of(task_with(), history=2)
    # Offset, velocity and two actions are all vectors.
    np.testing.assert_array_equal(mirrors.signs, np.tile(mirrors.action_signs, 4))
    assert mirrors.order is None


class Whiskered(Reach):
    """Senses how far it is from three walls: on its left, ahead, and on its right."""

    mirror_axes = "y"
    readings = (
        *Reach.readings,
        Reading(
            "walls",
            3,
            "other",
            lambda w: 1 + (w.tip.position - Reach.origin)[:, [1, 0, 1]] * [-1, -1, 1],
        ),
    )

    def features(self, seen):
        return np.hstack([super().features(seen), seen["walls"]])

    def reflect(self, rows, axis):
        rows, walls = super().reflect(rows, axis), self.layout.slices["walls"]
        rows[:, walls] = rows[:, walls][:, ::-1]
        return rows


def test_a_mirror_may_reorder_readings(monkeypatch):
    monkeypatch.setattr("reacher.training.session.make_task", Whiskered)
    made = session(**{"agent.history": 1, "agent.her": False})
    replay, real = made.agent.model.replay, []
    for actions in drifting_actions(2, 5, 3).swapaxes(0, 1).clip(-1, 1):
        before, step = made.practice.features, made.practice.step(actions)
        replay.add(step)
        real += [*np.hstack([before, step.features, actions])]

    def mirrored(features):
        offset, velocity, walls, last = np.split(features, 4, axis=1)
        return np.hstack([offset * left, velocity * left, walls[:, ::-1], last * left])

    left, real = np.array([1, -1, 1]), np.array(real)
    reflected = np.hstack([mirrored(real[:, :12]), mirrored(real[:, 12:24]), real[:, 24:] * left])
    [batch] = replay.batches(1, 400)
    drawn = np.hstack([*batch.features, batch.actions])
    errors = abs(drawn[:, None] - np.vstack([real, reflected])).max(axis=2)
    assert errors.min(axis=1).max() < 1e-4
    assert set(errors.argmin(axis=1)) == set(range(20))


# Demonstrations.


def test_the_first_episodes_are_the_scripted_controllers_with_noise():
    practice = session(**{"agent.demonstrations": 3}).practice
    errors, own = np.zeros((4, 50, 3)), np.full((2, 3), 0.001)
    learners = np.zeros((4, 50), bool)
    for round_number in range(2):
        for number in range(50):
            step, at = practice.step(own), slice(2 * round_number, 2 * round_number + 2)
            errors[at, number] = step.actions - (step.before[:, 13:16] - step.before[:, :3]) / 0.05
            learners[at, number] = np.isclose(step.actions, own).all(axis=1)
    assert learners.sum(axis=1).tolist() == [0, 0, 0, 50]
    assert errors[:3, 10:].std() == pytest.approx(0.3, abs=0.04)
    assert practice.steps == 200


@pytest.mark.parametrize("stop", [30, 130])
def test_a_run_resumes_in_the_middle_of_a_demonstration(stop):
    settings = {"agent.demonstrations": 3, "env.costs": COSTS, "env.action_delay": 2}
    whole = reacher.train("smoke", out="whole", overrides=settings)
    reacher.train("smoke", out="parts", overrides=settings | {"train.steps": stop})
    resumed = reacher.train(out="parts", resume=True, overrides={"train.steps": 200})
    assert resumed.policy().to_bytes() == whole.policy().to_bytes()
    assert (resumed.record.steps, resumed.record.demonstrations) == (200, 3)


def test_every_output_says_that_demonstrations_were_used():
    said = "3 scripted demonstrations"
    assert said in cli("train", "smoke", "--out", "parent", "--set=agent.demonstrations=3").stdout
    more = ("--from", "parent", "--out", "runs/child", "--set=agent.demonstrations=0")
    assert said in cli("train", *more).stdout
    few = ("--episodes", 1)
    assert said in cli("eval", *few, "--out", "rows.csv", "--trajectories", "steps.npz").stdout
    assert said in cli("table", *few, "--out", "table.csv").stdout
    assert said in cli("runs").stdout
    for command in (("eval", *few), ("table", *few), ("runs",)):
        assert json.loads(cli(*command, "--json").stdout)[0]["demonstrations"] == 3
    assert {read_csv(name)[0]["demonstrations"] for name in ("rows.csv", "table.csv")} == {"3"}
    assert np.load("steps.npz")["demonstrations"].tolist() == [3]
    assert said in reacher.report(episodes=1).read_text()
    reacher.export(None, "policy.onnx")
    assert {p.key: p.value for p in onnx.load("policy.onnx").metadata_props}[
        "demonstrations"
    ] == "3"


def test_a_study_says_which_variants_used_demonstrations():
    Path("study.yaml").write_text(
        "{configs: smoke, seeds: 1, grid: {agent.demonstrations: [0, 2]}, evaluate: {episodes: 2}}"
    )
    assert cli("sweep", "study.yaml", "--workers", 1).stdout.count("scripted demonstrations") == 1
    assert [row["demonstrations"] for row in read_csv("runs/study/results.csv")] == ["0", "2"]


def test_demonstrations_need_a_scripted_controller_and_replay():
    message = refused("train", "joints", "--set=agent.demonstrations=2")
    assert "agent.demonstrations" in message
    assert "env.control cartesian" in message
    with pytest.warns(reacher.Notice, match="agent.demonstrations has no effect"):
        reacher.load_config("ppo", {"agent.demonstrations": 2})
