"""The physical effect of each constraint."""

import mujoco
import numpy as np
import pytest
from support import drifting_actions, follow, started

import reacher
from reacher.robots.controls import MAX_JOINT_SPEED
from reacher.robots.fetch import Fetch
from reacher.sim.facts import Facts
from reacher.sim.task import STEP_SECONDS

ARM_JOINTS = list(Fetch.joints)


@pytest.mark.parametrize("control", ["cartesian", "joint"])
@pytest.mark.parametrize("joint", ARM_JOINTS)
def test_a_locked_joint_stays_within_a_milliradian(joint, control):
    settings = {"control": control, "mass_scale": (0.5, 2), "damping_scale": (0.5, 2)}
    simulator, _ = started(8, locked_joints=[joint], **settings)
    actions = drifting_actions(8, size=simulator.task.action_size)
    travel = np.ptp(follow(simulator, actions, "joint_angles"), axis=1).max(axis=0)
    assert travel[ARM_JOINTS.index(joint)] < 1e-3
    assert np.delete(travel, ARM_JOINTS.index(joint)).min() > 0.005


def test_joint_control_turns_each_free_joint_at_the_commanded_speed():
    simulator, rows = started(6, control="joint", locked_joints=["upperarm_roll"])
    assert rows.shape == (6, 10 + 14 + 6)
    angles = follow(simulator, np.tile(-0.4 * np.eye(6)[:, None], (1, 8, 1)), "joint_angles")
    speeds = (angles[:, -1] - angles[:, -2]) / STEP_SECONDS
    expected = np.delete(-0.4 * MAX_JOINT_SPEED * np.eye(7), 2, axis=0)
    np.testing.assert_allclose(speeds, expected, atol=0.02)
    observed = simulator.step(np.zeros((6, 6)))[:, simulator.task.layout.slices["joint_angles"]]
    np.testing.assert_array_equal(observed, simulator.qpos[:, simulator.arm])


def test_joint_control_keeps_a_finger_action_where_the_fingers_move():
    simulator, _ = started(task="handover", control="joint")
    gaps = follow(simulator, np.tile(np.eye(8)[7], (1, 5, 1)), "fingers").sum(axis=2)[0]
    assert gaps[0] < 0.01 < 0.09 < gaps[-1]


@pytest.mark.parametrize("angle", [0, 45, -30, 90])
def test_the_tip_is_where_the_geometry_puts_it(angle):
    simulator, rows = started(instrument_length=0.2, instrument_angle=angle)
    down = 0.2 * np.array([np.sin(np.radians(angle)), 0, -np.cos(np.radians(angle))])
    hand = simulator.batch.body(Fetch.hand)
    np.testing.assert_allclose(rows[0, :3], simulator.task.start + down * [1, 0, 0], atol=3e-3)

    tip = follow(simulator, drifting_actions(1, steps=10), "gripper")[0, -1]
    local = np.zeros(3)
    mujoco.mju_rotVecQuat(local, tip - hand.xpos[0], hand.xquat[0] * [1, -1, -1, -1])
    np.testing.assert_allclose(local, [0.02 - down[2], 0, down[0]], atol=1e-9)
    np.testing.assert_array_equal(simulator.achieved[0], tip)


def test_an_instrument_has_mass_and_collides():
    simulator, _ = started(instrument_length=0.2)
    assert simulator.model.body("instrument").mass == pytest.approx(0.12)
    heights = follow(simulator, np.tile([0, 0, -0.5, 0], (1, 20, 1)), "gripper")[0, :, 2]
    assert heights[-1] == pytest.approx(0.405, abs=0.005)
    assert simulator.facts["table_contact"][0]


@pytest.mark.parametrize("control", ["cartesian", "joint"])
def test_a_random_start_fills_its_region(control):
    simulator, rows = started(100, start_region="0.2x0.3x0.1", control=control)
    half = np.array([0.1, 0.15, 0.05])
    np.testing.assert_allclose(rows[:, :3].min(0), simulator.task.start - half, atol=0.015)
    np.testing.assert_allclose(rows[:, :3].max(0), simulator.task.start + half, atol=0.015)
    np.testing.assert_array_equal(rows[:, -3:], started(100)[1][:, -3:])


