"""`ik`, the speed limit, the measures of motion, and `gentle`."""

import json

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import cli, drifting_actions, follow, refused, started, task_with

import reacher
from reacher.evaluation.episodes import Trial, run_episodes
from reacher.evaluation.players import random_player
from reacher.robots.differential import joint_moves, turn_between
from reacher.sim.streams import Purpose, Stream

REAL_SPEEDS = np.array([1.256, 1.0, 1.57, 1.5, 1.57, 2.26, 2.26])
SEEDS = st.integers(0, 2**32 - 1)


def played(policy="scripted", region=(), episodes=20, **env):
    overrides = {f"env.{key}": value for key, value in env.items()}
    options = {"episodes": episodes, "overrides": overrides, "trajectories": True}
    return reacher.evaluate(policy, region, **options)[0]


@given(SEEDS)
def test_the_turn_between_orientations_is_scipys(seed):
    have, want = Rotation.random(2, rng=seed)
    turn = (want * have.inv()).as_rotvec()
    quaternions = (each.as_quat(scalar_first=True)[None] for each in (have, want))
    angle = np.linalg.norm(turn)
    expected = turn / angle * 2 * np.tan(angle / 2)
    assert turn_between(*quaternions)[0] == pytest.approx(expected, rel=1e-5)


@given(SEEDS)
def test_joint_moves_solve_the_damped_least_squares_and_keep_to_their_room(seed):
    rng = np.random.default_rng(seed)
    jacobian, (turn, move) = rng.normal(size=(1, 7, 6)), rng.normal(0, 0.02, (2, 1, 3))
    weights = np.repeat([0.08, 1], 3)
    system = np.vstack([(jacobian[0] * weights).T, 0.02 * np.eye(7)])
    best = np.linalg.lstsq(system, np.r_[0.08 * turn[0], move[0], np.zeros(7)])[0]
    assert joint_moves(jacobian, turn, move, (-9, 9))[0] == pytest.approx(best, abs=1e-9)
    room = np.full((1, 7), 9.0)
    room[0, 2] = abs(best[2]) / 2
    change = joint_moves(jacobian, turn, move, (-room, room))
    assert change[0, 2] == pytest.approx(best[2] / 2)
    assert (change @ jacobian[0])[0, 3:] == pytest.approx(move[0], abs=2e-3)


def test_the_batchs_jacobian_is_mujocos():
    world, _ = started(2, control="ik", instrument_length=0.1)
    follow(world, drifting_actions(2, 5), "gripper")
    dofs = np.arange(world.model.nv)[world.arm]
    for row, ours in enumerate(world.tip.jacobian(dofs)):
        data, theirs = world.scratch, np.zeros((6, world.model.nv))
        data.qpos = world.qpos[row]
        mujoco.mj_forward(world.model, data)
        mujoco.mj_jacSite(
            world.model, data, theirs[3:], theirs[:3], world.model.site("robot0:grip").id
        )
        assert ours == pytest.approx(theirs[:, dofs].T, abs=1e-9)


@pytest.mark.parametrize("robot", ["fetch", "panda"])
def test_ik_has_no_weld_and_keeps_to_the_joints_ranges_and_speeds(robot):
    world, _ = started(24, control="ik", robot=robot)
    actions = drifting_actions(24)
    actions[..., 2] = abs(actions[..., 2])  # Off the table, which would push back.
    angles = follow(world, actions, "joint_angles")
    assert not world.batch.eq_active.any()
    limits = REAL_SPEEDS if robot == "fetch" else np.array([2.175] * 4 + [2.61] * 3)
    assert 0.85 < (abs(np.diff(angles, axis=1)) / 0.04 / limits).max() < 1
    joints = [world.model.joint(name) for name in world.task.robot.joints.values()]
    margins = [
        np.minimum(angles[..., n] - joint.range[0], joint.range[1] - angles[..., n]).min()
        for n, joint in enumerate(joints)
        if joint.limited[0]
    ]
    assert 0 < min(margins) < 0.03


@pytest.mark.parametrize("robot", ["fetch", "panda"])
def test_an_action_moves_the_hand_as_described_under_both_controls(robot):
    actions = np.tile([0.2, -0.3, 0.1, 0], (1, 8, 1))
    for control in ("cartesian", "ik"):
        world, _ = started(control=control, robot=robot)
        path = follow(world, actions, "gripper")[0]
        assert world.task.action_values()[0].unit == "0.034 m/step"
        assert (path[-1] - path[-5]) / 4 == pytest.approx(0.034 * actions[0, 0, :3], abs=1e-3)


@pytest.mark.parametrize("control", ["cartesian", "ik"])
@pytest.mark.parametrize("limit", [0.1, 0.25, 0.6])
def test_the_speed_limit_is_kept_and_used(control, limit):
    result = played(
        region="0.3x0.3x0.2", centre=[1.34, 0.75, 0.65], control=control, max_speed=limit
    )
    assert 0.9 * limit < result.summary()["peak_speed"] < 1.04 * limit


