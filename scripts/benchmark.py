"""Times reacher beside stock SB3 and SBX, and alone at two sizes. Prints Markdown tables.

Usage: benchmark.py [training | to99 | stepping | controls | commands | api | sweep]...
Run it on a quiet machine, and compare only the ratios within one run.
"""

import contextlib
import shutil
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from harness import SCRIPTS, Timed, chosen, ours, peer, print_table, timed

import reacher

SEED = 900
LIBRARIES = {"stock SB3": "stable_baselines3", "SBX": "sbx"}
LARGEST = "--region 0.6x1.1x0.6"


def cost(result: Timed) -> list[str]:
    return [f"{result.seconds:.1f}", f"{result.peak_mb:.0f}"]


@cache
def trained(config: str) -> Timed:
    """Leaves the run in a folder named after the config."""
    return ours(f"train {config} --seed {SEED} --out {config}")


def training() -> None:
    """The same recipe and steps; and our other recipes against that same time."""
    peers = {
        f"{name}, {settings}": peer("peers.py", f"train --library {library} --seed {SEED} {flag}")
        for name, library in LIBRARIES.items()
        for settings, flag in (("as stated", ""), ("best settings", "--best"))
    }
    rows = [
        [f"{name}: the paper's recipe", *cost(result), *[""] * 4] for name, result in peers.items()
    ]
    for config in ("paper", "reach", "handover"):
        ratios = [f"{result.seconds / trained(config).seconds:.1f}x" for result in peers.values()]
        rows.append([f"reacher train {config}", *cost(trained(config)), *ratios])
    print_table("Training", ["whole command", "s", "MB", *(f"vs {name}" for name in peers)], rows)


def to99() -> None:
    """Time to hold 99% in the stock cube. The peers' checks are not charged to them; ours is."""
    own = ours(f"train --seed {SEED} --set env.region=0.3x0.3x0.3 --out cube")
    held = ours("eval cube --json").json()[0]["held"]
    rows = [["reacher", "its own", "1,000", *cost(own), "" if held >= 0.99 else "never got there"]]
    for recipe, label in (("zoo", "RL Zoo's"), ("features", "our features and settings")):
        for name, library in LIBRARIES.items():
            result = peer(
                "peers.py", f"train --library {library} --recipe {recipe} --seed {SEED} --best"
            )
            report = result.json()
            result = result._replace(seconds=result.seconds - report["check_seconds"])
            ratio = f"{'' if report['reached'] else 'over '}{result.seconds / own.seconds:.1f}x"
            rows.append([name, label, f"{report['steps']:,}", *cost(result), ratio])
    print_table(
        "Time to 99%", ["library", "recipe", "steps", "s", "MB", "we are faster by"], rows, 2
    )


