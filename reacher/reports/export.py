"""`export`: a run's policy as ONNX, checked against the policy before it is written."""

import numpy as np

from reacher.errors import ReacherError
from reacher.evaluation.episodes import Trial, run_episodes
from reacher.files import PathLike, output_path, write_atomically
from reacher.runs import Run, finished_run
from reacher.sim.layout import Observation
from reacher.sim.streams import Purpose, Stream
from reacher.sim.tasks import make_task

CHECKED_EPISODES = 16
MAX_ACTION_ERROR = 1e-3
"""The graph computes in float32 and the policy in float64. This is 0.05 mm of gripper travel."""


def export(run: Run | PathLike | None, out: PathLike, *, force: bool = False) -> float:
    """Write the policy, features included, as an ONNX graph.

    Returns the largest difference between the graph's actions and the policy's, over whole
    episodes. `force` replaces an existing file.
    """
    output = output_path(out, (".onnx",), force)
    run = finished_run(run)
    policy = run.policy()

    import onnxruntime

    from reacher.policy.onnx_graph import to_onnx

    graph = to_onnx(policy)
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    errors = []

    def act_and_compare(observation: Observation) -> np.ndarray:
        inputs = {key: value.astype(np.float32) for key, value in observation.items()}
        actions = policy(inputs)
        errors.append(np.abs(session.run(["action"], inputs)[0] - actions).max())
        return actions

    stream = Stream(Purpose.MONITORING, 0)
    run_episodes(Trial(make_task(run.config.env), stream, CHECKED_EPISODES), act_and_compare)
    error = float(np.max(errors))
    if not error <= MAX_ACTION_ERROR:
        raise ReacherError(
            f"the graph's actions differ from the policy's by {error:.1e}; not written"
        )
    write_atomically(output, graph)
    output.require_as_asked()
    return error
