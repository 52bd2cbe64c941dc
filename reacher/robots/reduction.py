"""Reduces any MJCF to one arm in one self-contained file, with only what our physics uses.

That is its bodies, their inertias and what collides, the hinges from the root to the hand, and the
fingers' joints if they are named. Every other joint is rigid, and meshes are their convex hulls.
"""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from reacher.errors import InputError, alternatives
from reacher.robots.arm import MAX_JOINTS, PREFIX, TIP

_HULL_POINTS = 120
_JOINTS, _GEOMS = mujoco.mjtJoint, mujoco.mjtGeom


def reduced(source: Any, hand: str, fingers: Sequence[str] = ()) -> tuple[str, list[str]]:
    """The new MJCF, and the names of the arm's joints. `source` is an `MjSpec`."""
    for mesh in source.meshes:
        mesh.maxhullvert = _HULL_POINTS
    model = source.compile()
    chain = _ancestors(model, _find(model, "body", hand, "hand"))
    arm = [j for j in range(model.njnt) if model.jnt_bodyid[j] in chain]
    arm = [j for j in arm if model.jnt_type[j] != _JOINTS.mjJNT_FREE]
    names = {joint: model.joint(joint).name or f"joint{joint + 1}" for joint in range(model.njnt)}
    for joint in arm:
        if model.jnt_type[joint] != _JOINTS.mjJNT_HINGE:
            raise InputError(f"the joint {names[joint]} is not a hinge, as an arm's must be")
    if not 3 <= len(arm) <= MAX_JOINTS:
        raise InputError(
            f"hand: {len(arm)} joints lead to the body {hand}; an arm has 3 to {MAX_JOINTS}"
        )
    sliding = [_find(model, "joint", name, "fingers") for name in fingers]
    names |= dict(zip(sliding, fingers, strict=True))
    for joint in sliding:
        carried = model.jnt_bodyid[arm[-1]] in _ancestors(model, model.jnt_bodyid[joint])
        if model.jnt_type[joint] != _JOINTS.mjJNT_SLIDE or not carried:
            raise InputError(f"fingers: {names[joint]} is not a slide joint on the hand")

    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    bodies = {0: spec.worldbody}
    for number in np.flatnonzero(model.body_rootid == chain[-1]).tolist():
        bodies[number] = _copy_body(model, number, bodies[model.body_parentid[number]], spec)
    for joint in (*arm, *sliding):
        own = model.joint(joint)
        bodies[own.bodyid[0]].add_joint(
            name=PREFIX + names[joint],
            type=_JOINTS(own.type[0]),
            pos=own.pos,
            axis=own.axis,
            ref=own.qpos0[0],
            range=own.range * own.limited[0],
        )
    bodies[chain[0]].add_site(name=TIP)
    spec.compile()
    return spec.to_xml(), [names[joint] for joint in arm]


def _find(model: Any, kind: str, name: str, key: str) -> int:
    """In any letter case, unless that is ambiguous."""
    numbers = range(1, model.nbody) if kind == "body" else range(model.njnt)
    named = {own: number for number in numbers if (own := getattr(model, kind)(number).name)}
    alike = [name] if name in named else [own for own in named if own.lower() == name.lower()]
    if len(alike) != 1:
        raise InputError(f"{key}: there is no {kind} {name}; {alternatives(name, alike or named)}")
    return named[alike[0]]


def _ancestors(model: Any, body: int) -> list[int]:
    """From the body itself up to its root."""
    found = []
    while body:
        found.append(int(body))
        body = model.body_parentid[body]
    return found


def _copy_body(model: Any, number: int, parent: Any, spec: Any) -> Any:
    own = model.body(number)
    body = parent.add_body(
        name=f"{PREFIX}{own.name or number}",
        pos=own.pos,
        quat=own.quat,
        ipos=own.ipos,
        iquat=own.iquat,
        mass=max(own.mass[0], 0.01),
        inertia=np.full(3, own.inertia.mean() + 1e-5),
        explicitinertial=True,
    )
    geoms = [model.geom(geom) for geom in np.flatnonzero(model.geom_bodyid == number)]
    for geom in (each for each in geoms if each.contype[0] or each.conaffinity[0]):
        copy = body.add_geom(
            type=_GEOMS(geom.type[0]), pos=geom.pos, quat=geom.quat, size=geom.size
        )
        if copy.type == _GEOMS.mjGEOM_MESH:
            hull = _hull(model, geom.dataid[0])
            copy.meshname = spec.add_mesh(name=f"{PREFIX}{geom.id}", uservert=hull.ravel()).name
    return body


def _hull(model: Any, mesh: int) -> np.ndarray:
    points = model.mesh_vert[model.mesh_vertadr[mesh] :]
    # The counts of points and faces, where each point's edges start, and then each one's number.
    graph = model.mesh_graph[model.mesh_graphadr[mesh] :]
    return points[graph[2 + graph[0] : 2 + 2 * graph[0]]].round(5)
