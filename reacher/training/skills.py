"""A run of `agent.algorithm: skills`: a run for each skill inside it, and their joined policy."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from reacher import parts
from reacher.agents.skills import Skills, joined
from reacher.config import Config, load_config
from reacher.config.documents import SHIPPED, locate
from reacher.config.keys import flatten
from reacher.errors import InputError, Interrupted, ReacherError
from reacher.runs import Run, finished_run, open_run
from reacher.runs.copying import policy_config, standalone_files, store_folder
from reacher.runs.folder import RECORD, SKILLS
from reacher.runs.listing import split_steps
from reacher.runs.writer import RunWriter
from reacher.sim.task import Skill, Task, make_task
from reacher.training.progress import Watchers
from reacher.training.resuming import checkpoint_to_resume

_OWN_TRAINING_KEYS = ("train.steps", "train.device")
_USUAL_STEPS = 100_000
"""`train.steps` is shared out as in the shipped configs. A skill without one counts as this."""


class Source(NamedTuple):
    """Where a skill comes from."""

    config: Config
    finished: Run | None = None
    """The run to take as it is, in place of training that config."""


def is_made_of_skills(config: Config) -> bool:
    return issubclass(parts.find("agent", config.agent.algorithm), Skills)


def plan_skills(config: Config, begun: Run | None = None) -> dict[str, Source]:
    """By task. Those that `begun` already holds are not looked for elsewhere."""
    task, sources, budgets = make_task(config.env), {}, {}
    for skill in task.skills:
        try:
            source = sources[skill.task] = _source(skill, config, begun)
            _require_fit(skill, source.config, task)
        except InputError as error:
            raise InputError(f"agent.skills.{skill.task}: {error}") from None
        shipped = locate(skill.task, SHIPPED, beside=SHIPPED)
        budgets[skill.task] = load_config(shipped).train.steps if shipped else _USUAL_STEPS
    for name, (own, finished) in sources.items():
        if not finished:
            steps = max(1, config.train.steps * budgets[name] // sum(budgets.values()))
            train = own.train.model_copy(update={"steps": steps, "device": config.train.device})
            sources[name] = Source(own.model_copy(update={"train": train}))
    return sources


def _source(skill: Skill, config: Config, begun: Run | None) -> Source:
    if begun and (begun.path / SKILLS / skill.task / RECORD).exists():
        run = open_run(begun.path / SKILLS / skill.task)
        return Source(run.config, finished_run(run) if begun.record.skills[skill.task] else None)
    given = vars(config.agent)["skills"].get(skill.task)
    if given and split_steps(given)[0].is_dir():
        run = finished_run(given)
        return Source(policy_config(run), run)
    usual = flatten(load_config(Config(), {"env.task": config.env.task}))
    passed_on = [f"env.{key}" for key in skill.settings]
    changed = {
        key: value
        for key, value in flatten(config).items()
        if value != usual.get(key)
        and (key in passed_on or (key.startswith("train.") and key not in _OWN_TRAINING_KEYS))
    }
    return Source(load_config(given or SHIPPED / f"{skill.task}.yaml", changed, config.seed))


def _require_fit(skill: Skill, config: Config, whole: Task) -> None:
    if config.env.task != skill.task:
        raise InputError(f"it needs env.task {skill.task}, and this has {config.env.task}")
    if config.agent.features != "relative":
        raise InputError("it needs agent.features relative, which hold wherever the robot is")
    remembers = config.agent.history or config.env.action_delay
    if remembers and make_task(config.env).step_seconds != whole.step_seconds:
        raise InputError(f"its memory of past actions does not suit {whole.name}'s shorter steps")


def check_resumable(sources: dict[str, Source], run: Run) -> None:
    for name, source in sources.items():
        if not source.finished and (run.path / SKILLS / name / RECORD).exists():
            checkpoint_to_resume(open_run(run.path / SKILLS / name), source.config)


def train_skills(
    writer: RunWriter,
    config: Config,
    sources: dict[str, Source],
    train: Callable[..., Run],
    watchers: Watchers,
) -> Run:
    """`train` resumes or starts one ordinary run."""
    copied = {name: each.finished and each.finished.name for name, each in sources.items()}
    writer.record = writer.record.model_copy(update={"skills": copied | writer.record.skills})
    writer.begin(config)
    folder, runs, done = writer.path / SKILLS, {}, 0
    total = sum(source.config.train.steps for source in sources.values() if not source.finished)

    def report(steps: int, _: int, success: float | None) -> None:
        if watchers.on_progress:
            watchers.on_progress(min(done + steps, total), total, success)

    def pass_on(skill: str, row: dict[str, float]) -> object:
        own = {f"{skill}/{column}": value for column, value in row.items()}
        return watchers.on_row and watchers.on_row({"steps": done + row["steps"], **own})

    for name, source in sources.items():
        if source.finished:
            runs[name] = _copy(source.finished, folder / name)
    for name, source in sources.items():
        if source.finished:
            continue
        parent = Path(writer.record.parent, SKILLS, name) if writer.record.parent else None
        begun = (folder / name / RECORD).exists()
        try:
            runs[name] = train(
                source.config,
                out=folder / name,
                resume=True,
                parent=None if begun else parent,
                on_progress=report,
                on_row=partial(pass_on, name),
            )
        except Interrupted:
            writer.update(status="interrupted")
            raise Interrupted(
                f"stopped in {name}. Go on with:\n{writer.run.resume_command}"
            ) from None
        except ReacherError as error:
            writer.update(status="failed", error=f"{name}: {error}")
            raise
        done += runs[name].policy_steps

    policy = joined(
        make_task(config.env), {n: (make_task(r.env), r.policy()) for n, r in runs.items()}
    )
    totals = {
        field: sum(getattr(run.record, field) or 0 for run in runs.values())
        for field in ("steps", "seconds", "updates", "demonstrations")
    }
    row = {"steps": totals["steps"], "seconds": totals["seconds"]}
    return writer.finish(policy, [row], **totals)


def _copy(run: Run, destination: Path) -> Run:
    if not destination.exists():
        store_folder(destination, standalone_files(run))
    return finished_run(destination)
