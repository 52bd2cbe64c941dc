"""Runs and studies of format 1. Reacher 0.1.0 gave every expected figure here."""

import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, cli, contents, read_csv

import reacher

DELAYED_CELL = "format-1-delay/study/cells/smoke-seed0"


@pytest.fixture(autouse=True)
def stored(in_an_empty_folder):
    for name in ("format-1", "format-1-delay"):
        shutil.copytree(ROOT / "tests/data" / name, name)


def extend(path, steps, **options):
    return reacher.train(out=path, resume=True, overrides={"train.steps": steps}, **options)


def weight_sum(run):
    return sum(np.abs(array).sum(dtype=float) for array in run.policy().tensors.values())


def sweep(folder, *overrides):
    study = f"{folder}/study.yaml"
    return reacher.sweep(study, out=f"{folder}/study", overrides=overrides, workers=1)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("format-1/run", (1, 1, 0.003377, 0.2, 1.05963)),
        ("format-1/study/cells/smoke-seed0", (0, 0, 0.503283, 0, 1.005113)),
        ("format-1-delay/td3", (0, 0, 0.47043, 0, 1.00306)),
        ("format-1-delay/ppo", (0, 0, 0.530675, 0, 1.001226)),
        (DELAYED_CELL, (0, 0, 0.505859, 0, 1.002549)),
    ],
)
def test_a_run_scores_as_it_did_and_exports(path, expected):
    summary = reacher.evaluate(path, "0.6x1.1x0.6", episodes=20)[0].summary()
    names = ("hit", "held", "final_error", "touched_table", "path_ratio")
    assert [summary[name] for name in names] == pytest.approx(expected, abs=2e-6)
    assert reacher.export(path, "policy.onnx") < 1e-4


@pytest.mark.parametrize(
    ("path", "steps", "weights"),
    [
        ("format-1/run", 1200, 738.310603),
        ("format-1-delay/td3", 200, 56.400296),
        ("format-1-delay/ppo", 200, 27.258977),
        (DELAYED_CELL, 280, 49.057113),
    ],
)
def test_a_run_goes_on_to_the_weights_that_it_did_and_gets_no_history(path, steps, weights):
    before = reacher.open_run(path).progress()[:-1]  # An extension makes the last row anew.
    run = extend(path, steps)
    assert (run.record.format, run.record.steps) == (2, steps)
    assert run.progress()[: len(before)] == before
    assert run.config.agent.history == run.policy().state_size == 0
    assert weight_sum(run) == pytest.approx(weights, rel=1e-4)  # CPUs round differently.


def test_an_extended_run_still_holds_its_goals():
    assert reacher.evaluate(extend("format-1/run", 1200), episodes=50)[0].held >= 0.95


def test_a_stopped_extension_keeps_the_old_policy_and_goes_on():
    path = "format-1-delay/td3"
    policy = reacher.load(path).to_bytes()
    with pytest.raises(reacher.Interrupted):
        extend(path, 200, on_progress=lambda n, *_: n == 180 and signal.raise_signal(signal.SIGINT))
    assert reacher.load(path).to_bytes() == policy
    assert weight_sum(reacher.train(out=path, resume=True)) == pytest.approx(56.400296, rel=1e-4)


def test_the_command_that_made_a_delayed_run_extends_it_and_a_child_keeps_its_inputs():
    sets = ["agent.hidden=[4]", "env.action_delay=1", "train.steps=280"]
    run = reacher.train("smoke", out=DELAYED_CELL, resume=True, overrides=sets)
    assert weight_sum(run) == pytest.approx(49.057113, rel=1e-4)
    child = reacher.train(parent="format-1-delay/ppo", overrides={"train.steps": 40})
    assert child.config.agent.history == child.policy().state_size == 0


def test_a_study_has_its_results_and_gives_them_again():
    before = read_csv("format-1/study/results.csv")
    cli("report", "format-1/study")
    for tested_again in (False, True):
        for record in Path("format-1/study").glob("cells/*/cell.json") if tested_again else ():
            record.unlink()
        after = read_csv(sweep("format-1").path / "results.csv")
        for old, new in zip(before, after, strict=True):
            assert new.items() >= old.items()


def test_a_study_opens_and_goes_on():
    cells = contents("format-1/study/cells")
    rows = reacher.open_study("format-1/study").results
    assert [row["status"] for row in rows] == ["finished"] * 2
    assert [row["status"] for row in sweep("format-1", "seeds=2").results] == ["finished"] * 3
    assert contents("format-1/study/cells").items() > cells.items()


def test_more_seeds_of_a_delayed_study_get_no_history():
    study = sweep("format-1-delay", "seeds=2")
    assert [run.config.agent.history for run in study.runs("smoke")] == [0, 0]
    errors = [row["final_error"] for row in study.results]
    assert errors == pytest.approx([0.330333, 0.467214], abs=1e-3)
    cells = contents(study.path / "cells")
    assert sweep("format-1-delay").results == study.results
    assert contents(study.path / "cells") == cells


def test_a_delayed_study_follows_its_extended_cell():
    extend(DELAYED_CELL, 280)
    [row] = sweep("format-1-delay", "train.steps=280").results
    assert (row["status"], row["steps"]) == ("finished", 280)
