"""Train or evaluate a peer (stock SB3 or SBX) on the stock FetchReach-v4; print one JSON object.

`benchmark.py` runs this file in the peers' own environment, so it imports nothing from reacher.
"""

import argparse
import importlib
import json
import time
from typing import Any

import gymnasium
import gymnasium_robotics
import numpy as np
import torch
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

gymnasium.register_envs(gymnasium_robotics)

PAPER = {"learning_rate": 1e-3, "gamma": 0.95, "batch_size": 256, "learning_starts": 1000}
# The parts of the `reach` config that the peers have a setting for.
FAST = {
    "learning_rate": 3e-3,
    "gamma": 0.9,
    "batch_size": 128,
    "learning_starts": 200,
    "tau": 0.05,
    "ent_coef": "auto_0.1",
    "train_freq": 4,
    "gradient_steps": 2,
}
RECIPES: dict[str, dict[str, Any]] = {"paper": PAPER, "zoo": PAPER, "features": FAST}
CHECK_EVERY = {"zoo": 1000, "features": 250}


class RelativeFeatures(VecNormalize):
    """reacher's reach features, in the one hook that SB3 also applies after relabelling."""

    def normalize_obs(self, obs: Any) -> Any:
        offset = obs["desired_goal"] - obs["achieved_goal"]
        length = np.linalg.norm(offset, axis=-1, keepdims=True)
        velocity = np.zeros_like(obs["observation"])
        velocity[..., 5:8] = 30 * obs["observation"][..., 5:8]
        return {
            "achieved_goal": np.zeros_like(offset),
            "desired_goal": 10 * offset / np.maximum(1, length / 0.15),
            "observation": velocity,
        }

    def unnormalize_obs(self, obs: Any) -> Any:
        # SB3 asks this only of an episode's last observation, which `step_wait` kept.
        return self.terminal_observation

    def step_wait(self) -> Any:
        obs, self.old_reward, dones, infos = self.venv.step_wait()
        self.old_obs, self.terminal_observation = obs, infos[0].get("terminal_observation")
        return self.normalize_obs(obs), self.old_reward, dones, infos


def make_env(flat: bool = False) -> VecEnv:
    env = gymnasium.make("FetchReach-v4")
    if flat:
        fetch: Any = env.unwrapped
        in_cube = fetch._sample_goal
        fetch._sample_goal = lambda: np.append(in_cube()[:2], 0.42)
    return DummyVecEnv([lambda: Monitor(env)])


class StopAt99(BaseCallback):
    """Stops once 99 of 100 goals in the stock cube are held, and times its own checks."""

    def __init__(self, every: int) -> None:
        super().__init__()
        self.every, self.seconds, self.reached = every, 0.0, False

    def _on_step(self) -> bool:
        if self.num_timesteps % self.every == 0:
            started = time.perf_counter()
            self.reached = self._holds_99()
            self.seconds += time.perf_counter() - started
        return not self.reached

    def _holds_99(self) -> bool:
        env, scaling, misses = make_env(), self.model.get_vec_normalize_env(), 0
        env.seed(1_000_003)
        obs: Any = env.reset()
        for _ in range(100):
            for _ in range(50):
                action, _ = self.model.predict(scaling.normalize_obs(obs), deterministic=True)
                obs, _, _, infos = env.step(action)
            misses += not infos[0]["is_success"]
            if misses > 1:
                return False
        return True


def make_model(options: argparse.Namespace) -> Any:
    env = make_env(flat=options.recipe == "paper")
    if options.recipe != "paper":
        scaling = VecNormalize if options.recipe == "zoo" else RelativeFeatures
        env = scaling(env, norm_reward=False)
    # Their fastest, with the same maths: HerReplayBuffer scans its whole capacity at every
    # update, and these networks are too small to gain from a second thread.
    settings = RECIPES[options.recipe] | {"buffer_size": options.steps + 50}
    torch.set_num_threads(1)
    return importlib.import_module(options.library).SAC(
        "MultiInputPolicy",
        env,
        replay_buffer_class=HerReplayBuffer,
        policy_kwargs={"net_arch": [64, 64]},
        seed=options.seed,
        **settings,
    )


def train(options: argparse.Namespace) -> dict[str, Any]:
    model = make_model(options)
    if options.recipe == "paper":
        model.learn(options.steps)
        return {"returns": model.get_env().envs[0].get_episode_rewards()}
    stop = StopAt99(CHECK_EVERY[options.recipe])
    model.learn(options.steps, callback=stop)
    return {"steps": model.num_timesteps, "reached": stop.reached, "check_seconds": stop.seconds}


def evaluate(options: argparse.Namespace) -> dict[str, Any]:
    model, env = make_model(options), make_env()
    started = time.perf_counter()
    evaluate_policy(model, env, n_eval_episodes=200)
    return {"seconds_each": (time.perf_counter() - started) / 200}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["train", "evaluate"])
    parser.add_argument("--library", choices=["stable_baselines3", "sbx"], required=True)
    parser.add_argument("--recipe", choices=list(RECIPES), default="paper")
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(json.dumps({"train": train, "evaluate": evaluate}[arguments.job](arguments)))
