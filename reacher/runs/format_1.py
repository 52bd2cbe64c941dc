"""Reads the files of format 1 as today's. Each is told by its content, since an extension of such
a run replaces them one at a time."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from reacher.policy import Inputs, Policy, trace
from reacher.policy.features import LinearFeatures
from reacher.policy.policy import networks, perceptron
from reacher.sim.layout import OBSERVATION_KEYS


def current_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A stored run always has a number here, except from before policies had a memory."""
    return {"agent.history": 0, **settings}


def _inputs(arrays: Mapping[str, np.ndarray]) -> Inputs:
    features = LinearFeatures(**{name: a for name, a in arrays.items() if name != "axis"})
    sizes = dict(zip(OBSERVATION_KEYS, (len(features.offset) - 6, 3, 3), strict=True))
    return Inputs(sizes, trace(features, features.offset))


def current_policy(arrays: Mapping[str, np.ndarray]) -> Policy:
    if "architecture" not in arrays:
        return Policy.from_arrays(arrays)
    shape, tensors = json.loads(arrays["architecture"].tobytes()), networks(arrays)
    named = {k.removeprefix("features."): a for k, a in arrays.items() if k.startswith("features.")}
    actor = perceptron(tensors, shape["layers"], shape["activation"], shape["output"])
    return Policy.of(_inputs(named), actor, shape["action_size"], tensors)


def current_checkpoint(checkpoint: dict[str, Any]) -> dict[str, Any]:
    if "snapshot" not in checkpoint:
        return checkpoint
    agent = checkpoint["snapshot"]
    counters = agent["counters"]
    return {
        "config": current_settings(checkpoint["config"]),
        "steps": counters["num_timesteps"],
        "inputs": _inputs(checkpoint["features"]).arrays(),
        "curve": checkpoint["curve"],
        "practice": agent.pop("env"),
        "agent": agent
        | {"counters": counters | {"updates": counters["_n_updates"]}, "unlogged": {}},
    }
