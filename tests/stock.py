"""The stock Fetch environments as an oracle.

They trip an `assert` on current MuJoCo, so `in_stock_python` calls this file's functions in a
subprocess that runs with `-O`.
"""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

STOCK_IDS = {"reach": "FetchReach-v4", "handover": "FetchPickAndPlace-v4", "push": "FetchPush-v4"}


def in_stock_python(function, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder) / "exchange"
        exchange.write_bytes(pickle.dumps((function.__name__, arguments)))
        subprocess.run([sys.executable, "-O", __file__, exchange], check=True)
        return pickle.loads(exchange.read_bytes())


def make(task, **options):
    import gymnasium
    import gymnasium_robotics

    gymnasium.register_envs(gymnasium_robotics)
    return gymnasium.make(STOCK_IDS[task], **options)


def replay(task, actions, reward_type="sparse"):
    """Episode i starts from seed i and takes `actions[i]`."""
    env, episodes = make(task, reward_type=reward_type), []
    for seed, episode_actions in enumerate(actions):
        observations, rewards, successes = [env.reset(seed=seed)[0]], [], []
        for action in episode_actions:
            observation, reward, _, _, info = env.step(action)
            observations.append(observation)
            rewards.append(reward)
            successes.append(info["is_success"])
        episodes.append({"observations": observations, "rewards": rewards, "successes": successes})
    return episodes


def resets(task, count):
    env = make(task)
    return [env.reset(seed=seed)[0] for seed in range(count)]


def score_onnx(task, path, goals, objects):
    """The share of these episodes that an exported policy holds."""
    import mujoco
    import onnxruntime

    env, held = make(task), []
    session, fetch = onnxruntime.InferenceSession(path), env.unwrapped
    for goal, spot in zip(goals, objects, strict=True):
        env.reset(seed=0)
        fetch.goal = goal
        if spot is not None:
            fetch.data.joint("object0:joint").qpos[:2] = spot
            mujoco.mj_forward(fetch.model, fetch.data)
        observation = fetch._get_obs()
        for _ in range(50):
            inputs = {key: value[None].astype(np.float32) for key, value in observation.items()}
            observation, _, _, _, info = env.step(session.run(["action"], inputs)[0][0])
        held.append(info["is_success"])
    return float(np.mean(held))


if __name__ == "__main__":
    exchange = Path(sys.argv[1])
    name, arguments = pickle.loads(exchange.read_bytes())
    exchange.write_bytes(pickle.dumps(globals()[name](*arguments)))
