"""Makes the pictures in docs/images. Trains and sweeps whatever runs/ does not hold yet.

Usage: figures.py [PART]..., each a function below, such as video or studies.
"""

import json
import shutil
from pathlib import Path

import numpy as np
from harness import SCRIPTS, chosen, peer, print_table

import reacher
from reacher.reports import run_plots
from reacher.reports.style import figure_style, legend_below, new_figure, series
from reacher.sharing.report import failure_data
from reacher.sharing.report_files import files_folder

IMAGES = SCRIPTS.parent / "docs" / "images"
STUDY_FIGURES = {
    "table1": "box-size",
    "why": "heat-map",
    "constraints": "heat-map",
}
STOCK_SEEDS = range(6)


def video() -> None:
    run = reacher.train("handover", seed=2000, out="runs/recipes/handover-2000", resume=True)
    short = {"env.episode_steps": 30}
    reacher.play(
        run,
        region="0.3x0.6x0.3",
        episodes=4,
        overrides=short,
        out=IMAGES / "handover.gif",
        force=True,
    )


def nurse() -> None:
    run = reacher.train("nurse", seed=2000, out="runs/recipes/nurse-2000", resume=True)
    reacher.play(run, request="scalpel", episodes=2, out=IMAGES / "nurse.gif", force=True)


def errand() -> None:
    run = reacher.train("errand", seed=2005, out="runs/recipes/errand-2005", resume=True)
    reacher.play(run, camera="cuts", speed=2, seed=1, out=IMAGES / "errand.gif", force=True)


def rooms() -> None:
    run = reacher.train("drive", seed=2000, out="runs/recipes/drive-2000", resume=True)
    shutil.copy(files_folder(reacher.report(run)) / "rooms.png", IMAGES / "rooms.png")


def maps() -> None:
    """The first seed of each recipe in `table1`."""
    study = reacher.sweep("table1")
    results = {name: failure_data(study.runs(name)[0], 4000) for name in ("paper", "reach")}
    run_plots.failure_maps(results).savefig(IMAGES / "failure-maps.png", dpi=110)


def _stock_returns(seed: int) -> list[float]:
    path = Path(f"runs/stock-sb3/{seed}.json")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(peer("peers.py", f"train --library stable_baselines3 --seed {seed}").stdout)
    return json.loads(path.read_text())["returns"]


def curves() -> None:
    """Our `paper` beside stock SB3 on the stock environment, in windows of 1,000 steps."""
    ours = [
        [row["reward"] for row in run.progress()] for run in reacher.sweep("table1").runs("paper")
    ]
    returns = {"stock SB3": [_stock_returns(seed) for seed in STOCK_SEEDS], "reacher": ours}
    windows = {
        name: np.reshape(seeds, (len(seeds), 20, -1)).mean(axis=2)
        for name, seeds in returns.items()
    }
    figure, steps = new_figure(6.5, 3.6), 1000 * np.arange(1, 21)
    axes = figure.subplots()
    for index, (name, values) in enumerate(windows.items()):
        style = series(index)
        axes.plot(
            steps, values.mean(0), label=f"{name}: mean and range of {len(values)} seeds", **style
        )
        axes.fill_between(
            steps, values.min(0), values.max(0), color=style["color"], alpha=0.15, lw=0
        )
    axes.set(xlabel="environment steps", ylabel="return per episode")
    legend_below(figure, axes)
    figure.savefig(IMAGES / "paper-curves.png", dpi=110)
    stock, mean = windows["stock SB3"], windows["reacher"].mean(0)
    outside = np.maximum(0, np.maximum(stock.min(0) - mean, mean - stock.max(0)))
    row = [f"{(outside == 0).sum()} of 20", f"{outside.max():.2f}"]
    print_table(
        "Our mean return", ["windows inside stock SB3's range", "farthest outside"], [row], 0
    )


def studies() -> None:
    for name, figure in STUDY_FIGURES.items():
        folder = files_folder(reacher.report(reacher.sweep(name)))
        shutil.copy(folder / f"{figure}.png", IMAGES / f"{name}.png")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    with figure_style():
        for part in chosen(
            {part.__name__: part for part in (video, nurse, errand, rooms, maps, curves, studies)}
        ):
            part()
