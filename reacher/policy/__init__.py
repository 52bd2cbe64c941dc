"""From raw observation to action, as data that NumPy runs: no torch, no simulator, no plug-in."""

from reacher.policy.graph import Graph
from reacher.policy.inputs import Inputs
from reacher.policy.policy import Policy
from reacher.policy.tracing import trace

__all__ = ["Graph", "Inputs", "Policy", "trace"]
