"""Searches: what they find, what they measure on, and what they survive."""

import json
import os
import signal
from pathlib import Path

import pytest
from support import cli, contents, read_csv, refused, spawn, wait_until

import reacher
from reacher.evaluation.episodes import run_episodes
from reacher.evaluation.subjects import as_subject
from reacher.sim.streams import Purpose
from reacher.tuning.advisor import Advisor, importances
from reacher.tuning.folder import Attempt, Search, SearchRecord
from reacher.tuning.scoring import Score

BAD_RATE = """
config: reach
set: {agent.learning_rate: 1e-6, train.steps: 600}
ranges:
  agent.learning_rate: {low: 1e-6, high: 1e-2, log: true}
  agent.her_goals: {low: 3, high: 5}
seeds: 2
trials: 12
objective: {regions: [0.3x0.3x0.3], episodes: 10}
test: {seeds: 2, episodes: 30}
"""
TINY = "config: smoke\nseeds: 1\nobjective: {episodes: 2}\ntest: {seeds: 1, episodes: 2}\n"


def write(text):
    Path("search.yaml").write_text(text, encoding="utf-8")
    return "search.yaml"


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    (folder / "search.yaml").write_text(BAD_RATE)
    return reacher.tune(folder / "search.yaml", out=folder / "out", workers=1)


def test_it_mends_a_bad_learning_rate(found):
    trials, tests = read_csv(found.path / "trials.csv"), found.record.tests
    assert (len(trials), trials[0]["agent.learning_rate"]) == (12, "1e-06")  # The base is first.
    assert {row["agent.her_goals"] for row in trials} <= {"3", "4", "5"}
    assert max(score.success for score in tests["base"]) < 0.5
    assert min(score.success for score in tests[found.winner.name]) > 0.9
    seeds = [score.seed for trial in found.record.trials for score in trial.scores]
    assert len(set(seeds)) == len(seeds)
    assert [len(trial.scores) for trial in found.finalists] == [4, 4, 4]
    assert importances(found)["agent.learning_rate"] > 0.5


@pytest.mark.parametrize(
    ("earlier", "first_seed", "pruned"),
    [
        ([0.5, 0.5, 0.6, 0.4], 0.3, True),  # Under the median.
        ([0.5, 0.5, 0.6, 0.4], 0.55, False),
        ([0, 0, 0, 0, 0.9, 0.9, 0.9], 0, True),  # At the median, but out of the running.
        ([0.9], 0.85, False),  # Too early to tell.
    ],
)
def test_a_weak_trial_is_pruned_after_its_first_seed(earlier, first_seed, pruned):
    space = reacher.plan_search(write(BAD_RATE))
    record = SearchRecord(file=space.file, base=space.base)
    for number, success in enumerate(earlier, 1):
        scores = [Score(seed=seed, by_region={"box": success}) for seed in (0, 1)]
        point = space.base_point()
        record.trials.append(Attempt(number=number, point=point, status="complete", scores=scores))
    advisor = Advisor(Search(Path(), record))
    trial = advisor.propose()
    trial.scores.append(Score(seed=0, by_region={"box": first_seed}))
    assert advisor.gives_up(trial) == pruned


def test_trials_meet_validation_goals_and_the_headline_is_of_fresh_seeds_and_test_goals(found):
    best = found.path / "best.yaml"
    headline = found.record.tests[found.winner.name][1]
    run = reacher.train(best, seed=1001)
    [result] = reacher.evaluate(run, "0.3x0.3x0.3", episodes=30)
    assert (headline.seed, headline.final_error) == (1001, result.summary()["final_error"])

    own = found.winner.scores[0]
    run = reacher.train(best, seed=own.seed)
    [test] = found.space.cell(run.config, 0, final=False).tests
    rows = {p: run_episodes(test.trial(p), as_subject(run).player)[0] for p in Purpose}
    errors = {p: sorted(each["final_error"])[4:6] for p, each in rows.items()}
    matching = [
        p for p, e in errors.items() if own.final_error == pytest.approx(sum(e) / 2, abs=1e-6)
    ]
    assert matching == [Purpose.VALIDATION]


def test_its_report_has_the_history_and_the_importances(found):
    cli("report", found.path, "--out=page.html")
    names = {path.name for path in Path("page-files").iterdir()}
    assert {"history.pdf", "importance.png", "result.tex", "trials.md"} <= names
    assert "scripted" in Path("page-files/result.md").read_text()


