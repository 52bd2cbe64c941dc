"""What a run may go on with, and the checkpoint that it goes on from."""

from typing import Any

from reacher.config import Config
from reacher.config.keys import build
from reacher.config.loading import differences
from reacher.errors import InputError, command_line
from reacher.runs import Run
from reacher.runs.checkpoint import load_checkpoint
from reacher.runs.folder import CHECKPOINT, CONFIG, POLICY
from reacher.runs.format_1 import current_checkpoint

_MAY_CHANGE = ("train.steps", "train.device")


def require_same_settings(stored: Config, asked: Config, run: Run) -> None:
    changed = [text for key, text in differences(stored, asked).items() if key not in _MAY_CHANGE]
    if changed:
        raise InputError(
            f"{run.path} can only resume with another {' or '.join(_MAY_CHANGE)}, but "
            f"{'; '.join(changed)}. To train on with new settings, use --from"
        )


def checkpoint_to_resume(run: Run, asked: Config) -> dict[str, Any] | None:
    """None if the run stopped before its first checkpoint, and so has nothing to lose."""
    if not (run.path / CHECKPOINT).exists():
        if run.record.steps or (run.path / POLICY).exists():
            raise InputError(f"{run.path} cannot go on without its {CHECKPOINT}; {_ways_on(run)}")
        return None
    try:
        checkpoint: dict[str, Any] = current_checkpoint(load_checkpoint(run.path / CHECKPOINT))
    except InputError as error:
        raise InputError(f"{error}; {_ways_on(run)}") from None
    require_same_settings(build(checkpoint["config"]), asked, run)
    done = checkpoint["steps"]
    done = max(done, run.policy_steps if run.has_policy else 0)
    # The last whole step or rollout may have taken a run past its own target.
    if asked.train.steps < min(done, run.config.train.steps):
        raise InputError(
            f"{run.path} has done {done:,} steps, so it cannot end at {asked.train.steps:,}; "
            f"set train.steps to {done} or more"
        )
    return checkpoint


def _ways_on(run: Run) -> str:
    origin = ("--from", run.record.parent) if run.record.parent else ()
    again = f"repeat it in a new folder with `{command_line('train', run.path / CONFIG, *origin)}`"
    if not run.has_policy:
        return again
    return (
        f"train on from its policy with `{command_line('train', '--from', run.path)}`, or {again}"
    )
