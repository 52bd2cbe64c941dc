"""A traced function gives what NumPy gives: as a graph, from its file, and in onnxruntime."""

import hashlib
import json
import math

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import refused
from torch import nn

import reacher
from reacher.agents.layers import as_numpy
from reacher.extend import capped, length, turned, wrapped
from reacher.policy import Inputs, Policy, graph, trace, tracing
from reacher.policy.onnx_graph import to_onnx

SIZES = {"observation": 2, "achieved_goal": 2, "desired_goal": 2}
MATRIX = np.random.default_rng(1).normal(size=(6, 4))
# Eighths are exact in float32, and give ties, zeros and every quadrant.
ROWS = np.vstack([np.zeros(6), np.random.default_rng(0).integers(-12, 13, (200, 6)) / 8])


def halves(function):
    return lambda x: function(x[:, :3], x[:, 3:])


def blocks(x):
    return x.reshape(len(x), 2, 3)


def in_place(x):
    y = 2 * x
    y += x
    y *= 3
    return y


UNARY = (
    *("negative", "absolute", "sign", "floor", "exp", "tanh", "sin", "cos", "square"),
    *("zeros_like", "ones_like", "logical_not"),
)
BINARY = (
    *("add", "subtract", "multiply", "maximum", "minimum", "arctan2", "hypot", "cross", "less"),
    *("less_equal", "equal", "greater", "greater_equal", "not_equal", "logical_and", "logical_or"),
)
FUNCTIONS = {
    **{name: getattr(np, name) for name in UNARY},
    **{name: halves(getattr(np, name)) for name in BINARY},
    **{
        name: lambda x, name=name: (
            getattr(np, name)(blocks(x), axis=-1) + getattr(x, name)(1, keepdims=True)
        )
        for name in ("sum", "mean", "max", "min")
    },
    "divide": halves(lambda a, b: a / (b + 2) + 1 / (a - 2)),
    "power": lambda x: x**3 + 2**x + abs(x) ** 0.5,
    "sqrt": lambda x: np.sqrt(x + 2),
    "log": lambda x: np.log(x + 2),
    "remainder": lambda x: x % 0.75 + x % -0.5,
    "bitwise_and": lambda x: (x > 0) & (x < 1),
    "bitwise_or": lambda x: (x < 0) | (x > 1),
    "invert": lambda x: ~(x > 0),
    "where": lambda x: np.where(x[:, :1] > 0, x, -1.5),
    "clip": lambda x: np.clip(x, -1, 0.5) + x.clip(min=0) + np.clip(x, a_min=None, a_max=1),
    "norm": lambda x: np.linalg.norm(blocks(x), axis=2) + np.linalg.norm(x, 2, 1, True),
    "vecdot": halves(lambda a, b: np.vecdot(a, b)[:, None]),
    "matmul": lambda x: x @ MATRIX + (x @ MATRIX[:, 0])[:, None],
    "matmul of blocks": lambda x: (blocks(x) @ MATRIX[:3]).reshape(len(x), -1),
    "vecmat": lambda x: np.vecmat(x, MATRIX),
    "dot": lambda x: np.dot(x, MATRIX) + x.dot(MATRIX),
    "concatenate": lambda x: np.concatenate([x, np.ones((len(x), 2)), x[:, :1]], axis=-1),
    "stack": lambda x: np.stack([x[:, 4], np.zeros(len(x)), x[:, 0]], axis=1),
    "hstack": halves(lambda a, b: np.hstack([b, a])),
    "column_stack": lambda x: np.column_stack([x[:, 1], x[:, 2:]]),
    "reshape": lambda x: np.reshape(x, (-1, 3, 2))[:, :, 1],
    "expand_dims": lambda x: np.expand_dims(x[:, 2], 1),
    "squeeze": lambda x: np.squeeze(x[:, None], axis=1),
    "swapaxes": lambda x: blocks(x).swapaxes(1, 2)[:, 1],
    "transpose": lambda x: (
        blocks(x).transpose(0, 2, 1)[:, 0] + np.transpose(blocks(x), (0, 2, 1))[:, 2]
    ),
    "roll": lambda x: np.roll(x, 2, axis=1),
    "flip": lambda x: np.flip(x, axis=1),
    "tile": lambda x: np.tile(x, 2),
    "repeat": lambda x: x.repeat(2, axis=1),
    "take": lambda x: np.take(x, [5, 0, 0], axis=1),
    "delete": lambda x: np.delete(x, 2, axis=1),
    "indexing": lambda x: x[..., ::-2] + x[:, [0, 0, 5]] + x[:, np.arange(6) % 2 == 0],
    "nothing": lambda x: x.copy().astype(np.float32),
    "a constant for each row": lambda x: x - np.tile(np.arange(6), (len(x), 1)),
    "an empty slice": lambda x: np.hstack([x[:, :0], x]),
    "in place": in_place,
    "geometry": halves(
        lambda a, b: turned(capped(a, 0.5), wrapped(4 * b[:, 0])) * length(b)[:, None]
    ),
}


