"""What is settled and checked before a run's folder is made."""

import importlib.util
from functools import lru_cache
from typing import Any

import numpy as np

from reacher import parts
from reacher.config import Config, EnvConfig
from reacher.config.keys import plain
from reacher.config.loading import require_one_placement
from reacher.config.schema import CHOICES
from reacher.errors import InputError, ReacherError, describe, located, user_line
from reacher.evaluation.episodes import Trial, run_episodes
from reacher.evaluation.players import Act, random_player, require_scripted
from reacher.evaluation.subjects import task_for_test
from reacher.policy import Inputs
from reacher.runs import Run
from reacher.sim.facts import Facts
from reacher.sim.streams import Purpose, Stream
from reacher.sim.task import Task, make_task
from reacher.training.skills import is_made_of_skills, plan_skills

REHEARSED_EPISODES = 5
REHEARSED_STEPS = 100


def _task_of(env: EnvConfig) -> Task:
    # A notebook may define a part anew under the same settings.
    chosen = (parts.find(kind, getattr(env, key)) for key, kind in CHOICES["env"].items())
    return _remembered_task(env, *chosen)


@lru_cache(maxsize=256)
def _remembered_task(env: EnvConfig, *_: type) -> Task:
    return make_task(env)


def with_history(config: Config, inherited: int | None = None) -> Config:
    """The config with a number as its `agent.history`: the inherited one, or what its env needs."""
    if config.agent.history is not None:
        return config
    if is_made_of_skills(config):
        inherited = 0  # Each skill has its own.
    elif inherited is None:
        facts = _task_of(config.env).outcome_facts
        inherited = max([config.env.action_delay, *(fact.history for fact in facts)])
    agent = config.agent.model_copy(update={"history": inherited})
    return config.model_copy(update={"agent": agent})


def check_new_config(config: Config) -> None:
    if config.env.anchor != "rising":  # Every resolved config.yaml has the default one.
        require_one_placement(plain("env", config.env))
    check_config(config)


def check_config(config: Config, begun: Run | None = None) -> None:
    """Refuse what cannot be trained."""
    task, agent = _task_of(config.env), parts.find("agent", config.agent.algorithm)
    agent.check(config.agent, task)
    if agent.demonstrations(config.agent):
        try:
            require_scripted(task)
        except InputError as error:
            raise InputError(f"agent.demonstrations: {error}") from None
    if config.train.tensorboard and not importlib.util.find_spec("tensorboard"):
        raise InputError("train.tensorboard needs an extra: pip install '.[tensorboard]'")
    if is_made_of_skills(config):
        for source in plan_skills(config, begun).values():
            check_config(source.config)
    monitors(config)


def monitors(config: Config) -> list[Trial]:
    """The trials that `train.eval_regions` asks for."""
    tasks = (task_for_test(config.env, {"env.region": r}, True) for r in config.train.eval_regions)
    return [
        Trial(task, Stream(Purpose.MONITORING, config.seed), config.train.eval_episodes)
        for task in tasks
    ]


def try_plugins(config: Config) -> None:
    """Meet the mistakes in the plug-ins that a run would use. Built-in parts cost no time."""
    metrics = [("metric", name) for name in parts.named("metric")]
    used = parts.origins([*config.parts, *metrics])
    if not used:
        return
    try:
        rehearse(config.env)
        if parts.origins(config.parts) and not is_made_of_skills(config):
            from reacher.training.session import Session

            # Only a worker may have the device.
            train = config.train.model_copy(update={"device": "cpu"})
            Session(with_history(config).model_copy(update={"train": train})).rehearse()
    except (ReacherError, MemoryError):
        raise
    except Exception as error:
        if user_line(error):
            raise
        names = ", ".join(f"the {part} of {origin.name}" for part, origin in used.items())
        raise InputError(f"a trial of {names} failed: {describe(error)}") from error


def rehearse(env: EnvConfig) -> None:
    """Play a few episodes at random, and refuse a task whose parts give what they must not."""
    from reacher.agents.practice import require_within_bounds

    task = make_task(
        env.model_copy(update={"episode_steps": min(env.episode_steps, REHEARSED_STEPS)})
    )
    features = Inputs.of(task, "relative", 0, task.action_size).features

    def watched(world: Any) -> Act:
        act = random_player(world)

        def check_and_act(rows: np.ndarray, active: np.ndarray) -> np.ndarray:
            for reading in task.layout.readings:
                values = rows[:, task.layout.slices[reading.name]]
                _require_finite(values, f"the reading {reading.name}", reading.read)
            _require_facts_in_range(world.facts, task)
            for goals in (world.goals, world.achieved):  # As they are, and relabelled.
                rows = rows.copy()
                rows[:, task.layout.goal] = goals
                with np.errstate(all="ignore"):
                    _require_finite(features(rows), "a feature", task.features)
                require_within_bounds(task.reward(world.achieved, goals, world.facts), task)
            return act(rows, active)

        return check_and_act

    run_episodes(Trial(task, Stream(Purpose.MONITORING, 0), REHEARSED_EPISODES), watched)


def _require_finite(values: np.ndarray, what: str, author: object) -> None:
    if not np.isfinite(values).all():
        column = np.flatnonzero(~np.isfinite(values).all(axis=0))[0]
        raise InputError(f"{located(author)}{what} is NaN or infinite, at index {column}")


def _require_facts_in_range(facts: Facts, task: Task) -> None:
    for fact in task.facts:
        values = np.asarray(facts[fact.name], float)
        if (outside := values[~((values >= 0) & (values <= fact.most))]).size:
            raise InputError(
                f"{located(fact.read)}the fact {fact.name} is {outside[0]:g}, outside 0 to its "
                f"most of {fact.most:g}"
            )
