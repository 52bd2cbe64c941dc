import json
import os
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest
from scipy import stats
from support import BIN, cli, contents, read_csv, refused, spawn, wait_until

import reacher
from reacher.study import statistics

STUDY = """
configs: [smoke]
grid:
  agent.gamma: [0.8, 0.9]
set: {train.steps: 1000}
seeds: 3
evaluate:
  regions: [0.3x0.3x0.3, 0.6x1.1x0.6]
  episodes: 10
"""


def write(text=STUDY):
    Path("study.yaml").write_text(text, encoding="utf-8")
    return "study.yaml"


def untimed(folder):
    rows = read_csv(Path(folder, "results.csv"))
    return [{name: cell for name, cell in row.items() if "seconds" not in name} for row in rows]


def finished_cells(folder="out"):
    return list(Path(folder).glob("cells/*/cell.json"))


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    (folder / "study.yaml").write_text(STUDY)
    return reacher.sweep(folder / "study.yaml", out=folder / "out", workers=2)


def test_each_cell_is_an_ordinary_run_tested_on_the_same_goals(local):
    rows = read_csv(local.path / "results.csv")
    assert [(row["agent.gamma"], row["seed"]) for row in rows[::2]] == [
        (g, s) for g in ("0.8", "0.9") for s in "012"
    ]
    for row in rows[-3:]:
        [result] = reacher.evaluate(local.path / row["run"], row["region"], episodes=10)
        assert (result.held, result.summary()["final_error"]) == (
            float(row["held"]),
            float(row["final_error"]),
        )
    alone = reacher.train("smoke", seed=2, overrides=["train.steps=1000"])
    assert alone.policy().to_bytes() == reacher.load(local.path / rows[-1]["run"]).to_bytes()


def test_the_smoke_study_runs_and_says_that_it_has_too_few_seeds():
    assert "Too few seeds" in cli("sweep", "smoke").stdout
    assert len(read_csv("runs/smoke/results.csv")) == 4


def test_dask_survives_a_killed_worker_and_gives_the_local_results(local):
    with ExitStack() as stack:

        def start(name, *arguments):
            Path(name).mkdir()
            command = [BIN / "dask", *arguments, "--host=127.0.0.1", "--no-dashboard"]
            # Even with no dashboard, each serves a health page; keep that on the loopback too.
            command += ["--dashboard-address=127.0.0.1:0"]
            env = os.environ | {"TMPDIR": str(Path(name).resolve())}
            process = subprocess.Popen(command, cwd=name, env=env, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "scheduler", "--port=0", "--scheduler-file=address.json")
        address_file = Path("scheduler/address.json")
        wait_until(lambda: address_file.exists() and address_file.read_text().endswith("}"))
        address = json.loads(address_file.read_text())["address"]
        doomed = start("a", "worker", address, "--nthreads=1", "--no-nanny")
        start("b", "worker", address, "--nthreads=2", "--no-nanny")
        sweep = spawn("sweep", write(), "--out", "out", "--scheduler", address)
        stack.callback(sweep.kill)
        wait_until(lambda: list(Path("a").glob("reacher-*/cell/run.json")))
        doomed.kill()
        assert len(finished_cells()) < 6
        assert sweep.wait(240) == 0, sweep.stderr.read()
    assert untimed("out") == untimed(local.path)


def test_a_killed_sweep_loses_no_cell_and_repeats_none(local):
    process = spawn("sweep", write(), "--out", "out", "--workers", 1)
    wait_until(lambda: len(finished_cells()) >= 2)
    children = psutil.Process(process.pid).children()
    assert not any(p.net_connections() for p in (psutil.Process(process.pid), *children))
    process.kill()
    process.wait()
    wait_until(lambda: all(not c.is_running() or c.status() == "zombie" for c in children))
    kept = contents("out/cells")
    assert "pending" in {row["status"] for row in reacher.open_study("out").results}
    cli("sweep", "study.yaml", "--out", "out")
    assert (
        contents("out/cells").items() > kept.items()
    )  # run.json holds the time, so none was redone.
    assert untimed("out") == untimed(local.path)

    assert "train.steps was 1000" in refused(
        "sweep", "study.yaml", "--out", "out", "--set=train.steps=5"
    )
    assert "tests" in refused("sweep", "study.yaml", "--out", "out", "--set=evaluate.episodes=5")


def test_a_failed_cell_stops_no_other_and_shows_everywhere():
    diverging = (
        "{agent.learning_rate: 1000, agent.entropy_in_target: true, agent.clip_target: false}"
    )
    variants = f"variants: [{{name: bad, set: {diverging}}}, {{name: good}}]"
    study = write(
        f"configs: smoke\nseeds: 1\nset: {{train.steps: 2000}}\n{variants}\n"
        "evaluate: {episodes: 2}"
    )
    result = cli("sweep", study, "--out", "out", "--workers", 1, code=1)
    assert "(1 failed)" in result.stdout and "1 of 2 cells failed" in result.stderr
    bad, good = read_csv("out/results.csv")
    assert (bad["status"], bad["held"], good["status"]) == ("failed", "", "finished")
    assert "NaN" in bad["error"]
    cli("report", "out")
    assert all(
        "1 failed" in Path(f"out/report-files/{n}.md").read_text() for n in ("statistics", "costs")
    )


