import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import cli, read_csv, refused, task_with

import reacher
from reacher.evaluation.episodes import Trial, run_episodes
from reacher.evaluation.goals_file import read_goals
from reacher.evaluation.results import wilson_interval
from reacher.evaluation.subjects import as_subject
from reacher.sim.streams import Purpose, Stream

GOALS = [[1.3, 0.75, 0.5], [1.45, -0.25, 0.625]]


def summaries(*arguments):
    return json.loads(cli(*arguments, "--json").stdout)


@pytest.mark.parametrize("until_hit", [False, True])
@pytest.mark.parametrize("policy", ["run", "random"])
def test_results_do_not_depend_on_batch_size_or_threads(reach_run, policy, until_hit):
    subject = as_subject(reach_run if policy == "run" else policy)
    gaps = {"env.region": "0.6x1.1x0.6", "env.sensor_noise": 0.01, "env.mass_scale": [0.5, 2]}
    trial = Trial(subject.task(gaps), Stream(Purpose.TESTING, 3), 23, until_hit, None, True)
    expected = run_episodes(trial, subject.player, threads=1, batch=23)
    for threads, batch in ((2, 1), (3, 7)):
        np.testing.assert_equal(run_episodes(trial, subject.player, threads, batch=batch), expected)


def test_a_seed_repeats_and_stopping_at_the_hit_changes_no_hit():
    full, again, stopped, other = (
        reacher.evaluate("random", episodes=60, **options)[0]
        for options in ({}, {}, {"until_hit": True}, {"seed": 1})
    )
    assert full.summary() == again.summary() != other.summary()
    np.testing.assert_array_equal(full.columns["steps_to_hit"], stopped.columns["steps_to_hit"])
    assert 0 <= full.held < full.hit < 0.5 and stopped.held is None


@pytest.mark.parametrize(
    ("arguments", "low", "high"),
    [
        ("--region 0.3x0.3", (1.192, 0.599, 0.42), (1.492, 0.899, 0.42)),
        ("--region 0.6x1.1x0.6", (1.042, 0.199, 0.385), (1.642, 1.299, 0.985)),
        ("--region 0.3x0.3x0.6 --anchor centred", (1.192, 0.599, 0.235), (1.492, 0.899, 0.835)),
        ("--region 0.2x0.2x0.2 --centre 1.3,0.5,0.7", (1.2, 0.4, 0.6), (1.4, 0.6, 0.8)),
        ("--region 0.3x0.3x0.2 --set env.task=handover", (1.192, 0.599, 0.4), (1.492, 0.899, 0.6)),
    ],
)
def test_goals_fill_the_box_that_the_output_states(arguments, low, high):
    sizes = ("--episodes", 500, "--set", "env.episode_steps=1", "--out", "rows.csv")
    [summary] = summaries("eval", "random", *arguments.split(), *sizes)
    np.testing.assert_allclose(
        [summary["box"]["low"], summary["box"]["high"]], [low, high], atol=1e-3
    )
    goals = np.array([[float(row[axis]) for axis in "xyz"] for row in read_csv("rows.csv")])
    np.testing.assert_allclose([goals.min(0), goals.max(0)], [low, high], atol=0.015)


def test_buried_goals_are_counted_and_stay_in_the_denominator():
    points = np.array([[1.3, 0.75, 0.349], [1.3, 0.75, 0.351], [1.501, 0.75, 0.2], [1.3, 0.3, 0.2]])
    assert task_with(tolerance=0.05).buried(points).tolist() == [True, False, False, False]
    [result] = reacher.evaluate(
        "scripted", "0.3x0.3x0.6", anchor="centred", episodes=400, until_hit=True
    )
    assert result.summary()["buried"] == pytest.approx((0.35 - 0.235) / 0.6, abs=0.05)
    assert not (result.hits & result.columns["buried"]).any()
    assert result.hit == result.hits.sum() / 400 > 0.7


@given(st.integers(1, 5000), st.floats(0, 1))
def test_intervals_are_scipys(count, share):
    successes = round(share * count)
    expected = stats.binomtest(successes, count).proportion_ci(method="wilson")
    assert wilson_interval(successes, count) == pytest.approx(list(expected), abs=1e-12)


@pytest.mark.parametrize("task", ["reach", "handover", "push"])
def test_scripted_solves_each_task(task):
    [summary] = summaries("eval", "scripted", "--set", f"env.task={task}", "--episodes", 100)
    assert summary["held"] >= 0.97 and summary["met_at_start"] < 0.15


