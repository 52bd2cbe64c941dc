"""An agent that uses no SB3, and a metric of every task."""

import numpy as np

from reacher.extend import Agent, Metric, register

register(Metric("lowest_tip", "m", lambda world: world.tip.position[:, 2], "min", "min"))


@register
class Climber(Agent):
    """Each simulation tries a linear policy near the last, and the best episode's is kept."""

    name = "climber"

    class Settings(Agent.Settings):
        spread: float = 0.3

    def __init__(self, settings, practice, setup):
        super().__init__(settings, practice, setup)
        self.matrix = np.zeros((practice.feature_size, practice.action_size))
        self.rounds = 0

    def learn(self, steps, pause):
        practice = self.practice
        while practice.steps < steps:
            pause()
            rng = np.random.default_rng([self.setup.seed, self.rounds])
            tries = rng.normal(
                self.matrix, self.settings.spread, (practice.count, *self.matrix.shape)
            )
            returns, ended = 0, False
            while not ended:
                step = practice.step(np.tanh(np.vecmat(practice.features, tries)))
                returns, ended = returns + step.rewards, step.ended
            self.matrix, self.rounds = tries[returns.argmax()], self.rounds + 1

    def actor(self):
        matrix = self.matrix
        return lambda features: np.tanh(features @ matrix)

    def weights(self):
        return {"matrix": self.matrix}

    def load_weights(self, weights):
        self.matrix = weights["matrix"]

    def state(self):
        return {"matrix": self.matrix, "rounds": self.rounds}

    def restore(self, state):
        self.matrix, self.rounds = state["matrix"], state["rounds"]

    @property
    def updates(self):
        return self.rounds

    def figures(self):
        return {"largest_weight": abs(self.matrix).max()}
