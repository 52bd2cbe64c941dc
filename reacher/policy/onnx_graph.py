"""Turns a policy into an ONNX graph by running its NumPy code on symbols."""

from typing import Any

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import TensorProto, helper, numpy_helper

from reacher.policy.network import Policy

OPSET = helper.make_opsetid("", 17)
_OPERATORS: dict[np.ufunc, str] = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.vecmat: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.sqrt: "Sqrt",
    np.tanh: "Tanh",
}


class _Symbol(NDArrayOperatorsMixin):
    """A value in the graph. A ufunc applied to it adds a node."""

    def __init__(self, graph: onnx.GraphProto, operator: str, inputs: list[str], **attributes: Any):
        self.graph, self.name = graph, f"value_{len(graph.node)}"
        graph.node.append(helper.make_node(operator, inputs, [self.name], **attributes))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **_: Any) -> "_Symbol":
        return _Symbol(self.graph, _OPERATORS[ufunc], [self._name_of(value) for value in inputs])

    def _name_of(self, value: Any) -> str:
        if isinstance(value, _Symbol):
            return value.name
        name = f"constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value, np.float32), name))
        return name


def to_onnx(policy: Policy) -> bytes:
    def batch(name: str, size: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["N", size])

    inputs = [batch(name, size) for name, size in policy.input_sizes.items()]
    graph = helper.make_graph(
        [], "policy", inputs, [batch("action", policy.architecture.action_size)]
    )
    rows: Any = _Symbol(graph, "Concat", list(policy.input_sizes), axis=1)
    policy.forward(rows)
    graph.node[-1].output[0] = "action"
    model = helper.make_model_gen_version(graph, producer_name="reacher", opset_imports=[OPSET])
    onnx.checker.check_model(model, full_check=True)
    return model.SerializeToString()
