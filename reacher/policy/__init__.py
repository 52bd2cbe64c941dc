"""From raw observation to action, in NumPy: no torch, no simulator."""

from reacher.policy.features import Features, build_features
from reacher.policy.network import Architecture, Policy, actor_architecture

__all__ = ["Architecture", "Features", "Policy", "actor_architecture", "build_features"]
