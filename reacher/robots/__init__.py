"""The built-in robots and controls. Importing this package registers them."""

from reacher.robots import base, controls, fetch

__all__ = ["base", "controls", "fetch"]
