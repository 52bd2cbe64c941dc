"""Sweeps that are stopped, killed or crash, locally and on a Dask cluster on the loopback."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import psutil
import pytest
from studies import STUDY, TINY, untimed, write
from support import BIN, cli, contents, read_csv, refused, spawn, wait_until

import reacher

ENDLESS = "configs: smoke\nseeds: 4\nset: {train.steps: 1e8, train.checkpoint_seconds: 0}"


def finished_cells():
    return list(Path("out").glob("cells/*/cell.json"))


def in_training(folder="tmp"):
    return list(Path(folder).glob("reacher-*/cell/checkpoint.safetensors"))


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def cell_processes(process):
    return [p for p in descendants(process) if "resource_tracker" not in " ".join(p.cmdline())]


def ended(processes):
    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return not any(map(is_alive, processes))


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """The results of STUDY when nothing goes wrong."""
    folder = tmp_path_factory.mktemp("expected")
    (folder / "study.yaml").write_text(STUDY)
    return untimed(reacher.sweep(folder / "study.yaml", out=folder / "out", workers=2).path)


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def sweep(stack):
    """Starts a sweep into `out`, in a process group of its own, as a shell does."""

    def start(text, *arguments):
        Path("tmp").mkdir(exist_ok=True)
        env = os.environ | {"TMPDIR": str(Path("tmp").resolve())}
        process = spawn("sweep", write(text), "--out=out", *arguments, env=env, process_group=0)
        stack.callback(process.kill)
        return process

    return start


def test_a_killed_sweep_loses_no_cell_and_repeats_none(sweep, expected):
    process = sweep(STUDY, "--workers=1")
    wait_until(lambda: cell_processes(process))
    wait_until(finished_cells)
    first = cell_processes(process)
    wait_until(lambda: len(finished_cells()) >= 2)
    assert len(first) == 1 and cell_processes(process) == first  # So torch is imported once.
    children = descendants(process)
    assert not any(p.net_connections() for p in (psutil.Process(process.pid), *children))
    process.kill()
    process.wait()
    wait_until(lambda: ended(children))
    kept = contents("out/cells")
    assert "pending" in {row["status"] for row in reacher.open_study("out").results}
    cli("sweep", "study.yaml", "--out", "out")
    assert contents("out/cells").items() > kept.items()  # run.json holds the time.
    assert untimed("out") == expected

    again = ("sweep", "study.yaml", "--out", "out")
    assert "train.steps was 1000" in refused(*again, "--set=train.steps=5")


def test_training_ends_with_a_killed_sweep(sweep):
    process = sweep(ENDLESS, "--workers=1")
    wait_until(in_training)
    children = descendants(process)
    process.kill()
    wait_until(lambda: ended(children))
    assert not list(Path("tmp").glob("reacher-*"))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda n: n.name)
def test_a_process_that_dies_fails_only_its_cell(sweep, number):
    variants = "[{name: a, set: {train.steps: 1e8, train.checkpoint_seconds: 0}}, {name: b}]"
    process = sweep(f"{TINY}\nvariants: {variants}", "--workers=1")
    wait_until(in_training)
    cell_processes(process)[0].send_signal(number)
    errors = process.communicate()[1]
    assert process.returncode == 1 and "Traceback" not in errors
    died, other = untimed("out")
    assert (died["status"], other["status"]) == ("failed", "finished")
    assert number.name in died["error"] and not list(Path("tmp").glob("reacher-*"))


@pytest.mark.parametrize("moment", ["starting", "training"])
def test_repeated_ctrl_c_stops_every_worker(sweep, moment):
    process = sweep(ENDLESS, "--workers=2")
    watched = in_training if moment == "training" else lambda: cell_processes(process)
    wait_until(lambda: len(watched()) == 2)
    children = descendants(process)

    def interrupted():
        os.killpg(process.pid, signal.SIGINT)
        return process.poll() is not None

    wait_until(interrupted)
    wait_until(lambda: ended(children))
    errors = process.stderr.read()
    assert process.returncode == 130 and "Traceback" not in errors and "Warning" not in errors
    assert {row["status"] for row in untimed("out")} == {"pending"}
    assert not list(Path("tmp").glob("reacher-*"))


def test_a_failed_test_keeps_the_trained_run(sweep):
    process = sweep(TINY, "--workers=1", "--set=evaluate.episodes=1e6")
    wait_until(lambda: list(Path("tmp").glob("reacher-*/cell/policy.safetensors")))
    [child] = cell_processes(process)
    busy = child.cpu_times().user
    wait_until(lambda: child.cpu_times().user > busy + 1)  # Only its test can take that long.
    child.kill()
    assert process.wait() == 1 and "its test failed" in untimed("out")[0]["error"]
    run = contents("out/cells/smoke-seed0")
    again = ("sweep", "study.yaml", "--out", "out")
    assert "agent.gamma was" in refused(*again, "--set=agent.gamma=0.5")
    cli(*again)
    assert run and contents("out/cells/smoke-seed0").items() > run.items()
    [result] = reacher.evaluate("out/cells/smoke-seed0", "stock", episodes=5)
    assert float(untimed("out")[0]["final_error"]) == result.summary()["final_error"]


def test_a_script_needs_no_main_guard_and_its_workers_stay_quiet():
    write(TINY.replace("smoke", "[scripted, smoke]").replace("seeds: 1", "seeds: 2"))
    script = "import reacher; print(reacher.sweep('study.yaml', workers=1).failures)"
    Path("script.py").write_text(script)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("{}\n", "")


class Cluster:
    """A scheduler and workers on 127.0.0.1, each in a folder of its own."""

    def __init__(self, stack, installed="ours"):
        self._stack = stack
        arguments = ("scheduler", "--port=0", "--scheduler-file=address.json")
        self.scheduler = self._start("scheduler", installed, *arguments)
        file = Path("scheduler/address.json")
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.option = f"--scheduler={self.address}"

    def worker(self, name, *options, installed="ours"):
        process = self._start(name, installed, "worker", self.address, *options)
        wait_until(lambda: "Registered to" in Path(name, "log").read_text())
        return process

    def _start(self, name, installed, *arguments):
        Path(name).mkdir()
        folder = Path(name).resolve()
        python, env = [sys.executable], os.environ | {"TMPDIR": str(folder)}
        if installed != "ours":
            python.append("-S")
            env["PYTHONPATH"] = str(site_with(installed, folder / "site"))
        # Even with no dashboard, each serves a health page; keep that on the loopback too.
        loopback = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        with (folder / "log").open("w") as log:
            command = [*python, BIN / "dask", *arguments, *loopback]
            process = subprocess.Popen(command, cwd=folder, env=env, stderr=log, process_group=0)
        self._stack.callback(stop_group, process)
        return process


def stop_group(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def site_with(version, site):
    """Our packages, but with no reacher, or with the record of another version."""
    site.mkdir()
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if "reacher" not in package.name:
            (site / package.name).symlink_to(package)
    if version:
        record = site / f"reacher-{version}.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Name: reacher\nVersion: {version}\n")
    return site


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda n: n.name)
def test_dask_survives_a_lost_worker_and_gives_the_local_results(stack, sweep, expected, number):
    cluster = Cluster(stack)
    doomed = cluster.worker("a", "--nthreads=1", "--no-nanny")
    cluster.worker("b", "--nthreads=2")
    process = sweep(STUDY, cluster.option)
    wait_until(lambda: list(Path("a").glob("reacher-*/cell/run.json")))
    children = descendants(doomed)
    doomed.send_signal(number)
    assert len(finished_cells()) < 6
    assert process.wait(240) == 0, process.stderr.read()
    assert untimed("out") == expected
    wait_until(lambda: ended(children))


def test_a_search_runs_on_a_cluster(stack):
    cluster = Cluster(stack)
    cluster.worker("a", "--nthreads=2", "--no-nanny")
    assert "best (trial" in cli("tune", "smoke", cluster.option).stdout
    assert len(read_csv("runs/smoke-search/trials.csv")) == 4


def test_a_sweep_says_that_it_waits_for_workers_and_takes_its_jobs_with_it(stack, sweep):
    cluster = Cluster(stack)
    process = sweep(ENDLESS, cluster.option)
    assert "has no worker" in process.stderr.readline()
    worker = cluster.worker("a", "--nthreads=1", "--no-nanny")
    wait_until(lambda: in_training("a"))
    children = cell_processes(worker)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130 and "Traceback" not in process.stderr.read()
    wait_until(lambda: ended(children))
    cli("sweep", write(TINY), "--out", "next", cluster.option)


@pytest.mark.parametrize(("installed", "has"), [(None, "no reacher"), ("0.0.1", "reacher 0.0.1")])
def test_a_worker_without_this_reacher_is_refused(stack, sweep, installed, has):
    cluster = Cluster(stack)
    early = sweep(TINY, cluster.option)
    wait_until(Path("out/results.csv").exists)
    cluster.worker("a", "--nthreads=1", "--no-nanny", installed=installed)
    assert early.wait(120) == 2 and f"has {has};" in early.stderr.read()
    assert untimed("out")[0]["status"] == "pending"

    errors = cli("sweep", "study.yaml", "--out", "next", cluster.option, code=2).stderr
    assert "Dask worker tcp://127.0.0.1" in errors and not Path("next").exists()


def test_a_scheduler_without_reacher_is_refused(stack, sweep):
    cluster = Cluster(stack, installed=None)
    process = sweep(TINY, cluster.option)
    assert process.wait(120) == 2
    assert f"scheduler {cluster.address} has no reacher" in process.stderr.read()


def test_a_lost_scheduler_ends_the_sweep_with_a_message(stack, sweep):
    cluster = Cluster(stack)
    process = sweep(TINY, cluster.option)
    assert "has no worker" in process.stderr.readline()
    cluster.scheduler.kill()
    assert process.wait(120) == 1
    errors = process.stderr.read()
    assert "lost the Dask scheduler" in errors and "Traceback" not in errors
