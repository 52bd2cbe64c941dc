import json
import pickle
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import TQC
from sb3_contrib.common.wrappers import TimeFeatureWrapper
from stable_baselines3 import DDPG, PPO, SAC, TD3, HerReplayBuffer
from stable_baselines3.common.torch_layers import CombinedExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from support import cli, refused

import reacher


def saved(algorithm=SAC, task="Reach", normalise=None, steps=130, wrap=lambda env: env, **settings):
    env = DummyVecEnv([lambda: wrap(gymnasium.make(f"reacher/{task}-v0"))])
    if normalise is not None:
        env = VecNormalize(env, **normalise)
    settings["policy_kwargs"] = {"net_arch": [32, 24]} | settings.get("policy_kwargs", {})
    if algorithm is not PPO:
        settings |= {"buffer_size": 500, "batch_size": 32, "replay_buffer_class": HerReplayBuffer}
    model = algorithm("MultiInputPolicy", env, seed=0, **settings)
    (model.learn(steps) if steps else model).save("model.zip")
    if normalise is not None:
        env.save("stats.pkl")
    return model


def assert_same_actions(model, run):
    vector = gymnasium.make_vec(f"reacher/{run.config.env.task.title()}-v0", 20)
    vector.reset(seed=1)
    vector.action_space.seed(1)
    for _ in range(5):
        observation = vector.step(vector.action_space.sample())[0]
        scaling = model.get_vec_normalize_env()
        seen = scaling.normalize_obs(observation) if scaling else observation
        expected, _ = model.predict(seen, deterministic=True)
        np.testing.assert_allclose(
            reacher.load(run).predict(observation)[0], expected, rtol=0, atol=1e-5
        )


@pytest.mark.parametrize("normalise", [None, {}])
@pytest.mark.parametrize(
    ("algorithm", "task"), [(SAC, "Reach"), (TQC, "Handover"), (TD3, "Push"), (DDPG, "Reach")]
)
def test_an_imported_model_acts_as_sb3_does(algorithm, task, normalise):
    model = saved(algorithm, task, normalise)
    cli(
        "import",
        "model.zip",
        "--out",
        "run",
        *(["--trust-pickle", "stats.pkl"] * (normalise is not None)),
    )
    run = reacher.open_run("run")
    assert (run.config.agent.algorithm, run.config.env.task) == (
        algorithm.__name__.lower(),
        task.lower(),
    )
    assert_same_actions(model, run)
    assert reacher.export(run, "policy.onnx") < 1e-4
    tuned = reacher.train(parent=run, overrides=["train.steps=20"])
    assert_same_actions(model, tuned)


def test_tanh_networks_and_partial_normalisation():
    networks = {"activation_fn": torch.nn.Tanh, "net_arch": {"pi": [8, 9, 10], "qf": [7]}}
    model = saved(
        normalise={"norm_obs_keys": ["observation"], "clip_obs": 1}, policy_kwargs=networks
    )
    run = reacher.import_model("model.zip", trust_pickle="stats.pkl")
    assert_same_actions(model, run)
    assert "--from needs networks" in refused("train", "--from", run.path)
    assert "imported" in refused("train", "--resume", "--out", run.path)
    assert reacher.report(run, episodes=1).stat().st_size > 10_000


def test_statistics_are_never_silently_left_out():
    saved(normalise={})
    assert "stats.pkl holds VecNormalize" in refused("import", "model.zip")
    Path("FetchReach-v4").mkdir()
    Path("FetchReach-v4/config.yml").touch()
    Path("stats.pkl").rename("FetchReach-v4/vecnormalize.pkl")
    assert "vecnormalize.pkl" in refused("import", "model.zip")
    Path("FetchReach-v4/vecnormalize.pkl").unlink()
    assert "trained with VecNormalize" in refused("import", "model.zip")
    Path("other.pkl").write_bytes(pickle.dumps([1]))
    assert "not this model's" in refused("import", "model.zip", "--trust-pickle", "other.pkl")


class OwnExtractor(CombinedExtractor):
    pass


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": PPO}, "not from SAC, TQC, TD3 or DDPG"),
        ({"use_sde": True}, "use_sde"),
        ({"policy_kwargs": {"activation_fn": torch.nn.GELU}}, "GELU"),
        ({"policy_kwargs": {"features_extractor_class": OwnExtractor}}, "OwnExtractor"),
        ({"wrap": TimeFeatureWrapper}, "TimeFeatureWrapper"),
        ({"task": "Push"}, "--task"),
    ],
)
def test_what_cannot_be_rebuilt_is_refused_by_name(settings, message):
    saved(steps=0, **settings)
    assert message in refused("import", "model.zip")


class Touch:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def rewrite(name, content):
    with zipfile.ZipFile("model.zip") as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile("model.zip", "w") as archive:
        for member, stored in (members | {name: content(members[name])}).items():
            archive.writestr(member, stored)


def test_nothing_in_the_zip_is_unpickled():
    from stable_baselines3.common.save_util import data_to_json

    saved(steps=0)
    trap = json.loads(data_to_json({"trap": Touch()}))
    rewrite("data", lambda data: json.dumps(json.loads(data) | {"lr_schedule": trap["trap"]}))
    reacher.import_model("model.zip")
    torch.save({"actor.mu.weight": Touch()}, "trap.pth")
    rewrite("policy.pth", lambda _: Path("trap.pth").read_bytes())
    assert "more than tensors" in refused("import", "model.zip")
    assert not Path("unpickled").exists()


def test_a_missing_or_cut_off_zip_is_refused():
    assert "cannot read" in refused("import", "model.zip")
    saved(steps=0)
    Path("model.zip").write_bytes(Path("model.zip").read_bytes()[:5000])
    assert "not a whole zip" in refused("import", "model.zip")
