"""The second process of SAC's updates changes no result, and outlives nothing."""

import os
import select
import signal

import psutil
import pytest
from support import spawn, wait_until

import reacher
from reacher.agents import partner, sac

pytestmark = pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="Linux only")
SETTINGS = {"train.steps": 900, "train.simulations": 3, "agent.average_updates": 9}


def partners(process=None):
    children = psutil.Process(process).children()
    return [child for child in children if partner.__name__ in child.cmdline()]


@pytest.fixture
def parts_taken(monkeypatch):
    """Any run gets a partner, and waits until that has taken its first offer."""
    monkeypatch.setattr(sac, "UPDATES_WORTH_A_PARTNER", 1)
    monkeypatch.setattr(sac.Pacer, "count", lambda *_: None)
    offer, take, own = partner.Partner.offer, partner.Partner._take, []

    def offer_and_wait(self, batches):
        offer(self, batches)
        if not own:
            wait_until(lambda: not select.select([self._offers], [], [], 0)[0], 30)
        own.append("step")

    monkeypatch.setattr(partner.Partner, "offer", offer_and_wait)
    monkeypatch.setattr(partner.Partner, "_take", lambda s, n: (own.append(n), take(s, n)))
    return own


def outcome(run):
    rows = [{k: v for k, v in row.items() if k != "seconds"} for row in run.progress()]
    return run.policy_bytes(), rows


@pytest.mark.parametrize("config", ["reach", "paper"])
def test_the_weights_and_curves_are_those_of_one_thread(config, parts_taken):
    settings = SETTINGS | {"agent.warmup_steps": 100, "train.keep_every": 400}
    alone = reacher.train(config, overrides=settings, threads=1)
    assert not parts_taken
    reacher.train(config, overrides=settings | {"train.steps": 600}, threads=2, out="run")
    whole_steps = [each for each in parts_taken if each != "step" and each < partner._CRITIC]
    assert len(whole_steps) < parts_taken.count("step"), "the partner made some of the updates"
    shared = reacher.train(out="run", resume=True, overrides=settings, threads=2)
    assert shared.policy_bytes() == alone.policy_bytes()
    assert shared.at(400).policy_bytes() == alone.at(400).policy_bytes()
    assert outcome(reacher.train(config, overrides=settings, threads=2)) == outcome(alone)
    assert not partners()


def test_a_partner_that_dies_costs_no_result(parts_taken):
    def kill(row):
        for each in partners() if row["steps"] == 402 else ():
            each.kill()

    run = reacher.train(overrides=SETTINGS, threads=2, on_row=kill)
    assert outcome(run) == outcome(reacher.train(overrides=SETTINGS, threads=1))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda n: n.name)
def test_it_ends_with_the_run_and_lets_a_signalled_job_save(number):
    process = spawn("train", "paper", "--out=run", "--threads=2", "--set=train.steps=1e6")
    wait_until(lambda: partners(process.pid))
    [other] = partners(process.pid)
    wait_until(lambda: other.cpu_times().user > 2.5)
    if number == signal.SIGTERM:  # As a scheduler signals every process of a job.
        other.send_signal(number)
    process.send_signal(number)
    errors = process.communicate()[1]
    assert number == signal.SIGKILL or "with a checkpoint" in errors
    wait_until(lambda: not other.is_running() or other.status() == psutil.STATUS_ZOMBIE)
