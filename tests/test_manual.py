"""The README's commands and examples, the generated docs, the wheel and the import order."""

import ast
import json
import os
import re
import shlex
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest
import stock
from support import BIN, ROOT, cli

import reacher
from reacher import parts
from reacher.gymnasium_ids import BUILT_IN
from reacher.sim.streams import Purpose, Stream
from reacher.sim.task import make_task

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Each may import only from its own line and those below.
IMPORT_ORDER = [
    {"__init__", "__main__"},
    {"cli"},
    {"sharing"},
    {"reports"},
    {"comparing", "tuning"},
    {"study"},
    {"training", "importing", "envs"},
    {"paper"},
    {"evaluation"},
    {"runs"},
    {"classics"},
    {"extend"},
    {"agents", "tasks", "robots"},
    {"policy"},
    {"sim"},
    {"config"},
    {"parts"},
    {"fingerprints", "gymnasium_ids", "region", "files", "threads"},
    {"errors"},
]
LEVELS = {part: number for number, line in enumerate(IMPORT_ORDER) for part in line}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def after_the_readme(tmp_path_factory):
    """A folder in which every command of the README has run, and what each printed."""
    folder, printed = tmp_path_factory.mktemp("readme"), {}
    (folder / ".venv").symlink_to(BIN.parent)
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        (folder / name).symlink_to(ROOT / name)
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "MAKEFLAGS": "", "DISPLAY": ""}
    for line in "".join(blocks(ROOT / "README.md", "sh")).splitlines():
        command = shlex.join(shlex.split(line, comments=True))
        # We are inside `make test`, and the wheel's test covers the installation.
        if command not in ("", "make test", "pip install '.[tune]'"):
            command = command.replace("make ", "make --old-file=install ")
            done = subprocess.run(
                command, shell=True, cwd=folder, env=env, capture_output=True, text=True
            )
            assert done.returncode == 0, f"{command}\n{done.stderr}"
            printed[command] = done.stdout
    return folder, printed


def test_the_demo_prints_the_table(after_the_readme):
    demo = after_the_readme[1]["make --old-file=install demo"]
    assert re.search(r"10 +0.6x1.1x0.6 +1,000 +(100.00|99.9\d) +71.00", demo)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda p: p.name
)
def test_python_examples_run(page, after_the_readme, monkeypatch):
    monkeypatch.chdir(after_the_readme[0])
    runnable = "\n".join(code for code in blocks(page, "python") if "# Needs a cluster" not in code)
    done = subprocess.run([sys.executable, "-c", runnable], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("task", ["reach", "handover"])
def test_an_exported_policy_scores_the_same_in_the_stock_environment(
    task, after_the_readme, reach_run
):
    run = reach_run if task == "reach" else reacher.open_run(after_the_readme[0] / "runs/pick")
    cli("export", run.path, "--out", "policy.onnx")
    [ours] = reacher.evaluate(run, "stock", episodes=100)
    episodes = Stream(Purpose.TESTING, 0).episodes(make_task(ours.trial.task.env), range(100))
    starts = [e.goal for e in episodes], [e.placed.get("object") for e in episodes]
    held = stock.in_stock_python(stock.score_onnx, task, "policy.onnx", *starts)
    assert ours.held >= 0.97 and held == pytest.approx(ours.held, abs=0.0101)


def test_yaml_examples_are_valid():
    examples = [text for page in PAGES for text in blocks(page, "yaml")]
    assert len(examples) >= 2
    for text in examples:
        Path("example.yaml").write_text(text)
        plan = reacher.plan_search if "ranges:" in text else reacher.plan_study
        (plan if "seeds:" in text else reacher.load_config)("example.yaml")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_links_lead_somewhere():
    for page in (*PAGES, ROOT / "CHANGELOG.md"):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {name}#{anchor}"


def test_the_settings_page_is_what_the_schema_gives():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts/config_reference.py"])
    assert generated == (ROOT / "docs/settings.md").read_bytes()


def test_the_wheel_works_alone():
    def python(*arguments):
        env = os.environ | {"PYTHONPATH": "site"}
        return subprocess.check_output([sys.executable, *map(str, arguments)], env=env, text=True)

    python("-m", "build", "--wheel", "--no-isolation", "--outdir", ".", ROOT)
    python(
        "-m", "pip", "install", "--no-deps", "--no-index", "--target", "site", *Path().glob("*.whl")
    )
    shipped = python("-c", "import reacher.config.documents as d; print(d.SHIPPED)")
    assert Path(shipped.strip()).resolve() == Path("site/reacher/configs").resolve()
    python("site/bin/reacher", "train")
    scores = python("site/bin/reacher", "eval", "--region=0.6x1.1x0.6", "--episodes=50", "--json")
    assert json.loads(scores)[0]["held"] >= 0.98
    assert "2 cells" in python("site/bin/reacher", "sweep", "smoke", "--dry-run")
    assert Path("site/reacher/reports/page.html.j2").exists()


def imported_parts(source, package):
    """The parts of reacher that a module imports, in any form."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = ""
            if isinstance(node, ast.ImportFrom):
                origin = resolve_name("." * node.level + (node.module or ""), package) + "."
            for alias in node.names:
                top, *rest = (origin + alias.name).split(".")
                if top == "reacher":
                    yield rest[0] if rest and rest[0] in LEVELS else "__init__"


@pytest.mark.parametrize(
    "line",
    [
        "import reacher.cli",
        "import os, reacher.cli.x as y",
        "from reacher import cli",
        "from .. import cli",
    ],
)
def test_every_form_of_import_is_seen(line):
    assert list(imported_parts(line, "reacher.sim")) == ["cli"]


def test_imports_point_down_the_list():
    for path in (ROOT / "reacher").rglob("*.py"):
        own = path.relative_to(ROOT / "reacher").parts[0].removesuffix(".py")
        package = ".".join(path.relative_to(ROOT).parts[:-1])
        for part in imported_parts(path.read_text("utf-8"), package):
            calls_the_public_api = (own, part) == ("cli", "__init__")
            assert LEVELS[part] >= LEVELS[own] or calls_the_public_api, f"{path}: {part}"


def test_reports_only_draw():
    for path in (ROOT / "reacher/reports").rglob("*.py"):
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        names = {getattr(n, field, None) for n in nodes for field in ("id", "attr", "name")}
        assert not names & {"Simulator", "evaluate", "run_episodes", "run_trials", "play_out"}, path


def test_the_simulator_names_no_part_of_the_fetch():
    names = "|".join(["fetch", "robot0", "table0", "object0", *parts.find("robot", "fetch").joints])
    for path in (ROOT / "reacher/sim").rglob("*.py"):
        assert not re.findall(names, path.read_text("utf-8"), re.IGNORECASE), path


def test_the_ids_that_an_import_registers_are_the_built_in_tasks():
    own = {n: task for n, task in parts.named("task").items() if not parts.origins([("task", n)])}
    assert {name: task.Settings().episode_steps for name, task in own.items()} == BUILT_IN
