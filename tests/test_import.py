import base64
import json
import pickle
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.wrappers import TransformObservation
from sb3_contrib import TQC
from sb3_contrib.common.wrappers import TimeFeatureWrapper
from stable_baselines3 import DDPG, PPO, SAC, TD3, HerReplayBuffer
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.torch_layers import CombinedExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize
from support import cli, refused

import reacher

# TimeFeatureWrapper widens the space of the environment inside it.
pytestmark = pytest.mark.filterwarnings("ignore:.*not within the observation space")


def saved(algorithm=SAC, task="Reach", normalise=None, steps=130, wrap=Monitor, **settings):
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


def timed(env):
    return TimeFeatureWrapper(Monitor(env))


def assert_same_episodes(model, run):
    """SB3 behind the wrapper, and our policy and its export on the bare observations."""
    reacher.export(run, "policy.onnx", force=True)
    policy, graph = reacher.load(run), onnxruntime.InferenceSession("policy.onnx")
    env, state = timed(gymnasium.make(f"reacher/{run.env.task.title()}-v0")), None
    scaling = model.get_vec_normalize_env()
    for seed in range(2):
        observation, graph_state = env.reset(seed=seed)[0], np.zeros((1, 1), np.float32)
        for step in range(50):
            seen = scaling.normalize_obs(observation) if scaling else observation
            expected, _ = model.predict(seen, deterministic=True)
            bare = observation | {"observation": observation["observation"][:-1]}
            action, state = policy.predict(bare, state, episode_start=step == 0)
            inputs = {key: part[None].astype(np.float32) for key, part in bare.items()}
            [exported], graph_state = graph.run(None, inputs | {"state": graph_state})
            np.testing.assert_allclose([action, exported], [expected] * 2, rtol=0, atol=1e-5)
            observation = env.step(expected)[0]


@pytest.mark.parametrize("normalise", [None, {}])
@pytest.mark.parametrize(("algorithm", "task"), [(SAC, "Reach"), (TQC, "Handover"), (TD3, "Push")])
def test_a_model_with_a_time_feature_acts_as_sb3_does_over_whole_episodes(
    algorithm, task, normalise
):
    model = saved(algorithm, task, normalise, wrap=timed)
    run = reacher.import_model("model.zip", trust_pickle=None if normalise is None else "stats.pkl")
    assert run.env.task == task.lower()
    assert_same_episodes(model, run)
    assert_same_episodes(model, reacher.train(parent=run, overrides=["train.steps=20"]))


def test_a_model_with_a_time_feature_is_evaluated_and_trained_on():
    saved(normalise={}, wrap=timed)
    cli("import", "model.zip", "--trust-pickle", "stats.pkl", "--out", "run")
    cli("eval", "run", "--episodes", 2)
    short = ["--set=agent.warmup_steps=60", "--set=agent.batch_size=8"]
    for steps, out in ((120, "tuned"), (160, "at once")):
        cli("train", "--from=run", *short, f"--set=train.steps={steps}", "--out", out)
    cli("train", "--resume", "--out=tuned", "--set=train.steps=160")
    parent, tuned, at_once = map(reacher.load, ("run", "tuned", "at once"))
    assert parent.to_bytes() != tuned.to_bytes() == at_once.to_bytes()
    np.testing.assert_equal(tuned.inputs.arrays(), parent.inputs.arrays())


def test_the_time_feature_counts_down_over_the_models_own_time_limit():
    model = explored(environments(wrap=timed, max_episode_steps=20), 30)
    policy, state = reacher.load(reacher.import_model("model.zip")), None
    bare, _ = gymnasium.make("reacher/Reach-v0").reset(seed=0)
    for step in range(20):
        action, state = policy.predict(bare, state)
        seen = bare | {"observation": np.append(bare["observation"], 1 - step / 20)}
        np.testing.assert_allclose(action, model.predict(seen, deterministic=True)[0], atol=1e-5)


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


def environments(task="Reach", count=1, wrap=Monitor, **settings):
    return DummyVecEnv([lambda: wrap(gymnasium.make(f"reacher/{task}-v0", **settings))] * count)


def explored(env, steps=70, name="model", callback=None, **settings):
    """Save a model that took random steps, which leave the same traces as training does."""
    small = {"policy_kwargs": {"net_arch": [8]}, "buffer_size": 2000, "learning_starts": 10**6}
    model = SAC("MultiInputPolicy", env, **small | {"seed": 0} | settings)
    model.learn(steps, callback).save(f"{name}.zip")
    if model.get_vec_normalize_env():
        model.get_vec_normalize_env().save(f"{name}.pkl")
    return model


def changing(change, dtype=np.float64):
    """A wrapper that edits each observation in place."""

    def changed(observation):
        observation = {key: part.copy() for key, part in observation.items()}
        change(observation)
        return {key: part.astype(dtype) for key, part in observation.items()}

    def wrap(env):
        spaces = env.observation_space.items()
        boxes = {key: gymnasium.spaces.Box(-np.inf, np.inf, s.shape, dtype) for key, s in spaces}
        return Monitor(TransformObservation(env, changed, gymnasium.spaces.Dict(boxes)))

    return wrap