def check(function, rows=ROWS):
    expected = function(rows.copy()).astype(float)
    features = trace(function, np.zeros(6))
    built = Policy.of(Inputs(SIZES, features), lambda x: x, features.size, {})
    policy = Policy.from_arrays(safetensors.numpy.load(built.to_bytes()))
    loaded = policy.inputs.features
    np.testing.assert_allclose(loaded.exact(rows), expected, rtol=1e-10, atol=1e-12)
    np.testing.assert_array_equal(loaded.exact(rows[3:4]), loaded.exact(rows)[3:4])
    single = rows.astype(np.float32)
    np.testing.assert_allclose(loaded.fast(single), expected, rtol=1e-4, atol=1e-4)
    session = onnxruntime.InferenceSession(to_onnx(policy, {}))
    [action] = session.run(None, dict(zip(SIZES, np.split(single, 3, axis=1), strict=True)))
    np.testing.assert_allclose(action, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_traced_function_agrees_with_numpy_and_onnxruntime(name):
    check(FUNCTIONS[name])


def test_every_traceable_function_is_tried():
    traceable = (
        *graph.ELEMENTWISE,
        *graph.COMPARISONS,
        *tracing._REWRITES,
        *tracing._REARRANGEMENTS,
    )
    assert not set(traceable) - FUNCTIONS.keys()


def combined(first, second, operation):
    return lambda x: operation(first(x), second(x))


places = st.lists(st.integers(-6, 5), min_size=3, max_size=3)
expressions = st.recursive(
    places.map(lambda chosen: lambda x: x[:, chosen]),
    lambda inner: st.builds(
        combined,
        inner,
        inner,
        st.sampled_from(
            [
                *(np.add, np.subtract, np.multiply, np.maximum, np.minimum, np.cross),
                lambda a, b: np.tanh(a @ MATRIX[:3, :3]) - b.mean(axis=1, keepdims=True),
                lambda a, b: np.stack([a, b, a], axis=2)[:, 1],
                lambda a, b: np.sin(a) * np.cos(a) + np.clip(b, 0, 1),
            ]
        ),
    ),
    max_leaves=6,
)


@given(expressions)
def test_any_composition_agrees_too(function):
    check(function, ROWS[:20])


def assigned(x):
    x[:, 0] = 0
    return x


def filled(x):
    result = np.zeros((len(x), 2))
    result[:, 0] = x[:, 0]
    return result


def through_a_view(x):
    part = x[:, :2]
    part += 1
    return x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: np.sort(x, axis=1), "np.sort cannot be traced"),
        (np.arcsinh, "np.arcsinh cannot be traced"),
        (lambda x: x.T, "array's T cannot be traced"),
        (lambda x: np.add.accumulate(x, 1), "only in a plain call"),
        (lambda x: x.sum(axis=1, dtype=int), "only in a plain call"),
        (lambda x: np.linalg.norm(x, 1, 1, True), "Euclidean"),
        (lambda x: x if x[:, 0] > 0 else -x, "cannot branch on its values; use np.where"),
        (lambda x: x * math.sin(x[:, 0]), "cannot become one number"),
        (lambda x: np.array([x[:, 0], x[:, 1]]), "build with np.stack"),
        (filled, "build with np.stack"),
        (assigned, "cannot be changed in place"),
        (through_a_view, "change no array in place"),
        (lambda x: x[x > 0], "cannot be an index or a mask"),
        (lambda x: x.astype(int), "always a float"),
        (lambda x: x - x.mean(), "cannot mix observations"),
        (lambda x: np.concatenate([x, x]), "cannot mix observations"),
        (lambda x: x[0], "one row for each observation"),
        (lambda x: np.roll(x, 1), "one row for each observation"),
        (lambda x: x[:, 0] * x[:, 1:2], "one row for each observation"),
        (lambda x: x[:, :3] @ x[:, 3:], "needs a constant on its right"),
        (lambda x: x / len(x), "nothing but each observation's own values"),
        (lambda x: x + np.random.default_rng().random(), "nothing but each observation's own"),
        (lambda x: x[:, 0], r"one array of shape \(N, values\)"),
        (lambda x: [x], "not list"),
    ],
)
def test_what_cannot_be_traced_says_what_to_do(function, message):
    with pytest.raises(reacher.InputError, match=message):
        trace(function, np.zeros(6))


