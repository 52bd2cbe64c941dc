"""One stretch of training: SB3's `learn` loop, with logging and checkpoints between rollouts."""

import contextlib
import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback

from reacher.config import Config
from reacher.config.loading import flatten
from reacher.errors import InputError, Interrupted, ReacherError
from reacher.evaluation.episodes import Trial
from reacher.learn.algorithms import activation, build_model, current_policy
from reacher.learn.off_policy import Overlapped
from reacher.learn.progress import Curve
from reacher.learn.sac import FastSAC
from reacher.learn.snapshot import restore_snapshot, take_snapshot
from reacher.learn.stopping import Stop
from reacher.learn.vec_env import TrainingEnv
from reacher.policy import Features, Policy, build_features
from reacher.runs import Run
from reacher.runs.checkpoint import save_checkpoint
from reacher.runs.folder import CHECKPOINT
from reacher.runs.writer import RunWriter
from reacher.sim.tasks import make_task
from reacher.threads import blas_threads

CHECKPOINT_SHARE = 0.02
"""Checkpoints are spaced out so that they take at most this share of the time."""
REPORT_SECONDS = 0.25
DIVERGED = "training went NaN; try a lower agent.learning_rate"


@dataclass
class Oversight:
    """How the caller watches and stops training."""

    on_progress: Callable[[int, int, float | None], None] | None
    stop: Stop
    monitors: list[Trial]


class Session(BaseCallback):
    """Builds the model, fresh, from a parent's policy or from a checkpoint. Writes nothing yet."""

    def __init__(
        self, config: Config, threads: int, parent: Policy | None, checkpoint: dict[str, Any] | None
    ) -> None:
        super().__init__()
        if config.train.device == "cuda" and not torch.cuda.is_available():
            raise InputError(
                f"train.device is cuda, but torch {torch.__version__} finds no CUDA device; "
                "set train.device=cpu"
            )
        self.config, self._threads, self._checkpoint = config, threads, checkpoint
        task = make_task(config.env)
        features = parent.features if parent else build_features(task, config.agent.features)
        if checkpoint:
            features = Features(**checkpoint["features"])
        self.env = TrainingEnv(task, features, config, threads)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You have specified a mini-batch size")
            self.model = build_model(self.env, config)
        if parent:
            self._start_from(parent)
        if checkpoint:
            restore_snapshot(self.model, self.env, checkpoint["snapshot"])

    def _start_from(self, parent: Policy) -> None:
        own = {name: tuple(t.shape) for name, t in self.model.policy.state_dict().items()}
        given = {name: array.shape for name, array in parent.tensors.items()}
        if own != given or parent.architecture.activation != activation(self.config):
            raise InputError(
                "--from needs networks that the config can describe: SB3's default activation "
                "and number of critics, and agent.hidden for both actor and critics"
            )
        self.model.policy.load_state_dict({k: torch.tensor(a) for k, a in parent.tensors.items()})

    def run(self, writer: RunWriter, oversight: Oversight) -> Run:
        self._writer, self._oversight = writer, oversight
        self._curve = Curve(self.config, writer.path, oversight.monitors, self._threads)
        if self._checkpoint:
            self._curve.restore(self._checkpoint["curve"])
            self._checkpoint = None
        self.model.set_logger(self._curve.logger)
        if isinstance(self.model, Overlapped):
            self.model.explore_at_random = writer.record.parent is None
        self._saved_at = time.monotonic()
        self._next_save = self._saved_at + self.config.train.checkpoint_seconds
        self._report()
        try:
            self._learn()
            return self._finish()
        finally:
            self._curve.logger.close()
            self.env.close()

    def _learn(self) -> None:
        remaining = self.config.train.steps - self.model.num_timesteps
        never: Any = None
        try:
            self.model.learn(remaining, self, log_interval=never, reset_num_timesteps=False)
        except (ValueError, ReacherError):
            self._policy()  # NaN weights surface in torch's checks, or as NaN actions.
            raise
        finally:
            self._oversight.stop.hold()

    def _finish(self) -> Run:
        # Saved before the last updates, which a longer run would make during its next step.
        self._save()
        if isinstance(self.model, Overlapped):
            self._oversight.stop.allow()
            self.model.catch_up()
            self._oversight.stop.hold()
        if isinstance(self.model, FastSAC):
            self.model.update.use_average()
        self._log()
        return self._writer.finish(
            self._policy(),
            self._curve.rows,
            steps=self.model.num_timesteps,
            seconds=self._curve.seconds,
            updates=self._updates(),
        )

    def _updates(self) -> int:
        model = self.model
        if isinstance(model, PPO):  # It counts epochs, each of which has an update a minibatch.
            return model._n_updates * math.ceil(model.n_steps * model.n_envs / model.batch_size)
        return model._n_updates

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        stop, every = self._oversight.stop, self.config.train.log_every
        stop.hold()
        if self.model.num_timesteps // every > self._curve.logged_steps // every:
            with contextlib.suppress(Interrupted):  # The row is made after the resume.
                self._log()
        if time.monotonic() >= self._next_report:
            self._report()
        if stop.requested or time.monotonic() >= self._next_save:
            self._save()
        stop.allow(unsaved_seconds=time.monotonic() - self._saved_at)

    def _policy(self) -> Policy:
        policy = current_policy(self.model, self.env, self.config)
        if not all(np.isfinite(array).all() for array in policy.tensors.values()):
            raise ReacherError(DIVERGED)
        return policy

    def _log(self) -> None:
        if isinstance(self.model, FastSAC):
            self.model.record_losses()
        losses = [v for name, v in self.logger.name_to_value.items() if name.endswith("loss")]
        if not np.isfinite(losses).all():
            raise ReacherError(DIVERGED)
        self._curve.log(
            self.model.num_timesteps, self.env, self._policy(), self._oversight.stop.check
        )
        self._report()

    def _report(self) -> None:
        steps, self._next_report = self.model.num_timesteps, time.monotonic() + REPORT_SECONDS
        if report := self._oversight.on_progress:
            report(steps, max(steps, self.config.train.steps), self._curve.success_rate)

    def _save(self) -> None:
        started = time.monotonic()
        self._policy()  # A diverged model must not replace the last sound checkpoint.
        state = {
            "config": flatten(self.config),
            "features": self.env.features.arrays(),
            "curve": self._curve.state(),
            "snapshot": take_snapshot(self.model, self.env),
        }
        save_checkpoint(self._writer.path / CHECKPOINT, state)
        self._writer.write_progress(self._curve.rows)
        self._writer.update(steps=self.model.num_timesteps, seconds=self._curve.seconds)
        self._saved_at = time.monotonic()
        cost = self._saved_at - started
        pause = max(self.config.train.checkpoint_seconds, cost / CHECKPOINT_SHARE)
        self._next_save = self._saved_at + pause


def thread_limit(config: Config) -> contextlib.ExitStack:
    """Hold torch and NumPy to their share of the threads, and give back what they had."""
    stack = contextlib.ExitStack()
    stack.callback(torch.set_num_threads, torch.get_num_threads())
    torch.set_num_threads(config.train.learner_threads)
    stack.enter_context(blas_threads(config.train.learner_threads))
    return stack
