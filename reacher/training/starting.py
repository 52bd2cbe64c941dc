"""`train`: check the request, claim the run folder, and see the run through."""

from functools import partial
from pathlib import Path
from typing import Any

from reacher import parts
from reacher.config import Config, Overrides, load_config, parse_overrides
from reacher.config.keys import flatten
from reacher.config.loading import differences, require_one_placement
from reacher.errors import InputError, Interrupted, ReacherError, describe, notify, user_line
from reacher.evaluation.subjects import require_same_interface
from reacher.files import PathLike
from reacher.policy import Policy
from reacher.runs import Run, finished_run, open_run
from reacher.runs.checkpoint import save_checkpoint
from reacher.runs.folder import CHECKPOINT, CONFIG
from reacher.runs.writer import (
    RunWriter,
    fresh_folder,
    is_vacant,
    locked,
    new_record,
    require_vacant,
)
from reacher.sim.task import make_task
from reacher.threads import blas_threads, thread_budget
from reacher.training.checking import (
    check_config,
    check_new_config,
    monitors,
    try_plugins,
    with_history,
)
from reacher.training.progress import OnRow, OnTrainingProgress, Watchers
from reacher.training.resuming import checkpoint_to_resume, require_same_settings
from reacher.training.skills import check_resumable, is_made_of_skills, plan_skills, train_skills
from reacher.training.stopping import signals_deferred

_INPUT_KEYS = ("algorithm", "features", "history", "skip_blocked_fingers")


def train(
    config: Config | PathLike | None = None,
    *,
    seed: int | None = None,
    out: PathLike | None = None,
    overrides: Overrides | None = None,
    resume: bool = False,
    parent: Run | PathLike | None = None,
    threads: int | None = None,
    on_progress: OnTrainingProgress | None = None,
    on_row: OnRow | None = None,
) -> Run:
    """Train a policy, and return its finished run.

    Args:
        config: A shipped config's name, a YAML path or a `Config`. None: the settings of the
            resumed run or of the parent, or else `reach`.
        out: A new or empty folder. None: a new folder under `runs/`.
        overrides: Settings such as `{"train.steps": 2000}` or `["train.steps=2000"]`.
        resume: Go on with the run in `out`. Only `train.device` may change, and `train.steps`
            to any number from the steps done. If nothing is there and a config is given, start it.
        parent: A finished run whose weights to start from.
        threads: For physics and networks together. None: every core. The results do not
            depend on it.
        on_row: Gets each row of the learning curve, as a dict of numbers. If it returns True,
            the run finishes there.

    Raises:
        Interrupted: On Ctrl-C or SIGTERM, with the step that a resume goes on from.
    """
    if resume and out is None:
        raise InputError("--resume needs --out, the folder of the run to go on with")
    watchers = Watchers(on_progress, on_row)
    path = None if out is None else Path(out)
    if resume and path and not is_vacant(path):
        open_run(path)  # Only a run may get a lock file.
        with locked(path):
            run = open_run(path)
            if parent is not None and not _started_from(run, finished_run(parent)):
                raise InputError(f"{path} did not start --from that run; drop --from")
            return _resume(run, config, overrides, seed, threads, watchers)
    if resume and path and config is None:
        if not (path / CONFIG).exists():
            raise InputError(f"{path} holds no run to resume; name a CONFIG to start one there")
        config = path / CONFIG

    source = None if parent is None else finished_run(parent)
    resolved = load_config(config or (source.config if source else "reach"), overrides, seed)
    require_one_placement(parse_overrides(overrides))
    check_new_config(resolved)
    resolved = with_history(resolved, source.config.agent.history if source else None)
    threads = thread_budget(threads)
    if path:
        require_vacant(path)
    weights = _parent_policy(source, resolved) if source else None
    plugins = parts.origins(resolved.parts)
    try_plugins(resolved)
    skills = plan_skills(resolved) if is_made_of_skills(resolved) else None
    if not skills and (weights or resolved.train.device != "cpu"):
        from reacher.training.session import Session

        Session(resolved, 1, weights).policy()  # Refuses what only the agent can judge.
    shown = parts.find("agent", resolved.agent.algorithm).demonstrations(resolved.agent)
    shown += source.record.demonstrations if source else 0
    record = new_record(plugins=plugins, demonstrations=shown, **_origin(source))
    named = Path(config).stem if isinstance(config, str | Path) else resolved.env.task
    path = path or fresh_folder(named)
    with locked(path):
        require_vacant(path)
        writer = RunWriter(path, record)
        if skills:
            return train_skills(writer, resolved, skills, partial(train, threads=threads), watchers)
        return _see_through(writer, resolved, threads, weights, None, watchers)


def _origin(parent: Run | None) -> dict[str, Any]:
    if parent is None:
        return {}
    return {"parent": str(parent.path.resolve()), "parent_steps": parent.policy_steps}


