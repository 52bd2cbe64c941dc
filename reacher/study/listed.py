"""The finished runs that a study lists beside its configs."""

from pathlib import Path

from reacher.config.documents import SHIPPED, locate
from reacher.config.keys import plain
from reacher.errors import InputError
from reacher.evaluation.subjects import YARDSTICKS
from reacher.runs import Run, finished_run
from reacher.runs.folder import RECORD
from reacher.runs.listing import split_steps


def _beside(folder: Path, name: str) -> str:
    return str(folder / name) if split_steps(folder / name)[0].is_dir() else name


def names_a_run(name: str, folder: Path) -> bool:
    """A config or a yardstick comes before a folder of its name."""
    if name.lower() in YARDSTICKS or locate(name, SHIPPED, folder):
        return False
    return (split_steps(_beside(folder, name))[0] / RECORD).exists()


def listed_runs(names: tuple[str, ...], folder: Path) -> list[Run]:
    """Those of one variant, which count as its seeds."""
    runs = [finished_run(_beside(folder, name)) for name in names]
    by_policy: dict[str | None, Run] = {}
    env = plain("env", runs[0].env)
    for run in runs:
        if (first := by_policy.setdefault(run.policy_checksum, run)) is not run:
            raise InputError(f"{first.name} and {run.name} are one policy, which would count twice")
        own = plain("env", run.env)
        if differing := [key for key in env | own if env.get(key) != own.get(key)]:
            raise InputError(
                f"{runs[0].name} and {run.name} differ in {differing[0]}, so they are not seeds "
                "of one variant; give each its own"
            )
    return runs