def test_a_crashed_process_fails_only_its_cell():
    process = spawn("sweep", write(), "--out", "out", "--workers", 1, "--set=seeds=1")
    wait_until(lambda: Path("out/results.csv").exists() and psutil.Process(process.pid).children())
    psutil.Process(process.pid).children()[0].send_signal(signal.SIGKILL)
    assert process.wait() == 1
    assert [row["status"] for row in untimed("out")] == ["failed"] * 2 + ["finished"] * 2
    cli("sweep", "study.yaml", "--out", "out", "--set=seeds=1")
    assert {row["status"] for row in untimed("out")} == {"finished"}


@pytest.mark.parametrize(
    ("name", "cells"), [("table1", 21), ("why", 64), ("constraints", 55), ("algorithms", 60)]
)
def test_shipped_studies_are_valid_and_a_dry_run_makes_nothing(name, cells):
    assert f"{cells} cells" in cli("sweep", name, "--dry-run").stdout
    assert not list(Path().iterdir())


def test_a_study_as_people_type_it():
    clean = reacher.plan_study(write())
    messy = (
        STUDY.replace("seeds: 3", "Seeds: [0, 1, 2]")
        .replace("regions", "REGIONS")
        .replace("x0", " X 0")
    )
    assert reacher.plan_study(write("\ufeff# Étude\n" + messy.replace("\n", "\r\n"))) == clean


def test_variant_names_never_share_or_leave_a_folder():
    names = ["A", "a", "../a", "a/", "é", "è"]
    plan = reacher.plan_study(write(json.dumps({"variants": [{"name": n} for n in names]})))
    folders = {cell.folder for cell in plan.cells}
    assert len(folders) == 30 and not any("/" in name or name[0] == "." for name in folders)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grid: {agent.gamma: [0.9, 7]}", "variant agent.gamma=7: agent.gamma"),
        ("grid: {agent.gama: [0.9]}", "did you mean agent.gamma"),
        ("grid: {agent.gamma: 0.9}", "list"),
        ("grid: {agent.gamma: [0.9, 0.9]}", "give each once"),
        ("grid: {seed: [1]}", "seeds"),
        ("seed: 3", "did you mean seeds"),
        ("seeds: [1, 1]", "repeated"),
        ("seeds: 1e9", "20000"),
        ("configs: [papr]", "did you mean paper"),
        ("evaluate: {settings: {a: {env.control: joint}}}", "env.control decides"),
        (
            "grid:\n"
            + "".join(
                f"  {k}: {list(range(1, 1001))}\n"
                for k in ("train.steps", "agent.epochs", "train.log_every")
            ),
            "limit is 20,000",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_every_cell_is_validated_before_the_first_starts(text, message):
    assert message in refused("sweep", write(text))


def test_statistics_are_over_seeds():
    values = [0.39, 0.47, 0.93, 0.6, 0.7, 0.1, 0.8, 1.0]
    assert statistics.interquartile_mean(values).value == pytest.approx(
        np.mean([0.47, 0.6, 0.7, 0.8])
    )
    estimate = statistics.mean(values)
    normal = stats.norm.interval(0.95, np.mean(values), np.std(values) / np.sqrt(8))
    assert estimate.interval == pytest.approx(normal, abs=0.02)
    assert statistics.mean(values[:4]).interval is None
    assert statistics.mean([1.0] * 5).interval == (1, 1)

    others = [0.47, 0.2, 0.95, 0.3, 0.5]
    wins = np.mean([(a > b) + (a == b) / 2 for a in values for b in others])
    chance = statistics.probability_better(values, others)
    assert chance.interval[0] < chance.value == pytest.approx(wins)
    assert statistics.probability_better([1.0] * 5, [1.0] * 5) == (0.5, (0.5, 0.5))


def test_a_study_report_has_its_figures_and_tables(local):
    cli("report", local.path, "--out", "page.html")
    figures = {
        f"{name}.{kind}" for name in ("heat-map", "box-size", "curves") for kind in ("png", "pdf")
    }
    tables = {f"{name}.{kind}" for name in ("statistics", "costs") for kind in ("md", "tex")}
    assert {path.name for path in Path("page-files").iterdir()} == figures | tables
    table = Path("page-files/statistics.md").read_text()
    held = [row["held"] for row in local.results if row["region"] == "0.6x1.1x0.6"][3:]
    assert f"| agent.gamma=0.9 | 0.6x1.1x0.6 | 3 | {100 * np.mean(held):.1f} |" in table
    assert "71.0 to 75.5" in table
