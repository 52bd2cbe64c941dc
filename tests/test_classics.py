"""The tabular agents on a corridor whose exact values are known, and all six on the arm."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import cli, read_csv, refused

import reacher
from reacher import parts
from reacher.agents.agent import Setup
from reacher.classics.discrete import Cells, Moves, first_best, look_up
from reacher.policy import trace

TABLES = ["value-iteration", "policy-iteration", "monte-carlo", "sarsa", "q-learning"]
GAMMA, PLACES, GOAL = 0.5, 5, 2


class Corridor:
    """Five places, with the goal in the middle. A move fails with the chance `slip`."""

    count, action_size, length = 20, 1, 25
    task = SimpleNamespace(goal_size=1, reward_bounds=(-1, 0))

    def __init__(self, slip):
        self.slip, self.steps, self.rng = slip, 0, np.random.default_rng(0)
        self.begin()

    def begin(self):
        self.places = self.rng.integers(PLACES, size=self.count)

    @property
    def features(self):
        """The offset to the goal is the place, less that of the middle."""
        return np.stack([np.full(self.count, GOAL), self.places], axis=1).astype(float)

    def step(self, actions):
        moved = np.clip(self.places + actions[:, 0].astype(int), 0, PLACES - 1)
        self.places = np.where(self.rng.random(self.count) < self.slip, self.places, moved)
        self.steps += self.count
        ended = self.steps % (self.count * self.length) == 0
        step = SimpleNamespace(
            rewards=-1.0 * (self.places != GOAL), features=self.features, ended=ended
        )
        if ended:
            self.begin()
        return step


def exact_values(slip, epsilon):
    """Q of the policy that heads for the goal, and moves at random with the chance `epsilon`."""
    chances = np.zeros((PLACES, 3, PLACES))
    policy = np.full((PLACES, 3), epsilon / 3)
    for place in range(PLACES):
        policy[place, 1 + np.sign(GOAL - place)] += 1 - epsilon
        for move in range(3):
            chances[place, move, np.clip(place + move - 1, 0, PLACES - 1)] += 1 - slip
            chances[place, move, place] += slip
    rewards = chances @ (-1.0 * (np.arange(PLACES) != GOAL))
    onward = (chances[..., None] * policy).reshape(3 * PLACES, -1)
    return np.linalg.solve(np.eye(3 * PLACES) - GAMMA * onward, rewards.ravel()).reshape(-1, 3)


def learned(name, slip, steps, **settings):
    kind = parts.find("agent", name)
    settings = kind.Settings(gamma=GAMMA, bins=PLACES, bin_width=1, epsilon=0.6, move=1, **settings)
    agent = kind(settings, Corridor(slip), Setup(0, "cpu", False))
    agent.learn(steps, pause=lambda: None)
    agent.finish()
    return agent.values


@pytest.mark.parametrize("name", ["value-iteration", "policy-iteration", "q-learning"])
def test_without_chance_the_optimal_values_are_found_exactly(name):
    # At the goal; next to it; and two away, which costs one step.
    by_hand = [[-1.5, -1.5, -1], [-1.5, -1, 0], [-1, 0, -1], [0, -1, -1.5], [-1, -1.5, -1.5]]
    np.testing.assert_allclose(exact_values(0, 0), by_hand, atol=1e-12)
    settings = {"step_size": 0.5} if name == "q-learning" else {}
    np.testing.assert_allclose(learned(name, 0, 20_000, **settings), by_hand, atol=1e-6)


@pytest.mark.parametrize("name", TABLES)
def test_under_chance_each_finds_the_values_that_theory_gives_it(name):
    """SARSA and Monte Carlo learn the exploring policy's, and the others the optimal ones."""
    settings = {} if "iteration" in name else {"step_size": 0.004}
    on_policy = name in ("sarsa", "monte-carlo")
    own, other = (exact_values(0.3, 0.6 * chosen) for chosen in (on_policy, not on_policy))
    assert abs(own - other).min() > 0.15
    np.testing.assert_allclose(learned(name, 0.3, 150_000, **settings), own, atol=0.07)


def test_a_stored_look_up_is_the_arrays_own():
    rng, cells, moves = np.random.default_rng(0), Cells(3, 4, 0.05), Moves(3, 0.5)
    features = rng.uniform(-0.1, 0.1, (500, 8))
    bins = np.digitize(features[:, 3:6] - features[:, :3], [-0.05, 0, 0.05])
    assert (cells(features) == bins @ [1, 4, 16]).all()
    table = rng.integers(3, size=(64, 27))  # With many ties.
    stored = trace(
        lambda f: look_up(moves.actions, first_best(look_up(table, cells(f)))), np.zeros(8)
    )
    best = table[cells(features)].argmax(axis=1)
    assert (moves.numbers(stored(features)) == best).all() and len(set(best)) > 3


@pytest.mark.parametrize("name", [*TABLES, "dqn"])
def test_each_resumes_exactly_keeps_snapshots_and_exports(name):
    small = {"train.simulations": 4, "env.episode_steps": 20, "train.keep_every": 100}
    whole = reacher.train(name, overrides=small | {"train.steps": 400})
    short = reacher.train(name, overrides=small | {"train.steps": 300}, out="run")
    assert short.policy_bytes() == whole.at(300).policy_bytes() != whole.policy_bytes()
    cli("train", "--resume", "--out=run", "--set=train.steps=400")
    assert reacher.open_run("run").policy_bytes() == whole.policy_bytes()
    assert reacher.export("run", "policy.onnx") == 0
    child = reacher.train(parent="run", overrides={"train.steps": 4})
    assert child.record.parent_steps == 400


@pytest.mark.parametrize(("name", "steps"), [("value-iteration", 16_000), ("dqn", 1500)])
def test_they_learn_on_the_arm(name, steps):
    run = reacher.train(name, overrides={"train.steps": steps})
    assert reacher.evaluate(run, episodes=50)[0].held >= 0.9


def test_they_run_in_a_study_and_a_table():

    Path("study.yaml").write_text(
        "configs: [sarsa, dqn]\nseeds: 1\nset: {train.steps: 32}\nevaluate: {episodes: 2}"
    )
    cli("sweep", "study.yaml", "--out=out")
    assert [row["status"] for row in read_csv("out/results.csv")] == ["finished"] * 2
    assert "sarsa" in cli("table", "out", "--episodes=1").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sarsa --set=agent.bins=22", "10,648 cells and 27 moves is over the limit of 250,000"),
        ("sarsa --set=env.control=joint", "2,187 moves"),
        ("sarsa --set=agent.features=relative", "agent.features"),
        ("value-iteration --set=agent.gamma=1", "agent.gamma"),
        ("dqn --set=agent.demonstrations=2", "dqn's moves"),
    ],
)
def test_what_they_cannot_learn_is_refused(arguments, message):
    assert message in refused("train", *arguments.split())