def stepping() -> None:
    trained("reach")
    stock = peer("peers.py", "evaluate --library stable_baselines3 --best").json()["seconds_each"]
    times = {
        f"episode: reacher eval {flag}": (
            stock,
            ours(f"eval reach {LARGEST} --episodes 5000 {flag}").seconds / 5000,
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


def controls() -> None:
    """A step under `ik` beside one under the stock control, under random actions."""
    rows = []
    for task, count in product(("Reach", "Handover"), ((), (16,), (160,))):
        command = (sys.executable, SCRIPTS / "stepping.py", f"reacher:reacher/{task}-v0", *count)
        stock, ik, slow = (
            float(timed(*command, *settings).stdout)
            for settings in ((), ("control=ik",), ("control=ik", "max_speed=0.25"))
        )
        name = f"{task}-v0{f', vector of {count[0]}' if count else ''}"
        rows.append([name, f"{1e3 * stock:.3f}", f"{ik / stock:.2f}", f"{slow / stock:.2f}"])
    print_table("Controls", ["step", "cartesian ms", "ik / that", "with max_speed"], rows)


def _inputs_for_commands() -> None:
    import gymnasium
    from stable_baselines3 import SAC

    trained("reach")
    for size in (1000, 10_000):
        goals = np.random.default_rng(SEED).uniform((1.1, 0.3, 0.45), (1.6, 1.2, 0.9), (size, 3))
        np.savetxt(f"goals{size}.csv", goals, delimiter=",", header="x,y,z", comments="")
        Path(f"grid{size}.yaml").write_text(
            f"seeds: 1\ngrid: {{train.steps: {list(range(1, size + 1))}}}"
        )
    for width in (64, 640):
        env, networks = gymnasium.make("reacher/Reach-v0"), {"net_arch": [width] * 2}
        SAC("MultiInputPolicy", env, buffer_size=1, policy_kwargs=networks).save(f"model{width}")


def commands() -> None:
    """Each command at a usual size N, and at ten times that."""
    import multiprocessing

    # Elsewhere, because on Linux a child's peak memory starts from its parent's.
    maker = multiprocessing.get_context("fork").Process(target=_inputs_for_commands)
    trained("reach")
    maker.start()
    maker.join()
    rows = []
    for template, size in (
        ("train --set train.steps={}", 10_000),
        (f"eval reach {LARGEST} --episodes {{}}", 1000),
        ("eval reach --until-hit --episodes {} --out rows.csv --force", 10_000),
        ("eval reach --until-hit --goals goals{}.csv", 1000),
        ("table reach --episodes {}", 100),
        ("report reach --episodes {}", 50),
        ("play reach --episodes {} --out arm.mp4 --force", 1),
        ("import model{0}.zip --out imported{0}", 64),
        ("export imported{} --out policy.onnx --force", 64),
        ("sweep grid{}.yaml --dry-run", 1000),
    ):
        small, large = (ours(template.format(n)) for n in (size, 10 * size))
        rows.append([template.format("N"), f"{size:,}", *cost(small), *cost(large)])
    listings = []
    for size in (20, 200):
        shutil.rmtree("runs")
        for number in range(size):
            shutil.copytree("reach", f"runs/{number}")
        listings += cost(ours("runs"))
    rows.append(["runs, with N runs", "20", *listings])
    rows += [
        [name, "", f"{(r := ours(name)).seconds:.2f}", cost(r)[1], "", ""]
        for name in ("--help", "config paper")
    ]
    print_table("Commands", ["reacher ...", "N", "s", "MB", "s at 10 N", "MB at 10 N"], rows)


def api() -> None:
    import onnxruntime

    def best_ms(call: Callable[[], object], number: int) -> str:
        return f"{1e3 * min(timeit.repeat(call, number=number, repeat=3)) / number:.3f}"

    rows = []
    for config in ("reach", "handover"):
        trained(config)
        policy = reacher.load(config)
        reacher.export(config, f"{config}.onnx", force=True)
        graph = onnxruntime.InferenceSession(f"{config}.onnx")
        batches = [
            {k: np.ones((n, size), "f4") for k, size in policy.input_sizes.items()} for n in (1, 10)
        ]
        for name, act in (
            ("predict", policy.predict),
            ("onnxruntime", lambda b, g=graph: g.run(None, b)),
        ):
            timings = (best_ms(lambda act=act, b=batch: act(b), 2000) for batch in batches)
            rows.append([f"{name}, {config}: N observations", "1", *timings])
    for name, size, call in (
        ("evaluate: N episodes", 100, lambda n: reacher.evaluate("reach", episodes=n)),
        ("train: N steps", 1000, lambda n: reacher.train(overrides={"train.steps": n})),
    ):
        timings = (best_ms(lambda call=call, n=n: call(n), 1) for n in (size, 10 * size))
        rows.append([name, f"{size:,}", *(f"{float(each):.0f}" for each in timings)])
    print_table("Python API, imports done", ["call", "N", "ms", "ms at 10 N"], rows)
    _checkpoint_share()


def _checkpoint_share() -> None:
    from reacher.training.session import Session

    save, spent = Session._save, []

    def timed_save(session: Session) -> None:
        started = time.perf_counter()
        save(session)
        spent.append(time.perf_counter() - started)

    Session._save = timed_save  # type: ignore[method-assign]
    rows = []
    for config in ("reach", "handover"):
        spent.clear()
        seconds = reacher.train(config, seed=SEED).record.seconds
        rows.append([config, str(len(spent)), f"{100 * sum(spent) / seconds:.1f}"])
    print_table("Checkpoints", ["config", "checkpoints", "% of training time"], rows)


def sweep() -> None:
    seeds = list(range(SEED, SEED + 20))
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
    print_table("20 seeds, 500 episodes each", ["sweep s", "train and eval s", "ratio"], [row], 0)


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (training, to99, stepping, controls, commands, sweep, api)
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for part in chosen(parts):
            part()
