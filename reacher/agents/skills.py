"""A policy made of other tasks' policies. Each is a run of its own: see `training/skills.py`."""

from collections.abc import Mapping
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


def joined(task: Task, skills: Mapping[str, tuple[Task, Policy]]) -> Policy:
    """Each skill acts at every step on its own readings. The task says whose actions count."""
    layout, ordered = task.layout, [skills[skill.task] for skill in task.skills]
    policies = [policy for _, policy in ordered]

    def shares(values: Any, size: str) -> list[Any]:
        ends = np.cumsum([0, *(sizes[size] for sizes in widths)])
        return [
            values[:, ends[at] : ends[at + 1]] if sizes[size] else None
            for at, sizes in enumerate(widths)
        ]

    widths = [
        {
            "state": each.state_size,
            "features": each.inputs.features.size,
            "action": each.action_size,
        }
        for each in policies
    ]

    def features(rows: Any) -> Any:
        seen, found = layout.seen(rows), []
        states = shares(rows[:, layout.size :], "state") if state_size else [None] * len(policies)
        for skill, (own, policy), state in zip(task.skills, ordered, states, strict=True):
            parts = [seen[skill.reads.get(r.name, r.name)] for r in own.layout.readings]
            parts += [] if state is None else [state]
            found.append(called(policy.inputs.features, np.concatenate(parts, axis=1)))
        return np.concatenate(found, axis=1)

    def remember(state: Any, action: Any) -> Any:
        each = zip(policies, shares(state, "state"), shares(action, "action"), strict=True)
        found = [called(p.inputs.memory, *own) for p, *own in each if p.inputs.memory]
        return np.concatenate(found, axis=1)

    def act(values: Any) -> Any:
        each = zip(policies, shares(values, "features"), strict=True)
        return np.concatenate([called(policy.actor, own) for policy, own in each], axis=1)

    state_size = sum(policy.state_size for policy in policies)
    state = np.zeros(state_size)
    memory = trace(remember, state, np.zeros(task.action_size)) if state_size else None
    inputs = Inputs(layout.sizes, trace(features, np.append(layout.rest, state)), memory)
    return Policy.of(inputs, act, task.action_size, {})
