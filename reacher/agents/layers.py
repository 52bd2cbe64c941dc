"""Torch layers as NumPy functions, which a policy can store as data."""

import copy
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import nn

from reacher.errors import InputError

Function = Callable[[Any], Any]


def _array(tensor: torch.Tensor | None, missing: float = 0) -> Any:
    return missing if tensor is None else tensor.detach().cpu().numpy().copy()


def _sigmoid(x: Any) -> Any:
    return (1 + np.tanh(x / 2)) / 2


def _linear(layer: nn.Linear) -> Function:
    weight, bias = _array(layer.weight).T, _array(layer.bias)
    return lambda x: x @ weight + bias


def _layer_norm(layer: nn.LayerNorm) -> Function:
    weight, bias = _array(layer.weight, missing=1), _array(layer.bias)

    def normalise(x: Any) -> Any:
        x = x - x.mean(axis=1, keepdims=True)
        return x / np.sqrt((x * x).mean(axis=1, keepdims=True) + layer.eps) * weight + bias

    return normalise


_KNOWN: dict[type, Callable[[Any], Function]] = {
    nn.Sequential: lambda layers: as_numpy(layers),
    nn.Linear: _linear,
    nn.LayerNorm: _layer_norm,
    nn.ReLU: lambda _: lambda x: np.maximum(x, 0),
    nn.Tanh: lambda _: np.tanh,
    nn.Sigmoid: lambda _: _sigmoid,
    nn.SiLU: lambda _: lambda x: x * _sigmoid(x),
    nn.Hardtanh: lambda layer: lambda x: np.clip(x, layer.min_val, layer.max_val),
    nn.LeakyReLU: lambda layer: lambda x: np.where(x > 0, x, layer.negative_slope * x),
    nn.ELU: lambda layer: lambda x: np.maximum(x, 0) + layer.alpha * (np.exp(np.minimum(x, 0)) - 1),
}


def _rescaling(layer: nn.Module) -> Function:
    """Any layer that, outside training, only scales and shifts each value, as batch norms do."""
    frozen = copy.deepcopy(layer).cpu().double().eval()

    def apply(x: Any) -> Any:
        with torch.no_grad():
            probes = np.outer([0, 1, -3], np.ones(x.shape[1]))
            probes[2] += np.arange(x.shape[1])
            at_zero, at_one, elsewhere = frozen(torch.from_numpy(probes)).numpy()
        scale = at_one - at_zero
        if scale.shape != x.shape[1:] or not np.allclose(elsewhere, scale * probes[2] + at_zero):
            known = ", ".join(kind.__name__ for kind in _KNOWN)
            raise InputError(
                f"an actor's {type(layer).__name__} cannot be stored; use {known}, dropout or a "
                "batch normalisation, or give the agent its own actor method"
            )
        return x * scale + at_zero

    return apply


def as_numpy(layers: Iterable[nn.Module]) -> Function:
    """The layers, one after another, with the weights that they have now."""
    steps = [_KNOWN.get(type(layer), _rescaling)(layer) for layer in layers]
    return lambda x: reduce(lambda values, step: step(values), steps, x)
