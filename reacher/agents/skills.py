"""A policy made of other tasks' policies. Each is a run of its own: see `training/skills.py`."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from reacher.config import AgentConfig
from reacher.config.schema import Name, Weights
from reacher.config.values import FileName
from reacher.errors import InputError, alternatives
from reacher.policy import Inputs, Policy
from reacher.policy.tracing import called, trace
from reacher.sim.task import Task

Sources = Annotated[dict[Name, Annotated[str, BeforeValidator(str)]], AfterValidator(Weights)]


class Skills:
    """It is chosen as an agent is, but learns nothing itself."""

    kind: ClassVar[str] = "agent"
    name: ClassVar[str] = "skills"
    shape_keys = ()

    class Settings(AgentConfig):
        skills: Annotated[Sources, FileName] = Field(default_factory=Weights)
        """For each of the task's skills, a finished run or a config, if not that of its name."""

    @classmethod
    def check(cls, settings: Any, task: Task) -> None:
        names = [skill.task for skill in task.skills]
        if not names:
            raise task.refuse("agent.algorithm skills", "it is not made of other tasks")
        for name in settings.skills.keys() - names:
            raise task.refuse(f"agent.skills.{name}", alternatives(name, names))
        for key, field in AgentConfig.model_fields.items():
            if key != "algorithm" and (getattr(settings, key) or None) != field.default:
                raise InputError(f"agent.{key} belongs in a skill's config; see agent.skills")

    @classmethod
    def demonstrations(cls, settings: Any) -> int:
        return 0


def _shares(values: Any, widths: list[int]) -> list[Any]:
    """Runs of columns of these widths. None for a width of 0, which cannot be traced."""
    ends = accumulate(widths)
    return [values[:, end - n : end] if n else None for end, n in zip(ends, widths, strict=True)]


def joined(task: Task, skills: Mapping[str, tuple[Task, Policy]]) -> Policy:
    """Each skill acts at every step on its own readings. The task says whose actions count."""
    layout, ordered = task.layout, [skills[skill.task] for skill in task.skills]
    policies = [policy for _, policy in ordered]
    state_sizes = [policy.state_size for policy in policies]

    def features(rows: Any) -> Any:
        seen, (_, *states), found = (
            layout.seen(rows),
            _shares(rows, [layout.size, *state_sizes]),
            [],
        )
        for skill, (own, policy), state in zip(task.skills, ordered, states, strict=True):
            parts = [seen[skill.reads.get(r.name, r.name)] for r in own.layout.readings]
            parts += [] if state is None else [state]
            found.append(called(policy.inputs.features, np.concatenate(parts, axis=1)))
        return np.concatenate(found, axis=1)

    def remember(state: Any, action: Any) -> Any:
        actions = _shares(action, [policy.action_size for policy in policies])
        each = zip(policies, _shares(state, state_sizes), actions, strict=True)
        found = [called(p.inputs.memory, *own) for p, *own in each if p.inputs.memory]
        return np.concatenate(found, axis=1)

    def act(values: Any) -> Any:
        each = zip(
            policies, _shares(values, [p.inputs.features.size for p in policies]), strict=True
        )
        return np.concatenate([called(policy.actor, own) for policy, own in each], axis=1)

    state = np.zeros(sum(state_sizes))
    memory = trace(remember, state, np.zeros(task.action_size)) if state.size else None
    inputs = Inputs(layout.sizes, trace(features, np.append(layout.rest, state)), memory)
    return Policy.of(inputs, act, task.action_size, {})
