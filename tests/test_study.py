import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from studies import STUDY, TINY, swept, write
from support import ROOT, cli, contents, read_csv, refused

import reacher
from reacher.config.keys import build_section
from reacher.reports.study_tables import means_grid
from reacher.study import statistics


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


@pytest.mark.parametrize(
    ("name", "cells"), [("table1", 21), ("why", 64), ("constraints", 75), ("algorithms", 131)]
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
        (
            "evaluate: {anchors: centred, settings: {high: {env.centre: [1.3, 0.75, 0.7]}}}",
            "evaluate.anchors and the env.centre of test high",
        ),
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
        f"{name}.{kind}"
        for name in ("heat-map", "grid", "box-size", "curves")
        for kind in ("png", "pdf")
    }
    tables = {
        f"{name}.{kind}"
        for name in ("success", "statistics", "metrics", "costs")
        for kind in ("md", "tex")
    }
    assert {path.name for path in Path("page-files").glob("[!.]*")} == figures | tables
    table = Path("page-files/statistics.md").read_text()
    held = [row["held"] for row in local.results if row["region"] == "0.6x1.1x0.6"][3:]
    assert (
        f"| agent.gamma=0.9 | 0.6x1.1x0.6 | as trained | 3 | {100 * np.mean(held):.1f} |" in table
    )
    assert "71.0 to 75.5" in table


def edit_json(path, change):
    record = json.loads(Path(path).read_text())
    change(record)
    Path(path).write_text(json.dumps(record))


def stored_study():
    """A copy of the stored study of format 1, in `out`, and the text of its file."""
    shutil.copytree(ROOT / "tests/data/format-1/study", "out")
    return (ROOT / "tests/data/format-1/study.yaml").read_text()


def column(name):
    return [row[name] for row in read_csv("out/results.csv")]


def yardsticks(text):
    return {c.variant: c for c in reacher.plan_study(write(text)).cells if c.yardstick}


@pytest.mark.parametrize(
    ("text", "regions"),
    [
        ("evaluate: {regions: [stock, 0.3x0.3x0.3, 0.3x0.3]}", ["0.3x0.3x0.3", "0.3x0.3"]),
        ("configs: push\nevaluate: {regions: [0.3x0.3, stock]}", ["0.3x0.3"]),
        # Half of these stock goals lie on the table, so they are not those of their box.
        (
            "configs: handover\nevaluate: {regions: [stock, 0.3x0.3x0.45]}",
            ["stock", "0.3x0.3x0.45"],
        ),
    ],
)
def test_two_spellings_of_a_box_are_one_test(text, regions):
    assert [test.region for test in reacher.plan_study(write(text)).cells[0].tests] == regions


def test_a_test_that_a_stored_study_holds_twice_counts_once():
    text = stored_study()

    def repeat(cell):
        cell["cell"]["tests"] *= 2
        cell["results"] *= 2

    edit_json("out/study.json", lambda s: [e.update(tests=2 * e["tests"]) for e in s["cells"]])
    for path in Path("out").glob("cells/*/cell.json"):
        edit_json(path, repeat)
    assert [row[-2] for row in means_grid(reacher.open_study("out")).rows] == ["1", "1"]
    cells = contents("out/cells")
    swept(text, "--set=evaluate.regions=[stock, 0.3x0.3x0.3]")
    assert column("variant") == ["smoke", "scripted"] and contents("out/cells") == cells


@pytest.mark.parametrize("config", ["handover", "precise", "joints"])
def test_a_yardstick_faces_the_env_of_the_config_beside_it(config):
    cells = reacher.plan_study(write(f"configs: [{config}, scripted, random]\nseeds: 1")).cells
    assert [cell.variant for cell in cells] == [config, "scripted", "random"]
    expected = build_section("env", {"env.control": "cartesian"}, cells[0].tests[0].env)
    assert cells[1].tests[0].env == cells[2].tests[0].env == expected


def test_there_is_one_yardstick_for_each_distinct_env():
    found = yardsticks("configs: [paper, reach, joints, precise, handover, scripted]")
    assert {name: (c.config.env.task, c.tests[0].env.tolerance) for name, c in found.items()} == {
        "scripted for paper": ("reach", 0.05),
        "scripted for precise": ("reach", 0.01),
        "scripted for handover": ("handover", 0.05),
    }
    both = "configs: [reach, scripted]\n"
    grid = "grid: {agent.gamma: [0.8, 0.9], env.reward: [sparse, dense]}"
    assert list(yardsticks(both + grid)) == ["scripted"]
    delays = yardsticks(both + "grid: {env.action_delay: [0, 2]}")
    assert delays["scripted for reach, env.action_delay=2"].tests[0].env.action_delay == 2


