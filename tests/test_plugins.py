"""The user's own parts get every command, and their mistakes get one message."""

import ast
import json
import os
import runpy
import shutil
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium.utils.env_checker import check_env
from PIL import Image
from support import REACHER, ROOT, cli, read_csv, refused, started
from typer.testing import CliRunner

import reacher
from reacher import errors, parts
from reacher.cli import app
from reacher.sim.scene import backend_works

EXAMPLES, PLUGINS = ROOT / "docs/examples", ROOT / "tests/data/plugins"
OBSTACLE, CROSSQ = EXAMPLES / "obstacle.py", EXAMPLES / "crossq.py"
ORBIT, CLIMBER = PLUGINS / "orbit.py", PLUGINS / "climber.py"
ORBITING = {"env.task": "orbit", "env.control": "pointer", "env.robot": "moon"}
HEADER = "import numpy as np\nfrom reacher.extend import *\n"
WIDE = """
SCALE = 10

@register
class Wide(Reach):
    name = "wide"

    class Settings(Reach.Settings):
        gain: float = 1.0

    def features(self, seen):
        return self.env.gain * offset(seen)

def offset(seen):
    return SCALE * (seen["desired_goal"] - seen["gripper"])
"""


@contextmanager
def own_registry():
    parts.named("task")
    entries = {kind: dict(each) for kind, each in parts._entries.items()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "_entries", entries)
        ids = set(gymnasium.registry)
        yield
    for name in gymnasium.registry.keys() - ids:
        del gymnasium.registry[name]
    errors.COMMAND_PREFIX.clear()


@pytest.fixture(autouse=True)
def no_plugins_left_behind():
    with own_registry():
        yield


def sets(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def plugin(source, name="mine.py"):
    Path(name).write_text(HEADER + textwrap.dedent(source))
    return name


def weights(run):
    return (Path(run) / "policy.safetensors").read_bytes()


@pytest.fixture(scope="module")
def obstacle_run(tmp_path_factory):
    with own_registry():
        reacher.load_plugin(OBSTACLE)
        out = tmp_path_factory.mktemp("obstacle")
        return reacher.train(
            OBSTACLE.with_suffix(".yaml"), out=out, overrides={"train.steps": 6000}
        ).path


# The worked examples.


@pytest.mark.parametrize(("example", "limit"), [(OBSTACLE, 80), (CROSSQ, 40)])
def test_an_example_is_short_and_uses_only_the_public_api(example, limit):
    source = example.read_text()
    assert len(source.splitlines()) <= limit
    nodes = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Import | ast.ImportFrom)]
    modules = {getattr(node, "module", alias.name) for node in nodes for alias in node.names}
    assert {name for name in modules if name.startswith("reacher")} == {"reacher.extend"}


def test_the_obstacle_policy_avoids_a_post_that_a_straight_line_hits(obstacle_run):
    command = ("--plugin", OBSTACLE, "eval", "--episodes", 200, "--json")
    [learned] = json.loads(cli(*command, obstacle_run).stdout)
    place = ("--region", learned["region"], "--centre", "1.342,0.749,0.5")
    [straight] = json.loads(cli(*command, "scripted", *place, "--set=env.task=obstacle").stdout)
    assert learned["box"] == straight["box"]
    assert learned["held"] >= 0.95
    assert learned["touched_post"] <= 0.05
    assert straight["touched_post"] >= 0.3


def test_the_post_follows_a_given_goal():
    reacher.load_plugin(OBSTACLE)
    env = gymnasium.make("reacher/Obstacle-v0", post_radius=0.02)
    for seed, goal in enumerate([[1.34, 1.1, 0.5], [1.34, 0.4, 0.5], [1.35, 0.75, 0.6]]):
        seen = env.reset(seed=seed, options={"goal": goal})[0]["observation"]
        start, post = seen[:2], seen[-3:-1]
        assert min(np.linalg.norm(post - end) for end in (start, goal[:2])) > 0.089
        assert seed == 2 or abs(post - (start + goal[:2]) / 2).max() < 0.041