def test_the_object_starts_in_its_region_and_clear_of_the_gripper():
    region = {"object_region": "0.1x0.3", "object_centre": (1.2, 0.7), "start_region": "0.2x0.2"}
    _, rows = started(300, task="push", **region)
    np.testing.assert_allclose(rows[:, 3:5].min(0), (1.15, 0.55), atol=0.015)
    np.testing.assert_allclose(rows[:, 3:5].max(0), (1.25, 0.85), atol=0.015)
    assert np.linalg.norm(rows[:, 3:5] - rows[:, :2], axis=1).min() > 0.095


def test_a_delayed_action_lands_that_many_steps_late():
    actions = drifting_actions(2, steps=10)
    padded = np.concatenate([np.zeros((2, 3, 4)), actions[:, :-3]], axis=1).astype("f4")
    delayed = follow(started(2, action_delay=3)[0], actions, "gripper")
    np.testing.assert_array_equal(delayed, follow(started(2)[0], padded, "gripper"))


def test_noise_has_the_stated_spread_and_repeats_under_a_seed():
    (noisy, rows), (_, true_rows) = started(1000, sensor_noise=0.02), started(1000)
    np.testing.assert_allclose((rows - true_rows)[:, :13].std(axis=0), 0.02, rtol=0.1)
    np.testing.assert_array_equal(rows[:, -3:], true_rows[:, -3:])
    np.testing.assert_array_equal(rows, started(1000, sensor_noise=0.02)[1])
    np.testing.assert_array_equal(noisy.achieved, true_rows[:, :3])


def test_success_is_judged_on_the_true_state():
    def stand_still(observation):
        return np.zeros((len(observation["observation"]), 4))

    goals = [[1.342, 0.749, 0.535], [1.342, 0.749, 0.6]]
    [result] = reacher.evaluate(stand_still, goals=goals, overrides={"env.sensor_noise": 0.1})
    assert result.hits.tolist() == result.columns["held"].tolist() == [True, False]


@pytest.mark.parametrize(
    ("key", "field", "name"),
    [
        ("mass", "body_mass", "body"),
        ("friction", "geom_friction", "geom"),
        ("damping", "dof_damping", None),
    ],
)
def test_dynamics_are_drawn_per_episode_from_their_range(key, field, name):
    simulator, _ = started(200, task="push", **{f"{key}_scale": (0.5, 2)})
    index = getattr(simulator.model, name)("object0").id if name else simulator.arm.start
    factors = simulator.batch.expanded(field)[:, index] / getattr(simulator.model, field)[index]
    assert 0.5 <= factors.min() < 0.55 and 1.95 < factors.max() <= 2


def test_damping_slows_the_arm_and_friction_and_mass_slow_the_object():
    def arm_travel(factor):
        simulator, _ = started(damping_scale=(factor, factor), control="joint")
        simulator.batch.qfrc_applied[:, simulator.arm.start] = 100
        return np.ptp(follow(simulator, np.zeros((1, 8, 7)), "gripper")[0, :, 1])

    def slide(force=0, speed=0, **settings):
        simulator, _ = started(task="handover", **settings)
        simulator.batch.qfrc_applied[:, -6], simulator.qvel[:, -6] = force, speed
        return np.ptp(follow(simulator, np.zeros((1, 3, 4)), "object")[0, :, 0])

    assert arm_travel(10) < 0.4 * arm_travel(1)
    assert slide(speed=0.3, friction_scale=(0.3, 0.3)) > 2 * slide(speed=0.3)
    assert slide(force=25) > 5 * slide(force=25, mass_scale=(2, 2))


def test_tolerance_decides_reward_and_success_alike():
    task = started(tolerance=0.01)[0].task
    outcome = np.outer([0, 0.0099, 0.01, 0.0101], [1, 0, 0]), np.zeros((4, 3)), Facts()
    assert task.success(*outcome).tolist() == [True, True, False, False]
    assert task.reward(*outcome).tolist() == [0, 0, -1, -1]


def test_a_simulation_that_blows_up_is_an_error():
    simulator, _ = started()
    simulator.qvel[:, simulator.arm] = 1e12
    with pytest.raises(reacher.ReacherError, match="blew up"):
        simulator.step(np.zeros((1, 4)))