def test_under_ik_even_random_actions_keep_to_the_speeds_unless_the_arm_hits_something():
    columns = played("random", episodes=60, control="ik").columns
    free = columns["peak_contact_force"] == 0
    assert free.sum() > 30 and not columns["over_joint_speed"][free].any()


def test_ik_does_not_depend_on_the_batch():
    task = task_with(
        control="ik", max_speed=1, locked_joints=["forearm_roll"], damping_scale=[0.5, 2]
    )
    trial = Trial(task, Stream(Purpose.TESTING, 0), 5)
    together, apart = (run_episodes(trial, random_player, batch=size)[0] for size in (5, 2))
    for name, values in together.items():
        np.testing.assert_array_equal(values, apart[name], name)


def test_a_cartesian_policy_works_under_ik_and_not_under_joint_control(reach_run):
    arguments = ("eval", reach_run.path, "--region", "0.6x0.6x0.6", "--episodes", 40, "--json")
    [weld], [motors] = (
        json.loads(cli(*arguments, *more).stdout) for more in ((), ("--set", "env.control=ik"))
    )
    assert motors["held"] >= 0.95 and motors["settings"] == {"env.control": "ik"}
    assert weld["over_joint_speed"] > 0.9 and motors["over_joint_speed"] == 0
    assert "env.control decides" in refused(*arguments, "--set", "env.control=joint")


@pytest.mark.parametrize(("task", "steps"), [("handover", 70), ("nurse", 160)])
def test_scripted_picks_things_up_under_ik(task, steps):
    assert played(episodes=10, task=task, control="ik", episode_steps=steps).held >= 0.9


def test_the_measures_of_motion_agree_with_the_trajectories():
    result = played("random", episodes=12)
    gripper, angles = (
        result.trajectories[name].astype(float) for name in ("gripper", "joint_angles")
    )
    velocities = np.diff(gripper, axis=1, prepend=gripper[:, :1]) / 0.04
    accelerations = np.linalg.norm(np.diff(velocities, axis=1), axis=2) / 0.04
    columns, turning = result.columns, abs(np.diff(angles, axis=1)) / 0.04
    assert columns["peak_acceleration"] == pytest.approx(accelerations.max(axis=1), rel=1e-3)
    assert columns["final_speed"] == pytest.approx(
        np.linalg.norm(velocities[:, -1], axis=1), rel=1e-3
    )
    over_a_step = columns["peak_joint_speed"] / turning.max(axis=(1, 2))
    assert over_a_step.min() == pytest.approx(1, abs=1e-3) and over_a_step.max() < 1.5
    assert result.summary()["peak_acceleration"] == pytest.approx(accelerations.max(), rel=1e-3)


@pytest.mark.parametrize(("joint", "action", "over"), [(1, -0.6, 0), (1, -0.7, 1), (6, 1, 0)])
def test_each_joint_has_its_own_speed_limit(joint, action, over):
    def turn(observation):
        return np.eye(1, 7, joint) * action

    result = played(turn, episodes=1, control="joint", episode_steps=6).summary()
    assert result["over_joint_speed"] == over
    assert result["peak_joint_speed"] == pytest.approx(1.5 * abs(action), rel=0.03)


def test_the_contact_force_is_the_largest_of_any_substep():
    def press(observation):
        return np.array([[0, 0, -1.0, 0]])

    world, _ = started()
    model, data, force, largest = world.model, world.batch.get_data(0), np.zeros(6), 0
    table = model.body("table0").id
    for _ in range(8):
        mujoco.mj_forward(model, data)
        data.mocap_pos[0] = data.body("robot0:gripper_link").xpos - [0, 0, 0.05]
        data.mocap_quat[0] = data.body("robot0:gripper_link").xquat + np.array([1, 0, 1, 0])
        for _ in range(20):
            mujoco.mj_step(model, data)
            for number in np.flatnonzero(
                (model.geom_bodyid[data.contact.geom] == table).any(axis=1)
            ):
                mujoco.mj_contactForce(model, data, number, force)
                largest = max(largest, np.linalg.norm(force[:3]))
        data.qpos[-2:] = 0
    pressed, free = (played(press, episodes=1, episode_steps=n).summary() for n in (8, 1))
    assert pressed["peak_contact_force"] == pytest.approx(largest, rel=0.01) and largest > 1000
    assert free["peak_contact_force"] == 0


def test_gentle_keeps_its_limits_stays_off_the_table_and_comes_to_rest():
    run = reacher.train("gentle")
    box, flat = (
        each.summary() for each in reacher.evaluate(run, ["0.6x1.1x0.6", "0.3x0.3"], episodes=40)
    )
    assert box["held"] >= 0.95 and box["over_joint_speed"] == 0 and box["peak_speed"] < 0.27
    assert box["final_speed"] < 0.005 and flat["touched_table"] == 0


def test_a_yardstick_in_a_study_keeps_ik(tmp_path):
    (tmp_path / "study.yaml").write_text("configs: [gentle, scripted]\nseeds: 1")
    assert [cell.config.env.control for cell in reacher.plan_study("study.yaml").cells] == [
        "ik"
    ] * 2
