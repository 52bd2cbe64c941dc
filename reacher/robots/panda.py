"""The Franka Panda, from the model files of the installed gymnasium-robotics."""

from functools import cache

from reacher.parts import register
from reacher.robots.arm import PREFIX, Arm, Mount
from reacher.robots.fetch import stock_assets

_FINGERS = ("robot:panda0_finger_joint1", "robot:panda0_finger_joint2")


@cache
def _model() -> str:
    import mujoco

    from reacher.robots.reduction import reduced

    folder = stock_assets() / "kitchen_franka/franka_assets"
    spec = mujoco.MjSpec.from_string(
        '<mujoco><include file="assets.xml"/>'
        '<worldbody><include file="chain.xml"/></worldbody></mujoco>',
        include={name: (folder / name).read_bytes() for name in ("assets.xml", "chain.xml")},
    )
    spec.meshdir = str(folder / "meshes")
    for geom in spec.geoms:  # Its finer meshes are only to be seen, and slow to load.
        geom.meshname = geom.meshname.replace("_viz", "_col")
    for mesh in [mesh for mesh in spec.meshes if mesh.name.endswith("_viz")]:
        spec.delete(mesh)
    for name, side in zip(_FINGERS, (1, -1), strict=True):
        # One flat pad, where the kitchen has twelve capsules that are made for knobs.
        finger = spec.joint(name).parent
        for geom in finger.geoms:
            spec.delete(geom)
        box = mujoco.mjtGeom.mjGEOM_BOX
        finger.add_geom(type=box, pos=[0, side * 0.008, 0.047], size=[0.0135, 0.007, 0.047])
    return reduced(spec, "panda0_link7", _FINGERS)[0]


@register
class Panda(Arm):
    name = "panda"
    joints = {f"joint{n}": f"{PREFIX}robot:panda0_joint{n}" for n in range(1, 8)}  # noqa: RUF012
    joint_speeds = (2.175, 2.175, 2.175, 2.175, 2.61, 2.61, 2.61)  # From Franka's specification.
    fingers = tuple(PREFIX + name for name in _FINGERS)

    def mount(self) -> Mount:
        return Mount(_model(), tip=(0, 0, 0.241), base=(0.85, 0.749, 0.4))
