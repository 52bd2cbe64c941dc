"""A replay buffer with hindsight relabelling and mirroring, at a cost that ignores its size."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.type_aliases import ReplayBufferSamples

from reacher.agents.eventful import EpisodeWeights
from reacher.agents.mirrors import find_mirrors
from reacher.agents.practice import Practice, Transition
from reacher.sim.facts import Facts

SAMPLED_VALUES = 2**20
"""About how many values `batches` prepares at once."""


class Batch(NamedTuple):
    features: np.ndarray
    """(2, B, F): before the step, and after it."""
    actions: np.ndarray
    rewards: np.ndarray


class HindsightReplay:
    """Raw transitions, by (round, step, simulation). A round is one episode of every simulation.

    Goals are relabelled before features are computed, since features may depend on the goal.
    Facts do not, so they are stored, and the reward is computed anew from them.
    """

    def __init__(self, practice: Practice, agent: Any, seed: int, device: torch.device) -> None:
        self._task = task = practice.task
        self._features, self._device = practice.inputs.features.fast, device
        self._length, self._width = task.env.episode_steps, practice.count
        self._replay_unfinished = agent.replay_unfinished
        self._relabelled_share = 1 - 1 / (agent.her_goals + 1) if agent.her else 0
        self._rng = np.random.default_rng(seed)
        self._steps = 0
        self._ahead: tuple[Any, list[Batch]] | None = None
        """Batches that are drawn and not yet used, and the generator's state before them."""
        self._eventful_share = agent.eventful_share
        self._weights = EpisodeWeights()
        # One round more than asked for, since the oldest is dropped whole when the next begins.
        self._rounds = math.ceil(agent.buffer_size / (self._length * self._width)) + 1
        self._row_size = task.layout.size + practice.inputs.state_size
        sizes = (
            self._row_size,
            practice.action_size,
            task.goal_size,
            *[1] * len(task.outcome_facts),
        )
        # Zeros take no memory until they are written.
        self._rows, self._actions, self._achieved, *self._facts = self._arrays = [
            np.zeros((self._rounds, self._length + 1, self._width, size), np.float32)
            for size in sizes
        ]
        self._mirrors = (
            find_mirrors(task, practice.inputs, practice.action_size) if agent.mirror else None
        )

    def add(self, transition: Transition) -> None:
        round_number, step = divmod(self._steps, self._length)
        slot = round_number % self._rounds
        self._rows[slot, step], self._rows[slot, step + 1] = transition.before, transition.after
        self._actions[slot, step] = transition.actions
        self._achieved[slot, step] = transition.achieved
        for stored, values in zip(self._facts, transition.facts, strict=True):
            stored[slot, step, :, 0] = values
        self._steps += 1
        if self._eventful_share and step + 1 == self._length:
            self._weights.add(self._achieved[slot, : self._length])

    def _pick(self, shape: tuple[int, int]) -> tuple[np.ndarray, int]:
        """Transitions, as `time * simulations + simulation`, and the time that they precede."""
        steps, width = self._length, self._width
        finished = self._steps // steps
        oldest = max(0, finished + 1 - self._rounds)
        end = self._steps if self._replay_unfinished or not finished else finished * steps
        picks = self._rng.integers(oldest * steps * width, end * width, shape)
        if self._eventful_share and finished:
            chosen = self._rng.random(shape) < self._eventful_share
            episodes = self._weights.draw(self._rng, oldest * width, shape)
            time = episodes // width * steps + self._rng.integers(steps, size=shape)
            picks = np.where(chosen, time * width + episodes % width, picks)
        return picks, end

    def draw(self, batches: int, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Relabelled raw transitions: rows (batches, 2, size, D), actions and rewards."""
        steps, width, layout = self._length, self._width, self._task.layout
        picks, end = self._pick((batches, size))
        time, simulation = np.divmod(picks, width)
        round_number = time // steps
        # Flat positions in the arrays, whose rounds have room for the last observation too.
        at = ((time + round_number) % (self._rounds * (steps + 1))) * width + simulation
        stored_rows, stored_actions, achieved, *facts = (
            a.reshape(-1, a.shape[-1]) for a in self._arrays
        )
        rows = stored_rows.take(np.stack([at, at + width], axis=1), axis=0)

        first = slice(int(self._relabelled_share * size))
        steps_left = np.minimum((round_number[:, first] + 1) * steps, end) - time[:, first]
        later = at[:, first] + width * (self._rng.random(steps_left.shape) * steps_left).astype(int)
        rows[:, :, first, layout.goal] = achieved.take(later, axis=0)[:, None]
        # The task gets a plain batch, as it does in a step. A goal that moves counts where it ends.
        flat = at.ravel()
        names = (fact.name for fact in self._task.outcome_facts)
        rewards = self._task.reward(
            achieved.take(flat, axis=0),
            rows[:, 1, :, layout.goal].reshape(len(flat), -1),
            Facts({name: each.take(flat) for name, each in zip(names, facts, strict=True)}),
        )
        return rows, stored_actions.take(at, axis=0), rewards.astype(np.float32).reshape(at.shape)

    def batches_at_once(self, size: int) -> int:
        return max(1, SAMPLED_VALUES // (size * self._row_size))

    def draw_ahead(self, count: int, size: int) -> None:
        """Do now the work of the next call of `batches`, which must ask for the same."""
        before = self._rng.bit_generator.state
        self._ahead = (before, list(self.batches(count, size))) if count else None

    def batches(self, count: int, size: int) -> Iterator[Batch]:
        if self._ahead:
            (_, drawn), self._ahead = self._ahead, None
            yield from drawn
            return
        at_once = self.batches_at_once(size)
        for done in range(0, count, at_once):
            rows, actions, rewards = self.draw(min(at_once, count - done), size)
            features = self._features(rows.reshape(-1, self._row_size))
            features = features.reshape(*rows.shape[:-1], -1)
            if mirrors := self._mirrors:
                reflection = self._rng.integers(len(mirrors.signs), size=actions.shape[:2])
                if mirrors.order is not None:
                    order = mirrors.order.take(reflection, axis=0)[:, None]
                    features = np.take_along_axis(features, order, axis=-1)
                features *= mirrors.signs.take(reflection, axis=0)[:, None]
                actions *= mirrors.action_signs.take(reflection, axis=0)
            yield from map(Batch, features, actions, rewards)

    def sample(self, batch_size: int, env: Any = None) -> ReplayBufferSamples:
        """The method that SB3's own `train` calls."""
        batch = next(self.batches(1, batch_size))
        features, actions, rewards = (torch.from_numpy(a).to(self._device) for a in batch)
        rewards = rewards[:, None]
        never_done = torch.zeros_like(rewards)
        return ReplayBufferSamples(features[0], actions, features[1], never_done, rewards)

    def state(self) -> dict[str, Any]:
        used = math.ceil(self._steps / self._length)
        return {
            "steps": self._steps,
            "arrays": [values[:used] for values in self._arrays],
            "totals": np.array(self._weights.totals),
            "rng": self._ahead[0] if self._ahead else self._rng.bit_generator.state,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._steps, self._rng.bit_generator.state = state["steps"], state["rng"]
        self._weights, self._ahead = EpisodeWeights(state["totals"]), None
        for values, stored in zip(self._arrays, state["arrays"], strict=True):
            values[: len(stored)] = stored
