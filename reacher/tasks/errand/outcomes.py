"""The errand's measures: the nurse's, the drive's, and the stage at which each failure came."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from reacher.sim.metric import Metric, clean
from reacher.tasks.errand.stages import Stage
from reacher.tasks.nurse import safety
from reacher.tasks.rooms import measures

PHASES = {
    "driving to the tray": (Stage.TO_THE_TRAY,),
    "picking": (Stage.UNFOLDING, Stage.PICKING, Stage.FOLDING),
    "carrying": (Stage.TO_THE_SURGEON,),
    "handing over": (Stage.OFFERING, Stage.WAITING, Stage.HANDING_OVER),
}


def _touched_anyone(world: Any) -> np.ndarray:
    return np.logical_or(world.facts["person_contact"], world.state.traffic.touched_people)


_TOUCHED, *_OTHERS = safety.FAULTS
_FAULTS = (measures.BUMPED, replace(_TOUCHED, value=_touched_anyone), *_OTHERS)


def at_fault(world: Any) -> np.ndarray:
    return np.max([fault.value(world) for fault in _FAULTS], axis=0)


def _failed(phase: str) -> Metric:
    def value(columns: Mapping[str, np.ndarray]) -> np.ndarray:
        stage = np.where(columns["held"], columns["first_fault_stage"], columns["last_stage"])
        return ~columns["clean"] & np.isin(stage, PHASES[phase])

    return Metric(f"failed_{phase.replace(' ', '_')}", "share", value, "episode")


METRICS = (
    *_FAULTS,
    *safety.TIMINGS,
    *measures.PATH,
    clean(_FAULTS),
    Metric("last_stage", "", lambda world: world.state.stage, "end", None),
    Metric(
        "first_fault_stage",
        "",
        lambda world: np.where(at_fault(world), world.state.stage, np.nan),
        "min",
        None,
    ),
    *map(_failed, PHASES),
)
