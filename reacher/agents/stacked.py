"""ReLU networks of one shape, run as a stack, with their backward pass written out.

At these sizes autograd's bookkeeping costs more than the arithmetic. Every buffer and view is made
once, so a pass is only the arithmetic. Samples run along the last axis, which keeps it contiguous.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

Layer = tuple[Tensor, Tensor]
"""Weights (networks, out, in) and biases (networks, out, 1)."""
_relu_backward = torch.ops.aten.threshold_backward.grad_input


def parameter_count(networks: int, sizes: Sequence[int]) -> int:
    return networks * sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))


def layer_views(flat: Tensor, networks: int, sizes: Sequence[int]) -> list[Layer]:
    """The layers of `networks` MLPs, as views of one flat vector."""
    shapes = [s for i, o in pairwise(sizes) for s in ((networks, o, i), (networks, o, 1))]
    parts = flat.split([networks * rows * columns for _, rows, columns in shapes])
    views = [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]
    return list(zip(views[::2], views[1::2], strict=True))


def adopt(module: nn.Module, weight: Tensor, bias: Tensor) -> None:
    """Move a linear module's parameters into these views, so that both see every change."""
    for parameter, view in zip(module.parameters(), (weight, bias), strict=True):
        parameter.data = view.copy_(parameter.data)


def product(left: Tensor, right: Tensor, out: Tensor) -> Callable[[], object]:
    """A call that puts the stacked matrix product of these buffers into `out`."""
    if left.shape[-1] == 1:
        return partial(torch.mul, left, right, out=out)
    if out.is_cpu:
        # On AMD processors, NumPy's OpenBLAS is up to twice as fast as torch's MKL.
        return partial(np.matmul, left.numpy(), right.numpy(), out=out.numpy())
    return partial(torch.matmul, left, right, out=out)


class _Pass:
    steps: list[Callable[[], object]]

    def __call__(self) -> None:
        for step in self.steps:
            step()


class Forward(_Pass):
    """Fill `inputs` (in, samples), call, and read `outputs` (networks, out, samples)."""

    def __init__(self, layers: list[Layer], samples: int) -> None:
        first = layers[0][0]
        self.layers, self.steps = layers, []
        self.inputs = first.new_zeros(first.shape[2], samples)
        self.values = [self.inputs[None]]
        for weight, bias in layers:
            self.outputs = weight.new_zeros(*weight.shape[:2], samples)
            self.steps += [
                product(weight, self.values[-1], self.outputs),
                partial(self.outputs.add_, bias),
                self.outputs.relu_,
            ]
            self.values.append(self.outputs)
        self.steps.pop()  # The last layer is linear.


class Backward(_Pass):
    """Fill `output_gradient` for the first `samples` of `forward`, then call.

    Only the first `learning` of them add to the weights' `gradients`.
    """

    def __init__(
        self, forward: Forward, gradients: list[Layer], samples: int, learning: int
    ) -> None:
        values = [value[..., :samples] for value in forward.values]
        deltas = [value.new_zeros(value.shape) for value in values[1:]]
        self.output_gradient, self.first_layer_gradient = deltas[-1], deltas[0]
        self.steps = []
        for index, (weight_gradient, bias_gradient) in reversed(list(enumerate(gradients))):
            delta, inputs = deltas[index][..., :learning], values[index][..., :learning]
            self.steps += [
                product(delta, inputs.mT, weight_gradient),
                product(delta, delta.new_ones(learning, 1), bias_gradient),
            ]
            if index:
                weight, below = forward.layers[index][0], deltas[index - 1]
                self.steps += [
                    product(weight.mT, deltas[index], below),
                    partial(_relu_backward, below, values[index], 0, grad_input=below),
                ]
