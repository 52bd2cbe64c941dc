"""One SAC update on flat parameters: one pass back, one optimiser step.

With a' and a_own drawn from the actor, H = -log pi, and Q the two critics' min or mean:

    y = clip(r + gamma (Q_target(s', a') + alpha H(a' | s')))     H and the clip are settings
    critic loss = sum over both critics of mean (Q_i(s, a) - y)^2 / 2
    actor loss  = -mean (alpha H(a_own | s) + Q(s, a_own))
    alpha loss  = log alpha (mean H(a_own | s) - target entropy)

That is SB3's maths, except that the actor's loss sees the critics from before their step.
"""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor
from torch.optim.adam import adam

from reacher.agents.stacked import (
    ALL,
    Arena,
    Backward,
    Forward,
    Layer,
    layer_views,
    parameter_count,
    product,
)

if TYPE_CHECKING:
    from reacher.agents.replay import Batch

SQUASH_EPSILON = 1e-6
"""What SB3 adds inside the logarithm of the tanh correction."""
FORWARD, BACKWARD = range(2)
"""The phases in which the two critics do not depend on each other."""


class Recipe(NamedTuple):
    """All that an update depends on, as plain data. The first keys are the agent's settings."""

    hidden: Sequence[int]
    batch_size: int
    learning_rate: float
    gamma: float
    tau: float
    entropy_per_action: float
    entropy_in_target: bool
    clip_target: bool
    critic_reduction: str
    average_updates: int
    features: int
    actions: int
    reward_bounds: Sequence[float]
    log_std_bounds: Sequence[float]