def test_motion_figures_follow_from_the_trajectories(reach_run):
    files = ("--out", "rows.csv", "--trajectories", "steps.npz", "--episodes", 20, "--until-hit")
    both = summaries(
        "eval", reach_run.path, "--region", "0.6x1.1x0.6", "--region", "0.3x0.3", *files
    )
    steps, rows = np.load("steps.npz"), read_csv("rows.csv")
    assert steps["joint_angles"].shape == (40, 51, 7) and steps["actions"].shape == (40, 50, 4)
    assert steps["region"].tolist() == [row["region"] for row in rows]
    moves = np.linalg.norm(np.diff(steps["gripper"], axis=1), axis=2)
    ends = steps["gripper"][np.arange(40), steps["steps"]]
    expected = {
        "steps": np.isfinite(moves).sum(axis=1),
        "path_length": np.nansum(moves, axis=1),
        "straight_line": np.linalg.norm(ends - steps["gripper"][:, 0], axis=1),
        "peak_speed": np.nanmax(moves, axis=1) / 0.04,
        "final_error": np.linalg.norm(ends - steps["goal"], axis=1),
    }
    for name, values in expected.items():
        np.testing.assert_allclose([float(row[name]) for row in rows], values, atol=1e-4)
    ratios = expected["path_length"] / expected["straight_line"]
    assert both[0]["path_ratio"] == pytest.approx(np.median(ratios[:20]), abs=1e-4)


def test_touching_the_table_is_seen():
    [result] = reacher.evaluate("scripted", goals=[[1.3, 0.75, 0.39], [1.3, 0.75, 0.5]])
    assert result.columns["touched_table"].tolist() == [True, False]


def test_eval_says_which_run_it_took_and_uses_its_own_region():
    for region in ("0.1x0.1", "0.2x0.2x0.2"):
        run = reacher.train(
            "smoke", overrides={"env.region": region, "env.centre": [1.3, 0.7, 0.6]}
        )
    result = cli("eval", "--episodes", "1e1")
    assert f"Using {run.path}" in result.stderr
    assert "0.2x0.2x0.2 (explicit centre): x 1.200 to 1.400" in result.stdout
    assert summaries("eval", "--episodes", 1, "--region", "0.3x0.3")[0]["anchor"] == "rising"


def test_test_time_settings_apply_unless_they_change_inputs_or_outputs(reach_run):
    [late] = summaries("eval", reach_run.path, "--episodes", 30, "--set", "env.action_delay=6")
    assert late["held"] < 0.5
    assert "env.control decides" in refused("eval", reach_run.path, "--set", "env.control=joint")
    assert "only acts in training" in refused("eval", reach_run.path, "--set", "agent.gamma=0.5")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("eval scripted --region 0.3x0.3 --region 60x110x60", "metres"),
        ("eval scripted --episodes 0", "from 1 to"),
        ("eval scripted --episodes 1e9", "1,000,000"),
        ("eval scripted --episodes 1e6 --trajectories t.npz", "trajectories are limited"),
        ("eval scripted --episodes 1.000", "whole number"),
        ("eval scripted --seed -1", "seed"),
        ("eval scripted --anchor middle", "'rising' or 'centred'"),
        ("eval scripted --centre 1,2", "env.centre"),
        ("eval scripted --centre 1,1,1 --anchor centred", "one of them"),
        ("eval scripted --anchor centred --set env.centre=1,1,1", "one of them"),
        ("table scripted --anchor rising --set env.centre=1,1,1", "one of them"),
        ("eval scripted --unit mm", "--unit says how to read a file"),
        ("eval scripted --goals g.csv --region 0.3x0.3", "--goals"),
        ("eval scripted --goals missing.csv", "missing.csv"),
        ("eval scripted --set env.control=joint", "cartesian"),
        ("eval scripted --out rows.xlsx", ".csv"),
        ("eval nowhere", "no such folder"),
        ("eval", "no finished run"),
        ("table scripted --set env.task=push", "flat region"),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    assert message in refused(*arguments.split())


def test_a_nan_action_is_an_error_not_a_result():
    with pytest.raises(reacher.ReacherError, match="NaN"):
        reacher.evaluate(lambda o: np.full((len(o["observation"]), 4), np.nan), episodes=2)


def test_each_given_goal_is_scored_and_written_rows_read_back():
    Path("goals.csv").write_text("x,y,z\n1.3,0.75,0.5\n1.45,-0.25,0.625\n")
    [summary] = summaries("eval", "scripted", "--goals", "goals.csv", "--out", "rows.csv")
    assert (summary["episodes"], summary["hit"]) == (2, 0.5)
    assert read_goals(Path("rows.csv")).points.tolist() == GOALS


def test_the_table_has_the_papers_rows_each_with_its_own_goals(reach_run):
    rows = summaries("table", reach_run.path, "--episodes", 20)
    assert [row["row"] for row in rows] == list(range(1, 16))
    assert (rows[9]["region"], rows[9]["paper"], rows[9]["held"]) == ("0.6x1.1x0.6", 0.71, None)
    assert all(row["hit"] == 1 and "scripted" not in row for row in rows)
    full = reacher.table("scripted", overrides=["env.episode_steps=1"], scripted=False)
    assert sum(row["episodes"] for row in full.rows) == 84_000
    assert full.rows[4]["hit"] != full.rows[5]["hit"], "rows that repeat a box have other goals"


