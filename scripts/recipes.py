"""Measures the shipped recipes through the installed command, and prints Markdown tables.

Usage: recipes.py [PART]..., each a function below, such as reach or nurse.
No recipe was tuned on these seeds or test goals. Runs are kept in runs/recipes, and used again.
"""

import contextlib
import csv
import random
import shutil
import subprocess
import sys
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np
from harness import LARGEST, REACHER, SCRIPTS, chosen, ours, print_table

import reacher
from reacher.config.loading import as_yaml
from reacher.reports.grid import percent
from reacher.robots.base import Base
from reacher.sim.geometry import wrapped
from reacher.tasks.errand.outcomes import PHASES
from reacher.tasks.nurse.scene import TRAY, TRAY_MIDDLE, TRAY_TOP

SEEDS = range(1000, 1010)
TASK_SEEDS = range(2000, 2005)
LATER_SEEDS = range(4020, 4028)
GOALS = "--seed 2027 --json"
SLOW_GAIN = 0.25


def trained(config: str, seeds: Sequence[int], setting: str = "") -> list[str]:
    folders = [f"{config}{setting}-{seed}" for seed in seeds]
    config += f" --set {setting}" if setting else ""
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
    rows = [
        [config, *scores(trained(config, TASK_SEEDS), "", "held")]
        for config in ("joints", "precise")
    ]
    print_table("Held of 1,000 goals", ["config", "mean %", "each seed"], rows)


def objects() -> None:
    rows = []
    for config, count in (("handover", 8), ("handover-quick", 5), ("push", 5)):
        seeds = LATER_SEEDS[:count]
        rows.append([config, "stock", *scores(trained(config, seeds), "", "held")])
    largest = scores(trained("handover", LATER_SEEDS[:5]), LARGEST, "held")
    rows.insert(1, ["handover", "0.6x1.1x0.6", *largest])
    for task in ("handover", "push"):
        script = scores(["scripted"], f"--set env.task={task}", "held")
        rows.append([f"scripted {task}", "stock", *script])
    header = ["config", "region", "mean %", "each seed"]
    print_table("Held of 1,000 goals", header, rows, 2)


def delay() -> None:
    """One step of delay with nothing else set; and a controller that is slow, with no memory."""

    def slow(observation: dict[str, np.ndarray]) -> np.ndarray:
        offset = observation["desired_goal"] - observation["achieved_goal"]
        return np.pad(SLOW_GAIN * offset / 0.05, ((0, 0), (0, 1)))

    runs = trained("reach", TASK_SEEDS, "env.action_delay=1")
    rows = [["reach, 1 step", *scores(runs, "--region 0.3x0.3x0.3", "held")]]
    [result] = reacher.evaluate(slow, seed=2027, overrides={"env.action_delay": 3})
    rows.append(["slow, 3 steps", percent(result.held, 2), ""])
    print_table("Held of 1,000 goals in the cube", ["policy", "mean %", "each seed"], rows)


def examples() -> None:
    rows = []
    for name, measures in (("obstacle", ("held", "touched_post")), ("crossq", ("held",))):
        stem = SCRIPTS.parent / "docs" / "examples" / name
        plugin, results, seconds = f"--plugin {stem}.py", [], []
        for seed in TASK_SEEDS:
            shutil.rmtree(out := f"{name}-{seed}", ignore_errors=True)
            seconds.append(ours(f"{plugin} train {stem}.yaml --seed {seed} --out {out}").seconds)
            results += ours(f"{plugin} eval {out} {GOALS}").json()
        rows += [[name, key, " ".join(percent(r[key]) for r in results)] for key in measures]
        rows.append([name, "seconds", " ".join(f"{each:.0f}" for each in seconds)])
        if name == "obstacle":
            same = " ".join(
                f"--set env.{key}={as_yaml(results[0]['env'][key]).replace(' ', '')}"
                for key in ("task", "region", "centre")
            )
            [straight] = ours(f"{plugin} eval scripted {same} {GOALS}").json()
            rows += [["scripted", key, percent(straight[key])] for key in measures]
    print_table("The plug-in examples, 1,000 goals", ["policy", "measure", "each seed"], rows, 2)


