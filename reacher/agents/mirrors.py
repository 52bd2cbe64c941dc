"""A task's symmetries, as what they do to features and actions.

The task says how a mirror acts on its observations. Features are any function of those, so we find
what happens to each one by trying it, which also shows when they are not symmetric.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from reacher.errors import InputError, located
from reacher.policy import Inputs
from reacher.sim.task import Task

_PROBES = 16


class Mirrors(NamedTuple):
    """A row for each combination of reflections, the first of which is none."""

    order: np.ndarray | None
    """The feature that each one becomes. None if they all keep their place."""
    signs: np.ndarray
    action_signs: np.ndarray


def find_mirrors(task: Task, inputs: Inputs, action_size: int) -> Mirrors | None:
    axes, layout, rng = task.symmetric_axes, task.layout, np.random.default_rng(0)
    if not axes:
        return None
    observed = layout.rest + 0.05 * rng.standard_normal((_PROBES, layout.size))
    past = rng.uniform(-1, 1, (_PROBES, inputs.state_size // action_size, action_size))

    def features(rows: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return inputs.features(np.hstack([rows, actions.reshape(_PROBES, -1)]))

    plain, found = features(observed, past), []
    for flips in product((False, True), repeat=len(axes)):
        rows, action_signs = observed, np.ones(action_size)
        for axis in np.compress(flips, axes):
            rows = task.reflect(rows, axis)
            action_signs *= task.reflect_actions(axis)[:action_size]
        matches = _matches(plain, features(rows, past * action_signs))
        if None in matches:
            raise InputError(
                f"{located(task.features)}feature {matches.index(None)} of the task {task.name} "
                f"is not symmetric along {', '.join('xyz'[a] for a in np.compress(flips, axes))}; "
                "leave that axis out of its mirror_axes, or set agent.mirror=false"
            )
        found.append((*zip(*matches, strict=True), action_signs))
    order, signs, actions = (np.array(each, np.float32) for each in zip(*found, strict=True))
    in_place = (order == np.arange(order.shape[1])).all()
    return Mirrors(None if in_place else order.astype(int), signs, actions)


def _matches(plain: np.ndarray, mirrored: np.ndarray) -> list[tuple[int, int] | None]:
    """For each mirrored feature, the plain one that it equals, and with which sign."""
    size = plain.shape[1]
    close = {
        sign: np.abs(mirrored[:, :, None] - sign * plain[:, None]).max(axis=0) < 1e-6
        for sign in (1, -1)
    }

    def match(feature: int) -> tuple[int, int] | None:
        candidates = product((feature, *range(size)), (1, -1))
        return next(((at, sign) for at, sign in candidates if close[sign][feature, at]), None)

    return [match(feature) for feature in range(size)]