def _started_from(run: Run, parent: Run) -> bool:
    same_policy = parent.snapshot in (None, run.record.parent_steps)
    return str(parent.path.resolve()) == run.record.parent and same_policy


def _parent_policy(parent: Run, config: Config) -> Policy:
    if parent.snapshot and is_made_of_skills(config):
        raise InputError(
            f"--from takes the last policy of each skill of {parent.path}; "
            "name earlier ones under agent.skills"
        )
    require_same_interface(make_task(parent.env), make_task(config.env))
    changed = differences(parent.config, config)
    for name in (*_INPUT_KEYS, *parts.find("agent", config.agent.algorithm).shape_keys):
        key = f"agent.{name}"
        if key in changed:
            raise InputError(f"--from keeps the networks of {parent.path}, but {changed[key]}")
    if (config.agent.history or 0) < config.env.action_delay != parent.env.action_delay:
        notify(
            f"--from keeps the parent's agent.history of {config.agent.history}, which is under "
            "env.action_delay; a new run would see its last actions"
        )
    return parent.policy()


def _resume(
    run: Run,
    config: Config | PathLike | None,
    overrides: Overrides | None,
    seed: int | None,
    threads: int | None,
    watchers: Watchers,
) -> Run:
    if run.record.imported:
        raise InputError(f"{run.path} was imported, so it cannot resume; train on with --from")
    for change in parts.changed_plugins(run.record.plugins, run.path):
        raise InputError(f"{change} began; restore it, or train on in a new run with --from")
    stored = run.config
    resolved = with_history(load_config(config or stored, overrides, seed), stored.agent.history)
    require_same_settings(stored, resolved, run)
    if run.has_policy:
        run.verify()
    if run.finished and resolved.train.steps == stored.train.steps:
        return run
    if is_made_of_skills(resolved):
        check_config(resolved, run)
        check_resumable(skills := plan_skills(resolved, run), run)
        each = partial(train, threads=threads)
        return train_skills(RunWriter(run.path, run.record), resolved, skills, each, watchers)
    checkpoint = checkpoint_to_resume(run, resolved)
    parent = None if checkpoint else _recorded_parent(run)
    weights = _parent_policy(parent, resolved) if parent else None
    check_config(resolved)
    writer = RunWriter(run.path, run.record)
    return _see_through(writer, resolved, thread_budget(threads), weights, checkpoint, watchers)


def _recorded_parent(run: Run) -> Run | None:
    """With the policy that the run started from, though the parent may have trained on."""
    parent, steps = run.record.parent, run.record.parent_steps
    if not parent:
        return None
    return finished_run(open_run(parent).at(steps) if steps else parent)


def _see_through(
    writer: RunWriter,
    config: Config,
    threads: int,
    parent: Policy | None,
    checkpoint: dict[str, Any] | None,
    watchers: Watchers,
) -> Run:
    with signals_deferred() as stop:
        if not checkpoint:
            writer.begin(config)  # Before the slow import, so that even an early kill can resume.
        from reacher.training.session import Oversight, Session

        agent, own_threads = (
            parts.find("agent", config.agent.algorithm),
            config.train.learner_threads,
        )
        with agent.thread_limit(own_threads), blas_threads(own_threads):
            session = Session(config, threads, parent, checkpoint, bool(writer.record.parent))
            if checkpoint:
                # First, so that on a full disk a finished run stays as it is.
                save_checkpoint(writer.path / CHECKPOINT, checkpoint | {"config": flatten(config)})
                writer.begin(config)
                writer.update(steps=session.practice.steps)  # It lags after some kills.
            try:
                run = session.run(writer, Oversight(watchers, stop, monitors(config)))
            except ReacherError as error:
                writer.update(status="failed", error=str(error))
                if note := writer.run.note:
                    raise ReacherError(f"{error}. {writer.path}: {note}") from error
                raise
            except Interrupted:
                writer.update(status="interrupted")
                raise Interrupted(_stop_message(writer.run, session.practice.steps)) from None
            except Exception as error:
                if user_line(error):
                    writer.update(status="failed", error=describe(error))
                raise
    if stop.requested:
        raise Interrupted(f"stopped, but {run.path} had just finished")
    return run


def _stop_message(run: Run, reached: int) -> str:
    saved = run.record.steps
    if saved == reached and (run.path / CHECKPOINT).exists():
        state = "with a checkpoint"
    elif saved:
        state = f"inside a long rollout or update; the last checkpoint is of step {saved:,}"
    else:
        state = "inside a long rollout or update, and before the first checkpoint"
    kept = f" The policy of {run.policy_steps:,} steps stays usable." if run.has_policy else ""
    return f"stopped at step {reached:,}, {state}.{kept} Go on with:\n{run.resume_command}"
