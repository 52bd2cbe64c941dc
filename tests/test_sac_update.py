"""Our hand-written SAC update against stock SB3's, on the same weights, batch and noise."""

import copy

import numpy as np
import pytest
import torch
from stable_baselines3 import SAC
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples

import reacher
from reacher.agents.replay import Batch
from reacher.training.session import Session

SIZE = 64


def ours_and_batch(config, **overrides):
    config = reacher.load_config(config, {"agent.batch_size": SIZE, **overrides})
    model = Session(config).agent.model
    rng = np.random.default_rng(0)
    [features], [actions] = model.observation_space.shape, model.action_space.shape
    with torch.no_grad():
        for parameter in model.policy.critic_target.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
        model.policy.actor.log_std.bias[0] = 2  # So that some deviations meet their upper clamp.
    batch = Batch(
        rng.normal(size=(2, SIZE, features)).astype("f4"),
        rng.uniform(-1, 1, (SIZE, actions)).astype("f4"),
        -rng.integers(2, size=SIZE).astype("f4"),
    )
    # Small noise keeps tanh from saturating, where float32 rounding would swamp the comparison.
    return model, batch, 0.1 * torch.randn(actions, 2 * SIZE)


def gradients_by_name(model):
    """Our flat gradient, read through the SB3 modules that view our flat weights."""
    weights = model.update.weights.clone()
    model.update.weights.copy_(model.update.gradient)
    named = {name: tensor.clone() for name, tensor in model.policy.state_dict().items()}
    named["log_alpha"] = model.update.log_alpha.clone()
    model.update.weights.copy_(weights)
    return named


def stock_step(model, batch, noise, monkeypatch):
    """One step of SB3's own `train`, with the critics held still until the actor has its loss."""
    agent = model.settings
    stock = SAC(
        "MlpPolicy",
        model.env,
        learning_rate=agent.learning_rate,
        gamma=agent.gamma,
        tau=agent.tau,
        buffer_size=10,
        ent_coef=f"auto_{agent.initial_alpha}",
        policy_kwargs={"net_arch": list(agent.hidden)},
        device="cpu",
    )
    stock.policy.load_state_dict(model.policy.state_dict())
    stock.set_logger(Logger(None, []))
    features, actions, rewards = map(torch.from_numpy, batch)
    sample = ReplayBufferSamples(
        features[0], actions, features[1], torch.zeros(SIZE, 1), rewards[:, None]
    )
    draws = iter(noise.T.split(SIZE))
    monkeypatch.setattr(stock.replay_buffer, "sample", lambda *_, **__: sample)
    monkeypatch.setattr("torch.distributions.normal._standard_normal", lambda *_, **__: next(draws))

    critic_step, actor_step, kept = stock.critic.optimizer.step, stock.actor.optimizer.step, []

    def step_both():
        for parameter, gradient in zip(stock.critic.parameters(), kept, strict=True):
            parameter.grad = gradient
        critic_step()
        actor_step()

    keep = lambda: kept.extend(p.grad.clone() for p in stock.critic.parameters())  # noqa: E731
    stock.critic.optimizer.step, stock.actor.optimizer.step = keep, step_both
    stock.train(gradient_steps=1, batch_size=SIZE)
    return stock


@pytest.mark.parametrize("products", ["numpy", "torch, as on a GPU"])
@pytest.mark.parametrize(("hidden", "alpha"), [([64, 64], 1), ([24], 0.3), ([16, 32, 8], 2.5)])
def test_the_papers_update_is_sb3s(hidden, alpha, products, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", products == "numpy")
    settings = {"agent.hidden": hidden, "agent.initial_alpha": alpha}
    model, batch, noise = ours_and_batch("paper", **settings)
    stock = stock_step(model, batch, noise, monkeypatch)

    model.update.compute_gradient(batch, noise)
    for name, value in model.update.losses().items():
        assert value == pytest.approx(stock.logger.name_to_value[f"train/{name}"], rel=1e-5)
    ours = gradients_by_name(model)
    learned = {k: p for k, p in stock.policy.named_parameters() if "target" not in k}
    for name, parameter in (learned | {"log_alpha": stock.log_ent_coef}).items():
        torch.testing.assert_close(
            ours[name], parameter.grad.reshape(ours[name].shape), rtol=1e-3, atol=1e-6
        )

    model.update.apply_gradient()
    torch.testing.assert_close(
        model.policy.state_dict(), stock.policy.state_dict(), rtol=0, atol=1e-4
    )
    assert model.update.log_alpha.item() == pytest.approx(stock.log_ent_coef.item())


@pytest.mark.parametrize(("config", "reduction"), [("reach", "min"), ("handover", "mean")])
def test_the_fast_recipes_options_match_autograd(config, reduction):
    model, batch, noise = ours_and_batch(config, **{"agent.critic_reduction": reduction})
    agent, policy = model.settings, copy.deepcopy(model.policy)
    with torch.no_grad():  # Spread the targets over both ends of the clipping range.
        for network in (*model.policy.critic_target.q_networks, *policy.critic_target.q_networks):
            network[-1].weight *= 300
    features, actions, rewards = map(torch.from_numpy, batch)
    combine = {"min": torch.amin, "mean": torch.mean}[agent.critic_reduction]

    mean, log_std, _ = policy.actor.get_action_dist_params(features.flatten(0, 1))
    unsquashed = mean + log_std.exp() * noise.T
    log_prob = policy.actor.action_dist.proba_distribution(mean, log_std).log_prob(
        unsquashed.tanh(), unsquashed
    )
    own, following = unsquashed.tanh().split(SIZE)
    with torch.no_grad():
        value = combine(torch.cat(policy.critic_target(features[1], following), 1), 1)
        target = (rewards + agent.gamma * value).clamp(-1 / (1 - agent.gamma), 0)
    assert not torch.equal(target, rewards + agent.gamma * value)
    critic_loss = sum(
        (q[:, 0] - target).square().mean() for q in policy.critic(features[0], actions)
    )
    own_value = combine(torch.cat(policy.critic(features[0], own), 1), 1)
    actor_loss = (agent.initial_alpha * log_prob[:SIZE] - own_value).mean()
    (critic_loss / 2).backward(inputs=list(policy.critic.parameters()))
    actor_loss.backward(inputs=list(policy.actor.parameters()))

    model.update.compute_gradient(batch, noise)
    ours = gradients_by_name(model)
    for name, parameter in policy.named_parameters():
        if "target" not in name:
            torch.testing.assert_close(ours[name], parameter.grad, rtol=1e-3, atol=1e-5)


def test_the_delivered_actor_is_the_moving_average_of_its_weights():
    model, batch, _ = ours_and_batch("reach", **{"agent.average_updates": 4})
    history = []
    for _ in range(7):
        model.update(batch)
        history.append(
            torch.nn.utils.parameters_to_vector(model.policy.actor.parameters()).detach()
        )
    critics = copy.deepcopy(model.policy.critic.state_dict())
    expected = torch.stack(history[:4]).mean(0)
    for weights in history[4:]:
        expected = 0.75 * expected + 0.25 * weights

    model.update.use_average()
    delivered = torch.nn.utils.parameters_to_vector(model.policy.actor.parameters())
    torch.testing.assert_close(delivered, expected)
    assert (delivered - history[-1]).abs().max() > 1e-3
    torch.testing.assert_close(model.policy.critic.state_dict(), critics)
