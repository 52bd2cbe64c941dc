"""The Panda, and arms that a YAML file describes."""

import json
import shutil
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
import yaml
from support import ROOT, cli, refused, started

import reacher
from reacher.sim import kept

SHIPPED = ROOT / "configs/robots"
START = [1.3418, 0.7491, 0.5347]
CUBE = "".join(f"v {x} {y} {z}\n" for x in (-0.05, 0.05) for y in (-0.05, 0.05) for z in (0, 0.1))
FINGER = """<body name="{0}" pos="0 {1} 0.05"><joint name="{0}" type="slide" axis="0 {2} 0"
range="0 0.04"/><geom type="box" pos="0 0 0.02" size="0.012 0.007 0.04"/></body>"""


def write_arm(edit=lambda text: text, **keys):
    """The shipped arm in a folder of its own, with a mesh, and all that real files bring along."""
    Path("lab/meshes").mkdir(parents=True, exist_ok=True)
    Path("lab/meshes/foot.obj").write_text(CUBE + "f 1 2 4\nf 1 4 3\nf 5 7 8\nf 5 8 6\n")
    extras = """<compiler meshdir="meshes"/><option timestep="0.01" integrator="RK4"/>
    <asset><mesh name="foot" file="foot.obj" inertia="convex"/></asset>
    <actuator><position joint="elbow" kp="9000"/></actuator>
    <sensor><jointpos joint="elbow"/></sensor>
    <worldbody><geom type="plane" size="2 2 1" pos="0 0 0.9"/>
    <body name="table0"><freejoint/><geom size="0.1" type="sphere"/></body></worldbody>"""
    text = (SHIPPED / "six-axis.xml").read_text().replace("<worldbody>", f"{extras}<worldbody>")
    text = text.replace('<body name="base">', '<body name="base"><geom type="mesh" mesh="foot"/>')
    Path("lab/model.xml").write_text(edit(text))
    described = yaml.safe_load((SHIPPED / "six-axis.yaml").read_text()) | {"mjcf": "model.xml"}
    Path("lab/mine.yaml").write_text(yaml.safe_dump(described | keys))
    return "lab/mine.yaml"


def held(policy, episodes=30, **env):
    overrides = {f"env.{key}": value for key, value in env.items()}
    return reacher.evaluate(policy, episodes=episodes, overrides=overrides)[0].held


@pytest.mark.parametrize("robot", ["panda", "own"])
def test_it_starts_at_the_tasks_start_pointing_down_and_touching_nothing(robot):
    world, rows = started(robot=write_arm() if robot == "own" else robot)
    assert rows[0, :3] == pytest.approx(START, abs=1e-3) and rows.shape == (1, 16)
    assert world.tip.axes[0, :, 2] == pytest.approx([0, 0, -1], abs=0.01)
    data = world.batch.get_data(0)
    mujoco.mj_forward(world.model, data)
    assert not data.ncon and world.model.nu == 0 and world.model.opt.timestep == 0.002
    assert world.step(np.zeros((1, 4)))[0, :3] == pytest.approx(rows[0, :3], abs=1e-4)


def test_the_arm_has_the_kinematics_of_its_own_file():
    world, _ = started(robot=write_arm(tip=[0.01, 0, 0.09], base=[1.2, 0.2, 0.3], heading=90))
    model = mujoco.MjModel.from_xml_path("lab/model.xml")
    data = mujoco.MjData(model)
    for action in np.random.default_rng(0).uniform(-1, 1, (5, 1, 4)):
        world.step(action)
        data.qpos[7:] = world.qpos[0]
        mujoco.mj_kinematics(model, data)
        flange = data.body("flange")
        x, y, z = flange.xpos + flange.xmat.reshape(3, 3) @ [0.01, 0, 0.09]
        assert world.tip.position[0] == pytest.approx([1.2 - y, 0.2 + x, 0.3 + z], abs=1e-5)


@pytest.mark.parametrize("control", ["cartesian", "ik"])
def test_the_fetchs_policy_reaches_on_other_arms(reach_run, control):
    five_joints = write_arm(
        lambda text: text.replace('<joint name="wrist_roll" axis="0 0 1"/>', "")
    )
    for robot in ("panda", SHIPPED / "six-axis.yaml", five_joints):
        assert held(reach_run, robot=robot, control=control, region="0.3x0.3x0.3") > 0.9


def test_a_policy_of_joint_speeds_stays_on_its_own_arm():
    run = reacher.train("joints", overrides=["train.steps=8", "env.robot=panda"])
    assert run.policy().describe()["outputs"]["action"][6]["name"] == "speed.joint7"
    assert "env.robot decides" in refused("eval", run.path, "--set", "env.robot=fetch")


def test_the_panda_and_an_arm_with_fingers_pick_the_cube_up():
    fingers = FINGER.format("left", 0.008, 1) + FINGER.format("right", -0.008, -1)
    tool = '<geom fromto="0 0 0 0 0 0.09" size="0.012"/>'
    own = write_arm(
        lambda text: text.replace(tool, tool.replace("0.09", "0.03") + fingers),
        fingers=["Left", "right"],
        hand="FLANGE",
    )
    for robot in ("panda", own):
        assert held("scripted", 20, task="handover", robot=robot) == 1
    assert "fingers" in refused("train", "handover", "--set", f"env.robot={write_arm()}")


