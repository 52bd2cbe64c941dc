from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import cli, refused

import reacher
from reacher.config.documents import SHIPPED, STUDIES
from reacher.config.keys import flatten, known_keys
from reacher.region import Region
from reacher.robots.fetch import Fetch

KEYS = known_keys()
widths = st.floats(1e-6, 3)
regions = st.builds(Region, widths, widths, st.just(0.0) | widths)
overrides = st.fixed_dictionaries(
    {"agent.mirror": st.just(False)},
    optional={
        "seed": st.integers(0, 2**32 - 1),
        "env.region": st.none() | regions,
        "env.centre": st.tuples(*[st.floats(-5, 5)] * 3),
        "env.locked_joints": st.lists(st.sampled_from([*Fetch.joints]), max_size=6),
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


@pytest.mark.filterwarnings("ignore:.* no effect with:reacher.Notice")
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
        "---\nextends: paper\nenv.region: 0,6x1,1x0,6\n",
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
        ("env.obstacle=1", "unknown key env.obstacle; `reacher config NAME` lists"),
        ("env.speed=1", "unknown key env.speed; `reacher config NAME` lists"),
        ("steps=5", "did you mean train.steps"),
        ("train.steps=5 train.steps=6", "repeated key train.steps"),
        ("train.steps", "KEY=VALUE"),
        ("train.steps=many", "train.steps: must be a valid integer"),
        ("train.steps=1.5", "train.steps"),
        ("train.steps=true", "train.steps"),
        ("train.steps=1e999999999", "train.steps"),
        ("train.steps=20,000", "comma"),
        ("train.steps=20.000", "train.steps: 20.000 is ambiguous"),
        ("train.eval_regions=1x1,2x2", "write 1x1.2x2 for one region, or 1x1, 2x2 for two"),
        ("agent.learning_rate=nan", "finite"),
        ("agent.learning_rate=.inf", "agent.learning_rate"),
        ("agent.algorithm=dreamer", "unknown agent dreamer; choose from sac"),
        ("agent.hidden=[99999]", "2048"),
        ("train.simulations=1e6", "1024"),
        ("env.region=-0.3x0.3", "positive"),
        ("env.region=nanx0.3", "positive"),
        ("env.region=60x110x60", "metres"),
        ("env.mass_scale=[2,1]", "lower end first"),
        ("env.locked_joints=elbow", "elbow_flex"),
        ("env.control=joint", "agent.mirror needs a symmetry that env.control joint breaks"),
        ("agent.features=raw", "agent.mirror"),
        ("env.task=push env.region=0.3x0.3x0.3", "flat region"),
        ("env.task=push train.eval_regions=0.3x0.3x0.3", "flat region"),
        ("env.task=handover env.object_region=0.9x0.9", "leaves the table"),
        ("env.task=handover env.object_region=0.1x0.1", "no room"),
    ],
)
def test_bad_settings_are_refused_before_any_folder_is_made(sets, message):
    assert message in refused("train", *(f"--set={each}" for each in sets.split()))


