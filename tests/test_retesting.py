"""Train once, test again: changed tests, listed runs and dry runs."""

import json
import shutil
from pathlib import Path

import pytest
from studies import swept, untimed, write
from support import ROOT, cli, contents, read_csv, refused

import reacher
from reacher.runs.writer import locked

BASE = "configs: [smoke, scripted]\nseeds: 2\nevaluate: {episodes: 4, regions: [0.3x0.3x0.3]}"
WIDER = "--set=evaluate.regions=[0.6x1.1x0.6, 0.3x0.3x0.3]"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    (folder / "study.yaml").write_text(BASE)
    return reacher.sweep(folder / "study.yaml", out=folder / "out").path


@pytest.fixture
def out(finished):
    return Path(shutil.copytree(finished, "out"))


def runs_as_stored():
    files = (path for path in Path("out/cells").rglob("*") if path.name != "cell.json")
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files if path.is_file()}


def dry_run(text, *arguments):
    before = contents(".")
    printed = swept(text, "--dry-run", *arguments)
    assert {p: c for p, c in contents(".").items() if p.name != "study.yaml"} == {
        p: c for p, c in before.items() if p.name != "study.yaml"
    }
    return printed


@pytest.mark.parametrize(
    ("change", "tests"),
    [
        (WIDER, 3),
        ("--set=evaluate.episodes=6", 3),
        ("--set=evaluate.settings={renamed: {}, late: {env.action_delay: 2}}", 3),
    ],
    ids=["region", "episodes", "settings"],
)
def test_changed_tests_train_nothing_and_give_a_fresh_sweeps_results(out, change, tests):
    runs = runs_as_stored()
    assert f"0 to train, 3 only to test, 0 to skip. Tests to run: {tests}" in dry_run(BASE, change)
    swept(BASE, change)
    assert runs_as_stored() == runs
    cli("sweep", "study.yaml", "--out=fresh", change)
    assert untimed("out") == untimed("fresh")
    assert "3 to skip" in dry_run(BASE, change)


def test_only_the_missing_tests_are_run(out):
    path = out / "cells/smoke-seed0/cell.json"
    record = json.loads(path.read_text())
    record["results"][0]["hit"] = 0.123
    path.write_text(json.dumps(record))
    swept(BASE, WIDER)
    assert [row["hit"] for row in untimed("out")[:2]].index("0.123") == 1
    cells = contents("out/cells")
    swept(BASE)
    assert len(untimed("out")) == 3 and contents("out/cells") == cells


def test_a_study_of_format_1_takes_a_new_region():
    shutil.copytree(ROOT / "tests/data/format-1/study", "out")
    text, runs = (ROOT / "tests/data/format-1/study.yaml").read_text(), runs_as_stored()
    change = "--set=evaluate.regions=[stock, 0.6x1.1x0.6]"
    swept(text, change)
    assert runs_as_stored() == runs
    cli("sweep", "study.yaml", "--out=fresh", change)
    for own, fresh in zip(untimed("out"), untimed("fresh"), strict=True):
        assert list(own) == list(fresh)
        for name, cell in own.items():  # Another processor trained the stored weights.
            assert cell == fresh[name] or float(cell) == pytest.approx(float(fresh[name]), rel=0.02)


def test_a_stopped_retest_shows_no_old_result_and_loses_none(out):
    def stop(*_):
        raise KeyboardInterrupt

    before = untimed("out")
    with pytest.raises(reacher.Interrupted):
        reacher.sweep(
            write(BASE), out=out, overrides=["evaluate.seed=1"], workers=1, on_progress=stop
        )
    rows = reacher.open_study(out).results
    assert [(row["status"], row["held"] is None) for row in rows[1:]] == [("pending", True)] * 2
    assert "1 only to test, 2 to skip" in dry_run(BASE)
    swept(BASE)
    assert untimed("out") == before


def test_results_have_sizes_and_test_settings_as_numbers():
    swept(
        "configs: scripted\nset: {env.tolerance: 0.02}\nevaluate:\n  episodes: 1\n"
        "  regions: [0.3x0.6]\n  settings:\n    a: {}\n"
        "    b: {env.tolerance: 0.04, env.mass_scale: [0.5, 2], env.start_region: 0.1x0.2x0.3}"
    )
    names = ["region_x", "region_y", "region_z", "test.env.tolerance"]
    names += ["test.env.mass_scale.low", "test.env.start_region.y"]
    assert [[row[name] for name in names] for row in read_csv("out/results.csv")] == [
        ["0.3", "0.6", "0.0", "0.02", "1.0", ""],
        ["0.3", "0.6", "0.0", "0.04", "0.5", "0.2"],
    ]


