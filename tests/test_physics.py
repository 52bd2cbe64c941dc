"""Over combinations of settings: a setting changes only what it names, and solids stay solid."""

import gymnasium
import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import drifting_actions, follow, started

import reacher
from reacher.robots.controls import MAX_JOINT_SPEED
from reacher.robots.fetch import Fetch
from reacher.sim.task import STEP_SECONDS

SCALES = ("mass_scale", "friction_scale", "damping_scale")
factors = st.sampled_from([0.1, 1, 3, 10]).map(lambda factor: (factor, factor))


@st.composite
def builds(draw, tasks=("reach", "handover", "push")):
    build = {
        "task": draw(st.sampled_from(tasks)),
        "control": draw(st.sampled_from(["cartesian", "joint"])),
        "locked_joints": draw(st.lists(st.sampled_from([*Fetch.joints]), max_size=6, unique=True)),
        "start_region": draw(st.sampled_from([None, "0.3x0.3", "0.6x0.6x0.6"])),
    }
    if build["task"] == "reach" and draw(st.booleans()):
        build["instrument_length"] = draw(st.sampled_from([0.05, 0.3]))
        build["instrument_angle"] = draw(st.sampled_from([-90, 0, 45, 90]))
    return build


dynamics = st.fixed_dictionaries(dict.fromkeys(SCALES, factors))


def overlaps(simulator):
    """The deepest overlap in metres: of the object with the table, and of any other two solids."""
    model, deepest = simulator.model, {True: 0, False: 0}
    data = mujoco.MjData(model)
    for data.qpos in simulator.qpos:
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        for contact in data.contact:
            names = {model.body(model.geom_bodyid[geom]).name for geom in contact.geom}
            crushed = names in ({"object0", "table0"}, {"object0", "world"})
            deepest[crushed] = max(deepest[crushed], -contact.dist)
    return deepest[True], deepest[False]


@settings(max_examples=40)
@given(builds(), dynamics)
def test_nothing_passes_through_anything_and_no_buried_goal_is_met(build, scales):
    simulator, _ = started(4, **build, **scales)
    actions = drifting_actions(4, steps=30, size=simulator.task.action_size)
    if build["control"] == "cartesian":
        actions[:2, :, :3] = [0, 0, -1]
    for step in actions.swapaxes(0, 1):
        simulator.step(step)
        crushed, other = overlaps(simulator)
        # The stock cube is that soft: its fingers sink 12 mm into it, and it 55 mm into the table.
        assert other < 0.025 and crushed < 0.06
        if build["task"] == "reach":  # The tip is never inside the table, so it meets none.
            assert not simulator.task.buried(simulator.achieved - [0, 0, 0.04]).any()


@pytest.mark.parametrize("factor", [0.1, 2, 3, 10])
def test_the_table_is_as_hard_at_any_friction_and_mass(factor):
    def lowest(**scales):
        return follow(started(**scales)[0], np.tile([0, 0, -1, 0], (1, 20, 1)), "gripper")[0, -1, 2]

    for key in ("friction_scale", "mass_scale"):
        assert lowest(**{key: (factor, factor)}) == pytest.approx(lowest(), abs=0.003)


@pytest.mark.parametrize("factor", [3, 10])
def test_fingers_sink_no_deeper_into_the_cube_at_high_friction(factor):
    def gap(**overrides):
        overrides = {f"env.{key}": value for key, value in overrides.items()}
        [result] = reacher.evaluate(
            "scripted", goals=[[1.3, 0.75, 0.6]], trajectories=True, overrides=overrides
        )
        return result.trajectories["fingers"][0, -1].sum()

    stock = gap(task="handover")
    assert gap(task="handover", friction_scale=(factor, factor)) == pytest.approx(stock, abs=0.001)


@pytest.mark.parametrize("factor", [1, 3, 10])
@pytest.mark.parametrize(("task", "height"), [("reach", 0.345), ("handover", 0.37)])
def test_goals_that_the_table_keeps_away_are_buried_and_never_hit(task, height, factor):
    overrides = {"env.task": task, "env.friction_scale": (factor, factor)}
    [result] = reacher.evaluate(
        "scripted", "0.2x0.2", centre=(1.3, 0.75, height), episodes=8, overrides=overrides
    )
    assert (result.summary()["buried"], result.hit) == (1, 0)


def test_the_cube_is_kept_from_the_tables_sides_and_edges_too():
    task = started(task="handover", tolerance=0.01)[0].task
    goals = [[1.3, 0.75, 0.416], [1.3, 0.75, 0.414], [1.566, 0.75, 0.2], [1.564, 0.75, 0.2]]
    goals += [[1.562, 0.75, 0.412], [1.56, 0.75, 0.41]]
    assert task.buried(np.array(goals)).tolist() == [False, True] * 3


@settings(max_examples=25)
@given(builds(), st.sampled_from(SCALES))
def test_a_factor_of_one_is_no_jump(build, key):
    def observed(**scales):
        simulator, first = started(2, sensor_noise=0.01, **build, **scales)
        actions = 0.3 * drifting_actions(2, steps=3, size=simulator.task.action_size)
        return [first, *map(simulator.step, actions.swapaxes(0, 1))]

    np.testing.assert_allclose(observed(**{key: (1, 1 + 1e-12)}), observed(), atol=1e-5)


@pytest.mark.parametrize("factor", [0.1, 3, 10])
@pytest.mark.parametrize("key", SCALES)
def test_a_joint_action_is_the_same_speed_under_any_dynamics(key, factor):
    simulator, _ = started(7, control="joint", **{key: (factor, factor)})
    angles = follow(simulator, np.tile(-0.1 * np.eye(7)[:, None], (1, 40, 1)), "joint_angles")
    speeds = (angles[:, -1] - angles[:, -2]) / STEP_SECONDS
    np.testing.assert_allclose(speeds, -0.1 * MAX_JOINT_SPEED * np.eye(7), atol=0.01)


@settings(max_examples=15)
@given(builds(tasks=["handover", "push"]))
def test_the_object_starts_clear_of_where_the_arm_really_is(build):
    simulator, rows = started(30, **build)
    assert np.linalg.norm(rows[:, 3:5] - rows[:, :2], axis=1).min() > 0.0995
    assert overlaps(simulator)[1] < 0.005


@pytest.mark.parametrize(
    "setting", [{"sensor_noise": 0.01}, {"start_region": "0.2x0.2"}, {"mass_scale": (1, 2)}]
)
def test_a_random_setting_shifts_no_later_goal(setting):
    def goals(**settings):
        env = gymnasium.make("reacher/Push-v0", **settings)
        return [env.reset(seed=seed)[0]["desired_goal"] for seed in (0, None, None)]

    np.testing.assert_array_equal(goals(**setting), goals())


def test_out_of_reach_is_where_no_pose_gets_to():
    simulator, _ = started(tolerance=0.001)
    model, rng = simulator.model, np.random.default_rng(0)
    data, arm, tips = mujoco.MjData(model), simulator.arm, []
    data.qpos = simulator.qpos[0]
    for _ in range(2000):
        data.qpos[arm] = [rng.uniform(-1.6, 1.6), rng.uniform(-1.2, 0.8), *rng.normal(0, 0.05, 5)]
        mujoco.mj_kinematics(model, data)
        tips.append(
            [data.site("robot0:grip").xpos.copy(), data.site("robot0:grip").xmat[::3].copy()]
        )
    tips, forwards = np.swapaxes(tips, 0, 1)
    assert not simulator.task.out_of_reach(tips).any()
    assert simulator.task.out_of_reach(tips + 0.02 * forwards).mean() > 0.99