def test_a_killed_search_loses_no_finished_trial():
    command = ("tune", "smoke", "--out=out", "--trials=8")

    def ended():
        path = Path("out/search.json")
        trials = json.loads(path.read_text())["trials"] if path.exists() else []
        return [trial for trial in trials if trial["status"] != "running"]

    process = spawn(*command, "--workers=1", process_group=0)
    wait_until(lambda: len(ended()) >= 2)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    before = ended()
    assert len(before) < 8
    cli("report", "out")
    assert "best (trial" in cli(*command).stdout
    assert len(ended()) == 8
    for old, new in zip(before, ended(), strict=False):  # With their seconds.
        assert old == new | {"scores": new["scores"][:2]}
    assert len({json.dumps(trial["point"]) for trial in ended()}) == 8
    stored = contents("out")
    cli("tune", "smoke", "--out=out")
    assert contents("out") == stored
    assert "another search" in refused("tune", write(BAD_RATE), "--out=out")


def test_the_fewest_steps_to_a_success():
    text = (
        "set: {train.steps: 3000, train.log_every: 100, agent.warmup_steps: 1000}\nseeds: 1\n"
        "ranges: {agent.warmup_steps: [1000, 200]}\ntrials: 4\n"
        "objective: {steps_to: 0.9, episodes: 10}\ntest: {seeds: 1, episodes: 10}"
    )
    assert "median steps" in cli("tune", write(text), "--out=out", "--workers=1").stdout
    search = reacher.open_search("out")
    [best], [base] = (search.record.tests[name] for name in (search.winner.name, "base"))
    assert 200 < best.steps < 1000 < base.steps < 3000
    settings = {"train.steps": best.steps, "train.keep_every": 100}
    run = reacher.train("out/best.yaml", seed=1000, overrides=settings)
    held = [reacher.evaluate(run.at(n), "stock", episodes=10)[0].held for n in run.kept_steps]
    assert max(held[:-1]) < 0.9 <= held[-1]


def test_a_search_cannot_loosen_its_own_test():
    space = reacher.plan_search(write(TINY + "ranges: {env.tolerance: [0.5], env.control: [ik]}"))
    cell = space.cell(space.config({"env.tolerance": 0, "env.control": 0}), 0, final=False)
    assert (cell.config.env.tolerance, cell.tests[0].env.tolerance) == (0.5, 0.05)
    assert cell.tests[0].env.control == "ik"


def test_a_trial_that_cannot_train_fails_alone_and_a_search_of_only_those_says_why():
    mirrored_raw = "ranges: {agent.features: [raw]}\ntrials: 2"
    errors = cli("tune", write(TINY + mirrored_raw), "--out=out", code=1).stderr
    assert "every trial failed" in errors and "agent.mirror" in errors
    assert [row["status"] for row in read_csv("out/trials.csv")] == ["failed"] * 2


def test_the_keys_of_any_of_the_searched_algorithms_have_ranges():
    ranges = "ranges: {agent.algorithm: [sac, ppo], agent.epochs: {low: 1, high: 9}}"
    assert reacher.plan_search(write(TINY + ranges)).is_whole("agent.epochs")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds: 2", "ranges: a value is missing"),
        ("ranges: {agent.gama: [0.9]}", "did you mean agent.gamma"),
        ("ranges: {agent.gamma: 0.9}", "a list of choices, or two ends"),
        ("ranges: {agent.gamma: {low: 0.9, high: 0.8}}", "low must be under high"),
        ("ranges: {agent.gamma: {low: 0, high: 0.8, log: true}}", "over 0"),
        ("ranges: {agent.gamma: {low: 0.5, high: 2}}", "agent.gamma: must be less"),
        ("ranges: {agent.gamma: [0.9, 0.90]}", "repeated"),
        ("ranges: {agent.hidden: {low: 8, high: 64}}", "not one number"),
        ("ranges: {agent.epochs: [1, 2]}", "no effect"),
        ("ranges: {env.task: [reach, push]}", "env.task cannot vary"),
        ("ranges: {seed: [1, 2]}", "under the key seeds"),
        ("ranges: {agent.tau: [0.1]}\ntest: {seeds: [9, 1000002]}", "must be fresh"),
        ("ranges: {agent.tau: [0.1]}\nobjective: {steps_to: 95}", "objective.steps_to"),
        ("ranges: {agent.tau: [0.1]}\nconfig: errand", "no effect"),
    ],
)
def test_a_bad_search_is_refused_before_any_trial(text, message):
    assert message in refused("tune", write(text))


def test_shipped_searches_are_listed_and_valid():
    assert "tuning alone" in cli("config").stdout
    space = reacher.plan_search("paper")
    assert (space.base.agent.features, space.most_steps) == ("raw", 20_000)
    assert "ranges" in cli("config", write(BAD_RATE)).stdout
    assert "is a study, not a search" in refused("tune", "why")
