"""`export`: a run's policy as ONNX, checked against the policy before it is written."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from reacher.errors import ReacherError
from reacher.evaluation.episodes import Trial, run_episodes
from reacher.evaluation.players import Act
from reacher.files import PathLike, output_path, write_atomically
from reacher.policy import Policy
from reacher.runs import Run, finished_run
from reacher.sim.streams import Purpose, Stream
from reacher.sim.task import make_task

CHECKED_EPISODES = 16
CHECKED_STEPS = 50
MAX_ACTION_ERROR = 1e-3
"""The graph computes in float32 and the policy in float64. This is 0.05 mm of gripper travel."""
ROUNDING, NUDGES = 1e-6, 64


def export(run: Run | PathLike | None, out: PathLike, *, force: bool = False) -> float:
    """Write the policy, features included, as an ONNX graph.

    Returns the largest difference between the graph's actions and the policy's, over whole
    episodes; or for a plug-in's task, which it does not need, over random observations.
    `force` replaces an existing file.
    """
    output = output_path(out, (".onnx",), force)
    run = finished_run(run)
    policy = run.policy()

    import onnxruntime

    from reacher.policy.onnx_graph import to_onnx

    metadata = {"demonstrations": run.record.demonstrations, "interface": policy.description}
    graph = to_onnx(policy, {key: json.dumps(value) for key, value in metadata.items()})
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    errors: list[float] = []
    act = _comparing(policy, session, errors.append)
    if run.env_plugins:
        rng, size = np.random.default_rng(0), sum(policy.input_sizes.values())
        for _ in range(CHECKED_STEPS):
            act(0.3 * rng.standard_normal((CHECKED_EPISODES, size)), np.arange(CHECKED_EPISODES))
    else:
        trial = Trial(make_task(run.env), Stream(Purpose.MONITORING, 0), CHECKED_EPISODES)
        run_episodes(trial, lambda world: act)
    error = float(np.max(errors))
    if not error <= MAX_ACTION_ERROR:
        raise ReacherError(
            f"the graph's actions differ from the policy's by {error:.1e}; not written"
        )
    write_atomically(output, graph)
    output.require_as_asked()
    return error


def _gaps(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]) -> np.ndarray:
    """For each row, over its action and any state."""
    return np.hstack([abs(a - b) for a, b in zip(ours, theirs, strict=False)]).max(axis=1)


def _comparing(policy: Policy, session: Any, report: Callable[[float], None]) -> Act:
    """Acts as the policy, and reports how far the graph is from it at each step."""
    state = np.zeros((CHECKED_EPISODES, policy.state_size), np.float32)
    rng = np.random.default_rng(0)
    ends = np.cumsum(list(policy.input_sizes.values()))[:-1]

    def act(rows: np.ndarray, active: np.ndarray) -> np.ndarray:
        rows = rows.astype(np.float32)
        inputs = dict(zip(policy.input_sizes, np.split(rows, ends, axis=1), strict=True))
        theirs = session.run(None, inputs | ({"state": state} if policy.state_size else {}))
        ours = policy.act(rows, state)
        gaps = _gaps(ours, theirs)
        for row in np.flatnonzero(gaps > MAX_ACTION_ERROR):
            # Between two discrete moves, rounding may tip the choice either way.
            nudged = rows[row] + ROUNDING * rng.standard_normal((NUDGES, rows.shape[1]))
            nearby = policy.act(nudged, np.tile(state[row], (NUDGES, 1)))
            gaps[row] = _gaps(nearby, [each[row] for each in theirs]).min()
        report(gaps.max())
        state[:] = ours[1]
        return ours[0]

    return act
