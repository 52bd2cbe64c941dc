"""A run as the files of a finished one that ends at the chosen policy."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from reacher.config import Config, config_yaml
from reacher.errors import InputError
from reacher.files import partial_name, write_atomically
from reacher.runs.folder import CONFIG, POLICY, PROGRESS, RECORD, ROBOT, SKILLS, Run, checksum


def policy_config(run: Run) -> Config:
    """The config that ends with the run's chosen policy."""
    earlier = run.earlier
    return run.config.with_steps(earlier.asked) if earlier else run.config


def standalone_files(run: Run) -> dict[str, bytes]:
    """By name. Without the checkpoint and the other policies, which are large."""
    files = {POLICY: run.policy_bytes(), CONFIG: run.read(CONFIG), PROGRESS: run.read(PROGRESS)}
    changes: dict[str, object] = {"snapshots": {}}
    if earlier := run.earlier:
        files[CONFIG] = config_yaml(policy_config(run)).encode()
        rows = sum(row["steps"] <= run.policy_steps for row in run.progress())
        files[PROGRESS] = b"".join(files[PROGRESS].splitlines(keepends=True)[: rows + 1])
        changes |= {
            "status": "finished",
            "steps": run.policy_steps,
            "seconds": earlier.seconds,
            "updates": earlier.updates,
            "extended_from": None,
            "skills": {},
            "error": None,
            "checksums": {name: checksum(name, content) for name, content in files.items()},
            "finishing": None,
        }
    files[RECORD] = run.record.model_copy(update=changes).to_text().encode()
    if (run.path / ROBOT).exists():
        files[ROBOT] = (run.path / ROBOT).read_bytes()
    for task, skill in ({} if earlier else run.skills()).items():
        files |= {f"{SKILLS}/{task}/{name}": c for name, c in standalone_files(skill).items()}
    return files


def store_folder(path: Path, files: Mapping[str, bytes]) -> None:
    """It appears whole or not at all. It is filled one level up, in the locked folder."""
    partial = partial_name(path.parent)
    try:
        for name, content in files.items():
            if not (partial / name).resolve().is_relative_to(partial.resolve()):
                raise InputError(f"a file for {path} would lie outside it: {name}")
            write_atomically(partial / name, content)
        path.parent.mkdir(exist_ok=True)
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
