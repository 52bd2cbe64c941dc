"""What a policy says of its own inputs and actions."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
import stock
from support import ROOT, cli, started, task_with

import reacher
from reacher.gymnasium_ids import BUILT_IN
from reacher.sim.description import describe


def metadata(path):
    return json.loads({p.key: p.value for p in onnx.load(path).metadata_props}["interface"])


def test_the_stock_environment_is_driven_from_the_files_metadata_alone():
    run = reacher.train(overrides={"agent.history": 1})
    cli("export", run.path, "--out", "policy.onnx")
    assert metadata("policy.onnx") == reacher.load(run).describe()
    held, worst = stock.in_stock_python(stock.drive_by_metadata, "reach", "policy.onnx", 20)
    assert held == 1 and worst < 1e-6


def test_the_metadata_of_a_task_with_an_object_gives_the_stock_observation():
    reacher.export(reacher.train("handover", overrides={"train.steps": 16}), "policy.onnx")
    assert stock.in_stock_python(stock.drive_by_metadata, "handover", "policy.onnx", 3)[1] < 1e-6


@pytest.mark.parametrize("task", BUILT_IN)
def test_every_value_of_a_built_in_task_is_explained(task):
    own = task_with(task=task)
    about = describe(own)
    arrays = about["inputs"] | about["outputs"]
    assert {k: len(v) for k, v in arrays.items()} == own.layout.sizes | {"action": own.action_size}
    for values in arrays.values():
        assert [value["index"] for value in values] == list(range(len(values)))
        assert len({value["name"] for value in values}) == len(values)
        assert all(v["unit"] and (v["sign"] or v["name"] == "unused") for v in values)


@pytest.mark.parametrize(
    ("env", "body"),
    [({}, "robot0:base_link"), ({"task": "nurse"}, "robot0:base_link"), ({"robot": "panda"}, 1)],
)
def test_the_base_is_where_the_model_has_it(env, body):
    world, _ = started(**env)
    places = world.batch.xpos
    world.step(np.zeros((1, world.task.action_size)))
    base = describe(world.task)["base"]["position"]
    assert base == pytest.approx(places[0, world.model.body(body).id], abs=1e-5)


def test_a_run_of_format_1_describes_itself():
    [run] = (ROOT / "tests/data/format-1").glob("*/run.json")
    about = reacher.load(run.parent).describe()
    assert about["inputs"]["observation"][5]["unit"] == "m/step" and about["dtype"] == "float32"


def test_the_page_is_what_the_tasks_give():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts/interface_reference.py"])
    assert generated == (ROOT / "docs/interface.md").read_bytes()
