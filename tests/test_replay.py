import gymnasium
import numpy as np
import pytest
import torch
from scipy import stats
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.vec_env import DummyVecEnv

import reacher
from reacher.agents.practice import Transition
from reacher.agents.vec_env import PracticeEnv
from reacher.training.session import Session

LENGTH, WIDTH = 10, 3


def make_replay(name, **overrides):
    sizes = {"env.episode_steps": LENGTH, "train.simulations": WIDTH}
    session = Session(reacher.load_config(name, sizes | overrides))
    return session.agent.model.replay, session.practice


def made_up(env, before, actions, after):
    """A transition with only what replay may store."""
    return Transition(before, actions, after, after[:, env.task.layout.achieved], [], *[None] * 3)


def labelled(env, steps):
    """Transitions whose positions spell (episode, step); real goals are at step -1."""

    def rows(episodes, step):
        flat = np.zeros((WIDTH, env.task.layout.size))
        flat[:, env.task.layout.achieved] = [[e, step, 0] for e in episodes]
        flat[:, env.task.layout.goal] = [[e, -1, 0] for e in episodes]
        return flat

    for time in range(steps):
        episodes, step = time // LENGTH * WIDTH + np.arange(WIDTH), time % LENGTH
        after, actions = rows(episodes, step + 1), np.zeros((WIDTH, env.action_size))
        yield made_up(env, rows(episodes, step), actions, after)


def drawn(name, steps, **overrides):
    replay, env = make_replay(name, **overrides)
    for transition in labelled(env, steps):
        replay.add(transition)
    rows, _, rewards = replay.draw(100, 256)
    before, after = (env.task.layout.split(rows[:, i].reshape(25_600, -1)) for i in (0, 1))
    return before, after, rewards.ravel()


def test_relabelled_goals_have_the_distribution_of_sb3s_buffer():
    _, env = make_replay("paper")
    goal_env = DummyVecEnv([lambda: gymnasium.make("reacher/Reach-v0")])
    theirs = HerReplayBuffer(
        1000, goal_env.observation_space, goal_env.action_space, goal_env, n_envs=WIDTH
    )
    for time, step in enumerate(labelled(env, 25)):
        done = np.full(WIDTH, time % LENGTH == LENGTH - 1)
        infos = [{"TimeLimit.truncated": ended} for ended in done]
        split = env.task.layout.split
        theirs.add(
            split(step.before), split(step.after), step.actions, -np.ones(WIDTH), done, infos
        )
    np.random.seed(0)  # noqa: NPY002
    samples = [theirs.sample(256) for _ in range(100)]

    def counts(achieved, goal, rewards):
        return dict(
            zip(
                *np.unique(
                    [
                        f"{a[:2]}{g[:2]}{r:.0f}"
                        for a, g, r in zip(
                            achieved.tolist(), goal.tolist(), rewards + 0.0, strict=True
                        )
                    ],
                    return_counts=True,
                ),
                strict=True,
            )
        )

    stock = [
        torch.cat([s.observations[k] for s in samples]) for k in ("achieved_goal", "desired_goal")
    ]
    expected = counts(*stock, torch.cat([s.rewards for s in samples]).numpy().ravel())
    before, _, rewards = drawn("paper", 25)
    ours = counts(before["achieved_goal"], before["desired_goal"], rewards)
    assert ours.keys() == expected.keys()
    assert stats.chi2_contingency([list(ours.values()), list(expected.values())]).pvalue > 0.01


@pytest.mark.parametrize("share", [0, 0.5])
@pytest.mark.parametrize("steps", [1, 9, 10, 11, 47, 50])
def test_goals_come_from_the_same_episodes_future_even_when_the_buffer_wraps(steps, share):
    overrides = {"agent.buffer_size": 2 * LENGTH * WIDTH, "agent.eventful_share": share}
    before, after, _ = drawn("reach", steps, **overrides)
    (episode, step, _), (goal_episode, goal_step, _) = (
        before["achieved_goal"].T,
        before["desired_goal"].T,
    )
    np.testing.assert_array_equal(after["achieved_goal"], before["achieved_goal"] + [0, 1, 0])
    np.testing.assert_array_equal(after["desired_goal"], before["desired_goal"])
    np.testing.assert_array_equal(goal_episode, episode)
    assert ((goal_step > step) | (goal_step == -1)).all()
    times = set(episode // WIDTH * LENGTH + step)
    assert times == set(range(max(0, steps // LENGTH - 2) * LENGTH, steps))


def test_without_her_goals_stay_real():
    before, _, rewards = drawn("paper", 25, **{"agent.her": False})
    assert (before["desired_goal"][:, 1] == -1).all() and (rewards == -1).all()


def test_eventful_episodes_are_replayed_more():
    replay, env = make_replay("handover", **{"agent.eventful_share": 0.6})
    for step, transition in enumerate(labelled(env, LENGTH)):
        lifted_in_the_second = np.outer([0, 1, 0], [0, 0, 0.01 * step])
        replay.add(transition._replace(achieved=lifted_in_the_second))
    episodes = replay.draw(100, 256)[0][:, 0, :, env.task.layout.achieved][..., 0]
    assert np.mean(episodes == 1) == pytest.approx(0.6 + 0.4 / 3, abs=0.01)


@pytest.mark.parametrize("reward", ["sparse", "dense"])
def test_replayed_rewards_are_the_environments_and_nothing_is_done(reward):
    settings = {"env.reward": reward, "env.tolerance": 0.15, "env.sensor_noise": 0.05}
    replay, env = make_replay("paper", **settings, **{"agent.her": False})
    vector, rewards = PracticeEnv(make_replay("paper", **settings)[1]), {}
    for actions in np.random.default_rng(0).uniform(-1, 1, (2 * LENGTH, WIDTH, 4)).astype("f4"):
        _, given, dones, infos = vector.step(actions)
        assert all(info["TimeLimit.truncated"] for info in np.array(infos)[dones])
        rewards |= dict(zip(actions[:, 0].tolist(), given, strict=True))
        replay.add(env.step(actions))
    sample = replay.sample(200)
    expected = [rewards[action] for action in sample.actions[:, 0].tolist()]
    np.testing.assert_allclose(sample.rewards[:, 0], expected, atol=1e-6)
    assert len(set(expected)) > 1 and not sample.dones.any()


@pytest.mark.parametrize(("name", "reflections"), [("reach", 8), ("handover", 4)])
def test_mirrored_samples_are_those_of_a_reflected_world(name, reflections):
    replay, env = make_replay(name, **{"agent.her": False, "train.simulations": 1})
    layout, rng = env.task.layout, np.random.default_rng(0)
    rows = layout.rest + 0.05 * rng.normal(size=(2, 1, layout.size))
    action = rng.uniform(0.1, 1, (1, env.action_size))
    replay.add(made_up(env, rows[0], action, rows[1]))
    batch = next(replay.batches(1, 200))
    signs = np.sign(batch.actions[:, :3])
    assert len(np.unique(signs, axis=0)) == reflections and (batch.actions[:, 3:] > 0).all()
    world = np.repeat(rows, 200, axis=1)
    for reading in layout.readings:
        if reading.size == 3 and reading.kind != "other":
            at = layout.slices[reading.name]
            world[..., at] = layout.rest[at] + signs * (world[..., at] - layout.rest[at])
    np.testing.assert_allclose(batch.features, [*map(env.inputs.features, world)], atol=1e-4)
