"""The simulator as Gymnasium goal environments: a single one, and a native vector of them."""

from reacher.envs.single import FetchEnv
from reacher.envs.vector import FetchVectorEnv

__all__ = ["FetchEnv", "FetchVectorEnv"]
