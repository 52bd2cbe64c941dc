"""The parts of the benchmark that time reacher alone, at a usual size N and at ten times that."""

import shutil
import sys
import time
import timeit
from collections.abc import Callable, Iterable
from functools import partial
from itertools import count, product
from pathlib import Path

import numpy as np
from harness import LARGEST, SCRIPTS, SEED, cost, ours, print_table, timed, trained

import reacher

OBSTACLE = SCRIPTS.parent / "docs" / "examples" / "obstacle"
COLUMNS = ["reacher ...", "N", "s", "MB", "s at 10 N", "MB at 10 N"]


def _at_two_sizes(templates: Iterable[tuple[str, int]]) -> list[list[str]]:
    rows = []
    for template, size in templates:
        small, large = (ours(template.format(n)) for n in (size, 10 * size))
        shown = template.format("N").replace(f"{OBSTACLE.parent}/", "")
        rows.append([shown, f"{size:,}", *cost(small), *cost(large)])
    return rows


def controls() -> None:
    """A step under `ik` beside one under the stock control, under random actions."""
    rows = []
    for task, size in product(("Reach", "Handover"), ((), (16,), (160,))):
        command = (sys.executable, SCRIPTS / "stepping.py", f"reacher:reacher/{task}-v0", *size)
        stock, ik, slow = (
            float(timed(*command, *settings).stdout)
            for settings in ((), ("control=ik",), ("control=ik", "max_speed=0.25"))
        )
        name = f"{task}-v0{f', vector of {size[0]}' if size else ''}"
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
    templates = (
        ("train --set train.steps={}", 5000),
        (f"eval reach {LARGEST} --episodes {{}}", 200),
        ("eval reach --until-hit --episodes {} --out rows.csv --force", 2000),
        ("eval reach --until-hit --goals goals{}.csv", 1000),
        ("table reach --episodes {}", 100),
        ("report reach --episodes {}", 50),
        ("play reach --episodes {} --out arm.mp4 --force", 1),
        ("import model{0}.zip --out imported{0}", 64),
        ("export imported{} --out policy.onnx --force", 64),
        ("sweep grid{}.yaml --dry-run", 1000),
    )
    rows = _at_two_sizes(templates)
    listings = []
    for size in (20, 200):
        shutil.rmtree("runs", ignore_errors=True)
        for number in range(size):
            shutil.copytree("reach", f"runs/{number}")
        listings += cost(ours("runs"))
    rows.append(["runs, with N runs", "20", *listings])
    rows += [
        [name, "", f"{(r := ours(name)).seconds:.2f}", cost(r)[1], "", ""]
        for name in ("--help", "config paper")
    ]
    print_table("Commands", COLUMNS, rows)


def tasks() -> None:
    """The larger training of nurse and drive is their config's own, and the errand joins those."""
    plugin = f"--plugin {OBSTACLE}.py"
    skills = "--set agent.skills.drive=drive179200 --set agent.skills.nurse=nurse99840"
    rows = _at_two_sizes(
        (
            ("train nurse --set train.steps={0} --out nurse{0}", 9984),
            ("train drive --set train.steps={0} --out drive{0}", 17_920),
            ("train gentle --set train.steps={}", 3840),
            ("train --set env.action_delay=3 --set train.steps={0} --out late{0}", 1000),
            (f"{plugin} train {OBSTACLE}.yaml --set train.steps={{0}} --out post{{0}}", 1200),
            ("train q-learning --set train.steps={}", 4800),
            ("train dqn --set train.steps={}", 300),
        )
    )
    ours(f"train errand {skills} --out errand")
    rows += _at_two_sizes(
        (
            ("eval nurse99840 --episodes {}", 50),
            ("eval drive179200 --episodes {}", 50),
            ("eval errand --episodes {}", 5),
            ("eval late10000 --set env.control=ik --episodes {}", 100),
            (f"{plugin} eval post12000 --episodes {{}}", 100),
        )
    )
    print_table("Tasks, controls, agents and plug-ins", COLUMNS, rows)


def environments() -> None:
    rows = []
    for name, *settings in (
        ("Nurse",),
        ("Drive",),
        ("Errand",),
        ("Reach", "action_delay=3"),
        ("Obstacle", f"{OBSTACLE}.py"),
    ):
        command = (sys.executable, SCRIPTS / "stepping.py", f"reacher:reacher/{name}-v0", *settings)
        seconds = (float(timed(*command, *size).stdout) for size in ((), (16,), (160,)))
        title = ", ".join([f"{name}-v0", *(Path(each).name for each in settings)])
        rows.append([title, *(f"{1e3 * each:.3f}" for each in seconds)])
    print_table("Gymnasium, ms a step", ["environment", "one", "of 16", "of 160"], rows)


def _write_studies() -> None:
    for size in (2, 20):
        Path(f"cells{size}.yaml").write_text(f"seeds: {size}\nevaluate: {{episodes: 100}}")
    ranges = "ranges: {agent.learning_rate: {low: 1e-4, high: 1e-2, log: true}}"
    Path("search.yaml").write_text(f"{ranges}\nseeds: 1\ntest: {{seeds: 2, episodes: 100}}")


def studies() -> None:
    trained("reach")
    _write_studies()
    rows = _at_two_sizes(
        (
            ("compare reach scripted --episodes {}", 100),
            ("sweep cells{0}.yaml --out cells{0}", 2),
            ("sweep cells{0}.yaml --out cells{0} --set evaluate.regions=stock,0.6x1.1x0.6", 2),
            ("report cells{}", 2),
            ("tune search.yaml --trials {0} --out search{0}", 3),
        )
    )
    print_table("Comparing, testing again and tuning", COLUMNS, rows)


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
    _write_studies()
    fresh = count(1)

    def retest(cells: int) -> None:
        overrides = {"evaluate.seed": next(fresh)}
        reacher.sweep(f"cells{cells}.yaml", out=f"cells{cells}", overrides=overrides)

    for cells in (2, 20):
        reacher.sweep(f"cells{cells}.yaml", out=f"cells{cells}", overrides={"evaluate.seed": 0})
    for name, size, call in (
        ("evaluate: N episodes", 100, lambda n: reacher.evaluate("reach", episodes=n)),
        ("train: N steps", 1000, lambda n: reacher.train(overrides={"train.steps": n})),
        ("compare: N episodes", 100, lambda n: reacher.compare(["reach", "scripted"], episodes=n)),
        ("sweep: N cells to test again", 2, retest),
        (
            "tune: N trials",
            3,
            lambda n: reacher.tune("search.yaml", out=f"tuned{next(fresh)}", trials=n),
        ),
    ):
        call(size)  # So that its imports are done.
        timings = (timeit.timeit(partial(call, n), number=1) for n in (size, 10 * size))
        rows.append([name, f"{size:,}", *(f"{1e3 * each:.0f}" for each in timings)])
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
