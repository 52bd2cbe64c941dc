"""The stock Fetch environments as an oracle.

They trip an `assert` on current MuJoCo, so `in_stock_python` calls this file's functions in a
subprocess that runs with `-O`.
"""

import json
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


def _measured(fetch):
    """What a robot's own sensors would say, by name: metres, radians and seconds."""
    from gymnasium_robotics.utils import mujoco_utils as utils
    from scipy.spatial.transform import Rotation

    model, data = fetch.model, fetch.data
    fingers = [data.joint(f"robot0:{side}_gripper_finger_joint") for side in "rl"]
    found = {
        "gripper": data.site("robot0:grip").xpos,
        "gripper_velocity": utils.get_site_xvelp(model, data, "robot0:grip"),
        "fingers": [joint.qpos[0] for joint in fingers],
        "finger_velocity": [joint.qvel[0] for joint in fingers],
        "desired_goal": fetch.goal,
    }
    if fetch.has_object:
        cube = data.site("object0")
        found["object"] = found["object_offset"] = cube.xpos
        found["object_rotation"] = Rotation.from_matrix(cube.xmat.reshape(3, 3)).as_euler("XYZ")
        found["object_velocity"] = utils.get_site_xvelp(model, data, "object0")
        found["object_spin"] = utils.get_site_xvelr(model, data, "object0")
    return found


def drive_by_metadata(task, path, episodes):
    """The share held, and how far the inputs so built ever are from the stock observation."""
    import onnxruntime

    env, session = make(task), onnxruntime.InferenceSession(path)
    about = json.loads(session.get_modelmeta().custom_metadata_map["interface"])
    assert about["control_period"] == env.unwrapped.dt

    def number(value, measured):
        name, _, label = value["name"].partition(".")
        at = {"x": 0, "y": 1, "z": 2, "right": 0, "left": 1}[label]
        own = measured[name][at]
        if "less the gripper" in value["frame"]:
            own -= measured["gripper_velocity" if "/" in value["unit"] else "gripper"][at]
        return own * about["control_period"] if value["unit"].endswith("/step") else own

    held, worst = [], 0
    for seed in range(episodes):
        theirs, _ = env.reset(seed=seed)
        state = np.zeros(len(about["inputs"].get("state", ())))
        for _ in range(50):
            measured = _measured(env.unwrapped)
            arrays = {
                key: state if key == "state" else [number(value, measured) for value in values]
                for key, values in about["inputs"].items()
            }
            worst = max(worst, *(abs(arrays[key] - theirs[key]).max() for key in theirs))
            inputs = {key: np.array([row], about["dtype"]) for key, row in arrays.items()}
            outputs = dict(
                zip(about["outputs"], session.run(list(about["outputs"]), inputs), strict=True)
            )
            state = outputs.get("next_state", [state])[0]
            asked = {
                v["name"]: outputs["action"][0, v["index"]] for v in about["outputs"]["action"]
            }
            action = [asked.get(name, 0) for name in ("move.x", "move.y", "move.z", "fingers")]
            theirs, _, _, _, info = env.step(np.array(action))
        held.append(info["is_success"])
    return float(np.mean(held)), float(worst)


if __name__ == "__main__":
    exchange = Path(sys.argv[1])
    name, arguments = pickle.loads(exchange.read_bytes())
    exchange.write_bytes(pickle.dumps(globals()[name](*arguments)))