def test_crossq_learns_and_its_policy_needs_no_plugin():
    with own_registry():
        config = CROSSQ.with_suffix(".yaml")
        cli("--plugin", CROSSQ, "train", config, "--out", "run", "--set=train.steps=1400")
    [result] = reacher.evaluate("run", episodes=200)
    assert (result.region, result.held >= 0.95) == ("0.3x0.3x0.3", True)
    assert reacher.export("run", "policy.onnx") < 1e-4
    assert "agent crossq from the plug-in crossq.py" in refused("train", "--from", "run")


# Every command.


def test_every_command_takes_a_plugins_task(obstacle_run):
    def command(*arguments):
        return cli("--plugin", OBSTACLE, *arguments).stdout

    run = shutil.copytree(obstacle_run, "runs/post")
    assert "touched post %" in command("eval", "--episodes", 5, "--out", "episodes.csv")
    assert {row["touched_post"] for row in read_csv("episodes.csv")} <= {"0", "1"}
    rows = json.loads(command("table", "--episodes", 2, "--no-scripted", "--json"))
    assert [row["paper"] for row in rows] == [None] * 15
    command("report", "--episodes", 2)
    assert "touched post %" in Path(run, "report.html").read_text()
    assert "# The post's radius in metres.\n  post_radius: 0.015" in command(
        "config", f"{run}/config.yaml"
    )
    text = command("train", "--from", run, "--out", "more", "--set=train.steps=80")
    assert f"reacher --plugin {OBSTACLE} " in text
    assert reacher.evaluate("more", episodes=20)[0].held >= 0.9


def test_play_shows_a_plugins_scene(obstacle_run, needs):
    needs(backend_works("osmesa") or backend_works("egl"), "libosmesa6")
    short = ("--episodes", 1, "--set=env.episode_steps=1", "--out", "post.gif")
    cli("--plugin", OBSTACLE, "play", obstacle_run, *short)
    red, green, blue = np.asarray(Image.open("post.gif").convert("RGB"), int).T
    assert np.count_nonzero((red > 2 * green) & (blue > green / 2)) > 100


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        ([OBSTACLE, CROSSQ], {"env.task": "obstacle", "agent.algorithm": "crossq"}),
        ([ORBIT], ORBITING | {"agent.demonstrations": 6}),
        ([ORBIT, CLIMBER], ORBITING | {"agent.algorithm": "climber"}),
    ],
    ids=["crossq", "orbit", "climber"],
)
@pytest.mark.filterwarnings("ignore::reacher.Notice")
def test_a_resumed_run_is_the_uninterrupted_one(files, settings):
    for file in files:
        reacher.load_plugin(file)
    reacher.train("smoke", out="whole", overrides=settings)
    reacher.train("smoke", out="parts", overrides=settings | {"train.steps": 114})
    early = weights("parts")
    reacher.train(out="parts", resume=True, overrides={"train.steps": 200})
    assert early != weights("parts") == weights("whole")


STUDY = """
configs: [config.yaml, scripted]
grid: {env.stride: [0.001, 0.03]}
seeds: 1
evaluate: {episodes: 4}
"""


@pytest.mark.parametrize("where", ["locally", "on dask"])
def test_a_sweep_takes_its_plugins_to_the_workers(where):
    settings = ORBITING | {"agent.algorithm": "climber", "train.steps": 120}
    Path("config.yaml").write_text(json.dumps(settings))
    Path("study.yaml").write_text(STUDY)
    for file in (ORBIT, CLIMBER):
        reacher.load_plugin(shutil.copy(file, "."))
        Path(file.name).unlink()  # As on another machine.
    if where == "locally":
        cli("sweep", "study.yaml", "--out", "out", "--workers", 1)
    else:
        from distributed import LocalCluster

        options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster:
            cli("sweep", "study.yaml", "--out", "out", "--scheduler", cluster.scheduler_address)
    rows = read_csv("out/results.csv")
    alone = reacher.train("config.yaml", out="alone", overrides={"env.stride": 0.03})
    [result] = reacher.evaluate(alone, episodes=4)
    cell = next(row for row in rows if row["seed"] and row["env.stride"] == "0.03")
    assert weights(Path("out", cell["run"])) == weights("alone")
    assert reacher.open_run(Path("out", cell["run"])).record.plugins == alone.record.plugins
    for metric in ("lowest_tip", "turned", "tracking_error"):
        assert float(cell[metric]) == pytest.approx(result.measures()[metric])
    crawling, striding = (float(row["held"]) for row in rows if not row["seed"])
    assert crawling < striding == 1
    if where == "locally":
        cli("report", "out")
        assert "lowest_tip" in Path("out/report.html").read_text()
        with own_registry():
            del parts._entries["task"]["orbit"]
            assert "task orbit from the plug-in orbit.py" in refused("report", "out")