AS_IN_GYM = changing(lambda observation: None, np.float32)


def imported_env(**options):
    return reacher.import_model("model.zip", **options).config.env


@pytest.mark.parametrize("task", ["Push", "Handover"])
@pytest.mark.parametrize(("count", "steps"), [(41, 6), (1, 4), (1, 5)])
@pytest.mark.parametrize("normalised", [False, True])
def test_the_task_is_told_from_any_number_of_environments(task, count, steps, normalised):
    env = environments(task, count, max_episode_steps=4)
    explored(VecNormalize(env) if normalised else env, count * steps)
    options = {"trust_pickle": "model.pkl"} if normalised else {}
    assert imported_env(**options).task == task.lower()


def test_noisy_fingers_do_not_make_push_a_handover():
    explored(environments("Push", sensor_noise=0.01))
    assert "--task push" in refused("import", "model.zip")
    assert imported_env(task="push").task == "push"


def test_a_push_that_starts_a_little_elsewhere_is_not_a_handover():
    def start_elsewhere(observation):
        observation["observation"][[0, 3]] -= 0.02

    explored(VecNormalize(environments("Push", wrap=changing(start_elsewhere))), 50)
    assert "--task push" in refused("import", "model.zip", "--trust-pickle", "model.pkl")


def stand_as_in_v3(observation):
    shift = np.subtract((1.4349, 0.2641, 0.786), (1.3418, 0.7491, 0.5347))
    observation["observation"][:3] += shift
    observation["achieved_goal"] += shift


def drop_the_cube_as_in_v3(observation):
    observation["observation"][5] = observation["achieved_goal"][2] = 0.0


def lower_goals_as_in_slide(observation):
    observation["desired_goal"][2] = 0.42


@pytest.mark.parametrize(
    ("task", "change", "steps", "cause"),
    [
        ("Reach", stand_as_in_v3, 100, "FetchReach-v3"),
        ("Push", drop_the_cube_as_in_v3, 70, "v3 Fetch task"),
        ("Push", lower_goals_as_in_slide, 70, "as in FetchSlide"),
    ],
)
def test_another_scene_is_named(task, change, steps, cause):
    explored(environments(task, wrap=changing(change)), steps)
    assert cause in refused("import", "model.zip")
    assert imported_env(task=task.lower()).task == task.lower()


@pytest.mark.parametrize("wrap", [Monitor, AS_IN_GYM])
@pytest.mark.parametrize("steps", [50, 70])
def test_a_raw_model_neither_needs_nor_takes_the_statistics_beside_it(wrap, steps):
    explored(VecNormalize(environments(wrap=wrap)), name="other")
    model = explored(environments(wrap=wrap), steps)
    assert "raw observations" in refused("import", "model.zip", "--trust-pickle", "other.pkl")
    assert_same_actions(model, reacher.import_model("model.zip"))


def test_a_raw_model_with_a_start_region_needs_no_option():
    model = explored(environments(start_region="0.3x0.3x0.2"), 50)
    assert_same_actions(model, reacher.import_model("model.zip"))


@pytest.mark.parametrize("wrap", [Monitor, AS_IN_GYM])
@pytest.mark.parametrize("steps", [50, 70])
@pytest.mark.parametrize("key", ["observation", "achieved_goal", "desired_goal"])
def test_statistics_of_one_key_are_asked_for(wrap, steps, key):
    model = explored(VecNormalize(environments(wrap=wrap), norm_obs_keys=[key]), steps)
    Path("elsewhere").mkdir()
    statistics = Path("model.pkl").rename("elsewhere/model.pkl")
    assert "--trust-pickle" in refused("import", "model.zip")
    assert_same_actions(model, reacher.import_model("model.zip", trust_pickle=statistics))


def test_a_normalised_model_cannot_be_called_unnormalised():
    explored(VecNormalize(environments()))
    assert "acts wrongly" in refused("import", "model.zip", "--unnormalised")
    both = ("--unnormalised", "--trust-pickle", "model.pkl")
    assert "contradict" in refused("import", "model.zip", *both)


def test_a_model_that_lost_its_last_observation_asks():
    explored(environments())
    SAC.load("model.zip", environments()).save("model.zip")
    assert "--unnormalised" in refused("import", "model.zip")
    assert imported_env(unnormalised=True).task == "reach"


@pytest.mark.parametrize(
    ("task", "normalise", "message"),
    [
        ("Reach", {}, "of another model, or of another moment"),
        ("Reach", {"norm_obs_keys": ["observation"]}, "it normalises observation, but"),
        ("Reach", {"norm_obs": False}, "it normalises nothing"),
        ("Push", {}, "has 25 values"),
    ],
)
def test_another_models_statistics_are_refused(task, normalise, message):
    explored(VecNormalize(environments()))
    explored(VecNormalize(environments(task), **normalise), name="other", seed=1)
    assert message in refused("import", "model.zip", "--trust-pickle", "other.pkl")


