"""One stretch of training: an agent's `learn`, with logging and checkpoints where it pauses."""

import contextlib
import copy
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from reacher import parts
from reacher.agents.agent import Agent, Setup
from reacher.agents.practice import Practice
from reacher.config import Config
from reacher.config.keys import flatten
from reacher.errors import InputError, Interrupted, ReacherError, located
from reacher.evaluation.episodes import Trial
from reacher.policy import Inputs, Policy
from reacher.runs import Run
from reacher.runs.checkpoint import load_checkpoint, save_checkpoint
from reacher.runs.folder import CHECKPOINT
from reacher.runs.writer import RunWriter
from reacher.sim.task import make_task
from reacher.training.progress import Curve, Watchers
from reacher.training.stopping import Stop

CHECKPOINT_SHARE = 0.02
"""Checkpoints are spaced out so that they take at most this share of the time."""
REPORT_SECONDS = 0.25
DIVERGED = "training went NaN; try a lower agent.learning_rate"


@dataclass
class Oversight:
    """How the caller watches and stops training."""

    watchers: Watchers
    stop: Stop
    monitors: list[Trial]


class _Enough(Exception):
    """The caller has ended the run."""


class Session:
    """Builds the agent, fresh, from a parent's policy or from a checkpoint. Writes nothing yet."""

    def __init__(
        self,
        config: Config,
        threads: int = 1,
        parent: Policy | None = None,
        checkpoint: dict[str, Any] | None = None,
        fine_tuning: bool = False,
    ) -> None:
        self.config, self._threads, self._checkpoint = config, threads, checkpoint
        task, settings = make_task(config.env), config.agent
        kind: type[Agent] = parts.find("agent", settings.algorithm)
        skip = settings.skip_blocked_fingers and not task.moves_fingers
        actions = task.control.size if skip else task.action_size
        if checkpoint:
            inputs = Inputs.from_arrays(checkpoint["inputs"])
        elif parent:
            inputs = parent.inputs
        else:
            inputs = Inputs.of(task, settings.features, settings.history or 0, actions)
        spare_threads = max(0, threads - config.train.learner_threads)
        overlap = spare_threads > 0 and kind.learns_beside_physics
        self.practice = Practice(
            task,
            inputs,
            action_size=actions,
            count=config.train.simulations,
            seed=config.seed,
            demonstrations=kind.demonstrations(settings),
            threads=spare_threads if overlap else threads,
            own_thread=overlap,
        )
        setup = Setup(
            config.seed, config.train.device, fine_tuning or parent is not None, spare_threads
        )
        self.agent = kind(settings, self.practice, setup)
        if parent:
            self._start_from(parent)
        if checkpoint:
            self.practice.restore(checkpoint["practice"])
            self.agent.restore(checkpoint["agent"])

    def _start_from(self, parent: Policy) -> None:
        own, given = (
            {k: a.shape for k, a in w.items()} for w in (self.agent.weights(), parent.tensors)
        )
        if own == given:
            self.agent.load_weights(parent.tensors)
            features = np.random.default_rng(0).uniform(-1, 1, (8, self.practice.feature_size))
            if np.allclose(self.policy().actor(features), parent.actor(features), atol=1e-6):
                return
        raise InputError(
            "--from needs networks that the config can describe: SB3's default activation "
            "and number of critics, and agent.hidden for both actor and critics"
        )

    def policy(self) -> Policy:
        weights, practice = self._sound_weights(), self.practice
        return Policy.of(practice.inputs, self.agent.actor(), practice.task.action_size, weights)

    def rehearse(self) -> None:
        """Use all of the agent once, so that a mistake in it does not end a long run."""
        agent = self.agent
        with agent.thread_limit(1), tempfile.TemporaryDirectory(prefix="reacher-") as folder:
            agent.learn(1, lambda: None)
            if not self.practice.steps:
                raise InputError(f"{located(agent.learn)}learn must call self.practice.step")
            if not all(isinstance(each, np.ndarray) for each in agent.weights().values()):
                raise InputError(f"{located(agent.weights)}weights must be arrays, by name")
            state = agent.state()
            try:
                save_checkpoint(Path(folder, CHECKPOINT), state)
            except TypeError as error:
                raise InputError(
                    f"{located(agent.state)}state must be arrays and plain data: {error}"
                ) from None
            agent.restore(load_checkpoint(Path(folder, CHECKPOINT)))
            agent.figures()
            self.policy().to_bytes()

    def run(self, writer: RunWriter, oversight: Oversight) -> Run:
        self._writer, self._oversight = writer, oversight
        self._curve = Curve(self.config, writer.path, oversight.monitors, self._threads)
        if self._checkpoint:
            self._curve.restore(self._checkpoint["curve"])
            self._checkpoint = None
        self._saved_at = time.monotonic()
        self._next_save = self._saved_at + self.config.train.checkpoint_seconds
        self._report()
        self._ended_early = False
        try:
            try:
                self._learning(lambda: self.agent.learn(self.config.train.steps, self._pause))
            except _Enough:
                # So that its config.yaml repeats it.
                self.config, self._ended_early = self.config.with_steps(self.practice.steps), True
                writer.begin(self.config)
            return self._finish()
        finally:
            self._curve.close()
            self.practice.close()

    def _learning(self, work: Callable[[], None]) -> None:
        try:
            work()
        except (ValueError, ReacherError):
            self._sound_weights()  # NaN weights surface in torch's checks, or as NaN actions.
            raise
        finally:
            self._oversight.stop.hold()

    def _finish(self) -> Run:
        # Saved before the last updates, which a longer run would make during its next step.
        self._save()
        self._oversight.stop.allow()
        self._learning(self.agent.finish)
        self._log()
        run = self._writer.finish(
            self.policy(),
            self._curve.rows,
            steps=self.practice.steps,
            seconds=self._curve.seconds,
            updates=self.agent.updates,
        )
        if not self._ended_early:
            self._pass_on_row()
        return run

    def _pause(self) -> None:
        stop, every = self._oversight.stop, self.config.train.log_every
        stop.hold()
        steps, logged = self.practice.steps, self._curve.logged_steps
        if steps // every > logged // every:
            with contextlib.suppress(Interrupted):  # The row is made after the resume.
                self._log()
        if steps < self.config.train.steps:  # Or else `_finish` is next.
            self._keep_if_due()
            if self._curve.logged_steps != logged and self._pass_on_row():
                raise _Enough
        if time.monotonic() >= self._next_report:
            self._report()
        if stop.requested or time.monotonic() >= self._next_save:
            self._save()
        stop.allow(unsaved_seconds=time.monotonic() - self._saved_at)

    def _pass_on_row(self) -> bool:
        """Whether the caller asks for the end. What a logger happens to return does not."""
        on_row = self._oversight.watchers.on_row
        with self._curve.clock_stopped():
            answer = on_row and on_row(dict(self._curve.rows[-1]))
        return answer is True or answer is np.True_

    def _keep_if_due(self) -> None:
        every, steps, writer = self.config.train.keep_every, self.practice.steps, self._writer
        if not every:
            return
        last = max((kept for kept in writer.record.snapshots if kept <= steps), default=0)
        if (due := (last // every + 1) * every) <= steps:
            seconds = self._curve.seconds
            with self._curve.clock_stopped(), self._as_if_finished():
                writer.write_progress(self._curve.rows)
                writer.keep(self.policy(), steps, due, seconds, self.agent.updates)

    @contextlib.contextmanager
    def _as_if_finished(self) -> Iterator[None]:
        """A snapshot is what a run of its length delivers, and leaves no mark on this one."""
        if type(self.agent).finish is Agent.finish:
            yield
            return
        state = copy.deepcopy(self.agent.state())
        self.agent.finish()
        yield
        self.agent.restore(state)

    def _sound_weights(self) -> dict[str, np.ndarray]:
        weights = self.agent.weights()
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise ReacherError(DIVERGED)
        return weights

    def _log(self) -> None:
        figures = self.agent.figures()
        if not np.isfinite([v for name, v in figures.items() if name.endswith("loss")]).all():
            raise ReacherError(DIVERGED)
        self._sound_weights()
        self._curve.log(self.practice, figures, self.policy, self._oversight.stop.check)
        self.agent.forget_figures()
        self._report()

    def _report(self) -> None:
        steps, self._next_report = self.practice.steps, time.monotonic() + REPORT_SECONDS
        if report := self._oversight.watchers.on_progress:
            report(steps, max(steps, self.config.train.steps), self._curve.success_rate)

    def _save(self) -> None:
        started = time.monotonic()
        self._sound_weights()  # A diverged model must not replace the last sound checkpoint.
        state = {
            "config": flatten(self.config),
            "steps": self.practice.steps,
            "inputs": self.practice.inputs.arrays(),
            "curve": self._curve.state(),
            "practice": self.practice.state(),
            "agent": self.agent.state(),
        }
        save_checkpoint(self._writer.path / CHECKPOINT, state)
        self._writer.write_progress(self._curve.rows)
        self._writer.update(steps=self.practice.steps, seconds=self._curve.seconds)
        self._saved_at = time.monotonic()
        cost = self._saved_at - started
        pause = max(self.config.train.checkpoint_seconds, cost / CHECKPOINT_SHARE)
        self._next_save = self._saved_at + pause
