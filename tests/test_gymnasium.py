import copy
import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import stock
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import SAC, HerReplayBuffer
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3
from support import drifting_actions

import reacher
from reacher.envs import FetchEnv
from reacher.sim.scene import backend_works

REACH = "reacher/Reach-v0"
GOAL, STILL = np.array([1.3, 0.9, 0.7]), np.zeros(4, np.float32)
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
    with pytest.raises(reacher.InputError, match="unknown key seed; choose from task, robot"):
        gymnasium.make("reacher/Reach-v0", seed=5)
    with pytest.warns(reacher.Notice, match="instrument_length has no effect with env.task push"):
        gymnasium.make("reacher/Push-v0", instrument_length=0.1)
    env = gymnasium.make("reacher/Reach-v0").unwrapped
    with pytest.raises(reacher.InputError, match="3 coordinates"):
        env.reset(options={"goal": [1, 2]})
    env.reset()
    with pytest.raises(reacher.InputError, match=r"shape \(4,\)"):
        env.step(np.zeros(3))


def started(name=REACH, **settings):
    env = gymnasium.make(name, **settings)
    env.reset(seed=0)
    return env


def test_an_assigned_goal_is_observed_and_rewarded_until_the_next_reset():
    env = started()
    env.unwrapped.goal = GOAL.tolist()
    observation = env.unwrapped._get_obs()
    for _ in range(20):
        assert (observation["desired_goal"] == GOAL).all()
        move = (GOAL - observation["achieved_goal"]) / 0.05
        observation, reward, _, _, info = env.step(np.append(move, 0))
    assert (reward, info["is_success"]) == (0, 1)
    np.testing.assert_equal(env.unwrapped._get_obs(), observation)
    np.testing.assert_equal(env.reset(seed=0), started().reset(seed=0))
    for bad in ([1, 2], [1, 2, np.nan], "here", None):
        with pytest.raises(reacher.InputError, match="goal takes 3 coordinates"):
            env.unwrapped.goal = bad


def test_a_goal_can_be_edited_in_place_and_one_that_was_read_is_kept():
    env = started()
    first = env.unwrapped.goal
    first[:] = GOAL
    assert (env.step(STILL)[0]["desired_goal"] == GOAL).all()
    env.unwrapped.goal = GOAL + 0.1
    env.step(STILL)
    observation, _ = env.reset()
    assert (first == GOAL).all() and (env.unwrapped.goal == observation["desired_goal"]).all()


def test_the_threshold_and_the_reward_type_can_be_given_or_assigned():
    for name, key, value in [
        ("distance_threshold", "tolerance", 0.5),
        ("reward_type", "reward", "dense"),
    ]:
        assigned, expected = started(), started(**{key: value}).step(STILL)
        assigned.set_wrapper_attr(name, value)
        assert getattr(assigned.unwrapped, name) == value and expected[1] != -1
        np.testing.assert_equal(assigned.step(STILL), expected)
        np.testing.assert_equal(started(**{name: value}).step(STILL), expected)
        goals = expected[0]["achieved_goal"], expected[0]["desired_goal"]
        assert assigned.unwrapped.compute_reward(*goals, {}) == expected[1]
        assert assigned.unwrapped._is_success(*goals) == expected[4]["is_success"]
        with pytest.raises(reacher.InputError, match=key):
            setattr(assigned.unwrapped, name, -1)
        with pytest.raises(reacher.InputError, match="give one of them"):
            started(**{name: value, key: value})


def test_sample_goal_can_be_assigned_or_overridden():
    class Raised(FetchEnv):
        def _sample_goal(self):
            return np.append(super()._sample_goal()[:2], 0.9)

    raised = Raised()
    goals = [raised.reset(seed=seed)[0]["desired_goal"] for seed in (0, 0, 1)]
    assert (goals[0] == goals[1]).all() and goals[0][0] != goals[2][0] and goals[2][2] == 0.9
    env = started()
    env.unwrapped._sample_goal = lambda: GOAL
    assert (env.reset()[0]["desired_goal"] == GOAL).all() and env.unwrapped.goal is not GOAL
    assert (env.reset(options={"goal": GOAL + 0.1})[0]["desired_goal"] == GOAL + 0.1).all()