def nurse() -> None:
    shares, rows = ("held", "clean", "touched_person", "dropped", "disturbed", "too_fast"), []
    for region in ("", LARGEST):
        for policy in (*trained("nurse", TASK_SEEDS), "scripted", "random"):
            [result] = ours(
                f"eval {policy} --set env.task=nurse {region} --episodes 500 {GOALS}"
            ).json()
            worst = min(each["held"] for each in result["by_instrument"].values())
            rows.append(
                [
                    policy,
                    result["region"],
                    *(percent(result[key]) for key in shares),
                    percent(worst),
                    str(result["delivery_time"]),
                ]
            )
    columns = ["policy", "region", *shares, "worst instrument", "seconds"]
    print_table("The nurse, % of 500 episodes", columns, rows, 2)


def physics() -> None:
    """The nurse's tray under abuse. A blow-up would end the script with an error."""
    rng, rows = np.random.default_rng(2027), []
    env = gymnasium.make_vec("reacher/Nurse-v0", 100)
    world = env.simulator
    for name, script_share, noise in (("scripted, noise 0.6", 1, 0.6), ("random", 0, 1)):
        deepest = 0.0
        for batch in range(10):
            observation, _ = env.reset(seed=100 * batch)
            controller, above = world.task.controller(world), True
            for _ in range(world.task.env.episode_steps):
                flat = np.hstack([observation[key] for key in world.task.layout.sizes])
                actions = script_share * controller(world.task.layout.seen(flat))
                observation, *_ = env.step(actions + noise * rng.standard_normal(actions.shape))
                middles = [world.batch.joint(f"instrument{n}").qpos[:, :3] for n in range(6)]
                middles = np.concatenate(middles)
                # One that has left by the edge may well bounce under the tray.
                over = (abs(middles - TRAY_MIDDLE) < (TRAY.high - TRAY.low) / 2 - 0.01)[:, :2]
                height = middles[:, 2] - TRAY_TOP
                above = over.all(axis=1) & (above | (height > 0))
                deepest = max(deepest, -height[above].min())
        rows.append([name, f"{1000 * deepest:.1f}"])
    print_table("1,000 episodes each", ["actions", "deepest in the tray, mm"], rows)


def _straight_at_the_goal(observation: dict[str, np.ndarray]) -> np.ndarray:
    base, goal = observation["achieved_goal"], observation["desired_goal"]
    x, y = (goal - base)[:, :2].T
    left = np.hypot(x, y)
    askew = wrapped(np.where(left < 0.06, goal[:, 3], np.arctan2(y, x)) - base[:, 3])
    return Base.actions(np.column_stack([left * (left >= 0.06) * (abs(askew) < 0.3), 1.5 * askew]))


def _row(policy: str, result: dict[str, Any], shares: Sequence[str], *others: str) -> list[str]:
    return [
        policy,
        *(percent(result[key]) for key in shares),
        *(f"{result[k]:.2f}" for k in others),
    ]


def drive() -> None:
    results = {
        policy: ours(f"eval {policy} --set env.task=drive {GOALS}").json()[0]
        for policy in (*trained("drive", TASK_SEEDS), "scripted")
    }
    [straight] = reacher.evaluate(_straight_at_the_goal, seed=2027, overrides=["env.task=drive"])
    results["straight at the goal"] = straight.summary()
    shares, others = ("held", "clean", "bumped"), ("path_over_shortest", "steps_to_hit")
    rows = [_row(policy, result, shares, *others) for policy, result in results.items()]
    print_table("The drive, % of 1,000 rooms", ["policy", *shares, *others], rows)


def errand() -> None:
    """The other seeds, and the other tests' rooms, served to tune its rules."""
    policies = trained("errand", (2003, 2005, 2006))
    stages = [f"failed_{phase.replace(' ', '_')}" for phase in PHASES]
    shares = ("held", "clean", "bumped", "touched_person", "dropped", *stages)
    others, rows = ("path_over_shortest", "delivery_time"), []
    for policy in (*policies, "scripted"):
        [result] = ours(
            f"eval {policy} --set env.task=errand --episodes 200 --seed 2028 --json"
        ).json()
        rows.append(_row(policy, result, shares, *others))
    print_table("The errand, % of 200 rooms", ["policy", *shares, *others], rows)


