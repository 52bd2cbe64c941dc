import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import SAC, HerReplayBuffer
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3
from support import drifting_actions

import reacher

IDS = ["reacher/Reach-v0", "reacher/Handover-v0", "reacher/Push-v0"]
# Like the stock environments, ours have unbounded observations.
pytestmark = pytest.mark.filterwarnings("ignore:.*Box observation space m")


@pytest.mark.parametrize("name", IDS)
def test_both_checkers_pass(name):
    check_env(gymnasium.make(name).unwrapped, skip_render_check=True)
    check_env_for_sb3(gymnasium.make(name).unwrapped)


def test_stock_sb3_with_her_trains_on_it():
    env = gymnasium.make("reacher/Reach-v0", region="0.6x1.1x0.6")
    settings = {
        "buffer_size": 500,
        "policy_kwargs": {"net_arch": [16]},
        "batch_size": 64,
        "seed": 0,
    }
    model = SAC("MultiInputPolicy", env, replay_buffer_class=HerReplayBuffer, **settings).learn(160)
    assert model._n_updates == 60
    assert set(model.replay_buffer.sample(500).rewards.ravel().tolist()) == {0, -1}


def test_an_episode_takes_its_goal_and_is_truncated_never_terminated(reach_run):
    env, policy = gymnasium.make("reacher/Reach-v0"), reacher.load(reach_run)
    observation, _ = env.reset(options={"goal": [1.4, 0.9, 0.7]})
    assert observation["desired_goal"].tolist() == [1.4, 0.9, 0.7]
    for step in range(50):
        observation, reward, terminated, truncated, info = env.step(policy.predict(observation)[0])
        assert (terminated, truncated) == (False, step == 49)
        goals = observation["achieved_goal"], observation["desired_goal"]
        assert reward == env.unwrapped.compute_reward(*goals, info) == info["is_success"] - 1
    assert info["is_success"]
    assert env.unwrapped.compute_terminated(*goals, info) is False


@pytest.mark.parametrize("name", IDS)
def test_the_native_vector_equals_single_environments(name):
    settings = {"max_episode_steps": 6, "sensor_noise": 0.01, "reward": "dense"}
    native = gymnasium.make_vec(name, 3, **settings)
    singles = gymnasium.make_vec(name, 3, "sync", **settings)
    assert type(native).__name__ == "FetchVectorEnv"
    np.testing.assert_equal(native.reset(seed=4), singles.reset(seed=4))
    for actions in drifting_actions(3, steps=16).swapaxes(0, 1):
        np.testing.assert_equal(native.step(actions), singles.step(actions))


def test_predict_takes_one_observation_or_a_batch(reach_run):
    policy = reacher.load(reach_run.path)
    batch, _ = gymnasium.make_vec("reacher/Reach-v0", 5).reset(seed=0)
    actions, _ = policy.predict(batch, deterministic=True)
    one, _ = policy.predict({key: value[2] for key, value in batch.items()})
    assert actions.shape == (5, 4) and (actions[2] == one).all()
    with pytest.raises(reacher.InputError, match=r"shape \(10,\)"):
        policy.predict(batch | {"observation": np.zeros((5, 25))})


def test_bad_arguments_are_named():
    with pytest.raises(reacher.InputError, match="did you mean region"):
        gymnasium.make("reacher/Reach-v0", regoin="0.3x0.3")
    env = gymnasium.make("reacher/Reach-v0").unwrapped
    with pytest.raises(reacher.InputError, match="3 coordinates"):
        env.reset(options={"goal": [1, 2]})
    env.reset()
    with pytest.raises(reacher.InputError, match=r"shape \(4,\)"):
        env.step(np.zeros(3))
