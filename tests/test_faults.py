"""Damaged runs, full disks, closed pipes and files that are in the way."""

import errno
import fcntl
import itertools
import json
import os
import resource
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import REACHER, cli, contents, read_csv, refused, spawn
from typer.testing import CliRunner

import reacher
from reacher.cli import app
from reacher.files import partial_name, write_csv
from reacher.runs.folder import FORMAT
from reacher.runs.writer import is_vacant, locked
from reacher.sim.scene import Moment
from reacher.sim.simulator import Simulator

FILES = ["run.json", "config.yaml", "policy.safetensors", "progress.csv"]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["missing", "cut", "edited"])
def test_a_damaged_file_is_named(own_run, name, damage):
    path = own_run / name
    content = path.read_bytes()
    path.unlink()
    if damage != "missing":
        edited = (
            content.replace(b"finished", b"done")
            if name == "run.json"
            else content.replace(b"0", b"1", 1)
        )
        path.write_bytes(content[: len(content) // 2] if damage == "cut" else edited)
    for command in (["eval"], ["table"], ["report"], ["play"], ["export", "--out", "p.onnx"]):
        assert name in refused(*command, own_run)


def test_a_run_that_went_through_windows_line_ends_still_opens(own_run):
    for path in (own_run / name for name in FILES if name != "policy.safetensors"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert reacher.evaluate(own_run, episodes=5)[0].held == 1


def test_a_newer_format_asks_for_an_upgrade_and_is_listed_as_unreadable(own_run):
    (own_run / "run.json").write_text(json.dumps({"format": FORMAT + 1}))
    assert "upgrade reacher" in refused("eval", own_run)
    assert "upgrade reacher" in refused("train", "--resume", "--out", own_run)
    Path("runs").mkdir()
    own_run.rename("runs/new")
    [listed] = json.loads(cli("runs", "--json").stdout)
    assert listed["status"] == "unreadable"


def test_a_run_holds_only_tensors_and_text(own_run):
    from safetensors.numpy import load_file

    stored = [path for path in own_run.iterdir() if path.stat().st_size]
    assert {path.name for path in stored} == {*FILES, "checkpoint.safetensors"}
    assert all(load_file(p) if p.suffix == ".safetensors" else p.read_text("ascii") for p in stored)


def test_a_full_disk_leaves_what_was_stored(own_run):
    def small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    before = contents(own_run)
    extend = ("train", "--resume", "--out", own_run, "--set", "train.steps=1200")
    process = spawn(*extend, preexec_fn=small_files_only)
    assert process.communicate()[1] == f"error: {own_run}/checkpoint.safetensors: File too large\n"
    assert process.returncode == 1
    assert contents(own_run) == before
    cli(*extend)
    assert reacher.open_run(own_run).record.steps == 1200


def test_a_folder_that_cannot_be_written_gives_one_message(monkeypatch):
    Path("file").touch()
    assert "not a writable folder" in refused("eval", "scripted", "--out", "file/rows.csv")
    assert cli("train", "--out", "file/run", code=1).stderr == "error: file/run: Not a directory\n"
    monkeypatch.setattr(os, "access", lambda *_: False)  # Permissions do not bind root.
    assert "not a writable folder" in refused("eval", "scripted", "--out", "rows.csv")


def test_a_closed_pipe_gives_one_message_and_keeps_the_files():
    reader, writer = os.pipe()
    os.close(reader)
    process = spawn("eval", "scripted", "--episodes", 2, "--out", "rows.csv", stdout=writer)
    assert process.communicate()[1] == "Wrote rows.csv\nerror: the output: Broken pipe\n"
    assert process.returncode == 1 and len(read_csv("rows.csv")) == 2


@pytest.mark.parametrize(
    "command",
    [
        "eval --episodes 1 --out mine.csv",
        "eval --episodes 1 --trajectories mine.npz",
        "table --episodes 1 --out mine.md",
        "export --out mine.onnx",
        "report --episodes 1 --out mine.html",
    ],
)
def test_a_users_file_is_replaced_only_with_force(reach_run, command):
    mine = Path(command.split()[-1])
    mine.write_text("mine")
    assert "--force" in refused(*command.split(), reach_run.path)
    assert mine.read_text() == "mine"
    cli(*command.split(), reach_run.path, "--force")
    assert len(mine.read_bytes()) > 100


@pytest.mark.parametrize(
    "command",
    [
        "eval --episodes 1 --out mine.csv",
        "eval --episodes 1 --trajectories mine.npz",
        "table --episodes 1 --out mine.md",
        "export --out mine.onnx",
        "report --episodes 1 --out mine.html",
        "play --episodes 1 --set env.episode_steps=2 --out mine.gif",
    ],
)
def test_a_file_that_appears_during_the_work_is_kept_and_so_is_the_work(
    reach_run, command, monkeypatch
):
    mine, step = Path(command.split()[-1]), Simulator.step
    picture = SimpleNamespace(
        render=lambda *_: np.eye(64, dtype=np.uint8),
        close=lambda: None,
        scene=SimpleNamespace(moment=lambda: Moment(*np.zeros((4, 1)))),
    )
    monkeypatch.setattr("reacher.sim.scene.Camera", lambda *_: picture)
    monkeypatch.setattr(Simulator, "step", lambda *given: mine.write_text("mine") and step(*given))
    result = CliRunner().invoke(app, [*command.split(), str(reach_run.path)])
    ours = mine.with_stem("mine-2")
    assert mine.read_text() == "mine" and len(ours.read_bytes()) > 100
    assert f"{ours} instead, to keep" in result.stderr


@pytest.mark.parametrize("name", [".thesis.partial/chapter.tex", "notes.partial"])
def test_a_users_partial_file_is_neither_deleted_nor_overlooked(name, own_run):
    for folder in (Path("out"), own_run):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    assert "never overwritten" in refused("train", "smoke", "--out", "out")
    leftover = partial_name(own_run / "run.json")
    leftover.touch()
    reacher.train(out=own_run, resume=True)
    assert (own_run / name).read_text() == "mine" and not leftover.exists()


def test_a_config_that_appears_before_a_folder_is_claimed_is_not_taken_for_a_leftover():
    with locked(Path("out")):
        Path("out/config.yaml").write_text("seed: 3  # mine\n")
        assert not is_vacant(Path("out"))
        Path("out/config.yaml").write_text(reacher.config_yaml(reacher.load_config("smoke")))
        assert is_vacant(Path("out"))


@pytest.fixture
def quick_report(own_run, monkeypatch):
    """Writes a report of one table, which differs each time."""
    from reacher.reports import sections
    from reacher.reports.grid import Grid

    numbers = itertools.count()

    def one_table(*_):
        return [sections.Section("table", "", "", Grid(["n"], [[f"number {next(numbers)}"]]))]

    monkeypatch.setattr("reacher.sharing.report._measure", lambda *_: None)
    monkeypatch.setattr(sections, "run_sections", one_table)
    return lambda *options, **checks: cli("report", own_run, "--out", "r.html", *options, **checks)


@pytest.mark.parametrize("name", ["r.html", "r-files/table.tex"])
def test_a_report_replaces_an_earlier_one_unless_it_was_edited(quick_report, name):
    quick_report()
    Path("r-files/notes.txt").write_text("mine")
    quick_report()
    assert "number 1" in Path(name).read_text()
    Path(name).write_text(Path(name).read_text() + "My remark.")
    before = contents(".")
    assert f"{name} exists" in quick_report(code=2).stderr
    assert contents(".") == before
    quick_report("--force")
    assert "number 2" in Path(name).read_text()
    assert Path("r-files/notes.txt").read_text() == "mine"


def test_an_attachment_edited_during_a_report_is_kept(quick_report, monkeypatch):
    from reacher.reports import sections

    quick_report()
    make, mine = sections.run_sections, Path("r-files/table.md")
    monkeypatch.setattr(sections, "run_sections", lambda *_: mine.write_text("mine") and make())
    assert "wrote r-2.html instead" in quick_report(code=1).stderr
    assert mine.read_text() == "mine" and "number 1" in Path("r-2-files/table.md").read_text()


@pytest.mark.filterwarnings("error:flock not supported")
def test_without_flock_a_stale_lock_names_its_remedy(own_run, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    (own_run / ".lock").write_text("4321\nanother-node\n")
    resume = ("train", "--resume", "--out", own_run)
    assert f"delete {own_run / '.lock'}" in refused(*resume)
    (own_run / ".lock").unlink()
    cli(*resume)


@pytest.mark.parametrize("program", [[REACHER], [sys.executable, "-m", "reacher"]])
@pytest.mark.parametrize("module", ["reacher.gymnasium_ids", "typer"])
def test_ctrl_c_during_start_up_gives_no_traceback(program, module):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(
        "import signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "sys.addaudithook(lambda event, details: event == 'import'"
        f" and details[0] == {module!r} and signal.raise_signal(signal.SIGINT))\n"
    )
    paths = os.pathsep.join(filter(None, ["site", os.environ.get("PYTHONPATH")]))
    result = subprocess.run(
        [*program, "runs"], capture_output=True, text=True, env=os.environ | {"PYTHONPATH": paths}
    )
    assert (result.returncode, result.stderr) == (130, "stopped\n")


def test_ctrl_c_that_a_compiled_import_turns_into_an_error_is_still_a_stop(monkeypatch):
    def failing_import():
        inner = ImportError("initialization failed")
        inner.__cause__ = KeyboardInterrupt()
        raise ImportError("initialization failed") from inner

    monkeypatch.setattr("reacher.runs.list_runs", failing_import)
    assert cli("runs", code=130).stderr == "stopped\n"


def test_importing_the_library_leaves_signals_and_hooks_alone():
    script = (
        "import signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "hook = sys.excepthook\n"
        "del sys.argv[1:]\n"
        "import gymnasium, reacher\n"
        "assert signal.getsignal(signal.SIGINT) is signal.default_int_handler\n"
        "assert sys.excepthook is hook and 'reacher/Reach-v0' in gymnasium.registry\n"
    )
    subprocess.run([sys.executable, "-c", script, "--env", "reacher"], check=True)


def test_text_in_a_csv_is_never_a_formula():
    write_csv(Path("t.csv"), [{"name": "=1+1", "@x": -1.5}])
    assert read_csv("t.csv") == [{"name": "'=1+1", "'@x": "-1.5"}]


@pytest.mark.parametrize(
    "arguments", ["--help", "train --set x=1", "eval nowhere", "sweep why --dry-run"]
)
def test_help_and_refusals_wait_for_no_heavy_import(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "reacher", *arguments.split()]
    log = subprocess.run(command, capture_output=True, text=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "typer" in imported and not imported & {"torch", "mujoco", "scipy", "matplotlib"}
