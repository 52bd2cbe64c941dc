"""The algorithms that textbooks start from, written as a plug-in's would be."""

import reacher.agents.built_in  # noqa: F401 - So that these are always listed after those.
from reacher.classics import dqn, planning, sampling

__all__ = ["dqn", "planning", "sampling"]
