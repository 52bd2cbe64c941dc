"""The errand: to the tray, pick the requested instrument, to the surgeon, and hand it over."""

from reacher.tasks.errand.task import Errand

__all__ = ["Errand"]
