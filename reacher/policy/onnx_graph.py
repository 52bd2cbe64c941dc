"""Turns a policy's graphs into one ONNX model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from reacher.policy.graph import Graph, Node
from reacher.policy.policy import Policy

OPSET = helper.make_opsetid("", 17)
_SAME = {
    **{name: name.title() for name in ("add", "sign", "floor", "sqrt", "exp", "log")},
    **{name: name.title() for name in ("tanh", "sin", "cos")},
    **{"subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow", "matmul": "MatMul"},
    **{"maximum": "Max", "minimum": "Min", "negative": "Neg", "absolute": "Abs"},
}
_COMPARISONS = {"less": "Less", "less_equal": "LessOrEqual", "equal": "Equal"}


class _Builder:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph = graph
        self._zeros: set[str] = set()

    def add(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"value_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        name, array = f"constant_{len(self.graph.initializer)}", np.asarray(value, dtype)
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        if not array.ndim and not array:
            self._zeros.add(name)
        return name

    def call(self, graph: Graph, *arguments: str) -> str:
        values = [*arguments, *map(self.constant, graph.constants)]
        for node in graph.nodes:
            values.append(self._convert(node, [values[place] for place in node.inputs]))
        return values[-1]

    def _convert(self, node: Node, inputs: list[str]) -> str:
        name, options, first = node.operation, node.options, inputs[0]

        def whole(*numbers: int) -> str:
            return self.constant(numbers, np.int64)

        if name == "maximum" and inputs[1] in self._zeros:  # Runtimes fuse this with the product.
            return self.add("Relu", first)
        if name in _SAME:
            return self.add(_SAME[name], *inputs)
        if name in _COMPARISONS:
            return self.add("Cast", self.add(_COMPARISONS[name], *inputs), to=TensorProto.FLOAT)
        if name == "where":
            return self.add("Where", self.add("Cast", first, to=TensorProto.BOOL), *inputs[1:])
        if name == "sum":
            return self.add("ReduceSum", first, whole(options[0]), keepdims=int(options[1]))
        if name in ("max", "min"):
            return self.add(
                f"Reduce{name.title()}", first, axes=options[:1], keepdims=int(options[1])
            )
        if name == "concatenate":
            return self.add("Concat", *inputs, axis=options)
        if name == "slice":
            return self.add("Slice", first, whole(options[0]), whole(options[1]), whole(1))
        if name == "reshape":
            return self.add("Reshape", first, whole(0, *options))
        if name == "take":
            return self.add("Gather", first, whole(*options), axis=1)
        return self._arctan2(*inputs)

    def _arctan2(self, y: str, x: str) -> str:
        zero, tiny = self.constant(0), self.constant(1e-30)
        safe_x = self.add("Where", self.add("Equal", x, zero), tiny, x)
        half_turn = self.add(
            "Where", self.add("Less", y, zero), self.constant(-np.pi), self.constant(np.pi)
        )
        turn = self.add("Where", self.add("Less", x, zero), half_turn, zero)
        return self.add("Add", self.add("Atan", self.add("Div", y, safe_x)), turn)


def to_onnx(policy: Policy, metadata: Mapping[str, str]) -> bytes:
    def batches(sizes: Mapping[str, int]) -> list[onnx.ValueInfoProto]:
        return [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["N", size])
            for name, size in sizes.items()
            if size
        ]

    inputs = batches(policy.input_sizes | {"state": policy.state_size})
    outputs = batches({"action": policy.action_size, "next_state": policy.state_size})
    builder = _Builder(helper.make_graph([], "policy", inputs, outputs))
    rows = builder.add("Concat", *(each.name for each in inputs), axis=1)
    builder.call(policy.actor, builder.call(policy.inputs.features, rows))
    builder.graph.node[-1].output[0] = "action"
    if policy.inputs.memory:
        builder.call(policy.inputs.memory, "state", "action")
        builder.graph.node[-1].output[0] = "next_state"
    used = {name for node in builder.graph.node for name in node.input}
    for unused in [each for each in builder.graph.initializer if each.name not in used]:
        builder.graph.initializer.remove(unused)  # A Relu's zero, of which runtimes would warn.
    model = helper.make_model_gen_version(
        builder.graph, producer_name="reacher", opset_imports=[OPSET]
    )
    helper.set_model_props(model, dict(metadata))
    onnx.checker.check_model(model, full_check=True)
    return model.SerializeToString()
