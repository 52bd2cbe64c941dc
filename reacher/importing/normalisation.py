"""Whether a saved model was trained under `VecNormalize`, and with which statistics.

SB3 saves two observations. Under `VecNormalize` they are one moment, raw and as the policy saw
it. Without it both are raw, and a step apart.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from reacher.errors import InputError
from reacher.importing.archive import Archive, as_observation
from reacher.importing.environment import near_a_start, reading
from reacher.importing.inert_pickle import read_plain
from reacher.policy.features import LinearFeatures
from reacher.sim.geometry import length
from reacher.sim.layout import OBSERVATION_KEYS, Observation, join
from reacher.sim.robot import MAX_MOVE
from reacher.sim.task import Task

_SAME_INPUT = 1e-3
"""In standard deviations. Rounding to float32 stays well below it."""


@dataclass(frozen=True)
class Statistics:
    """What a saved `VecNormalize` holds. The arrays follow a flat observation."""

    keys: list[str]
    """Those that it normalises."""
    mean: np.ndarray
    variance: np.ndarray
    epsilon: np.ndarray
    limit: np.ndarray
    count: float
    last_rows: np.ndarray | None
    last_rewards: np.ndarray

    @property
    def scale(self) -> np.ndarray:
        return 1 / np.sqrt(self.variance + self.epsilon)

    def features(self) -> LinearFeatures:
        return LinearFeatures.rescaling(self.mean, self.scale, 3, self.limit)

    def normalise(self, rows: np.ndarray) -> np.ndarray:
        return np.clip((rows - self.mean) * self.scale, -self.limit, self.limit)

    def a_step_earlier(self) -> Self:
        """Without the last update. A callback saves them one step ahead of the model."""
        rows = self.last_rows
        if rows is None or self.count <= len(rows):
            return self
        count = self.count - len(rows)
        mean = (self.count * self.mean - rows.sum(axis=0)) / count
        squares = self.count * (self.variance + (self.mean - mean) ** 2)
        variance = np.maximum(squares - ((rows - mean) ** 2).sum(axis=0), 0) / count
        normalised = np.isfinite(self.limit)
        return replace(
            self, mean=np.where(normalised, mean, 0), variance=np.where(normalised, variance, 1)
        )


def read_statistics(path: Path, task: Task) -> Statistics:
    """Reads those of SB3 1.x too, whose spaces come from `gym`: no class is imported."""
    try:
        stored = read_plain(path.read_bytes())
        moments = stored["obs_rms"] if stored["norm_obs"] else {}
        # Before it had `norm_obs_keys`, SB3 normalised every key.
        chosen = stored.get("norm_obs_keys") or moments
        keys = [key for key in OBSERVATION_KEYS if key in moments and key in chosen]
        if moments and not keys:
            raise InputError(f"{path} holds statistics of other observations than Fetch's")
        # Rows of mean, variance, epsilon and limit, at first those that change nothing.
        table = np.repeat([[0], [1], [0], [np.inf]], task.layout.size, axis=1)
        for key in keys:
            mean, variance = moments[key]["mean"], moments[key]["var"]
            columns = task.layout.split(table)[key]
            if mean.shape != columns[0].shape:
                raise InputError(
                    f"{path} holds another model's statistics: its {key} has {mean.size} "
                    f"values, and this model's has {columns[0].size}"
                )
            if not np.isfinite([mean, variance]).all():
                raise InputError(f"{path}: some of its statistics are NaN or infinite")
            columns[:] = np.broadcast_arrays(mean, variance, stored["epsilon"], stored["clip_obs"])
        last = as_observation(stored.get("old_obs"), task.layout.sensors.stop)
        mean, variance, epsilon, limit = table
        return Statistics(
            keys,
            mean,
            variance,
            epsilon,
            limit,
            count=float(moments[keys[0]]["count"]) if keys else 0,
            last_rows=None if last is None else join(last).astype(float),
            last_rewards=np.array(stored["old_reward"], float),
        )
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError):
        raise InputError(
            f"{path} is not this model's statistics, nor any whole file from `VecNormalize.save`"
        ) from None


@dataclass(frozen=True)
class LastStep:
    """The model's last observations, and what they show of its normalisation."""

    archive: Archive
    seen: Observation | None
    raw: Observation | None
    rescaled: list[str] | None
    """The keys that were normalised. None: the zip does not settle it."""

    @classmethod
    def of(cls, archive: Archive, task: Task) -> Self:
        seen, raw = archive.observation("_last_obs"), archive.observation("_last_original_obs")
        if seen and raw and len(seen["observation"]) != len(raw["observation"]):
            seen = None  # It was saved between a change of environments and their first step.
        return cls(archive, seen, raw, _rescaled_keys(seen, raw, task))

    @property
    def scenes(self) -> Observation | None:
        """All of those observations that are in metres."""
        known = [each for each in (self.raw, self.seen if self.rescaled == [] else None) if each]
        if not known:
            return None
        return {key: np.concatenate([each[key] for each in known]) for key in OBSERVATION_KEYS}

    @property
    def is_one_moment(self) -> bool:
        """Whether `VecNormalize` was there, even if it left the observations alone."""
        if self.seen is None or self.raw is None:
            return False
        return bool(self.rescaled) or np.array_equal(join(self.seen), join(self.raw))

    def require_unnormalised(self, said_so: bool) -> None:
        if self.rescaled == [] or (said_so and self.rescaled is None):
            return
        beside = _statistics_beside(self.archive.path)
        hint = f" ({beside} holds VecNormalize statistics)" if beside else ""
        if self.rescaled:
            raise InputError(
                f"{self.archive.path} was trained with VecNormalize on {', '.join(self.rescaled)}, "
                f"and acts wrongly without it; pass its statistics as --trust-pickle FILE{hint}"
            )
        if beside or self.archive.steps:
            raise InputError(
                f"{self.archive.path} does not show whether it was trained with VecNormalize; "
                f"pass its statistics as --trust-pickle FILE{hint}, or else pass --unnormalised"
            )

    def require_own(self, statistics: Statistics, path: Path, unmatched: bool) -> None:
        model = self.archive.path
        if self.rescaled == [] and statistics.keys:
            raise InputError(
                f"{path} holds another model's statistics: {model} was trained on raw "
                "observations, so leave out --trust-pickle"
            )
        if self.rescaled and self.rescaled != statistics.keys:
            raise InputError(
                f"{path} holds another model's statistics: it normalises "
                f"{', '.join(statistics.keys) or 'nothing'}, but {model} was trained with "
                f"VecNormalize on {', '.join(self.rescaled)}"
            )
        if unmatched or self.rescaled == [] or self.seen is None or self.raw is None:
            return
        gap = min(
            np.abs(candidate.normalise(join(self.raw)) - join(self.seen)).max()
            for candidate in (statistics, statistics.a_step_earlier())
        )
        if gap > _SAME_INPUT:
            raise InputError(
                f"{path} holds the statistics of another model, or of another moment in training: "
                f"they miss the last input of {model} by {gap:.2g} standard deviations. Pass "
                "those saved with it. If these come from the same training, as beside a "
                "best_model.zip, add --unmatched-statistics"
            )


