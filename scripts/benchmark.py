"""Times reacher beside stock SB3 and SBX, and alone at two sizes. Prints Markdown tables.

Usage: benchmark.py [PART]..., each a function below or in scaling.py, such as training or api.
Run it on a quiet machine, and compare only the ratios within one run.
"""

import contextlib
import sys
import tempfile
from pathlib import Path
from statistics import median

import scaling
from harness import (
    LARGEST,
    SCRIPTS,
    SEED,
    chosen,
    cost,
    ours,
    peer,
    print_table,
    timed,
    trained,
)

LIBRARIES = {"stock SB3": "stable_baselines3", "SBX": "sbx"}
CONFIGS = ("paper", "reach", "handover", "handover-quick")
ROUNDS = 3


def training() -> None:
    """The peers on the paper's recipe, and ours. A ratio is the median of those of each round."""

    # So that no round pays for the peers' first start.
    peer("stepping.py", "gymnasium_robotics:FetchReach-v4")
    rounds = [
        {
            name: peer("peers.py", f"train --library {library} --seed {seed}")
            for name, library in LIBRARIES.items()
        }
        | {f"reacher train {config}": ours(f"train {config} --seed {seed}") for config in CONFIGS}
        for seed in range(SEED, SEED + ROUNDS)
    ]
    peers, rows = list(rounds[0])[: len(LIBRARIES)], []
    for name in rounds[0]:
        ratios = [[each[other].seconds / each[name].seconds for each in rounds] for other in peers]
        rows.append(
            [
                name,
                " ".join(f"{each[name].seconds:.1f}" for each in rounds),
                f"{max(each[name].peak_mb for each in rounds):.0f}",
                *("" if name in peers else f"{median(own):.1f}x" for own in ratios),
            ]
        )
    header = ["whole command", "s in each round", "MB", *(f"vs {name}" for name in LIBRARIES)]
    print_table("Training", header, rows)


def to99() -> None:
    """Time to hold 99% in the stock cube. The peers' checks are not charged to them; ours is."""
    own = ours(f"train --seed {SEED} --set env.region=0.3x0.3x0.3 --out cube")
    held = ours("eval cube --json").json()[0]["held"]
    rows = [["reacher", "its own", "1,000", *cost(own), "" if held >= 0.99 else "never got there"]]
    for recipe, label in (("zoo", "RL Zoo's"), ("features", "our features and settings")):
        for name, library in LIBRARIES.items():
            result = peer("peers.py", f"train --library {library} --recipe {recipe} --seed {SEED}")
            report = result.json()
            result = result._replace(seconds=result.seconds - report["check_seconds"])
            ratio = f"{'' if report['reached'] else 'over '}{result.seconds / own.seconds:.1f}x"
            rows.append([name, label, f"{report['steps']:,}", *cost(result), ratio])
    print_table(
        "Time to 99%", ["library", "recipe", "steps", "s", "MB", "we are faster by"], rows, 2
    )


def stepping() -> None:
    trained("reach")
    stock = peer("peers.py", "evaluate --library stable_baselines3").json()["seconds_each"]
    times = {
        f"episode: reacher eval {flag}": (
            stock,
            ours(f"eval reach {LARGEST} --episodes 3000 {flag}").seconds / 3000,
        )
        for flag in ("", "--until-hit")
    }
    for own, theirs in (("Reach", "Reach"), ("Handover", "PickAndPlace"), ("Push", "Push")):
        stock = float(peer("stepping.py", f"gymnasium_robotics:Fetch{theirs}-v4").stdout)
        for count in ((), (16,), (160,)):
            seconds = timed(
                sys.executable, SCRIPTS / "stepping.py", f"reacher:reacher/{own}-v0", *count
            )
            name = f"step: {own}-v0{f', vector of {count[0]}' if count else ''}"
            times[name] = stock, float(seconds.stdout)
    rows = [
        [name, f"{1e3 * a:.3f}", f"{1e3 * b:.3f}", f"{a / b:.1f}x"]
        for name, (a, b) in times.items()
    ]
    print_table("Evaluation and Gymnasium", ["work", "stock ms", "ours ms", "ratio"], rows)


def sweep() -> None:
    seeds = list(range(SEED, SEED + 10))
    Path("seeds.yaml").write_text(
        f"seeds: {seeds}\nevaluate: {{regions: [0.6x1.1x0.6], episodes: 500}}"
    )
    together = ours("sweep seeds.yaml --out swept").seconds
    apart = sum(
        ours(f"train --seed {seed} --out alone{seed}").seconds
        + ours(f"eval alone{seed} {LARGEST} --episodes 500").seconds
        for seed in seeds
    )
    row = [f"{together:.1f}", f"{apart:.1f}", f"{together / apart:.2f}"]
    print_table("10 seeds, 500 episodes each", ["sweep s", "train and eval s", "ratio"], [row], 0)


if __name__ == "__main__":
    alone = ("controls", "environments", "commands", "tasks", "studies")
    parts = {part.__name__: part for part in (training, to99, stepping, sweep)}
    # `api` comes last, since what it imports would count in the memory of later commands.
    parts |= {name: getattr(scaling, name) for name in (*alone, "api")}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for part in chosen(parts):
            part()
