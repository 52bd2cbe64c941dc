"""`import_model`: turn a stock SB3 model for Fetch into a run."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from reacher.config import Config, EnvConfig, load_config
from reacher.config.values import validated
from reacher.errors import InputError
from reacher.files import PathLike
from reacher.learn.sb3_archive import Archive, read_archive
from reacher.policy import Features, Policy, actor_architecture, build_features
from reacher.runs import Run
from reacher.runs.writer import RunWriter, fresh_folder, locked, new_record, require_vacant
from reacher.sim.layout import OBSERVATION_KEYS
from reacher.sim.task import Task, length
from reacher.sim.tasks import TASKS, make_task

_CARRIED_OVER = ("learning_rate", "gamma", "batch_size", "tau")


def import_model(
    model: PathLike,
    *,
    out: PathLike | None = None,
    trust_pickle: PathLike | None = None,
    task: str | None = None,
    unnormalised: bool = False,
) -> Run:
    """Make a finished run from the zip of a SAC, TQC, TD3 or DDPG model.

    Args:
        out: A new or empty folder. None: a new folder under `runs/`.
        trust_pickle: The model's `VecNormalize` statistics. Loading this file runs code from it.
        task: reach, handover or push. None: tell it from the model's last observation.
        unnormalised: The model was trained without `VecNormalize`, whatever lies beside it.
    """
    archive = read_archive(Path(model))
    algorithm, activation = archive.algorithm(), archive.activation()
    found = _find_task(archive, task)
    if out is not None:
        require_vacant(Path(out))
    if trust_pickle is not None:
        features = _normalising_features(Path(trust_pickle), found)
    else:
        if not unnormalised:
            _require_no_statistics(archive, found)
        features = build_features(found, "raw")

    tensors = archive.tensors()
    architecture = actor_architecture(tensors, activation, found.action_size)
    shapes = [tensors[f"{layer}.weight"].shape for layer in architecture.layers]
    widths = [features.size, *(shape[0] for shape in shapes)]
    if shapes != list(zip(widths[1:], widths, strict=False)) or widths[-1] != found.action_size:
        raise archive.refuse(f"its actor is not a plain MLP (layers of shapes {shapes})")
    config = _describe(archive, found, algorithm, widths[1:-1])
    policy = Policy(features, tensors, architecture)

    path = fresh_folder(archive.path.stem) if out is None else Path(out)
    with locked(path):
        require_vacant(path)
        writer = RunWriter(path, new_record(imported=str(archive.path)))
        writer.begin(config)
        return writer.finish(policy, [], steps=archive.data.get("num_timesteps", 0))


def _describe(archive: Archive, task: Task, algorithm: str, hidden: list[int]) -> Config:
    """The settings that the archive reveals, over those of stock SB3 (the `paper` config)."""
    data = archive.data
    settings = {
        f"agent.{key}": data[key] for key in _CARRIED_OVER if isinstance(data.get(key), int | float)
    } | {
        "env.task": task.env.task,
        "env.region": None,
        "agent.algorithm": algorithm,
        "agent.hidden": hidden,
        "agent.her": "her_replay_buffer" in str(data.get("replay_buffer_class")),
        "train.steps": data.get("num_timesteps") or 1,
    }
    try:
        return load_config("paper", settings, data.get("seed"))
    except InputError as error:
        raise archive.refuse(str(error)) from None


def _find_task(archive: Archive, named: str | None) -> Task:
    count = archive.sensor_count()
    envs = [validated(EnvConfig, {"task": name}) for name in ([named] if named else TASKS)]
    fitting = [task for task in map(make_task, envs) if task.layout.sensors.stop == count]
    if not fitting:
        hint = "; a wrapper such as TimeFeatureWrapper adds a value" if count in (11, 26) else ""
        raise archive.refuse(
            f"{named or 'no Fetch task'} has no observation of {count} values{hint}"
        )
    if len(fitting) > 1:
        fitting = [task for task in fitting if _could_have_seen(archive, task)]
    if len(fitting) != 1:
        raise InputError(
            f"{archive.path} does not show which task it was trained on; "
            "give --task handover or --task push (FetchSlide is not supported)"
        )
    return fitting[0]


def _starts_at(task: Task | type[Task], gripper: np.ndarray) -> bool:
    return bool(length(gripper - task.start) < 1e-3)


def _could_have_seen(archive: Archive, task: Task) -> bool:
    """Whether the last observation in training fits the task's fingers, start and goal height."""
    row, goal = (archive.last_seen(key, raw=True) for key in ("observation", "desired_goal"))
    if len(row) < task.layout.sensors.stop or len(goal) < 3 or goal[2] < task.box.low[2] - 0.002:
        return False
    gripper, fingers = (row[task.layout.slices[name]] for name in ("gripper", "fingers"))
    starting = [kind for kind in TASKS.values() if _starts_at(kind, gripper)]
    return type(task) in starting if starting else task.fingers_blocked == (not fingers.any())


def _require_no_statistics(archive: Archive, task: Task) -> None:
    folder = archive.path.parent
    # RL Zoo keeps them beside its config.yml, in a folder named after the environment.
    zoo_folders = [settings.parent for settings in folder.glob("*/config.yml")]
    for place in (folder, folder / archive.path.stem, *zoo_folders):
        for path in sorted(place.glob("*.p*kl*")):
            with path.open("rb") as file:
                named = "vecnormalize" in path.name.lower().replace("_", "")
                if named or b"VecNormalize" in file.read(200):
                    raise InputError(
                        f"{path} holds VecNormalize statistics, which the model needs. It is a "
                        "pickle, and runs code when loaded: if you trust it, pass it as "
                        "--trust-pickle. If it belongs to another model, pass --unnormalised"
                    )
    # Without normalisation these two are a step apart: the same goal, unless an episode began.
    seen, given = (archive.last_seen("desired_goal", raw)[:3] for raw in (False, True))
    gripper = archive.last_seen("observation", raw=False)[:3]
    if len(given) == len(gripper) == 3 and (seen != given).any() and not _starts_at(task, gripper):
        raise InputError(
            f"{archive.path} last saw a rescaled observation, so it was trained with "
            "VecNormalize; pass those statistics as --trust-pickle, or else pass --unnormalised"
        )


def _normalising_features(path: Path, task: Task) -> Features:
    sizes = dict(zip(OBSERVATION_KEYS, (task.layout.sensors.stop, 3, 3), strict=True))
    try:
        stats: Any = pickle.loads(path.read_bytes())
        normalised = (
            {key: stats.obs_rms[key] for key in stats.norm_obs_keys} if stats.norm_obs else {}
        )
        parts = [
            (rms.mean, 1 / np.sqrt(rms.var + stats.epsilon), np.full(size, stats.clip_obs))
            if (rms := normalised.get(key))
            else (np.zeros(size), np.ones(size), np.full(size, np.inf))
            for key, size in sizes.items()
        ]
        mean, scale, limit = np.concatenate(parts, axis=1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:  # Unpickling can raise anything.
        raise InputError(f"{path} is not this model's VecNormalize statistics: {error!r}") from None
    return Features.linear(mean, scale, limit)
