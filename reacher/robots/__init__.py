"""The built-in robots and controls. Importing this package registers them."""

from reacher.robots import base, controls, fetch  # isort: skip
from reacher.robots import panda  # isort: skip
from reacher.robots import described

__all__ = ["base", "controls", "described", "fetch", "panda"]
