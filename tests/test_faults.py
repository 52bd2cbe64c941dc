"""Damaged runs, full disks, closed pipes and files that are in the way."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from support import cli, contents, read_csv, refused, spawn

import reacher
from reacher.files import write_csv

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
    (own_run / "run.json").write_text(json.dumps({"format": 2}))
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