@pytest.fixture(scope="module")
def stock_attributes():
    """By task, each stock attribute and method, with its value if that is plain data."""
    script = """
import pickle, sys, gymnasium, numpy, stock
def plain(value):
    return value if isinstance(value, (int, float, str, numpy.ndarray)) else None
found = {}
for task in stock.STOCK_IDS:
    env = stock.make(task).unwrapped
    names = set(dir(env)) - set(dir(gymnasium.Env)) - {"observation_space", "action_space"}
    found[task] = {n: plain(getattr(env, n)) for n in names if not n.startswith(("__", "_ez"))}
sys.stdout.buffer.write(pickle.dumps(found))
"""
    folder = Path(stock.__file__).parent
    return pickle.loads(subprocess.check_output([sys.executable, "-O", "-c", script], cwd=folder))


@pytest.mark.parametrize("task", stock.STOCK_IDS)
def test_every_stock_attribute_works_or_says_what_to_use(task, stock_attributes):
    env = started(f"reacher/{task.title()}-v0", width=480, height=480)
    writable = {"goal", "distance_threshold", "reward_type", "_sample_goal"}
    assert writable | {"target_range", "data", "_reset_sim"} < stock_attributes[task].keys()
    for name, value in stock_attributes[task].items():
        if name != "goal" and value is not None and hasattr(env.unwrapped, name):
            assert getattr(env.unwrapped, name) == pytest.approx(value, abs=1e-5), name
        if name not in writable:
            for assign in (env.unwrapped.__setattr__, env.set_wrapper_attr):
                with pytest.raises(reacher.InputError, match=f"changing {name} .*; \\w+"):
                    assign(name, value)
    assert env.unwrapped.target_range == 0.15
    with pytest.raises(ValueError, match="read-only"):
        env.unwrapped.initial_gripper_xpos[2] += 0.1
    with pytest.raises(AttributeError, match="no data; read the observation"):
        env.unwrapped.data.qpos[0] = 1


@pytest.mark.parametrize("name", ["compute_reward", "_reset_sim", "target_range"])
def test_a_subclass_cannot_override_what_would_be_ignored(name):
    with pytest.raises(reacher.InputError, match=f"changing {name}"):
        type("Mine", (FetchEnv,), {name: lambda self: 0})


def test_a_subclass_with_its_own_step_may_have_its_own_reward():
    class Doubled(FetchEnv):
        def compute_reward(self, *goals):
            return 2 * super().compute_reward(*goals)

        def step(self, action):
            seen, _, *rest = super().step(action)
            return seen, self.compute_reward(seen["achieved_goal"], self.goal), *rest

    env = Doubled()
    env.reset(options={"goal": GOAL})
    assert env.step(STILL)[1] == -2


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_a_copy_is_a_new_environment_with_the_same_arguments(make, clone):
    env = make("reacher/Push-v0", reward_type="dense", max_episode_steps=2)
    first, action = env.reset(seed=3), np.ones(env.action_space.shape)
    other = clone(env)
    with pytest.raises(gymnasium.error.ResetNeeded, match="starts afresh"):
        other.step(action)
    np.testing.assert_equal(other.reset(seed=3), first)
    steps = [other.step(action) for _ in range(2)]
    np.testing.assert_equal([env.step(action) for _ in range(2)], steps)


def test_frames_have_the_size_asked_for_and_show_an_assigned_goal(needs):
    needs(backend_works("egl") or backend_works("osmesa"), "libosmesa6")
    size = {"render_mode": "rgb_array", "width": 700, "height": 90}
    env, many = started(**size), gymnasium.make_vec(REACH, 1, **size)
    many.reset(seed=0)
    before = env.render()
    env.unwrapped.goal = GOAL
    many.set_attr("goal", GOAL)
    after = env.render()
    assert after.shape == (90, 700, 3) and (after != before).any()
    assert after[:, -1].any()  # Wider than the default, and drawn to the edge.
    np.testing.assert_equal(many.call("render"), (after,))
    env.close()
    many.close()
    with pytest.raises(reacher.InputError, match="width must be a whole number"):
        gymnasium.make(REACH, width=0)


def native_and_sync(**settings):
    return [gymnasium.make_vec(REACH, 3, mode, **settings) for mode in (None, "sync")]


def assert_same(vectors, use):
    np.testing.assert_equal(*map(use, vectors))


def stand_still(steps):
    return lambda vector: [vector.step(np.zeros((3, 4), np.float32)) for _ in range(steps)]


@pytest.mark.parametrize(
    "seed", [None, 0, [7, 7, 9], (1, 2, 3), range(3), [None, 5, None], [None] * 3, 2**70]
)
def test_seeds_are_sync_vector_envs(seed):
    vectors = native_and_sync(max_episode_steps=2, sensor_noise=0.01)
    assert_same(vectors, lambda vector: [vector.reset(seed=11), vector.reset(seed=seed)])
    assert_same(vectors, stand_still(4))
    assert_same(vectors, lambda vector: vector.np_random_seed)
    assert_same(vectors, lambda vector: [rng.random() for rng in vector.np_random])


