"""Deep Q-learning: SB3's DQN on the tables' moves, with our hindsight replay."""

from collections.abc import Callable
from typing import Any

from pydantic import Field

from reacher.classics.discrete import CHOICES, Moves, first_best, look_up
from reacher.classics.table import MoveSettings
from reacher.errors import InputError
from reacher.extend import Number, OffPolicyAgent, Task, register

MAX_MOVES = 6561


@register
class Dqn(OffPolicyAgent):
    name = "dqn"
    shape_keys = ("hidden", "move")

    class Settings(MoveSettings, OffPolicyAgent.Settings):
        tau: Number = Field(0.05, gt=0, le=1)
        """How far each step moves the target network."""

    @classmethod
    def check(cls, settings: Any, task: Task) -> None:
        super().check(settings, task)
        if settings.demonstrations:
            raise InputError("agent.demonstrations: the script does not keep to dqn's moves")
        if (count := len(CHOICES) ** task.action_size) > MAX_MOVES:
            raise InputError(f"dqn would have {count:,} moves; the limit is {MAX_MOVES:,}")

    def algorithm(self) -> type:
        from reacher.classics.dqn_model import MovesDQN

        return MovesDQN

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {
            "moves": Moves(self.practice.action_size, self.settings.move),
            "tau": self.settings.tau,
            "target_update_interval": self.practice.count,
        }

    def actor_layers(self) -> list[Any]:
        return [self.model.q_net.q_net]

    def actor(self) -> Callable[[Any], Any]:
        values, actions = self.traceable_layers(), self.model.moves.actions
        return lambda features: look_up(actions, first_best(values(features)))

    def figures(self) -> dict[str, float]:
        # SB3 logs a schedule of exploration that is not the one in use.
        return {name: value for name, value in super().figures().items() if "/" not in name}