@pytest.mark.parametrize(
    "layer",
    [
        *(nn.ReLU(), nn.Tanh(), nn.Sigmoid(), nn.SiLU(), nn.Hardtanh(), nn.LeakyReLU(0.2)),
        *(nn.ELU(0.7), nn.LayerNorm(5), nn.BatchNorm1d(5), nn.Dropout(), nn.Identity()),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_an_actors_layers_agree_with_torch(layer):
    torch.manual_seed(0)
    network, rows = (
        nn.Sequential(nn.Linear(6, 5), layer, nn.Linear(5, 2)),
        torch.tensor(ROWS).float(),
    )
    with torch.no_grad():
        for weights in layer.parameters():
            weights.normal_()
        network(rows)  # Gives a batch norm its statistics.
        np.testing.assert_allclose(as_numpy([network])(ROWS), network.eval()(rows), atol=1e-5)
    check(as_numpy([network]))


def test_onnxruntime_has_nothing_to_warn_of(capfd):
    check(lambda x: np.maximum(x, 0))
    assert not capfd.readouterr().err


def test_a_layer_that_cannot_be_stored_is_named():
    with pytest.raises(reacher.InputError, match="Softmax cannot be stored"):
        as_numpy([nn.Softmax(1)])(ROWS)


@pytest.mark.parametrize("part", ["features", "actor"])
@pytest.mark.parametrize(
    ("node", "message"),
    [(["load", [0], None], "unknown operation load"), (["tanh", [9999], None], "damaged")],
)
def test_a_policy_file_with_an_unknown_operation_is_refused(own_run, part, node, message):
    file, record = own_run / "policy.safetensors", json.loads((own_run / "run.json").read_text())
    arrays = safetensors.numpy.load(file.read_bytes())
    outline = json.loads(arrays[part].tobytes())
    outline["nodes"][-1] = node
    arrays[part] = np.frombuffer(json.dumps(outline).encode(), np.uint8)
    file.write_bytes(safetensors.numpy.save(arrays))
    record["checksums"][file.name] = hashlib.sha256(file.read_bytes()).hexdigest()
    (own_run / "run.json").write_text(json.dumps(record))
    assert message in refused("eval", own_run)
    assert message in refused("export", own_run, "--out", "policy.onnx")