class SacUpdate:
    """Its state is all in the arena, so another on the same memory can work in its place."""

    def __init__(self, agent: Recipe, arena: Arena) -> None:
        self.agent, self.arena = agent, arena
        size, features, actions = agent.batch_size, agent.features, agent.actions
        self._shapes = (
            (1, [features, *agent.hidden, 2 * actions]),
            (2, [features + actions, *agent.hidden, 1]),
        )
        self._counts = [parameter_count(*shape) for shape in self._shapes]
        self.weights, self.gradient, self._momentum, self._variance = arena.zeros(
            4, sum(self._counts) + 1
        )
        self._adam_steps = arena.zeros()
        actor, critics, self.log_alpha = self.unflatten(self.weights)
        actor_gradient, critic_gradient, self._log_alpha_gradient = self.unflatten(self.gradient)
        self._actor_weights, self._critic_weights, _ = self.weights.split([*self._counts, 1])
        self._target_weights = arena.zeros(self._counts[1])
        targets = layer_views(self._target_weights, *self._shapes[1])
        self.networks = actor, critics, targets
        self._average, self._entropy = arena.zeros(self._counts[0]), arena.zeros(size)

        self._lowest_return, self._highest_return = (
            _endless_return(reward, agent.gamma) for reward in agent.reward_bounds
        )
        self._target_entropy = agent.entropy_per_action * actions
        # The actor sees [states, next states]; the critics [replayed actions, the actor's own].
        self._actor = Forward(actor, 2 * size, arena)
        self._critics = Forward(critics, 2 * size, arena)
        self._targets = Forward(targets, size, arena)
        self._actor_back = Backward(self._actor, actor_gradient, size, size, arena)
        self._critics_back = Backward(self._critics, critic_gradient, 2 * size, size, arena)
        self._features = self._actor.inputs.view(features, 2, size).permute(1, 2, 0)
        self._states, self._next_states = self._actor.inputs.split(size, 1)
        self._mean, self._raw_log_std = self._actor.outputs[0].split(actions)
        self._d_mean, self._d_log_std = self._actor_back.output_gradient[0].split(actions)

        self._target_states, self._target_actions = self._targets.inputs.split([features, actions])
        critic_states, critic_actions = self._critics.inputs.split([features, actions])
        self._critic_states = critic_states.view(features, 2, size).transpose(0, 1)
        self._replayed_actions, self._own_actions = critic_actions.split(size, 1)
        self._q_next = self._targets.outputs[:, 0]
        self._q_replayed, self._q_own = self._critics.outputs[:, 0].split(size, 1)
        self._d_replayed, self._d_own = self._critics_back.output_gradient[:, 0].split(size, 1)
        self._d_actions = self.weights.new_zeros(2, actions, size)
        self._back_to_actions = product(
            critics[0][0][..., features:].mT,
            self._critics_back.first_layer_gradient[..., size:],
            self._d_actions,
        )

    def unflatten(self, flat: Tensor) -> tuple[list[Layer], list[Layer], Tensor]:
        """The actor's layers, the critics' layers and log alpha, in a vector like `weights`."""
        actor, critics, log_alpha = flat.split([*self._counts, 1])
        actor_shape, critic_shape = self._shapes
        return layer_views(actor, *actor_shape), layer_views(critics, *critic_shape), log_alpha[0]

    def begin(self, alpha: float) -> None:
        """Once the networks have their first weights."""
        self.log_alpha.fill_(math.log(alpha))
        self._average.copy_(self._actor_weights)

    def __call__(self, batch: "Batch") -> None:
        self.compute_gradient(batch, torch.randn_like(self._mean))
        self.apply_gradient()

    def run_critic(self, phase: int, critic: int = ALL) -> None:
        if phase == FORWARD:
            self._targets(critic)
            self._critics(critic)
        else:
            self._critics_back(critic)

    def compute_gradient(
        self, batch: "Batch", noise: Tensor, both_critics: Callable[[int], None] | None = None
    ) -> None:
        """Fill `gradient`. `noise` (actions, 2B) is standard normal: states, then next states.

        `both_critics` sees to it that `run_critic` of a phase has run for each.
        """
        both_critics = both_critics or self.run_critic
        size, alpha = self.agent.batch_size, math.exp(min(self.log_alpha.item(), 80))
        self._features.copy_(torch.from_numpy(batch.features))
        self._actor()
        log_std = self._raw_log_std.clamp(*self.agent.log_std_bounds)
        jitter = log_std.exp().mul_(noise)
        actions = (self._mean + jitter).tanh_()
        slope = 1 - actions.square()
        safe_slope = slope + SQUASH_EPSILON
        surprise = torch.addcmul(log_std, noise, noise, value=0.5).add_(safe_slope.log())
        # The negative log probability of each action.
        own_entropy, next_entropy = surprise.add_(math.log(math.tau) / 2).sum(0).chunk(2)
        self._entropy.copy_(own_entropy)
        own_actions, next_actions = actions.chunk(2, 1)

        self._load_critics(batch, own_actions, next_actions)
        both_critics(FORWARD)
        self._seed_critic_gradients(self._target(batch, next_entropy, alpha))
        both_critics(BACKWARD)
        self._back_to_actions()

        # Through the tanh, from both the critics' value and the tanh's part of the entropy.
        d_action = self._d_actions.sum(0)
        d_action.addcdiv_(own_actions, safe_slope[:, :size], value=2 * alpha / size)
        torch.mul(d_action, slope[:, :size], out=self._d_mean)
        unclamped = (log_std == self._raw_log_std)[:, :size]
        d_log_std = (self._d_mean * jitter[:, :size]).sub_(alpha / size)
        torch.mul(d_log_std, unclamped, out=self._d_log_std)
        self._actor_back()
        torch.sub(self._entropy.mean(), self._target_entropy, out=self._log_alpha_gradient)

    def _load_critics(self, batch: "Batch", own_actions: Tensor, next_actions: Tensor) -> None:
        self._target_states.copy_(self._next_states)
        self._target_actions.copy_(next_actions)
        self._critic_states.copy_(self._states)
        self._replayed_actions.copy_(torch.from_numpy(batch.actions.T))
        self._own_actions.copy_(own_actions)

    def _target(self, batch: "Batch", entropy: Tensor, alpha: float) -> Tensor:
        value = self._combine(self._q_next)
        if self.agent.entropy_in_target:
            value.add_(entropy, alpha=alpha)
        rewards = torch.from_numpy(batch.rewards).to(value.device)
        target = rewards.add(value, alpha=self.agent.gamma)
        if self.agent.clip_target:
            target.clamp_(self._lowest_return, self._highest_return)
        return target

    def _seed_critic_gradients(self, target: Tensor) -> None:
        """Their own loss by their weights, and the actor's loss by its actions, go in one pass."""
        size = self.agent.batch_size
        torch.sub(self._q_replayed, target, out=self._d_replayed).div_(size)
        if self.agent.critic_reduction == "min":
            # -1 / size for the lower critic and 0 for the other; half each where they tie.
            side = (self._q_own - self._q_own.flip(0)).sign_().sub_(1)
            torch.mul(side, 0.5 / size, out=self._d_own)
        else:
            self._d_own.fill_(-0.5 / size)

    def _combine(self, q: Tensor) -> Tensor:
        return q.amin(0) if self.agent.critic_reduction == "min" else q.mean(0)

    def apply_gradient(self) -> None:
        # The function behind torch.optim.Adam; making that class would import the compiler.
        adam(
            [self.weights],
            [self.gradient],
            [self._momentum],
            [self._variance],
            [],
            [self._adam_steps],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.agent.learning_rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )
        self._target_weights.lerp_(self._critic_weights, self.agent.tau)
        if self.agent.average_updates > 1:
            share = 1 / min(self.agent.average_updates, self._adam_steps.item())
            self._average.lerp_(self._actor_weights, share)

    def losses(self) -> dict[str, float]:
        """Those of the last batch, under SB3's names."""
        alpha = self.log_alpha.exp()
        return {
            "actor_loss": -(alpha * self._entropy + self._combine(self._q_own)).mean().item(),
            "critic_loss": self._d_replayed.square().sum().item() * self.agent.batch_size / 2,
            "ent_coef": alpha.item(),
        }

    def use_average(self) -> None:
        if self.agent.average_updates > 1 and self._adam_steps > 0:
            self._actor_weights.copy_(self._average)

    def state_dict(self) -> dict[str, Tensor]:
        """What the policy's own `state_dict` lacks."""
        return {
            "log_alpha": self.log_alpha,
            "momentum": self._momentum,
            "variance": self._variance,
            "steps": self._adam_steps,
            "average": self._average,
        }

    def load_state_dict(self, state: dict[str, Tensor], **_: Any) -> None:
        for name, tensor in self.state_dict().items():
            tensor.copy_(state[name])


def _endless_return(reward: float, gamma: float) -> float:
    if gamma < 1 or reward == 0:
        return reward / (1 - gamma) if reward else 0
    return math.copysign(math.inf, reward)