@pytest.mark.parametrize("seed", [np.int64(0), np.array(0), np.arange(3), [*np.arange(3)]])
def test_numpy_integers_seed_as_pythons_do(seed):
    native, sync = native_and_sync()
    np.testing.assert_equal(native.reset(seed=seed), sync.reset(seed=0))


@pytest.mark.parametrize("seed", [[7], [], [1, 2, 3, 4], -1, [1, -1, 2], [0.5, 1, 2], 0.0, "7"])
def test_seeds_that_sync_vector_env_refuses_are_refused(seed):
    for vector in native_and_sync():
        with pytest.raises((ValueError, TypeError, gymnasium.error.Error), match=r"[Ss]eed|len"):
            vector.reset(seed=seed)


@pytest.mark.parametrize(("limit", "ends"), [(None, [49]), (-1, []), (1, [*range(0, 52, 2)])])
def test_time_limits_are_sync_vector_envs(limit, ends):
    vectors = native_and_sync(max_episode_steps=limit)
    assert_same(vectors, lambda vector: vector.reset(seed=0))
    ours, theirs = map(stand_still(52), vectors)
    np.testing.assert_equal(ours, theirs)
    assert [number for number, step in enumerate(ours) if step[3].all()] == ends
    assert_same(vectors, lambda vector: [s.max_episode_steps for s in vector.get_attr("spec")])


@pytest.mark.parametrize("limit", [0, -2, 2.5, "5"])
@pytest.mark.parametrize("mode", [None, "sync"])
def test_time_limits_that_sync_vector_env_refuses_are_refused(mode, limit):
    with pytest.raises((ValueError, TypeError, AssertionError), match="max_episode_steps"):
        gymnasium.make_vec(REACH, 2, mode, max_episode_steps=limit)


def test_a_reset_mask_resets_all_or_names_the_mode_that_resets_some():
    vectors = native, _ = native_and_sync(max_episode_steps=2)
    assert_same(vectors, lambda vector: vector.reset(seed=0))
    assert_same(vectors, stand_still(2))
    assert_same(vectors, lambda vector: vector.reset(options={"reset_mask": np.ones(3, bool)}))
    with pytest.raises(reacher.InputError, match='vectorization_mode="sync"'):
        native.reset(seed=5, options={"reset_mask": np.array([True, False, True])})
    with pytest.raises(reacher.InputError, match="3 booleans"):
        native.reset(options={"reset_mask": np.ones(2, bool)})
    assert_same(vectors, stand_still(4))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("goal", GOAL),
        ("goal", [GOAL, GOAL + 0.1, GOAL - 0.1]),
        ("distance_threshold", 0.5),
        ("reward_type", ["dense"] * 3),
        ("_sample_goal", GOAL.copy),
        ("_max_episode_steps", 2),
        ("a_users_own", (1, 2, 3)),
    ],
)
def test_set_attr_and_get_attr_are_sync_vector_envs(name, values):
    vectors = native_and_sync(max_episode_steps=4)
    assert_same(vectors, lambda vector: vector.reset(seed=0))
    kept = [vector.get_attr("goal") for vector in vectors]
    assert_same(vectors, lambda vector: vector.set_attr(name, values))
    assert_same(vectors, lambda vector: vector.get_attr(name))
    assert_same(vectors, lambda vector: vector.call("_get_obs"))
    assert_same(vectors, stand_still(6))
    assert_same(vectors, lambda vector: vector.get_attr("goal")[1].fill(1))
    assert_same(vectors, stand_still(1))
    assert_same(vectors, lambda vector: vector.get_attr("_elapsed_steps"))
    assert_same(vectors, lambda vector: vector.call("compute_reward", np.zeros(3), np.ones(3), {}))
    np.testing.assert_equal(*kept)


def test_a_vector_refuses_what_it_would_ignore():
    many = gymnasium.make_vec(REACH, 2)
    for attempt, message in [
        (lambda: setattr(many, "goal", GOAL), "set_attr"),
        (lambda: many.set_attr("goal", [GOAL]), "1 values for 2"),
        (lambda: many.set_attr("distance_threshold", [0.1, 0.2]), '"sync"'),
        (lambda: many.set_attr("target_range", 0.1), "pass region"),
        (lambda: many.call("reset"), "vector's own reset"),
    ]:
        with pytest.raises(reacher.InputError, match=message):
            attempt()