MOTION = ("peak_speed", "peak_acceleration", "peak_joint_speed", "peak_contact_force")


def gentle() -> None:
    rows, seconds, seeds = [], [], range(2005, 2010)
    for seed in seeds:
        shutil.rmtree(out := f"gentle-{seed}", ignore_errors=True)
        seconds.append(ours(f"train gentle --seed {seed} --out {out}").seconds)
    slow = "--set env.control=ik --set env.max_speed=0.25 --set env.episode_steps=150"
    [fast] = trained("reach", SEEDS[:1])
    policies = [f"gentle-{seed}" for seed in seeds]
    for policy in (*policies, f"scripted {slow}", f"{fast} {slow}", fast):
        [box] = ours(
            f"eval {policy} {LARGEST} --episodes 500 --out rows.csv --force {GOALS}"
        ).json()
        [flat] = ours(f"eval {policy} --region 0.3x0.3 --episodes 200 {GOALS}").json()
        with Path("rows.csv").open() as file:
            last = max(float(row["final_speed"]) for row in csv.DictReader(file))
        row = _row(policy, box, ("held", "over_joint_speed"), *MOTION)
        rows.append(
            [
                *row,
                f"{100 * box['final_speed']:.2f}, {100 * last:.1f}",
                percent(flat["touched_table"]),
            ]
        )
    columns = [
        "policy",
        "held",
        "over",
        *MOTION,
        "final cm/s: median, most",
        "touched, flat square",
    ]
    print_table("In 0.6x1.1x0.6, 500 goals", columns, rows)
    print(f"Whole trainings, s: {' '.join(f'{each:.1f}' for each in seconds)}\n")


def _ur5e() -> str:
    """From robosuite's wheel, which is downloaded and not installed."""
    if not Path("ur5e.yaml").exists():
        download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "robosuite==1.5.2"]
        subprocess.run(download, check=True)
        with zipfile.ZipFile(next(Path().glob("robosuite-*.whl"))) as wheel:
            wheel.extractall(members=[name for name in wheel.namelist() if "robots/ur5e/" in name])
        Path("ur5e.yaml").write_text(
            "mjcf: robosuite/models/assets/robots/ur5e/robot.xml\n"
            "hand: right_hand\ntip: [0, 0, 0]\nbase: [0.85, 0.749, 0.4]\n"
        )
    return "ur5e.yaml"


def arms() -> None:
    seeds, cube_only, rows = TASK_SEEDS[:3], "--region 0.3x0.3x0.3", []
    fetchs = trained("reach", SEEDS[:3])
    for robot in ("panda", _ur5e()):
        own = trained("panda", seeds, f"env.robot={robot}")
        for label, runs, options in (
            ("its own, cube", own, cube_only),
            ("the Fetch's, cube", fetchs, f"{cube_only} --set env.robot={robot}"),
            ("its own, largest box", own, LARGEST),
            ("the same under ik", own, f"{LARGEST} --set env.control=ik"),
            ("scripted, largest box", ["scripted"], f"{LARGEST} --set env.robot={robot}"),
        ):
            rows.append([robot, label, *scores(runs, options, "held")])
    handover = "--set env.task=handover --set env.robot=panda"
    rows.append(
        ["panda", "handover", *scores(trained("handover", seeds, "env.robot=panda"), "", "held")]
    )
    rows.append(["panda", "scripted handover", *scores(["scripted"], handover, "held")])
    print_table("Held of 1,000 goals", ["robot", "policy", "mean %", "each seed"], rows, 2)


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
            {
                part.__name__: part
                for part in (
                    reach,
                    contact,
                    table,
                    tasks,
                    objects,
                    delay,
                    examples,
                    nurse,
                    physics,
                    drive,
                    errand,
                    gentle,
                    arms,
                    cube,
                    kills,
                )
            }
        ):
            part()
