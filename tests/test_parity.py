"""The simulator against the stock environments."""

import mujoco
import numpy as np
import pytest
import stock
from scipy import stats
from support import drifting_actions, started, task_with

from reacher.robots.fetch import NEVER_TOUCH, stock_spec
from reacher.sim.layout import join
from reacher.sim.simulator import Simulator
from reacher.sim.streams import Purpose, Stream
from reacher.sim.task import Episode

EPISODES = 16


def play(task, firsts, choose):
    """Our observations, actions, rewards, successes and table contacts, from the stock starts."""
    episodes = [
        Episode(None, o["desired_goal"], {"object": o["achieved_goal"][:2]}) for o in firsts
    ]
    simulator = Simulator(task, len(episodes), measured=True)
    rows, steps = [simulator.reset(episodes)], []
    for step in range(50):
        actions = choose(step, rows[-1])
        rows.append(simulator.step(actions))
        outcome = simulator.reward(), task.met(simulator), simulator.facts["table_contact"]
        steps.append((actions, *outcome))
    return np.stack(rows, 1), *(np.stack(series, 1) for series in zip(*steps, strict=True))


@pytest.mark.parametrize(
    ("name", "reward"),
    [("reach", "sparse"), ("reach", "dense"), ("handover", "sparse"), ("push", "sparse")],
)
def test_whole_episodes_match_the_stock_environment(name, reward):
    task = task_with(task=name, reward=reward)
    wild, skilled = drifting_actions(EPISODES), np.arange(EPISODES)[:, None] % 2 == 0

    def choose(step, rows):
        return np.where(skilled, task.scripted(task.layout.seen(rows)), wild[:, step]).astype("f4")

    firsts = stock.in_stock_python(stock.resets, name, EPISODES)
    rows, actions, rewards, successes, touched = play(task, firsts, choose)
    expected = stock.in_stock_python(stock.replay, name, actions, reward)

    # Positions and velocities alike.
    stock_rows = [[join(observation) for observation in e["observations"]] for e in expected]
    np.testing.assert_allclose(rows, stock_rows, rtol=0, atol=1e-9)
    np.testing.assert_allclose(rewards, [e["rewards"] for e in expected], rtol=0, atol=1e-9)
    np.testing.assert_array_equal(successes, [e["successes"] for e in expected])
    assert touched.any()
    assert (successes[:, -1] & ~successes[:, 0]).sum() >= 4
    if name == "handover":
        assert rows[:, -1, task.layout.achieved][:, 2].max() > 0.5, "no episode lifted the object"


@pytest.mark.parametrize("name", stock.STOCK_IDS)
def test_default_goals_and_objects_have_the_stock_distribution(name):
    theirs = np.array([join(o) for o in stock.in_stock_python(stock.resets, name, 600)])
    _, ours = started(600, task=name)
    for column in range(-6, 0):
        a, b = ours[:, column].round(4), theirs[:, column].round(4)
        assert stats.ks_2samp(a, b).pvalue > 0.001


def test_the_gripper_starts_over_the_table():
    _, rows = started()
    np.testing.assert_allclose(rows[0, :3], (1.342, 0.749, 0.535), atol=5e-4)


@pytest.mark.parametrize("name", stock.STOCK_IDS)
def test_each_task_declares_where_it_really_starts(name):
    simulator, rows = started(task=name)
    np.testing.assert_allclose(rows[0, :3], simulator.task.start, atol=2e-4)


@pytest.mark.parametrize("name", stock.STOCK_IDS)
def test_an_episode_does_not_depend_on_the_one_before(name):
    gaps = {
        "action_delay": 2,
        "sensor_noise": 0.01,
        "mass_scale": (0.5, 2),
        "start_region": "0.1x0.1",
    }
    used, _ = started(3, seed=1, task=name, **gaps)
    fresh, first = started(3, seed=2, task=name, **gaps)
    for actions in drifting_actions(3).swapaxes(0, 1):
        used.step(actions)
    again = used.reset(Stream(Purpose.TESTING, 2).episodes(used.task, range(3)))
    np.testing.assert_array_equal(again, first)
    for actions in drifting_actions(3, seed=1).swapaxes(0, 1):
        np.testing.assert_array_equal(used.step(actions), fresh.step(actions))


def test_the_pairs_that_we_skip_cannot_touch():
    """Poses crowd towards the joint limits, which are soft, so they are overshot by 0.1 rad."""
    model = stock_spec().compile()
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    slack = np.where(model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE, 0.1, 0.005)
    low = np.where(model.jnt_limited, model.jnt_range[:, 0] - slack, -np.pi)
    high = np.where(model.jnt_limited, model.jnt_range[:, 1] + slack, np.pi)
    low[:3] = high[:3] = 0.405, 0.48, 0
    low[3] = 0  # The torso starts below its range.
    skipped = {frozenset(model.body(name).id for name in pair) for pair in NEVER_TOUCH}
    touching = set()
    for _ in range(5000):
        data.qpos = low + (high - low) * rng.beta(0.5, 0.5, model.nq)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        touching |= set(map(frozenset, model.geom_bodyid[data.contact.geom].tolist()))
    assert len(touching) > 30
    assert not touching & skipped