def test_a_yardstick_that_is_a_variant_adds_its_own_settings():
    [cell] = yardsticks(
        "variants:\n"
        "- {name: fine, config: precise, test_settings: {noisy: {env.sensor_noise: 0.1}}}\n"
        "- {name: late, config: scripted, set: {env.action_delay: 2}}"
    ).values()
    env = cell.tests[0].env
    assert (cell.variant, env.tolerance, env.sensor_noise, env.action_delay) == (
        "late",
        0.01,
        0.1,
        2,
    )


def test_a_stored_yardstick_that_faced_another_env_is_tested_again():
    text = stored_study()
    path = "out/cells/scripted-yardstick/cell.json"
    edit_json(path, lambda record: record["cell"]["tests"][0]["env"].update(tolerance=0.5))
    edit_json(path, lambda record: record["results"][0].update(hit=0.123))
    run = contents("out/cells/smoke-seed0")
    swept(text)
    assert column("hit")[1] == "1.0" and contents("out/cells/smoke-seed0") == run


def test_every_output_states_the_test_time_settings():
    printed = swept(
        "configs: scripted\nset: {env.tolerance: 0.02}\nevaluate:\n  episodes: 2\n  settings:\n"
        "    {a: {}, b: {env.action_delay: 2}, c: {env.centre: [1.3, 0.75, 0.7]}}"
    )
    settings = ["as trained", "env.action_delay=2", "env.centre=[1.3, 0.75, 0.7]"]
    assert column("test_settings") == settings
    assert column("env_settings") == ["env.tolerance=0.02"] * 3
    assert column("anchor") == ["rising", "rising", "explicit centre"]
    assert all(text in printed for text in (*settings, "env.tolerance=0.02"))
    cli("report", "out")
    for kind in ("md", "tex"):
        table = Path(f"out/report-files/statistics.{kind}").read_text()
        assert r"env.action\_delay=2" in table and "env.tolerance=0.02" in table


def test_a_stored_study_states_its_settings_too():
    stored_study()
    path = "out/cells/smoke-seed0/cell.json"
    edit_json(path, lambda record: record["cell"]["tests"][0]["env"].update(action_delay=3))
    rows = reacher.open_study("out").results
    assert [row["test_settings"] for row in rows] == ["env.action_delay=3", "as trained"]


@pytest.mark.parametrize("stored", [False, True])
def test_an_extended_cell_is_outdated_until_it_is_tested_again(stored):
    text = stored_study() if stored else TINY
    swept(text)
    cell = "out/cells/smoke-seed0"
    run = reacher.train(out=cell, resume=True, overrides=["train.steps=400"])
    study = reacher.open_study("out")
    assert (study.results[0]["status"], study.results[0]["held"]) == ("outdated", None)
    assert "(1 outdated)" in means_grid(study).text()
    assert "train.steps was 400" in refused("sweep", "study.yaml", "--out", "out")
    assert column("status")[0] == "outdated"

    swept(text, "--set=train.steps=400")
    [result] = reacher.evaluate(cell, "stock", episodes=5)
    assert float(column("final_error")[0]) == result.summary()["final_error"]
    assert column("steps")[0] == "400" and reacher.open_run(cell).record == run.record


def test_a_stopped_extension_leaves_the_cell_its_results():
    text = stored_study()

    def stop(done, *_):
        if done > 200:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(reacher.Interrupted):
        cell, longer = "out/cells/smoke-seed0", ["train.steps=1e6"]
        reacher.train(out=cell, resume=True, overrides=longer, on_progress=stop)
    swept(text)
    assert (column("status")[0], column("steps")[0]) == ("finished", "200")


@pytest.mark.parametrize("name", ["study.yaml", "other.yaml"])
@pytest.mark.parametrize("configs", ["[random]", "[smoke]", "[scripted]", "[reach, scripted]"])
def test_another_study_is_kept_out_of_the_folder(name, configs):
    Path(name).write_text(stored_study().replace("[smoke, scripted]", configs))
    Path("out/.lock").touch()
    before = contents("out")
    assert "this one lacks" in refused("sweep", name, "--out", "out")
    assert contents("out") == before


def test_added_seeds_and_variants_join_the_stored_ones():
    text = stored_study()
    Path("fine.yaml").write_text("extends: smoke\nenv: {tolerance: 0.01}")
    swept(text.replace("smoke,", "smoke, fine.yaml,"), "--set=seeds=[7]")
    assert list(zip(column("variant"), column("seed"), strict=True)) == [
        ("smoke", "7"),
        ("smoke", "0"),
        ("fine", "7"),
        ("scripted for smoke", ""),
        ("scripted for fine", ""),
    ]
    assert set(column("status")) == {"finished"}