def test_a_plugins_task_has_a_gymnasium_id():
    reacher.load_plugin(ORBIT)
    single, vector = (
        gymnasium.make("reacher/Orbit-v0"),
        gymnasium.make_vec("reacher/Orbit-v0", 2),
    )
    with pytest.warns(UserWarning, match="infinity"):
        check_env(single.unwrapped, skip_render_check=True)
    first = single.reset(seed=4)[0]["desired_goal"]
    vector.reset(seed=3)
    for step in range(1, 31):
        action = np.full(4, np.sin(step), np.float32)
        one, many = single.step(action), vector.step(np.tile(action, (2, 1)))
        moved = 0.05 * np.array([np.cos(0.05 * step) - 1, np.sin(0.05 * step), 0, 0])
        np.testing.assert_allclose(one[0]["desired_goal"], first + moved)
        for key, values in one[0].items():
            np.testing.assert_array_equal(many[0][key][1], values)
        assert one[3] == many[3][1] == (step == 30)


# Each kind of part.


def test_a_robot_and_a_control_bring_their_settings():
    reacher.load_plugin(ORBIT)
    world, _ = started(
        task="orbit", control="pointer", robot="moon", gravity=[0, 0, -3], stride=0.01
    )
    assert world.model.opt.gravity.tolist() == [0, 0, -3]
    hand = world.hand_position.copy()
    world.step(np.array([[1, 0, -0.5, 0]]))
    np.testing.assert_allclose(world.handle_position - hand, [[0.01, 0, -0.005]], atol=1e-12)


def test_a_tasks_settings_may_choose_its_control():
    reacher.load_plugin(ORBIT)
    env = reacher.load_config("reach", {"env.task": "orbit", "env.stride": 0.01}).env
    assert (env.control, env.stride) == ("pointer", 0.01)


def test_a_goal_that_moves_and_has_a_heading_is_learned():
    reacher.load_plugin(ORBIT)
    run = reacher.train(out="run", overrides=ORBITING | {"env.region": None, "train.steps": 2000})
    assert reacher.evaluate(run, episodes=50)[0].held >= 0.9

    def never_turning(seen):
        return np.clip(30 * (seen["desired_goal"] - seen["achieved_goal"]), -1, 1) * [1, 1, 1, 0]

    [result] = reacher.evaluate(never_turning, episodes=10, overrides=ORBITING)
    assert result.hit == 0
    assert result.measures()["final_error"] < 0.02
    cli("eval", "run", "--episodes", 5, "--out", "episodes.csv")
    assert all(1 <= float(row["heading"]) <= 2 for row in read_csv("episodes.csv"))


def test_an_agent_needs_no_sb3():
    settings = {"agent.algorithm": "climber", "agent.spread": 0.5, "train.steps": 400}
    cli("--plugin", CLIMBER, "train", "--out", "run", *sets(settings))
    run = reacher.open_run("run")
    assert (run.record.steps, run.record.updates) == (400, 2)
    policy, rows = run.policy(), np.random.default_rng(0).normal(size=(5, 16))
    expected = np.tanh(policy.inputs.features(rows) @ policy.tensors["matrix"])
    np.testing.assert_allclose(policy.act(rows, None)[0][:, :3], expected, atol=1e-6)
    assert run.progress()[-1]["largest_weight"] == pytest.approx(
        abs(policy.tensors["matrix"]).max(), 1e-3
    )
    child = reacher.train(parent=run, out="child", overrides={"agent.spread": 0})
    np.testing.assert_array_equal(child.policy().tensors["matrix"], policy.tensors["matrix"])


