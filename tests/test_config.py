from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import cli, refused

import reacher
from reacher.config import ARM_JOINTS
from reacher.config.loading import KEYS, flatten
from reacher.region import Region

widths = st.floats(1e-6, 3)
regions = st.builds(Region, widths, widths, st.just(0.0) | widths)
overrides = st.fixed_dictionaries(
    {"agent.mirror": st.just(False)},
    optional={
        "seed": st.integers(0, 2**32 - 1),
        "env.region": st.none() | regions,
        "env.centre": st.tuples(*[st.floats(-5, 5)] * 3),
        "env.locked_joints": st.lists(st.sampled_from(ARM_JOINTS), max_size=6),
        "env.tolerance": st.floats(0.001, 0.5),
        "agent.learning_rate": st.floats(1e-12, 1),
        "agent.hidden": st.lists(st.integers(1, 512), min_size=1, max_size=6),
        "agent.her": st.booleans(),
        "train.steps": st.integers(1, 10**9),
        "train.eval_regions": st.lists(st.none() | regions, max_size=3),
    },
)


def from_text(text, encoding="utf-8"):
    Path("my config é.yaml").write_bytes(text.encode(encoding))
    return reacher.load_config("my config é.yaml")


@given(regions, st.sampled_from(["x", "X", " x ", "×", " × "]), st.sampled_from(".,"))
def test_a_region_reads_back_however_it_is_typed(region, times, point):
    assert Region.parse(str(region).replace("x", times).replace(".", point)) == region


@given(st.text("0123456789.,-x× mnaife", max_size=20))
def test_any_text_is_a_sound_region_or_refused(text):
    try:
        region = Region.parse(text)
    except reacher.InputError as error:
        assert repr(text) in str(error)
    else:
        assert 0 < region.x <= 3 and 0 < region.y <= 3 and 0 <= region.z <= 3


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(overrides, st.booleans())
def test_a_config_survives_its_own_yaml(changes, explain):
    config = reacher.load_config("reach", changes)
    text = reacher.config_yaml(config, explain)
    assert from_text(text) == config
    assert yaml.safe_load(text) == config.model_dump(mode="json")


@given(overrides)
def test_typed_overrides_equal_given_ones(changes):
    config = reacher.load_config("reach", changes)
    typed = [f"{key}={flatten(config)[key]}" for key in changes]
    assert reacher.load_config("reach", typed) == config


@settings(max_examples=400)
@given(st.sampled_from(list(KEYS)), st.text("01e.,-[]{}:&*!'\"x #\tanul\n;", max_size=10))
def test_any_override_is_taken_or_refused_by_name(key, value):
    try:
        config = reacher.load_config("reach", [f"{key}={value}"])
    except reacher.InputError as error:
        assert key in str(error)
    else:
        assert reacher.load_config(config) == config


@pytest.mark.parametrize(
    ("text", "number"), [("1e6", 10**6), ("20_000", 20_000), ("1.5E3", 1500), ("010", 10)]
)
def test_numbers_are_numbers(text, number):
    config = from_text(f"train:\n  steps: {text}\nagent:\n  learning_rate: 1e-3\n")
    assert (config.train.steps, config.agent.learning_rate) == (number, 0.001)


@pytest.mark.parametrize(
    "text",
    [
        "extends: paper\nenv:\n  region: [0.6, 1.1, 0.6]\n",
        "\ufeffextends: paper\r\n\r\n# Größe\r\nenv:\r\n  region: 0.6 × 1.1 × 0.6\r\n",
        "Extends: Paper\nENV:\n  Region: 0.6X1.1X0.6\n  Anchor: Rising\ntrain:\n",
        "---\nextends: paper.yaml\nenv.region: 0,6x1,1x0,6\n",
    ],
)
def test_a_config_as_people_type_it(text):
    assert from_text(text) == reacher.load_config("paper", {"env.region": "0.6x1.1x0.6"})


