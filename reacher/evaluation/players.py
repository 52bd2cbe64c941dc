"""What plays episodes: a policy, a yardstick, or a user's function or model."""

import hashlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from reacher.policy import Policy
from reacher.sim.layout import Observation
from reacher.sim.task import Task

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

Act = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From all flat observations and the numbers of the running episodes, to an action for each."""
Player = Callable[["Simulator"], Act]
"""Called once a batch of episodes has begun, so that what it remembers starts afresh."""
Controller = Callable[[Observation], np.ndarray]
"""Takes a batch of observations under the stock keys; returns a row of actions for each."""


def policy_player(policy: Policy) -> Player:
    def begin(world: "Simulator") -> Act:
        state = np.zeros((world.count, policy.state_size), np.float32)

        def act(rows: np.ndarray, active: np.ndarray) -> np.ndarray:
            actions, state[active] = policy.act(rows[active], state[active])
            return actions

        return act

    return begin


def function_player(function: Controller) -> Player:
    return lambda world: lambda rows, active: function(world.task.layout.split(rows[active]))


def model_player(model: Any) -> Player:
    """Anything with SB3's `predict`. It gets every row, since only it can index its state."""
    scaling = getattr(model, "get_vec_normalize_env", lambda: None)()

    def begin(world: "Simulator") -> Act:
        state = None

        def act(rows: np.ndarray, active: np.ndarray) -> np.ndarray:
            nonlocal state
            observation = world.task.layout.split(rows)
            actions, state = model.predict(
                scaling.normalize_obs(observation) if scaling else observation,
                state=state,
                episode_start=np.full(world.count, world.steps == 0),
                deterministic=True,
            )
            return actions[active] if np.shape(actions)[:1] == (world.count,) else actions

        return act

    return begin


def scripted_player(world: "Simulator") -> Act:
    controller, layout = world.task.controller(world), world.task.layout
    return lambda rows, active: np.asarray(controller(layout.seen(rows)))[active]


def require_scripted(task: Task) -> None:
    """Refuse a task or control that the scripted controller cannot act in."""
    if not task.control.drives_base:
        task.control.towards(np.zeros((1, 3)))
    if type(task).controller is Task.controller:
        task.scripted(task.layout.seen(np.tile(task.layout.rest, (2, 1))))


def random_player(world: "Simulator") -> Act:
    """Actions hashed from each observation, so that they repeat in any batch."""
    size = world.task.action_size

    def act(rows: np.ndarray, active: np.ndarray) -> np.ndarray:
        digests = (hashlib.blake2b(row, digest_size=4 * size).digest() for row in rows[active])
        return np.frombuffer(b"".join(digests), "<i4").reshape(-1, size) / 2**31

    return act