def test_one_declaration_puts_a_metric_in_every_output():
    command = ("--plugin", CLIMBER, "eval", "scripted", "--episodes", 6)
    text = cli(*command, "--out", "episodes.csv", "--trajectories", "steps.npz").stdout
    lowest = np.load("steps.npz")["gripper"][:, 1:, 2].min(axis=1)
    assert f"lowest tip, min m {lowest.min():.3f}" in " ".join(text.split())
    assert [float(row["lowest_tip"]) for row in read_csv("episodes.csv")] == pytest.approx(lowest)
    [summary] = json.loads(cli(*command, "--json").stdout)
    assert summary["lowest_tip"] == pytest.approx(lowest.min(), abs=1e-6)


# The ways in.


def run_cell(source, namespace, number):
    exec(compile(HEADER + source, f"<ipython-input-{number}>", "exec"), namespace)


def test_a_notebook_may_run_its_cell_again():
    namespace, wide = {"__name__": "__main__"}, {"env.task": "wide", "train.steps": 10}
    run_cell(WIDE, namespace, 1)
    run = reacher.train("smoke", out="run", overrides=wide)
    assert run.record.plugins["task wide"].name == "a notebook"
    run_cell(WIDE, namespace, 2)
    reacher.train(out="run", resume=True, overrides={"train.steps": 20})
    run_cell(WIDE.replace("SCALE = 10", "SCALE = 20"), namespace, 3)
    with pytest.raises(reacher.InputError, match="a notebook, with the task wide, has changed"):
        reacher.train(out="run", resume=True, overrides={"train.steps": 30})


def test_a_mended_cell_takes_effect():
    source = "@register\nclass Odd(Reach):\n name = 'odd'\n def asymmetry(self): return {!r}"
    namespace, odd = {"__name__": "__main__"}, {"env.task": "odd", "train.steps": 10}
    run_cell(source.format("its shape"), namespace, 1)
    with pytest.raises(reacher.InputError, match="its shape breaks"):
        reacher.train("smoke", overrides=odd)
    run_cell(source.format(None), namespace, 2)
    assert reacher.train("smoke", overrides=odd).finished


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("steps = 1", "steps = 2\nprint(steps)", True),
        ("@register", "# A remark.\n\n@register", True),
        ("SCALE = 10", "SCALE = 11", False),
        ("gain: float = 1.0", "gain: float = 2.0", False),
        ("gain * offset", "gain / offset", False),
        ('seen["gripper"]', 'seen["achieved_goal"]', False),
        ('name = "wide"', 'name = "wide"\n    mirror_axes = "x"', False),
    ],
)
def test_in_a_script_only_a_change_to_the_part_counts(old, new, same):
    def origin(source):
        runpy.run_path(plugin(source), run_name="__main__")
        return parts.origins([("task", "wide")])

    script = WIDE + "steps = 1"
    assert (origin(script) == origin(script.replace(old, new))) == same


def test_a_script_can_sweep_its_own_part_and_go_on_in_another_process():
    Path("study.yaml").write_text(
        "{configs: smoke, set: {env.task: wide}, evaluate: {episodes: 2}}"
    )
    calls = (
        "import reacher\nstudy = reacher.sweep('study.yaml', workers=1, overrides={{'seeds': {}}})"
    )
    script = plugin(WIDE + calls.format(1) + "\nassert not study.failures, study.failures")
    subprocess.run([sys.executable, script], check=True)
    runpy.run_path(plugin(WIDE), run_name="__main__")
    [cell] = Path("runs/study/cells").iterdir()
    assert reacher.train(out=cell, resume=True, overrides={"train.steps": 210}).finished