def test_the_panda_pushes():
    assert held("scripted", 20, task="push", robot="panda") >= 0.8


def test_the_other_settings_work_on_another_arm():
    more = {"locked_joints": ["Wrist_Roll"], "instrument_length": 0.1, "mass_scale": [0.5, 2]}
    world, rows = started(robot=write_arm(), **more)
    assert rows[0, :3] == pytest.approx(START, abs=1e-3)
    assert world.hand_position[0, 2] == pytest.approx(START[2] + 0.19, abs=2e-3)
    assert held("scripted", robot="panda", start_region="0.2x0.2x0.2", instrument_length=0.1) == 1
    assert (
        gymnasium.make("reacher/Reach-v0", robot="lab/mine.yaml").reset()[0]["observation"].size
        == 10
    )


def test_a_run_keeps_its_arm_or_names_the_file_that_it_lacks(opengl):
    Path(write_arm()).with_name("config.yaml").write_text("env: {robot: mine.yaml}")
    cli("train", "lab/config.yaml", "--out", "run")
    before = cli("eval", "run", "--episodes", 10, "--json").stdout
    assert json.loads(before)[0]["held"] == 1
    model = str(Path("lab/model.xml").resolve())
    shutil.move("lab", "elsewhere")
    Path("runs").mkdir()
    shutil.move("run", "runs/moved")
    for command in (
        ("eval", "--episodes", 10, "--json"),
        ("play", "--out", "arm.png"),
        ("export", "--out", "arm.onnx"),
        ("report", "--episodes", 2),
        ("train", "--resume", "--out", "runs/moved", "--set", "train.steps=1100"),
        ("train", "--from", "runs/moved", "--out", "child"),
        ("eval", "child", "--episodes", 2),
    ):
        kept._MODELS.clear()  # As in a new process.
        printed = cli(*command).stdout
        assert "--json" not in command or printed.replace("runs/moved", "run") == before
    Path("child/robot.xml").unlink()
    kept._MODELS.clear()
    assert f"there is no file {model}" in refused("eval", "child")
    cli("eval", "child", "--episodes", 2, "--set", "env.robot=elsewhere/mine.yaml")
    kept._MODELS.clear()
    write_arm(lambda text: text.replace("0.45", "0.46"))
    assert f"{model} has changed" in refused("eval", "child")


@pytest.mark.parametrize(
    ("keys", "old", "new", "cause"),
    [
        ({"mjcf": "other.xml"}, "", "", "there is no file lab/other.xml"),
        ({}, "foot.obj", "gone.obj", "gone.obj"),
        ({}, "</mujoco>", "", "MuJoCo refuses lab/model.xml"),
        ({"hand": "flang"}, "", "", "there is no body flang; did you mean flange?"),
        ({"hand": "turret"}, "", "", "1 joints lead to the body turret"),
        ({}, 'name="elbow" range="-155 155"', 'name="elbow" type="slide"', "elbow is not a hinge"),
        ({"base": [1.3, 0.75, 0.2]}, "", "", "base at [1.3, 0.75, 0.2] is inside the table"),
        ({"base": [-0.5, 0.75, 0.4]}, "", "", "is out of reach"),
        ({"base": [1.02, 0.75, 0.1]}, "", "", "touches itself or the furniture"),
        ({"base": [850, 749, 400]}, "", "", "base"),
        ({"tip": None}, "", "", "tip"),
        ({"fingers": ["waist", "elbow"]}, "", "", "waist is not a slide joint"),
        ({"joint_speeds": [1, 2]}, "", "", "one for each of waist, shoulder"),
        ({"hands": "flange"}, "", "", "did you mean hand?"),
    ],
)
def test_a_bad_arm_is_refused_by_name(keys, old, new, cause):
    arm = write_arm(lambda text: text.replace(old, new), **keys)
    assert cause in refused("train", "--set", f"env.robot={arm}")


@pytest.mark.parametrize(
    ("config", "robot", "cause"),
    [
        ("reach", "missing.yaml", "cannot read missing.yaml"),
        ("reach", "model.xml", "takes a YAML file"),
        ("reach", "mjcf", "name the YAML file"),
        ("nurse", "panda", "laid out for the fetch"),
        ("drive", "panda", "no base that drives"),
    ],
)
def test_a_robot_that_does_not_suit_is_refused(config, robot, cause):
    assert cause in refused("train", config, "--set", f"env.robot={robot}")


def test_an_arms_own_joint_speeds_are_its_limits():
    overrides = {"env.robot": write_arm(joint_speeds=0.3), "env.control": "ik"}
    [result] = reacher.evaluate("scripted", episodes=5, overrides=overrides)
    assert 0.25 < result.summary()["peak_joint_speed"] <= 0.3