@pytest.mark.parametrize("wrap", [Monitor, AS_IN_GYM])
@pytest.mark.parametrize("keys", [None, ["observation"]])
def test_a_checkpoint_takes_its_own_statistics_and_asks_about_later_ones(wrap, keys):
    checkpoints = CheckpointCallback(60, ".", "early", save_vecnormalize=True)
    env = VecNormalize(environments(count=2, wrap=wrap), norm_obs_keys=keys)
    explored(env, 220, callback=checkpoints)
    reacher.import_model("early_120_steps.zip", trust_pickle="early_vecnormalize_120_steps.pkl")
    later = ("import", "early_120_steps.zip", "--trust-pickle", "model.pkl")
    assert "--unmatched-statistics" in refused(*later)
    cli(*later, "--unmatched-statistics")


def test_statistics_of_sb3_1_are_read():
    env = VecNormalize(environments(wrap=AS_IN_GYM))
    model = explored(env)
    keys = vars(env).pop("norm_obs_keys")
    stored = pickle.dumps(env, protocol=3)
    env.norm_obs_keys = keys
    for new, old in ((b"cgymnasium.spaces", b"cgym.spaces"), (b"numpy._core", b"numpy.core")):
        assert new in stored
        stored = stored.replace(new, old)
    Path("model.pkl").write_bytes(stored)
    assert_same_actions(model, reacher.import_model("model.zip", trust_pickle="model.pkl"))


def test_the_pickles_that_are_read_are_not_run():
    env = VecNormalize(environments())
    env.extra = Touch()
    model = explored(env)
    trapped = pickle.dumps(model._last_obs | {"extra": Touch()})
    entry = {"_last_obs": {":serialized:": base64.b64encode(trapped).decode()}}
    rewrite("data", lambda data: json.dumps(json.loads(data) | entry))
    assert_same_actions(model, reacher.import_model("model.zip", trust_pickle="model.pkl"))
    assert not Path("unpickled").exists()
    Path("model.pkl").write_bytes(Path("model.pkl").read_bytes()[:900])
    assert "whole file" in refused("import", "model.zip", "--trust-pickle", "model.pkl")


@pytest.mark.parametrize("reward", ["sparse", "dense"])
def test_the_reward_is_told_from_returns_or_from_statistics(reward):
    explored(environments(reward=reward))
    assert imported_env().reward == reward
    # This monitor logs scaled returns, which look dense.
    explored(VecMonitor(VecNormalize(environments(reward=reward, wrap=lambda env: env))))
    assert imported_env(trust_pickle="model.pkl").reward == reward


@pytest.mark.parametrize(
    "monitor",
    [lambda env: env, lambda env: VecMonitor(VecNormalize(env, norm_obs=False))],
    ids=["none", "scaled"],
)
def test_a_reward_that_left_no_trace_is_asked_for(monitor):
    explored(monitor(environments(reward="dense", wrap=lambda env: env)))
    assert "sparse reward" in cli("import", "model.zip").stdout, "no reward has shaped it yet"
    rewrite("data", lambda data: json.dumps(json.loads(data) | {"_n_updates": 1}))
    assert "--reward dense" in refused("import", "model.zip")
    assert "sparse" in refused("import", "model.zip", "--reward", "shaped")
    assert "dense reward" in cli("import", "model.zip", "--reward", "dense").stdout


def test_the_time_limit_and_relabelling_are_carried_over():
    her = {"replay_buffer_class": HerReplayBuffer, "replay_buffer_kwargs": {"n_sampled_goal": 8}}
    explored(environments(max_episode_steps=20), gamma=np.float32(0.5), **her)
    config = reacher.import_model("model.zip").config
    assert (config.env.episode_steps, config.agent.her_goals, config.agent.gamma) == (20, 8, 0.5)


def test_an_undiscounted_model_is_imported_evaluated_and_trained_on():
    explored(environments(), gamma=1.0)
    cli("import", "model.zip", "--out", "run")
    cli("eval", "run", "--episodes", 2)
    short = ["train.steps=120", "agent.warmup_steps=60", "agent.clip_target=true"]
    tuned = reacher.train(parent="run", overrides=short)
    assert tuned.config.agent.gamma == 1
    before, after = (run.policy().tensors for run in (reacher.open_run("run"), tuned))
    assert 0 < np.abs(after["actor.mu.weight"] - before["actor.mu.weight"]).max() < 1


def test_training_settings_beyond_our_limits_are_named_and_do_not_stop_the_import():
    model = explored(environments(), batch_size=1, learning_rate=lambda left: 1e-3 * left, tau=0.1)
    notes = cli("import", "model.zip", "--out", "run").stderr
    assert "agent.batch_size is not carried over" in notes
    assert "agent.learning_rate is not carried over" in notes
    assert reacher.open_run("run").config.agent.tau == 0.1
    assert_same_actions(model, reacher.open_run("run"))
