"""A run and a study of format 2, as they were stored."""

import shutil

import pytest
from support import ROOT, contents

import reacher


@pytest.fixture(autouse=True)
def stored(in_an_empty_folder):
    shutil.copytree(ROOT / "tests/data/format-2", "old")


def test_the_run_scores_as_it_did_and_goes_on():
    summary = reacher.evaluate("old/run", episodes=20)[0].summary()
    assert (summary["held"], summary["demonstrations"]) == (1, 2)
    assert summary["final_error"] == pytest.approx(0.002721, abs=1e-5)
    run = reacher.train(out="old/run", resume=True, overrides={"train.steps": 1200})
    assert (run.record.steps, run.policy().state_size) == (1200, 3)
    assert reacher.evaluate(run, episodes=20)[0].held == 1


def test_the_study_opens_and_goes_on():
    cells = contents("old/study/cells")
    assert [row["held"] for row in reacher.open_study("old/study").results] == [0, 1]
    study = reacher.sweep("old/study.yaml", out="old/study", overrides=["seeds=2"], workers=1)
    assert [row["status"] for row in study.results] == ["finished"] * 3
    assert contents("old/study/cells").items() > cells.items()
