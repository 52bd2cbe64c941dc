"""The built-in tasks, and the metrics of all tasks. Importing this package registers them."""

from reacher.tasks import metrics  # isort: skip
from reacher.tasks import reach  # isort: skip
from reacher.tasks import drive, errand, handover, nurse, push

__all__ = ["drive", "errand", "handover", "metrics", "nurse", "push", "reach"]