def test_a_module_may_be_imported_and_also_given_as_a_plugin(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setitem(sys.modules, "mine", None)
    del sys.modules["mine"]
    __import__(Path(plugin(WIDE)).stem)
    reacher.train("smoke", out="run", overrides={"env.task": "wide", "train.steps": 10})
    assert not cli("--plugin", "mine.py", "eval", "run", "--episodes", 1).stderr


def test_an_installed_package_needs_no_option():
    def command(*arguments):
        env = os.environ | {"PYTHONPATH": "site"}
        return subprocess.run([REACHER, *arguments], env=env, capture_output=True, text=True)

    Path("site/mine-1.dist-info").mkdir(parents=True)
    Path("site/mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("site/mine-1.dist-info/entry_points.txt").write_text("[reacher.plugins]\nposts = mine\n")
    plugin(WIDE, "site/mine.py")
    done = command("eval", "scripted", "--set=env.task=wide", "--episodes=2", "--json")
    assert json.loads(done.stdout)[0]["env"]["gain"] == 1
    plugin("1 / 0", "site/mine.py")
    broken = command("config", "reach")
    assert broken.returncode == 2
    assert "the installed plug-in posts: ZeroDivisionError" in broken.stderr
    assert broken.stderr.count("mine.py, line 3: 1 / 0") == 1


# Mistakes.

TASK = "@register\nclass Mine(Reach):\n    name = 'mine'\n    "
READING = TASK + "readings = (*Reach.readings, Reading('extra', 2, 'other', {}))  # Here"
MISTAKES = {
    "shape of a reading": (READING.format("lambda w: w.tip.position"), "reading extra must give"),
    "NaN in a reading": (READING.format("lambda w: w.fingers * np.nan"), "reading extra is NaN"),
    "exception in a reading": (READING.format("lambda w: w.nothing"), "AttributeError"),
    "unknown site": (READING.format("lambda w: w.site('post').position"), "no site post"),
    "shape of the features": (
        TASK + "def features(self, s): return s['gripper'][:, 0]  # Here",
        "features must give",
    ),
    "NaN in the features": (
        TASK + "def features(self, s): return np.log(-s['gripper'])  # Here",
        "NaN or infinite",
    ),
    "unknown reading": (
        TASK + "def features(self, s): return s['griper']  # Here",
        "did you mean gripper?",
    ),
    "untraceable features": (
        TASK + "def features(self, s): return np.sort(s.row)  # Here",
        "np.sort cannot be",
    ),
    "asymmetric features": (
        TASK + "def features(self, s): return s['gripper']  # Here",
        "not symmetric along z",
    ),
    "reward out of bounds": (
        TASK + "def reward(self, a, g, f): return 1 + 0 * a[:, 0]  # Here",
        "outside its reward_bounds",
    ),
    "NaN reward": (
        TASK + "def reward(self, a, g, f): return np.nan * a[:, 0]  # Here",
        "a reward of nan",
    ),
    "shape of the reward": (
        TASK + "def reward(self, a, g, f): return -1.0  # Here",
        "reward must give",
    ),
    "fact out of range": (
        TASK + "facts = (*Reach.facts, Fact('far', lambda w: 9 * w.distance() + 2))  # Here",
        "fact far is",
    ),
    "shape of a goal": (
        TASK + "def draw(self, rng): return Episode(rng, np.ones(2))  # Here",
        "a goal must be 3",
    ),
    "exception in a scene": (
        TASK + "def scene(self, spec): raise KeyError('oops')  # Here",
        "KeyError: 'oops'",
    ),
    "exception in a step": (
        TASK + "def command(self, w, a): 1 / (3 - w.steps)  # Here",
        "ZeroDivisionError",
    ),
    "shape of a metric": (
        TASK + "\nregister(Metric('size', 'm', lambda w: w.goals))  # Here",
        "metric size must give",
    ),
    "a task's metric named twice": (
        TASK + "metrics = (Metric('buried', '', lambda w: w.distance()),)  # Here",
        "name that is taken",
    ),
    "a metric named twice": (
        "register(Metric('a', '', len))\nregister(Metric('a', '', abs))  # Here",
        "name a is taken",
    ),
    "a built-in name": (
        "@register  # Here\nclass Mine(Reach): pass",
        "name reach is taken by Reach",
    ),
    "no name": ("@register  # Here\nclass Mine(Task): pass", "needs a lower-case name"),
    "an unfinished part": (
        "@register  # Here\nclass Mine(Task): name = 'mine'",
        "must define readings, achiever",
    ),
    "foreign settings": (
        "@register  # Here\nclass Mine(Reach):\n name = 'mine'\n class Settings: pass",
        "extend Task.Settings",
    ),
    "no part": ("register(len)  # Here", "register takes a subclass"),
    "syntax": ("class Mine(Reach)  # Here", "SyntaxError"),
    "import": ("import no_such_package  # Here", "ModuleNotFoundError"),
}


def only_message(source, *arguments):
    """The command makes no folder, and its one message names the line that is marked."""
    lines = Path(plugin(source)).read_text().splitlines()
    [line] = [number for number, text in enumerate(lines, 1) if text.endswith("# Here")]
    command = ["--plugin", "mine.py", *arguments, "--out", "out"]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code in (1, 2)
    assert not Path("out").exists()
    assert result.stderr.startswith("error: ")
    assert len(result.stderr.splitlines()) <= 2
    assert f"mine.py, line {line}:" in result.stderr
    return result.stderr


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_in_a_task_points_at_its_line_before_training(mistake):
    source, message = MISTAKES[mistake]
    assert message in only_message(source, "train", "smoke", "--set=env.task=mine")


@pytest.mark.parametrize("mistake", ["NaN in a reading", "asymmetric features"])
def test_a_sweep_meets_a_mistake_before_its_cells_do(mistake):
    source, message = MISTAKES[mistake]
    assert message in only_message(source, "sweep", "smoke", "--set=env.task=mine")


def test_a_mistake_in_a_metric_of_every_task_is_met_before_training():
    source = "register(Metric('size', 'm', lambda w: w.goals))  # Here"
    assert "metric size must give" in only_message(source, "train", "smoke")


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("learn(self, steps, pause): self.practice.go()", "AttributeError"),
        ("learn(self, steps, pause): pass", "must call self.practice.step"),
        (
            "learn(self, steps, pause): self.practice.step(np.zeros(7))",
            "actions must have shape (4, 3)",
        ),
        ("state(self): return {'rng': np.random.default_rng()}", "arrays and plain data"),
        ("actor(self): return lambda x: x[:, 0]", "one array of shape (N, values)"),
        ("actor(self): return lambda x: x", "gives 6 action values"),
        ("weights(self): return {'matrix': [1.0], 'kind': 'linear'}", "weights must be arrays"),
    ],
)
def test_a_mistake_in_an_agent_points_at_its_line_before_training(method, message):
    own = f"\n@register\nclass Mine(Climber):\n    name = 'mine'\n    def {method}  # Here"
    source = CLIMBER.read_text() + own
    assert message in only_message(source, "train", "--set=agent.algorithm=mine")