@pytest.mark.parametrize(
    ("chosen", "key", "value"),
    [
        ("agent.algorithm=ppo", "agent.her", "true"),
        ("env.task=handover", "env.instrument_length", "0.1"),
        ("env.task=reach", "env.object_region", "0.1x0.1"),
    ],
)
def test_a_key_that_the_chosen_part_lacks_gets_a_notice_and_changes_nothing(chosen, key, value):
    sets, notice = (
        [chosen, f"{key}={value}"],
        f"{key} has no effect with {chosen.replace('=', ' ')}",
    )
    with pytest.warns(reacher.Notice, match=notice):
        config = reacher.load_config("reach", sets)
    assert config == reacher.load_config("reach", chosen)
    assert f"note: {notice}" in cli("config", "reach", *(f"--set={each}" for each in sets)).stderr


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
        (b"seed: !!python/name:os.getpid", "'!!python/name:os.getpid'"),
        (b"seed: !!float [1]", "tags"),
        (b"seed: !!float many", "seed: must be a valid integer"),
        (b"seed: !!int __import__('os').getpid()", "seed: must be a valid integer"),
        (b"train: {steps: 20,000}", "line 1: the comma before 000"),
        (b"agent: {gamma: 0,9}", "line 1: the comma before 9"),
        (b"extends: table1", "is a study"),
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
        "handover-quick",
        "push",
        "joints",
        "precise",
        "delay",
        "nurse",
        "drive",
        "errand",
        "gentle",
        "panda",
        "td3",
        "ddpg",
        "tqc",
        "ppo",
        "trpo",
        *("value-iteration", "policy-iteration", "monte-carlo", "sarsa", "q-learning", "dqn"),
    ]
    assert set(reacher.shipped_configs()) == set(names)
    assert all(name in cli("config").stdout for name in names)
    text = cli("config", "paper").stdout
    assert from_text(text) == reacher.load_config("paper")
    texts = "".join(
        cli("config", name).stdout
        for name in ("paper", "push", "nurse", "errand", "td3", "ppo", "sarsa", "dqn")
    )
    texts += cli("config", "--set", f"env.robot={SHIPPED / 'robots/six-axis.yaml'}").stdout
    for key, field in KEYS.items():
        assert field.description and f"# {field.description}" in texts, key


@pytest.mark.parametrize(
    ("command", "file", "text", "shipped"),
    [
        ("train", "handover.yaml", None, "handover"),
        ("config", "Handover.YAML", None, "handover"),
        ("sweep", "smoke.yaml", None, "smoke"),
        ("train", "child.yaml", "extends: paper.yaml", "paper"),
        ("sweep", "study.yaml", "configs: [paper.yaml]", "paper"),
        ("sweep", "study.yaml", "variants: [{name: a, config: paper.yaml}]", "paper"),
    ],
)
def test_a_missing_file_is_not_replaced_by_a_shipped_one(command, file, text, shipped):
    if text:
        Path(file).write_text(text)
    quick = {"train": ["--set=train.steps=4"], "sweep": ["--dry-run"], "config": []}[command]
    message = refused(command, file, *quick)
    assert "there is no file" in message and f"write just {shipped}" in message


def test_a_name_that_is_not_found_says_what_was_near():
    Path("handover.yml").write_text("seed: 7")
    Path("mine.yaml").write_text("seed: 7")
    Path("lab").mkdir()
    assert "did you mean handover.yml" in refused("config", "handover.yaml")
    assert "did you mean mine.yaml" in refused("config", "mine")
    assert "lab is a folder" in refused("config", "lab")
    assert "reacher sweep table1" in refused("train", "table1")
    assert "reacher train paper" in refused("sweep", "paper")


def test_a_users_config_may_extend_the_shipped_one_of_its_name():
    Path("paper.yaml").write_text("extends: paper\nseed: 7")
    assert reacher.load_config("paper.yaml") == reacher.load_config("paper", seed=7)


@pytest.mark.parametrize("form", ["{}", "[{}]", "'{}'"])
@pytest.mark.parametrize(
    "widths", ["1,024", "2,048,512", "512,1,024", "1,024, 1,024", "1,500", "512,1,200", "64, 1,500"]
)
def test_a_thousands_comma_does_not_split_a_width(widths, form):
    message = refused("config", f"--set=agent.hidden={form.format(widths)}")
    assert "agent.hidden" in message and "is ambiguous" in message


@pytest.mark.parametrize("form", ["{}", "[{}]", "[ {}, ]"])
@pytest.mark.parametrize("widths", ["64,64", "256,256,256", "64,128", "1, 500", "64,64, 32", "8,8"])
def test_plain_lists_of_widths_are_read(widths, form):
    config = reacher.load_config("reach", f"agent.hidden={form.format(widths)}")
    assert config.agent.hidden == tuple(map(int, widths.split(",")))


