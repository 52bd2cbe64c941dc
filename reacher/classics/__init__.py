"""The algorithms that textbooks start from, written as a plug-in's would be."""

from reacher.classics import dqn, planning, sampling

__all__ = ["dqn", "planning", "sampling"]
