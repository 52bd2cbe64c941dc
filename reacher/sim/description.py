"""What each value that a policy takes and gives means, as plain data."""

from collections.abc import Iterable
from typing import Any

from reacher.sim.layout import Value
from reacher.sim.task import Task

_UNITS = {
    "m/step": "metres a second, times control_period",
    "rad/step": "radians a second, times control_period",
    "1": "no unit",
}


def _indexed(values: Iterable[Value]) -> list[dict[str, Any]]:
    return [{"index": index, **value._asdict()} for index, value in enumerate(values)]


def describe(task: Task, state_size: int = 0) -> dict[str, Any]:
    *sensors, achieved, goal = task.layout.readings
    inputs = {
        "observation": _indexed(value for reading in sensors for value in reading.values),
        "achieved_goal": _indexed(
            v._replace(name=v.name.replace("achieved_goal", task.achiever)) for v in achieved.values
        ),
        "desired_goal": _indexed(goal.values),
    }
    outputs = {"action": _indexed(task.action_values())}
    if state_size:
        sign = "0 when an episode begins, and then the last next_state"
        state = (Value(f"state.{index}", "1", "", sign) for index in range(state_size))
        inputs["state"] = outputs["next_state"] = _indexed(state)
    base = None if task.stance.mobile else task.robot.base_pose(task.stance)
    return {
        "task": task.name,
        "robot": task.robot.title,
        "control": task.control.name,
        "control_period": task.step_seconds,
        "dtype": "float32",
        "world_frame": task.world_frame,
        "base": base and {"position": [round(x, 6) for x in base[:3]], "heading": base[3]},
        "units": _UNITS,
        "inputs": inputs,
        "outputs": outputs,
    }
