"""The built-in robots and controls. Importing this package registers them."""

from reacher.robots import controls, fetch

__all__ = ["controls", "fetch"]