def _rescaled_keys(
    seen: Observation | None, raw: Observation | None, task: Task
) -> list[str] | None:
    if seen is None:
        return None
    if raw is None:  # `VecNormalize` would have set it at the first reset.
        return []
    if all(part.dtype == np.float64 for part in raw.values()):
        # `VecNormalize` casts what it rescales to float32, and nothing else.
        return [key for key in OBSERVATION_KEYS if seen[key].dtype == np.float32]
    return [] if _a_step_apart(seen, raw, task) else None


def _a_step_apart(later: Observation, earlier: Observation, task: Task) -> bool:
    """Whether each environment kept its goal and moved a little, or else began an episode."""
    gripper = reading(later, task, "gripper")
    same = {key: (later[key] == earlier[key]).all(axis=1) for key in OBSERVATION_KEYS}
    moved = length(gripper - reading(earlier, task, "gripper"))
    stepped = same["desired_goal"] & (moved < 3 * MAX_MOVE)
    began = ~same["observation"] & near_a_start(gripper)
    agree = np.array_equal(later["achieved_goal"], reading(later, task, task.achiever))
    return agree and bool((stepped | began).all())


def _statistics_beside(model: Path) -> Path | None:
    # RL Zoo keeps them beside its config.yml, in a folder named after the environment.
    zoo_folders = [settings.parent for settings in model.parent.glob("*/config.yml")]
    for place in (model.parent, model.parent / model.stem, *zoo_folders):
        for path in sorted(filter(Path.is_file, place.glob("*.p*kl*"))):
            with path.open("rb") as file:
                named = "vecnormalize" in path.name.lower().replace("_", "")
                if named or b"VecNormalize" in file.read(200):
                    return path
    return None
