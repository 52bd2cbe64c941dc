"""ReLU networks of one shape, run as a stack, with their backward pass written out.

At these sizes autograd's bookkeeping costs more than the arithmetic. Every buffer and view is made
once, so a pass is only the matrix products.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

Layer = tuple[Tensor, Tensor]
"""Weights (networks, out, in) and biases (networks, 1, out)."""
_relu_backward = torch.ops.aten.threshold_backward.grad_input


def parameter_count(networks: int, sizes: Sequence[int]) -> int:
    return networks * sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))


def layer_views(flat: Tensor, networks: int, sizes: Sequence[int]) -> list[Layer]:
    """The layers of `networks` MLPs, as views of one flat vector."""
    shapes = [s for i, o in pairwise(sizes) for s in ((networks, o, i), (networks, 1, o))]
    parts = flat.split([networks * rows * columns for _, rows, columns in shapes])
    views = [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]
    return list(zip(views[::2], views[1::2], strict=True))


def adopt(module: nn.Module, weight: Tensor, bias: Tensor) -> None:
    """Move a linear module's parameters into these views, so that both see every change."""
    for parameter, view in zip(module.parameters(), (weight, bias), strict=True):
        parameter.data = view.copy_(parameter.data)


class Forward:
    """Fill `inputs` (rows, in), call, and read `outputs` (networks, rows, out)."""

    def __init__(self, layers: list[Layer], rows: int) -> None:
        self.layers = layers
        first = layers[0][0]
        networks, _, width = first.shape
        self.inputs = first.new_zeros(rows, width)
        self.values = [self.inputs.expand(networks, rows, width)]
        self.values += [first.new_zeros(networks, rows, weight.shape[1]) for weight, _ in layers]
        self.outputs = self.values[-1]
        *self._hidden, self._last = (
            (bias, inputs, weight.mT, outputs)
            for (weight, bias), (inputs, outputs) in zip(layers, pairwise(self.values), strict=True)
        )

    def __call__(self) -> None:
        for bias, inputs, weight, outputs in self._hidden:
            torch.baddbmm(bias, inputs, weight, out=outputs).relu_()
        bias, inputs, weight, outputs = self._last
        torch.baddbmm(bias, inputs, weight, out=outputs)


class Backward:
    """Fill `output_gradient` for the first `rows` rows of `forward`, then call.

    Only the first `learning_rows` of them add to the weights' `gradients`.
    """

    def __init__(
        self, forward: Forward, gradients: list[Layer], rows: int, learning_rows: int
    ) -> None:
        values = [value[:, :rows] for value in forward.values]
        deltas = [value.new_zeros(value.shape) for value in values[1:]]
        self.output_gradient = deltas[-1]
        self.first_layer_gradient = deltas[0]
        self._descent = [
            (deltas[index], forward.layers[index][0], values[index], deltas[index - 1])
            for index in range(len(deltas) - 1, 0, -1)
        ]
        self._sums = [
            (delta[:, :learning_rows], delta[:, :learning_rows].mT, value[:, :learning_rows], *into)
            for delta, value, into in zip(deltas, values[:-1], gradients, strict=True)
        ]

    def __call__(self) -> None:
        for above, weight, activation, below in self._descent:
            torch.bmm(above, weight, out=below)
            _relu_backward(below, activation, 0, grad_input=below)
        for delta, transposed, inputs, weight_gradient, bias_gradient in self._sums:
            torch.bmm(transposed, inputs, out=weight_gradient)
            torch.sum(delta, 1, keepdim=True, out=bias_gradient)
