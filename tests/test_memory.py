"""Policies that remember their last actions."""

import gymnasium
import numpy as np
import onnxruntime
import pytest
from support import refused

import reacher
from reacher.evaluation.episodes import run_episodes
from reacher.evaluation.players import model_player, policy_player
from reacher.training.session import Session


@pytest.fixture(scope="module")
def delayed(tmp_path_factory):
    settings = {"env.action_delay": 2, "train.steps": 800, "env.region": "0.3x0.3x0.3"}
    return reacher.train("smoke", out=tmp_path_factory.mktemp("delayed"), overrides=settings)


def observations(count, steps):
    rng, env = np.random.default_rng(0), gymnasium.make_vec("reacher/Reach-v0", count)
    env.reset(seed=0)
    return [env.step(rng.uniform(-1, 1, (count, 4)))[0] for _ in range(steps)]


def test_the_state_is_the_last_actions_and_the_networks_see_it(delayed):
    policy, state, past = delayed.policy(), None, np.zeros((3, 6))
    tensors = policy.tensors
    for seen in observations(3, 4):
        offset = seen["desired_goal"] - seen["achieved_goal"]
        offset *= np.minimum(1, 0.15 / np.linalg.norm(offset, axis=1, keepdims=True))
        values = np.hstack([10 * offset, 30 * seen["observation"][:, 5:8], past])
        for name in ("latent_pi.0", "latent_pi.2", "mu"):
            values = values @ tensors[f"actor.{name}.weight"].T + tensors[f"actor.{name}.bias"]
            values = np.tanh(values) if name == "mu" else values.clip(min=0)
        actions, state = policy.predict(seen, state)
        past = np.hstack([values, past[:, :3]])
        np.testing.assert_allclose(actions[:, :3], values, atol=1e-5)
        np.testing.assert_allclose(state[0], past, atol=1e-5)


def test_episode_start_forgets_only_its_own_row(delayed):
    policy, (first, second) = delayed.policy(), observations(2, 2)
    state = policy.predict(first)[1]
    fresh, going_on = policy.predict(second)[0], policy.predict(second, state)[0]
    mixed = policy.predict(second, state, episode_start=np.array([True, False]))[0]
    assert (fresh != going_on).any(axis=1).all()
    np.testing.assert_array_equal(mixed, [fresh[0], going_on[1]])

    one, state = ({key: value[1] for key, value in seen.items()} for seen in (first, second))
    action, _ = policy.predict(state, policy.predict(one)[1], episode_start=False)
    np.testing.assert_array_equal(action, going_on[1])


def test_a_wrong_use_of_the_state_is_refused(delayed):
    policy, [seen] = delayed.policy(), observations(2, 1)
    state = policy.predict(seen)[1]
    with pytest.raises(reacher.InputError, match="pass its state back in"):
        policy(seen)
    with pytest.raises(reacher.InputError, match="the one that predict returned for 3"):
        policy.predict(observations(3, 1)[0], state)
    with pytest.raises(reacher.InputError, match="a flag for each of 2"):
        policy.predict(seen, state, [True] * 3)


def test_sb3s_evaluate_policy_scores_as_reacher_does(delayed):
    from stable_baselines3.common.evaluation import evaluate_policy

    goal = [1.3, 0.8, 0.5]
    env = gymnasium.make("reacher/Reach-v0", action_delay=2, reward="dense")
    env.unwrapped._sample_goal = lambda: goal
    returns, _ = evaluate_policy(delayed.policy(), env, 2, return_episode_rewards=True, warn=False)
    [result] = reacher.evaluate(delayed, goals=[goal], trajectories=True)
    distances = np.linalg.norm(result.trajectories["gripper"][0, 1:] - goal, axis=1)
    assert returns == pytest.approx([-distances.sum()] * 2, rel=1e-4)