def test_a_mistake_outside_the_users_lines_names_the_part():
    plugin(TASK + "def draw(self, rng): return self.box.sample(rng)")
    message = refused("--plugin", "mine.py", "train", "--set=env.task=mine")
    assert "the task mine of mine.py failed" in message


def test_a_file_that_is_no_plugin_is_refused():
    assert "is not a .py file" in refused("--plugin", "absent.py", "runs")
    assert "registers nothing" in refused("--plugin", plugin(""), "runs")


# Runs remember their plug-ins, and never run them.


def test_a_missing_plugin_is_named_and_the_policy_needs_none(obstacle_run):
    run = shutil.copytree(obstacle_run, "runs/post")
    for command in (["eval"], ["table"], ["play"], ["report"], ["train", "--resume", "--out"]):
        assert "task obstacle from the plug-in obstacle.py" in refused(*command, run)
    assert "--plugin" in refused("train", OBSTACLE.with_suffix(".yaml"))
    [listed] = json.loads(cli("runs", "--json").stdout)
    assert (listed["status"], listed["task"], listed["plugins"]) == (
        "finished",
        "obstacle",
        ["obstacle.py"],
    )
    policy = reacher.load(run)
    cli("export", run, "--out", "post.onnx")
    session = onnxruntime.InferenceSession("post.onnx")

    reacher.load_plugin(OBSTACLE)
    seen = gymnasium.make_vec("reacher/Obstacle-v0", 8).reset(seed=0)[0]
    [actions] = session.run(None, {key: value.astype(np.float32) for key, value in seen.items()})
    np.testing.assert_allclose(actions, policy.predict(seen)[0], atol=1e-4)


def test_a_changed_plugin_is_named(obstacle_run):
    run, source = shutil.copytree(obstacle_run, "post"), OBSTACLE.read_text()
    command = ("--plugin", "obstacle.py", "eval", run, "--episodes", 1)
    Path("obstacle.py").write_text(source, newline="\r\n")
    assert not cli(*command).stderr
    Path("obstacle.py").write_text(source.replace("0.06", "0.07"))
    changed = "the plug-in obstacle.py, with the task obstacle, has changed"
    assert cli(*command).stderr.count(changed) == 1
    assert changed in refused("--plugin", "obstacle.py", "train", "--resume", "--out", run)
    Path("obstacle.py").write_text(source.replace("*Reach.readings,", "*Reach.readings[:3],"))
    assert "no longer has the readings" in refused(*command)


