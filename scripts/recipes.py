"""Measures the shipped recipes through the installed command, and prints Markdown tables.

Usage: recipes.py [reach | contact | table | tasks | cube | kills]...
No recipe was tuned on these seeds or test goals. Runs are kept in runs/recipes, and used again.
"""

import contextlib
import random
import subprocess
import time
from pathlib import Path
from statistics import fmean

from harness import REACHER, chosen, ours, print_table

import reacher
from reacher.reports.grid import percent

SEEDS = range(1000, 1010)
TASK_SEEDS = range(2000, 2005)
GOALS = "--seed 2027 --json"
LARGEST = "--region 0.6x1.1x0.6"


def trained(config: str, seeds: range) -> list[str]:
    folders = [f"{config}-{seed}" for seed in seeds]
    for seed, folder in zip(seeds, folders, strict=True):
        if not Path(folder, "run.json").exists() or not reacher.open_run(folder).finished:
            ours(f"train {config} --seed {seed} --out {folder} --resume")
    return folders


def scores(runs: list[str], options: str, measure: str) -> list[str]:
    values = [ours(f"eval {run} {options} {GOALS}").json()[0][measure] for run in runs]
    return [percent(fmean(values), 2), " ".join(percent(value, 2) for value in values)]


def reach() -> None:
    runs, centred = (
        trained("reach", SEEDS),
        f"{LARGEST} --anchor centred --episodes 1000 --until-hit",
    )
    rows = [
        [
            "reach",
            "held, 0.6x1.1x0.6, 2,000 goals",
            *scores(runs, f"{LARGEST} --episodes 2000", "held"),
        ],
        ["reach", "hit, the same box centred, 1,000 goals", *scores(runs, centred, "hit")],
        ["scripted", "the same", *scores(["scripted"], centred, "hit")],
    ]
    print_table("Reach", ["policy", "test", "mean %", "each seed"], rows, 2)


def contact() -> None:
    rows = [
        [name, *scores(runs, "--region 0.3x0.3 --episodes 200", "touched_table")]
        for name, runs in (("reach", trained("reach", SEEDS)), ("scripted", ["scripted"]))
    ]
    print_table("Touches the table, on the flat square", ["policy", "mean %", "each seed"], rows)


def table() -> None:
    runs, rows = trained("reach", SEEDS), []
    for label, policies, options in (
        ("rising, one seed, the paper's 84,000 episodes", runs[:1], ""),
        ("rising, 10 seeds, 1,000 episodes a row", runs, "--episodes 1000"),
    ):
        lines = ours(f"table {' '.join(policies)} {options} {GOALS}").json()
        rows.append([label, percent(min(row["hit_min"] for row in lines), 2)])
    print_table("Table I", ["table", "lowest hit % of any row and seed"], rows)
    lines = ours(f"table {runs[0]} --anchor centred --episodes 500 {GOALS}").json()
    gap = max(abs(row["hit"] - row["scripted"]) for row in lines)
    print(f"Centred, one seed, 500 episodes a row: within {100 * gap:.1f} points of scripted.\n")


def tasks() -> None:
    rows = []
    for config, region in (
        ("handover", ""),
        ("handover", LARGEST),
        ("push", ""),
        ("joints", ""),
        ("precise", ""),
    ):
        runs = trained(config, TASK_SEEDS)
        where = region.removeprefix("--region ") or "its own"
        rows.append([config, where, *scores(runs, region, "held")])
    for task in ("handover", "push"):
        rows.append(
            [
                f"scripted {task}",
                "stock",
                *scores(["scripted"], f"--set env.task={task}", "held"),
            ]
        )
    print_table("Held of 1,000 goals", ["config", "region", "mean %", "each seed"], rows, 2)


def cube() -> None:
    row = scores(trained("paper-cube", SEEDS[:3]), "--episodes 5000 --until-hit", "hit")
    print_table("paper-cube: hit of 5,000 goals", ["mean %", "each seed"], [row], 0)


def kills() -> None:
    """Kills 20 trainings, each at a random moment after its folder appears, and resumes them."""
    settings, rng = (
        "reach --set train.steps=4000 --set train.checkpoint_seconds=0.2",
        random.Random(0),
    )
    seconds = ours(f"train {settings} --out unbroken --resume").seconds
    expected, steps, same = Path("unbroken/policy.safetensors").read_bytes(), [], 0
    while len(steps) < 20:
        folder = Path(f"killed-{time.time_ns()}")
        command = [REACHER, "train", *settings.split(), "--out", folder]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while not (folder / "run.json").exists() and process.poll() is None:
                time.sleep(0.005)
            time.sleep(rng.uniform(0, max(seconds, 3)))
            process.kill()
        run = reacher.open_run(folder)
        if not run.finished:
            steps.append(run.record.steps)
            ours(f"train --resume --out {folder}")
            same += (folder / "policy.safetensors").read_bytes() == expected
    print(
        f"{same} of 20 ended with the unbroken run's weights. Resumed from steps {sorted(steps)}."
    )


if __name__ == "__main__":
    Path("runs/recipes").mkdir(parents=True, exist_ok=True)
    with contextlib.chdir("runs/recipes"):
        for part in chosen(
            {part.__name__: part for part in (reach, contact, table, tasks, cube, kills)}
        ):
            part()