def test_extends_is_relative_to_its_file_and_overrides_win():
    Path("lab").mkdir()
    Path("lab/base.yaml").write_text("extends: paper\nseed: 3\ntrain: {steps: 5}")
    Path("lab/child.yaml").write_text("extends: base.yaml\ntrain: {steps: 7, simulations: 2}")
    config = reacher.load_config("lab/child.yaml", ["train.simulations=9"])
    assert (config.seed, config.train.steps, config.train.simulations) == (3, 7, 9)
    assert config.agent.features == "raw"


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        ("agent.learning_rat=1", "did you mean agent.learning_rate"),
        ("steps=5", "did you mean train.steps"),
        ("train.steps=5 train.steps=6", "repeated key train.steps"),
        ("train.steps", "KEY=VALUE"),
        ("train.steps=many", "train.steps: must be a valid integer"),
        ("train.steps=1.5", "train.steps"),
        ("train.steps=true", "train.steps"),
        ("train.steps=1e999999999", "train.steps"),
        ("train.steps=20,000", "comma"),
        ("agent.learning_rate=nan", "finite"),
        ("agent.learning_rate=.inf", "agent.learning_rate"),
        ("agent.algorithm=dqn", "'sac'"),
        ("agent.hidden=[99999]", "2048"),
        ("train.simulations=1e6", "1024"),
        ("env.region=-0.3x0.3", "positive"),
        ("env.region=nanx0.3", "positive"),
        ("env.region=60x110x60", "metres"),
        ("env.mass_scale=[2,1]", "lower end first"),
        ("env.locked_joints=elbow", "elbow_flex"),
        ("agent.algorithm=ppo", "agent.her needs a replay buffer"),
        ("env.control=joint", "agent.mirror needs a symmetry that env.control joint breaks"),
        ("agent.features=raw", "agent.mirror"),
        ("env.task=push env.region=0.3x0.3x0.3", "flat region"),
        ("env.task=push train.eval_regions=0.3x0.3x0.3", "flat region"),
        ("env.task=handover env.instrument_length=0.1", "only reach"),
        ("env.task=handover env.object_region=0.9x0.9", "leaves the table"),
        ("env.task=handover env.object_region=0.1x0.1", "no room"),
        ("env.object_region=0.1x0.1", "no object"),
    ],
)
def test_bad_settings_are_refused_before_any_folder_is_made(sets, message):
    assert message in refused("train", *(f"--set={each}" for each in sets.split()))


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seed: 1\nseed: 2", "line 2: repeated key seed"),
        (b"train: {steps: 1}\ntrain.steps: 2", "repeated key train.steps"),
        (b"extends: bad.yaml", "loop"),
        (b"extends: papr", "did you mean paper"),
        (b"env:\n\ttask: push", "tabs"),
        (b"- a\n- b", "key: value"),
        (b"", "key: value"),
        (b"env: 3", "section"),
        (b"seed: !!python/object/apply:os.getpid []", "tags"),
        (b"seed: &a [*a]", "alias"),
        (b"seed: 1\x00", "control characters"),
        ("seed: 1".encode("utf-16"), "UTF-8"),
        (b"seed: " + b"[" * 20 + b"]" * 20, "deeper than 16"),
        (b"seed: " + b"[" * 100_000, "nest"),
        (ALIAS_BOMB.encode(), "aliases expanded"),
        (b"#" * 300_000, "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused(content, message):
    Path("bad.yaml").write_bytes(content)
    assert message in refused("train", "bad.yaml")


def test_config_lists_the_shipped_ones_and_explains_every_key():
    names = [
        "reach",
        "paper",
        "paper-cube",
        "smoke",
        "handover",
        "push",
        "joints",
        "precise",
        "td3",
        "ddpg",
        "tqc",
        "ppo",
        "trpo",
    ]
    assert set(reacher.shipped_configs()) == set(names)
    assert all(name in cli("config").stdout for name in names)
    text = cli("config", "paper").stdout
    assert from_text(text) == reacher.load_config("paper")
    assert all(f"# {field.description}" in text and field.description for field in KEYS.values())