def test_a_config_or_a_run_folder_runs_no_code(obstacle_run, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    run = shutil.copytree(obstacle_run, "post")
    for name in ("obstacle.py", "post/obstacle.py"):
        Path(name).write_text("open('ran', 'w')")
    configs = ["env: {task: obstacle}", "env: {task: obstacle.py}", "env: {task: 'obstacle:Task'}"]
    configs += ["plugin: obstacle.py", "extends: obstacle.py", "seed: !!python/module:obstacle ''"]
    for text in configs:
        Path("config.yaml").write_text(text)
        refused("train", "config.yaml")
    refused("eval", run)
    reacher.load(run)
    assert not Path("ran").exists()


# Keys of other parts.


def test_a_key_that_the_chosen_parts_ignore_gets_a_notice():
    told = cli("--plugin", OBSTACLE, "config", "reach", "--set=env.post_radius=0.02").stderr
    assert told.startswith("note: env.post_radius has no effect with env.task reach")
    told = cli("config", "ppo", "--set=agent.her=false").stderr
    assert told == "note: agent.her has no effect with agent.algorithm ppo\n"
    with pytest.warns(reacher.Notice, match="env.post_radius has no effect"):
        gymnasium.make("reacher/Reach-v0", post_radius=0.02)
    assert not any(cli("config", name).stderr for name in reacher.shipped_configs())


@pytest.mark.parametrize(("config", "key"), [("ppo", "agent.tau"), ("reach", "env.post_radius")])
def test_a_grid_may_not_vary_an_ignored_key(config, key):
    Path("study.yaml").write_text(f"configs: {config}\ngrid: {{{key}: [0.01, 0.02]}}")
    message = refused("--plugin", OBSTACLE, "sweep", "study.yaml")
    assert f"{key} has no effect" in message
    assert "the grid may not vary it" in message


# Other people's policies.


def error_by_hand(act, goal):
    env = gymnasium.make("reacher/Reach-v0")
    seen = env.reset(options={"goal": goal})[0]
    for _ in range(50):
        seen = env.step(act(seen))[0]
    return np.linalg.norm(seen["achieved_goal"] - goal)


GOALS = [[1.3, 0.7, 0.5], [1.4, 0.9, 0.6]]


@pytest.mark.parametrize("normalised", [False, True])
def test_evaluate_takes_an_sb3_model(normalised):
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    env = DummyVecEnv([lambda: gymnasium.make("reacher/Reach-v0")])
    env = VecNormalize(env) if normalised else env
    model = PPO("MultiInputPolicy", env, n_steps=64, n_epochs=2, seed=0).learn(64)
    scaled = env.normalize_obs if normalised else dict
    expected = [
        error_by_hand(lambda seen: model.predict(scaled(seen), deterministic=True)[0], goal)
        for goal in GOALS
    ]
    [result] = reacher.evaluate(model, goals=GOALS)
    assert result.policy == "PPO"
    np.testing.assert_allclose(result.columns["final_error"], expected, atol=1e-5)


def test_evaluate_carries_the_state_of_any_predict():
    class Tiring:
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            assert deterministic
            assert episode_start.tolist() == [state is None] * len(episode_start)
            steps = 1 if state is None else state["steps"] + 1
            move = 20 * (observation["desired_goal"] - observation["achieved_goal"])
            return np.pad(move.clip(-1, 1), [(0, 0), (0, 1)]) * (steps <= 2), {"steps": steps}

    def by_hand(goal):
        strength = iter([1, 1] + [0] * 48)
        return error_by_hand(
            lambda seen: (
                np.append((20 * (goal - seen["achieved_goal"])).clip(-1, 1), 0) * next(strength)
            ),
            goal,
        )

    [result] = reacher.evaluate(Tiring(), goals=GOALS)
    np.testing.assert_allclose(result.columns["final_error"], [*map(by_hand, GOALS)], atol=1e-5)
    [early] = reacher.evaluate(Tiring(), goals=GOALS, until_hit=True)
    assert early.columns["steps_to_hit"].tolist() == result.columns["steps_to_hit"].tolist()