def test_a_dry_run_refuses_what_the_sweep_would(out):
    write(BASE)
    Path("notes").mkdir()
    Path("notes/mine.txt").touch()
    for arguments in (
        ["--out=out", "--set=agent.gamma=0.5"],
        ["--out=notes"],
        ["--out=notes/mine.txt/study"],
        ["--workers=0"],
        ["--workers=1", "--scheduler=tcp://127.0.0.1:1"],
    ):
        command = ("sweep", "study.yaml", *arguments)
        assert refused(*command, "--dry-run") == refused(*command)
    with locked(out):
        assert "another process" in refused("sweep", "study.yaml", "--out=out", "--dry-run")


def test_a_study_lists_finished_runs_beside_configs(out, own_run):
    longer = {"train.steps": 300}
    reacher.train(out="out/cells/smoke-seed1", resume=True, overrides=longer)
    text = (
        "seeds: 1\nevaluate: {episodes: 4}\nruns: [own]\nvariants:\n"
        "- {name: new, config: smoke}\n- {name: scripted, config: scripted}\n"
        "- {name: old, runs: [out/cells/smoke-seed0, out/cells/smoke-seed1@200]}"
    )
    sources, command = contents("out") | contents("own"), ("sweep", write(text), "--out=listed")
    assert "1 to train, 4 only to test" in cli(*command, "--dry-run").stdout
    cli(*command)
    assert contents("out") | contents("own") == sources
    rows = untimed("listed")
    assert [(row["variant"], row["steps"]) for row in rows] == [
        *(("new", "200"), ("scripted", ""), ("old", "200"), ("old", "200"), ("own", "1000"))
    ]
    for row in rows[2:]:
        [result] = reacher.evaluate(row["source"], "stock", episodes=4)
        assert float(row["final_error"]) == result.summary()["final_error"]
    assert "5 to skip" in cli(*command, "--dry-run").stdout

    reacher.train(out="own", resume=True, overrides={"train.steps": 1100})
    cli(*command)
    assert [row["steps"] for row in untimed("listed")[4:]] == ["1100"]
    shutil.rmtree("own")
    cli("report", "listed")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("runs: [nowhere]", "nowhere is not a run"),
        ("variants: [{name: a, runs: [own, ./own]}]", "count twice"),
        ("variants: [{name: a, runs: [own, out/cells/smoke-seed0, fine]}]", "in env.tolerance"),
        ("variants: [{name: a, config: own, set: {agent.gamma: 0.5}}]", "keeps its settings"),
        ("variants: [{name: a, config: reach, runs: own}]", "both a config and runs"),
    ],
)
def test_runs_that_cannot_be_listed(out, own_run, text, message):
    reacher.train("smoke", out="fine", overrides={"env.tolerance": 0.01})
    assert message in refused("sweep", write(text))


def test_a_run_among_the_configs_comes_once_whatever_the_grid(own_run):
    with pytest.warns(reacher.Notice, match="do not reach"):
        plan = reacher.plan_study(
            write("configs: [own, smoke]\nseeds: 1\ngrid: {agent.tau: [0.1, 0.2]}")
        )
    assert [cell.variant for cell in plan.cells] == [
        *("own", "smoke, agent.tau=0.1", "smoke, agent.tau=0.2")
    ]


def test_table_takes_a_study_and_gives_other_configs_their_own_columns(out, own_run):
    seeds = [f"out/cells/smoke-seed{seed}" for seed in (0, 1)]
    together = reacher.table(seeds, episodes=3)
    assert list(together.columns) == ["mean"]
    found = reacher.table(["out", "own"], episodes=3)
    assert (list(found.columns), found.yardsticks) == (["smoke", "own"], ["scripted"])
    assert [r["columns"]["smoke"] for r in found.rows] == [r["hit"] for r in together.rows]
    header = cli("table", seeds[0], "own", "--episodes=1").stdout.splitlines()[0]
    assert header.split()[4:6] == [seeds[0], "own"]