def test_several_runs_give_a_mean_and_a_range_beside_scripted(reach_run):
    other = reacher.train(seed=1, out="=1_&|<b>")
    arguments = ("table", reach_run.path, other.path, "--episodes", 4, "--anchor", "centred")
    for row in summaries(*arguments, "--out", "table.csv"):
        assert (row["hit_min"], row["hit_max"]) == tuple(sorted(row["runs"].values()))
        assert row["hit"] == (row["hit_min"] + row["hit_max"]) / 2 <= row["scripted"] + 0.25
    assert len(read_csv("table.csv")) == 15
    shown = cli(*arguments, "--out", "table.md").stdout
    assert all(
        text in shown for text in ("range %", "scripted %", "Anchor: centred", "within 5 cm")
    )
    assert r"=1\_\&\|\<b\>" in Path("table.md").read_text()
    cli("table", "scripted", "--episodes", 1, "--out", "table.tex")
    assert (
        r"10 & 0.6$\times$1.1$\times$0.6 & 1 & 100.00 & 71.00 \\" in Path("table.tex").read_text()
    )


def test_policies_of_one_name_each_count():
    policies = [
        lambda o, up=up: np.tile([0, 0, up, 0], (len(o["observation"]), 1)) for up in (0, 1)
    ]
    assert len(reacher.table(policies, episodes=1).rows[0]["runs"]) == 2


def test_the_table_has_no_paper_figures_for_other_tasks():
    rows = summaries("table", "scripted", "--episodes", 2, "--set", "env.task=handover")
    assert {row["paper"] for row in rows} == {None}


@pytest.mark.parametrize("gaps", [{}, {"env.sensor_noise": 0.001}])
def test_repeating_goals_does_not_narrow_the_interval(gaps):
    goals = [[1.3, 0.7, 0.6], [1.35, 0.8, 0.55], [1.4, 0.75, 0.65], [1.3, 0.75, 0.2]]
    expected = list(stats.binomtest(3, 4).proportion_ci(method="wilson"))
    for given_goals, episodes in ((goals, 4), (goals, 40), (goals * 10, None)):
        [result] = reacher.evaluate(
            "scripted", goals=given_goals, episodes=episodes, overrides=gaps
        )
        summary = result.summary()
        assert summary["hit_interval"] == summary["held_interval"] == pytest.approx(expected)


def test_eval_says_how_it_read_the_goals_and_which_are_out_of_reach():
    Path("goals.csv").write_text("t,b,c,d\n7,300,750,500\n8,,,\n9,1500,750,500\n")
    arguments = ("eval", "scripted", "--goals=goals.csv", "--columns=2,3,4", "--unit=mm")
    result = cli(*arguments, "--offset=1,0,0", "--json")
    [summary] = json.loads(result.stdout)
    assert (summary["hit"], summary["out_of_reach"]) == (0.5, 0.5)
    assert (summary["goals"]["low"], summary["goals"]["unit"]) == ([1.3, 0.75, 0.5], "mm")
    for text in (result.stderr, cli(*arguments, "--offset=1,0,0").stdout):
        assert "2 (b), 3 (c), 4 (d)" in text and "x 1.300 to 2.500" in text
        assert "hold no position: 1" in text
        assert "Out of the arm's reach: 1 of 2" in text


def test_a_mean_is_only_of_different_runs_under_one_test(reach_run):
    late = reacher.train("smoke", overrides={"env.action_delay": 2}).path
    both = ("table", reach_run.path, late, "--episodes", 1)
    apart = cli(*both).stdout
    assert "mean" not in apart and "env.action_delay=2, as trained" in apart
    assert json.loads(cli(*both, "--json").stdout)[0]["hit"] is None
    assert summaries(*both, "--set=env.action_delay=2")[0]["settings"] == {"env.action_delay": 2}
    assert "twice" in refused("table", late, late)


def test_every_output_states_the_test_time_settings(reach_run):
    late = (reach_run.path, "--episodes", 1, "--set", "env.action_delay=3")
    texts = [cli("eval", *late, "--out", "rows.csv", "--trajectories", "steps.npz").stdout]
    texts += [Path("rows.csv").read_text(), np.load("steps.npz")["settings"][0]]
    for suffix in ("csv", "md", "tex", "txt"):
        texts += [cli("table", *late, "--out", f"t.{suffix}").stdout]
        texts += [Path(f"t.{suffix}").read_text().replace("\\", "")]
    assert all("env.action_delay=3" in text for text in texts)
    for command in ("eval", "table"):
        summary = summaries(command, *late)[0]
        assert (
            summary["settings"] == {"env.action_delay": 3} and summary["env"]["action_delay"] == 3
        )