@pytest.mark.parametrize(
    ("typed", "regions"),
    [
        ("0,6x1,1x0,6", ["0.6x1.1x0.6"]),
        ("0,3x0,3; 1x1", ["0.3x0.3", "1x1"]),
        ("0.3x0.3,1x1", ["0.3x0.3", "1x1"]),
        ("1x1, 2x2", ["1x1", "2x2"]),
        ("1x1,stock", ["1x1", None]),
    ],
)
def test_lists_of_regions(typed, regions):
    config = reacher.load_config("reach", f"train.eval_regions={typed}")
    assert flatten(config)["train.eval_regions"] == regions


@pytest.mark.parametrize(
    "text",
    [
        "seeds: 1,000",
        "seeds: 1.000",
        "grid: {agent.warmup_steps: [1,000, 2,500]}",
        "grid: {train.steps: [12,500, 25,250]}",
        "grid: {agent.updates_per_step: [1,5, 2]}",
        "grid: {agent.hidden: [[64], [1,024]]}",
        "set: {agent.hidden: [1,024]}",
    ],
)
def test_a_study_refuses_ambiguous_numbers(text):
    Path("study.yaml").write_text(text)
    assert "is ambiguous" in refused("sweep", "study.yaml", "--dry-run")


def test_yamls_own_tags_are_read_in_configs_their_parents_overrides_and_studies():
    Path("zoo.yaml").write_text(
        "extends: reach\nseed: !!int 3\nenv: {task: !!str reach}\ntrain: {steps: !!float 5e4}\n"
        "agent: {learning_rate: !!float 7.3e-4, her: !!bool false}"
    )
    plain = {"seed": 3, "train.steps": 50_000, "agent.learning_rate": 0.00073, "agent.her": False}
    assert from_text("extends: zoo.yaml") == reacher.load_config("reach", plain)
    assert reacher.load_config("reach", "agent.tau=!!float 5e-3").agent.tau == 0.005
    Path("study.yaml").write_text("seeds: !!int 1\ngrid: {agent.tau: [!!float 1e-2, !!float 1e-1]}")
    cells = reacher.plan_study("study.yaml").cells
    assert [cell.config.agent.tau for cell in cells] == [0.01, 0.1]


def test_config_shows_every_study_that_it_lists():
    for name in reacher.shipped_configs(STUDIES).keys() - reacher.shipped_configs().keys():
        assert cli("config", name).stdout == (STUDIES / f"{name}.yaml").read_text("utf-8")
    assert from_text(cli("config", "smoke").stdout) == reacher.load_config("smoke")
    assert "reacher sweep table1 --dry-run" in refused("config", "table1", "--set=seeds=2")


def test_config_checks_and_shows_a_users_study():
    Path("mine.yaml").write_text("seeds: 2\nset: {train.steps: 9}\n")
    assert cli("config", "mine.yaml").stdout == "seeds: 2\nset: {train.steps: 9}\n"
    Path("mine.yaml").write_text("seeds: 2\nset: {train.step: 9}\n")
    assert "did you mean train.steps" in refused("config", "mine.yaml")
    Path("mine.yaml").write_text("seeds: 2\ntrain: {steps: 9}\n")
    assert "did you mean seed?" in refused("config", "mine.yaml")


def test_an_anchor_is_never_dropped_for_a_centre():
    env = reacher.load_config("precise", ["env.anchor=centred"]).env
    assert (env.anchor, env.centre) == ("centred", None)
    Path("mine.yaml").write_text("extends: precise\nenv.anchor: rising")
    assert reacher.load_config("mine.yaml").env.centre is None
    assert reacher.load_config("mine.yaml", ["env.centre=1,1,1"]).env.centre == (1, 1, 1)
    Path("both.yaml").write_text("env: {anchor: centred, centre: [1, 1, 1]}")
    assert "one of them" in refused("train", "both.yaml")
    assert "one of them" in refused("train", "--set=env.anchor=rising", "--set=env.centre=1,1,1")
