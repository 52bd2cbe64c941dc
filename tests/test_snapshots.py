"""Earlier policies, and the callback for rows of the curve."""

import json
import signal
from pathlib import Path

import numpy as np
import pytest
from support import cli, refused

import reacher

AVERAGED = {"agent.average_updates": 20}


def trained(steps, config="smoke", **options):
    settings = {"train.steps": steps} | options.pop("settings", {})
    return reacher.train(config, overrides=settings, **options)


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    return trained(600, out=tmp_path_factory.mktemp("kept"), settings={"train.keep_every": 200})


@pytest.mark.parametrize(
    "settings",
    [
        AVERAGED | {"train.simulations": 3},
        {"agent.algorithm": "td3"},
        {"agent.algorithm": "ppo", "agent.rollout_steps": 60},
    ],
    ids=["sac", "td3", "ppo"],
)
@pytest.mark.filterwarnings("ignore::reacher.Notice")
def test_a_snapshot_is_the_policy_of_a_run_that_long_and_changes_nothing(settings):
    run = trained(400, settings=settings | {"train.keep_every": 130})
    assert run.policy_bytes() == trained(400, settings=settings).policy_bytes()
    short = trained(260, settings=settings)
    assert run.at(260).policy_bytes() == short.policy_bytes() != run.policy_bytes()
    assert run.at(260).policy_steps == short.policy_steps
    assert run.at(400) == run


def test_an_extension_keeps_the_old_policy():
    run = trained(200, out="run")
    first = run.policy_bytes()
    for steps in (300, 400):
        run = reacher.train(out="run", resume=True, overrides={"train.steps": steps})
    assert run.kept_steps == [200, 300, 400]
    assert reacher.open_run("run").at(200).policy_bytes() == first


def test_at_works_wherever_a_run_is_used(kept):
    short = trained(200)

    def scores(*arguments):
        return json.loads(cli(*arguments, "--episodes=4", "--json").stdout)[-1]

    found = scores("eval", kept.path, "--at=200")
    assert (found["training_steps"], found["policy"]) == (200, f"{kept.path}@200")
    assert found["final_error"] == scores("eval", short.path)["final_error"]
    assert found == scores("eval", f"{kept.path}@2e2") != scores("eval", kept.path)
    assert list(scores("table", kept.path, "scripted", "--at=200")["runs"]) == [found["policy"]]
    assert scores("compare", f"{kept.path}@200", kept.path, "--at=400")["policy"].endswith("@400")

    cli("export", kept.path, "--at=200", "--out=a.onnx")
    cli("export", short.path, "--out=b.onnx")
    assert Path("a.onnx").read_bytes() == Path("b.onnx").read_bytes()
    cli("report", kept.path, "--at=200", "--episodes=2", "--out=page.html")
    assert "The policy of 200 steps" in Path("page.html").read_text()
    cli("train", "--from", kept.path, "--at=200", "--set=train.steps=10", "--out=child")
    child = reacher.open_run("child")
    assert child.record.parent_steps == 200
    assert child.policy_bytes() == short.policy_bytes()  # It ended inside its warm-up.


def test_steps_that_were_not_kept_are_refused_with_those_that_were(kept, own_run):
    assert "It has 200, 400, 600" in refused("eval", kept.path, "--at=300")
    assert "It has 200, 400, 600" in refused("play", kept.path, "--at=300")
    assert "train.keep_every keeps more" in refused("eval", own_run, "--at=300")
    assert "a run to pick" in refused("eval", "scripted", "--at=300")
    assert "--from" in refused("train", "--at=300")
    assert "over 1,000 policies" in refused("train", "paper", "--set=train.keep_every=1")


def test_a_damaged_snapshot_is_refused():
    trained(300, out="run", settings={"train.keep_every": 100})
    Path("run/snapshots/100.safetensors").write_bytes(b"")
    assert "edited or cut off" in refused("eval", "run@100")


def test_a_stopped_run_has_its_snapshots_and_goes_on(kept):
    def stop(row):
        if row["steps"] == 300:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(reacher.Interrupted):
        trained(600, out="run", settings={"train.keep_every": 200}, on_row=stop)
    assert reacher.load("run@200").to_bytes() == kept.at(200).policy().to_bytes()
    run = reacher.train(out="run", resume=True)
    assert [run.at(n).policy_bytes() for n in run.kept_steps] == [
        kept.at(n).policy_bytes() for n in (200, 400, 600)
    ]


def test_the_callback_gets_each_row_once_and_a_loggers_return_value_stops_nothing():
    rows = []
    run = trained(450, on_row=lambda row: rows.append(row) or 17)
    assert rows == [{k: v for k, v in row.items() if v is not None} for row in run.progress()]
    assert [row["steps"] for row in rows] == [100, 200, 300, 400, 450]


def test_the_callback_ends_a_run_that_its_config_then_repeats():
    seen = []

    def enough(row):
        seen.append(row["steps"])
        return np.float64(row["steps"]) >= 300

    run = trained(10**6, settings=AVERAGED, on_row=enough)
    assert (run.finished, run.record.steps, seen) == (True, 300, [100, 200, 300])
    assert reacher.train(run.path / "config.yaml").policy_bytes() == run.policy_bytes()
    longer = reacher.train(out=run.path, resume=True, overrides={"train.steps": 400})
    assert longer.policy_bytes() == trained(400, settings=AVERAGED).policy_bytes()
