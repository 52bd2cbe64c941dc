"""The scrub nurse: the requested instrument, from the tray into the surgeon's moving hand."""

from reacher.tasks.nurse.task import Nurse

__all__ = ["Nurse"]
