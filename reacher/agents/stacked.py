"""ReLU networks of one shape, run as a stack, with their backward pass written out.

At these sizes autograd's bookkeeping costs more than the arithmetic. Every buffer and view is made
once, so a pass is only the arithmetic. Samples run along the last axis, which keeps it contiguous.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

Layer = tuple[Tensor, Tensor]
"""Weights (networks, out, in) and biases (networks, out, 1)."""
Step = Callable[[], object]
ALL = -1
"""In place of a network's number: the whole stack, which gives the same bits in fewer calls."""
_CACHE_LINE = 16
_relu_backward = torch.ops.aten.threshold_backward.grad_input


class Arena:
    """Hands out buffers of zeros: new ones, or the next part of `memory`."""

    def __init__(self, device: Any = "cpu", memory: Tensor | None = None) -> None:
        self._device, self._memory = device, memory
        self.used = 0

    def zeros(self, *shape: int) -> Tensor:
        start, count = self.used, math.prod(shape)
        self.used += math.ceil(count / _CACHE_LINE) * _CACHE_LINE
        if self._memory is None:
            return torch.zeros(shape, device=self._device)
        return self._memory[start : start + count].view(shape)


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


def product(left: Tensor, right: Tensor, out: Tensor) -> Step:
    """A call that puts the stacked matrix product of these buffers into `out`."""
    if left.shape[-1] == 1:
        return partial(torch.mul, left, right, out=out)
    if out.is_cpu:
        # On AMD processors, NumPy's OpenBLAS is up to twice as fast as torch's MKL.
        return partial(np.matmul, left.numpy(), right.numpy(), out=out.numpy())
    return partial(torch.matmul, left, right, out=out)


def _part(tensor: Tensor, network: int) -> Tensor:
    return tensor if network == ALL or len(tensor) == 1 else tensor[network : network + 1]


class _Pass:
    def _plan(
        self, networks: int, steps: Callable[[Callable[[Tensor], Tensor]], list[Step]]
    ) -> None:
        self._steps = {n: steps(partial(_part, network=n)) for n in (ALL, *range(networks))}

    def __call__(self, network: int = ALL) -> None:
        for step in self._steps[network]:
            step()


class Forward(_Pass):
    """Fill `inputs` (in, samples), call, and read `outputs` (networks, out, samples)."""

    def __init__(self, layers: list[Layer], samples: int, arena: Arena) -> None:
        self.layers, self.inputs = layers, arena.zeros(layers[0][0].shape[2], samples)
        self.values = [self.inputs[None], *(arena.zeros(*w.shape[:2], samples) for w, _ in layers)]
        self.outputs = self.values[-1]

        def steps(own: Callable[[Tensor], Tensor]) -> list[Step]:
            found: list[Step] = []
            for layer, values in zip(layers, pairwise(self.values), strict=True):
                weight, bias, below, above = map(own, (*layer, *values))
                found += [product(weight, below, above), partial(above.add_, bias), above.relu_]
            return found[:-1]  # The last layer is linear.

        self._plan(len(self.outputs), steps)


class Backward(_Pass):
    """Fill `output_gradient` for the first `samples` of `forward`, then call.

    Only the first `learning` of them add to the weights' `gradients`.
    """

    def __init__(
        self, forward: Forward, gradients: list[Layer], samples: int, learning: int, arena: Arena
    ) -> None:
        values = [value[..., :samples] for value in forward.values]
        deltas = [arena.zeros(*value.shape) for value in values[1:]]
        self.output_gradient, self.first_layer_gradient = deltas[-1], deltas[0]
        ones = deltas[0].new_ones(learning, 1)

        def steps(own: Callable[[Tensor], Tensor]) -> list[Step]:
            found: list[Step] = []
            for index in reversed(range(len(gradients))):
                weight_gradient, bias_gradient = map(own, gradients[index])
                delta, inputs = own(deltas[index]), own(values[index])
                found += [
                    product(delta[..., :learning], inputs[..., :learning].mT, weight_gradient),
                    product(delta[..., :learning], ones, bias_gradient),
                ]
                if index:
                    weight, below = own(forward.layers[index][0]), own(deltas[index - 1])
                    found += [
                        product(weight.mT, delta, below),
                        partial(_relu_backward, below, inputs, 0, grad_input=below),
                    ]
            return found

        self._plan(len(self.output_gradient), steps)
