"""A recorded path as one goal that moves."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from PIL import Image
from support import cli, read_csv, refused

import reacher
from reacher.sim.scene import backend_works

START = np.array([1.34, 0.75, 0.53])
VELOCITY = np.array([0.02, -0.04, 0.01])


def line(times):
    """A straight path at a steady speed, so that interpolating it is exact."""
    return START + np.outer(times, VELOCITY)


def written(header, *columns, separator=","):
    np.savetxt("path.csv", np.column_stack(columns), "%.12g", separator, header=header, comments="")
    return "path.csv"


def followed(*arguments):
    """The goal at the start and after each step, and the summary."""
    outputs = ("--json", "--trajectories", "steps.npz", "--force")
    [summary] = json.loads(cli("eval", "scripted", "--path", *arguments, *outputs).stdout)
    return np.load("steps.npz")["path"][0], summary


TIMES = np.array([0, 0.1, 0.15, 1, 2.4])
STEADY = np.arange(25) / 10
EXPECTED = line(0.04 * np.arange(61))


@pytest.mark.parametrize(
    ("header", "columns", "options"),
    [
        ("t,x,y,z", [TIMES, line(TIMES)], []),
        ("x,y,z,Time", [line(TIMES), TIMES + 1000], []),
        ("time (ms),x (mm),y (mm),z (mm)", [1000 * TIMES, 1000 * line(TIMES)], []),
        ("x,y,z", [line(STEADY)], ["--rate", 10]),
        ("", [line(STEADY)], ["--rate", 10]),
        ("t,x,y,z", [np.arange(25), line(STEADY)], ["--rate", 10]),
        ("t,c,b,a", [TIMES, line(TIMES)[:, ::-1]], ["--columns", "a,b,c"]),
        ("t,c,b,a", [TIMES, line(TIMES)[:, ::-1]], ["--columns", "4,3,2"]),
        ("t,x,y,z", [TIMES, 100 * (line(TIMES) - START)], ["--unit=cm", "--offset=1.34,0.75,0.53"]),
    ],
)
def test_the_goal_is_where_the_file_says_at_each_step(header, columns, options):
    goals, summary = followed(written(header, *columns), *options)
    np.testing.assert_allclose(goals, EXPECTED, atol=1e-6)
    assert (summary["region"], summary["episodes"], summary["goals"]["seconds"]) == ("path", 1, 2.4)


def test_an_array_is_a_path_too():
    [result] = reacher.evaluate("scripted", path=line(STEADY), rate=10, trajectories=True)
    np.testing.assert_allclose(result.trajectories["path"][0], EXPECTED, atol=1e-6)
    with pytest.raises(reacher.InputError, match="needs a rate"):
        reacher.evaluate("scripted", path=line(STEADY))


def test_the_last_row_is_held_to_the_end_of_the_episode():
    file = written("t,x,y,z", [0, 0.5], line([0, 0.5]))
    np.testing.assert_allclose(
        followed(file)[0], line(np.minimum(0.04 * np.arange(51), 0.5)), atol=1e-6
    )
    np.testing.assert_allclose(
        followed(file, "--set=env.episode_steps=5")[0], EXPECTED[:6], atol=1e-6
    )
    np.testing.assert_allclose(
        followed(written("t,x,y,z", [0], [START]))[0], [START] * 51, atol=1e-6
    )


@pytest.mark.parametrize(
    ("timed", "lost", "options"),
    [(True, "nan", []), (True, "", []), (True, "", ["--rate", 10]), (False, "NaN", ["--rate", 10])],
)
def test_a_gap_takes_its_time(timed, lost, options):
    points = line(STEADY)
    points[[5, 6, 7, 20]] = np.nan
    file = Path(written("t,x,y,z", STEADY, points) if timed else written("x,y,z", points))
    file.write_text(file.read_text().replace("nan", lost))
    goals, summary = followed(file, *options)
    np.testing.assert_allclose(goals, EXPECTED, atol=1e-6)
    assert summary["goals"]["gaps"] == 4


def test_the_tracking_error_is_the_mean_distance_to_the_moving_goal(reach_run):
    times = 0.04 * np.arange(81)
    points = START + 0.1 * np.column_stack([np.sin(4 * times), 1 - np.cos(4 * times), 0 * times])
    env, policy, errors = (
        gymnasium.make("reacher/Reach-v0", max_episode_steps=80),
        reach_run.policy(),
        [],
    )
    seen = env.reset(options={"goal": points[0]})[0]
    for goal in points[1:]:
        env.unwrapped.goal = goal
        seen = env.step(policy(seen))[0]
        errors.append(np.linalg.norm(seen["achieved_goal"] - goal))
    tolerance = round(float(np.median(errors)), 4)
    command = (
        "eval",
        reach_run.path,
        "--path",
        written("t,x,y,z", times, points),
        f"--set=env.tolerance={tolerance}",
    )
    [summary] = json.loads(cli(*command, "--json").stdout)
    assert summary["tracking_error"] == pytest.approx(np.mean(errors), abs=2e-6)
    assert summary["final_error"] == pytest.approx(errors[-1], abs=2e-6)
    assert summary["on_path"] == pytest.approx(np.mean(np.less(errors, tolerance)))
    text = " ".join(cli(*command, "--out", "rows.csv").stdout.split())
    assert f"tracking error, mean mm {1000 * np.mean(errors):.1f}" in text
    assert float(read_csv("rows.csv")[0]["tracking_error"]) == pytest.approx(
        np.mean(errors), abs=2e-6
    )
    assert "tracking_error" not in reacher.evaluate(reach_run, episodes=1)[0].summary()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,y,z\n1,1,1", [], "it has none; or give its rows a second as --rate HZ"),
        ("t,time,x,y,z\n0,0,1,1,1", [], "it has 1 (t) and 2 (time)"),
        ("time (min),x,y,z\n0,1,1,1", [], "in seconds"),
        ("t,x,y,z\n0,1,1,1\n0,1,1,1", [], "line 3: the time must be"),
        ("t,x,y,z\n0,1,1,1\n2,1,1,1\n1,1,1,1", [], "line 4: the time must be"),
        ("t,x,y,z\n0,1,1,1\n,1,1,1", [], "line 3: the time must be"),
        ("t,x,y,z\n00:00:01,1,1,1", [], "not '00:00:01'"),
        ("t,x,y,z\n0,1,1,1\n40000,1,1,1", [], "if its times are not in seconds"),
        ("t,x,y,z\n0,1,1,1\n1,1,,1", [], "line 3: y must be a number"),
        ("t,x,y,z\n0,1340,750,530", [], "--unit cm or mm"),
        ("t,x,y,z\n0,,,", [], "has no goals"),
        ("x,y,z\n1,1,1\n,,\n1,1,1", ["--rate=10"], "line 3 is empty"),
        ("", [], "path.csv"),
        ("x,y,z\n1,1,1", ["--rate=0"], "--rate is rows a second"),
        ("x,y,z\n1,1,1", ["--rate=nan"], "--rate is rows a second"),
        ("x,y,z\n1,1,1\n1,1,1\n1,1,1", ["--rate=0.001"], "the limit is 1,200 s"),
        ("t,x,y,z\n0,1,1,1", ["--region=0.3x0.3"], "drop --region"),
    ],
)
@pytest.mark.parametrize("command", ["eval", "play"])
def test_a_bad_path_gets_one_message(command, text, options, message):
    Path("path.csv").write_text(text)
    assert message in refused(command, "scripted", "--path", "path.csv", *options)


def test_options_that_do_not_go_together_are_refused():
    file = written("t,x,y,z", TIMES, line(TIMES))
    assert "give one of them" in refused("eval", "scripted", "--path", file, "--goals", file)
    assert "give one as --path" in refused("eval", "scripted", "--goals", file, "--rate", 10)
    assert "cannot read absent.csv" in refused("eval", "scripted", "--path", "absent.csv")


def test_play_shows_the_goal_moving(needs):
    needs(backend_works("osmesa") or backend_works("egl"), "libosmesa6")
    file = written("x,y,z", [[145, 50, 70], [145, 100, 70]])
    options = ("--rate=5", "--unit=cm", "--set=env.episode_steps=5", "--set=env.action_delay=9")
    cli("play", "scripted", "--path", file, *options, "--out", "path.gif")
    video, columns = Image.open("path.gif"), []
    for frame in range(video.n_frames):
        video.seek(frame)
        red, _, blue = np.asarray(video.convert("RGB"), int).T
        columns.append(np.nonzero(red - blue > 100)[0].mean())
    assert len(columns) == 6
    assert (np.diff(columns) > 5).all()