def test_onnx_takes_the_state_and_gives_the_next(delayed, reach_run):
    def exported(run, name):
        reacher.export(run, name)
        return onnxruntime.InferenceSession(name)

    session, policy = exported(delayed, "delayed.onnx"), delayed.policy()
    assert [(each.name, each.shape) for each in session.get_inputs()][3:] == [("state", ["N", 6])]
    ours, theirs = None, np.zeros((3, 6), np.float32)
    for seen in observations(3, 5):
        feed = {key: value.astype(np.float32) for key, value in seen.items()}
        actions, theirs = session.run(["action", "next_state"], feed | {"state": theirs})
        expected, ours = policy.predict(seen, ours)
        np.testing.assert_allclose(actions, expected, atol=1e-4)
    plain = exported(reach_run, "plain.onnx")
    assert (len(plain.get_inputs()), len(plain.get_outputs())) == (3, 1)
    assert reach_run.policy().predict(seen)[1] is None


def test_training_shows_the_learner_what_the_policy_will_see():
    practice = Session(
        reacher.load_config("smoke", {"agent.history": 2, "env.episode_steps": 3})
    ).practice
    for value, state in [(0.25, [0.25, 0]), (0.5, [0.5, 0.25]), (1, [0, 0])]:
        step = practice.step(np.full((2, 3), value))
        assert practice.features[0, 6:].tolist() == np.repeat(state, 3).tolist()
    assert step.features[0, 6:].tolist() == [1] * 3 + [0.5] * 3


@pytest.mark.parametrize(
    ("config", "settings", "history", "size"),
    [
        ("smoke", {}, 0, 0),
        ("smoke", {"env.action_delay": 3}, 3, 9),
        ("smoke", {"env.action_delay": 3, "agent.history": 0}, 0, 0),
        ("smoke", {"env.costs.action_change": 1}, 1, 3),
        ("smoke", {"env.action_delay": 1, "agent.skip_blocked_fingers": False}, 1, 4),
        ("smoke", {"env.action_delay": 1, "env.task": "handover"}, 1, 4),
        ("joints", {"env.action_delay": 1}, 1, 7),
        ("ppo", {"env.action_delay": 2, "agent.rollout_steps": 8}, 2, 6),
    ],
)
def test_a_new_run_remembers_as_much_as_it_needs(config, settings, history, size):
    run = reacher.train(config, out="run", overrides=settings | {"train.steps": 8})
    assert (run.config.agent.history, run.policy().state_size) == (history, size)


def test_the_default_recipe_copes_with_a_step_of_delay():
    run = reacher.train(out="run", overrides={"env.action_delay": 1})
    assert reacher.evaluate(run, episodes=200)[0].held >= 0.99


def test_from_keeps_its_parents_inputs(delayed, reach_run):
    for parent, config, delay, size in (
        (reach_run, None, 2, 0),
        (delayed, None, 0, 6),
        (delayed, "smoke", 5, 6),
    ):
        settings = {"env.action_delay": delay, "train.steps": 8}
        child = reacher.train(config, parent=parent, overrides=settings)
        assert child.policy().state_size == size
        reacher.train(config, out=child.path, resume=True, overrides=settings | {"train.steps": 16})
    message = refused("train", "--from", delayed.path, "--set=agent.history=1")
    assert "agent.history was 2 and is now 1" in message


@pytest.mark.parametrize("until_hit", [False, True])
def test_results_do_not_depend_on_the_batch(delayed, until_hit):
    options = {"episodes": 7, "until_hit": until_hit, "overrides": {"env.tolerance": 0.13}}
    [whole] = reacher.evaluate(delayed, trajectories=True, **options)
    assert not until_hit or len(set(whole.columns["steps"])) > 1
    for player, batch in ((policy_player, 1), (policy_player, 3), (model_player, 3)):
        _, tracks = run_episodes(whole.trial, player(delayed.policy()), batch=batch)
        np.testing.assert_array_equal(tracks["actions"], whole.trajectories["actions"])
