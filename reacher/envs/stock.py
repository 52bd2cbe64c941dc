"""The attributes of the stock Fetch environments. Each either works here, or says what to use."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from reacher.envs.arguments import SETTINGS_BY_STOCK_NAME, env_config, points
from reacher.envs.display import Display
from reacher.envs.fixed import Fixed, FixedMethod, fixed_attributes, fixed_method
from reacher.errors import InputError
from reacher.sim.facts import Facts
from reacher.sim.layout import Observation
from reacher.sim.task import STEP_SECONDS, Episode, Task
from reacher.tasks.tabletop import STOCK_WIDTH

NOT_STARTED = "call reset before step; a copied or unpickled environment starts afresh too"

_GOALS = "pass region, anchor or centre to gymnasium.make, or assign _sample_goal"
_OBJECT = "pass object_region to gymnasium.make, or the option object to reset"
_START = "pass start_region to gymnasium.make, or the option object to reset"
_TASK = "choose among the ids, such as reacher/Reach-v0 and reacher/Handover-v0"
_RATE = "the task fixes how long a step is, so repeat actions in a wrapper"
_PHYSICS = (
    "read the observation, place things with the options of reset, and change the physics "
    "with settings such as mass_scale"
)
_FRAME = "pass width and height to gymnasium.make; the camera is fixed"
_REWARD = "assign reward_type or distance_threshold, or define step and compute_reward in a wrapper"
_END = "pass max_episode_steps to gymnasium.make, or end episodes in a wrapper"
_OBSERVATION = "use a gymnasium.ObservationWrapper"
_STEP = "use a gymnasium.Wrapper"


class Outcomes:
    """What a goal environment says about any pair of positions, or a batch of them."""

    task: Task

    @fixed_method(_REWARD)
    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        """`info` is that of `step`, or a sequence of them. It holds the facts that costs need."""
        return self._judge(self.task.reward, achieved_goal, desired_goal, info)

    @fixed_method(_END)
    def compute_terminated(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        """Never: only the time limit ends an episode."""
        return _never(achieved_goal)

    @fixed_method(_END)
    def compute_truncated(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        return _never(achieved_goal)

    @fixed_method(_REWARD)
    def _is_success(self, achieved_goal: Any, desired_goal: Any) -> Any:
        return self._judge(self.task.success, achieved_goal, desired_goal, {}).astype(np.float32)

    def _judge(self, outcome: Any, achieved: Any, goal: Any, info: Any) -> Any:
        achieved, goal = np.broadcast_arrays(achieved, goal)
        batch_shape, size = achieved.shape[:-1], achieved.shape[-1]
        facts = _FactsOfInfos(info, int(np.prod(batch_shape)))
        values = outcome(achieved.reshape(-1, size), goal.reshape(-1, size), facts)
        return values.reshape(batch_shape)[()]


class _FactsOfInfos(Facts):
    def __init__(self, info: Any, count: int) -> None:
        self._info, self._count = info, count

    def __missing__(self, name: str) -> np.ndarray:
        info = self._info
        try:
            values = info[name] if isinstance(info, dict) else [each[name] for each in info]
            return np.broadcast_to(np.ravel(values), self._count)
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"the reward depends on {name}, so pass the info of each step; "
                "give SB3's HerReplayBuffer copy_info_dict=True"
            ) from None


def _never(positions: Any) -> Any:
    batch_shape = np.shape(positions)[:-1]
    return np.zeros(batch_shape, bool) if batch_shape else False


def task_spaces(task: Task) -> tuple[spaces.Space[Any], spaces.Box]:
    """The observation space and the action space."""
    example = task.layout.split(np.zeros(task.layout.size))
    boxes = {k: spaces.Box(-np.inf, np.inf, v.shape, np.float64) for k, v in example.items()}
    return spaces.Dict(dict(boxes)), spaces.Box(-1, 1, (task.action_size,), np.float32)


def _setting(stock_name: str) -> Any:
    """A setting that only rewards and success depend on, and so can change at any time."""
    key = SETTINGS_BY_STOCK_NAME[stock_name]

    def assign(env: "StockFetch", value: Any) -> None:
        checked = getattr(env_config({key: value}), key)
        env.task.env = env.task.env.model_copy(update={key: checked})

    return property(lambda env: getattr(env.task.env, key), assign)


def _of_stock_goals(value: float) -> Fixed:
    def read(env: "StockFetch") -> float | None:
        return None if env.task.env.region or env.task.env.centre else value

    return Fixed(_GOALS, read)


def _object_range(env: "StockFetch") -> float | None:
    region = getattr(env.task.env, "object_region", None)
    return None if region and region.x != region.y else (region.x if region else STOCK_WIDTH) / 2


def _start(env: "StockFetch") -> np.ndarray:
    start = np.array(env.task.start)
    start.flags.writeable = False
    return start


class StockFetch(Outcomes, gymnasium.Env[Observation, np.ndarray]):
    """One simulation, as scripts for the stock environments see it. Its owner steps it."""

    metadata = {"render_modes": ["rgb_array", "human"], "render_fps": round(1 / STEP_SECONDS)}  # noqa: RUF012

    distance_threshold = _setting("distance_threshold")
    reward_type = _setting("reward_type")

    target_range = _of_stock_goals(STOCK_WIDTH / 2)
    target_offset = _of_stock_goals(0.0)
    target_in_the_air = Fixed(_GOALS, lambda env: bool(env.task.box.high[2] > env.task.box.low[2]))
    height_offset = Fixed(_GOALS, lambda env: env.task.flat_height if env.has_object else None)
    initial_gripper_xpos = Fixed(_GOALS, _start)
    obj_range = Fixed(_OBJECT, _object_range)
    gripper_extra_height = Fixed(_START, lambda env: env.task.stance.lift)
    has_object = Fixed(_TASK, lambda env: "object" in env.task.placements)
    block_gripper = Fixed(_TASK, lambda env: not env.task.moves_fingers)
    n_substeps = Fixed(_RATE, lambda env: env.task.substeps)
    dt = Fixed(_RATE, lambda env: env.task.step_seconds)
    width = Fixed(_FRAME, lambda env: env._display.width)
    height = Fixed(_FRAME, lambda env: env._display.height)

    model = Fixed(_PHYSICS)
    data = Fixed(_PHYSICS)
    fullpath = Fixed(_PHYSICS)
    _utils = Fixed(_PHYSICS)
    _mujoco = Fixed(_PHYSICS)
    _model_names = Fixed(_PHYSICS)
    _initialize_simulation = Fixed(_PHYSICS)
    _get_gripper_xpos = Fixed(_PHYSICS)
    initial_qpos = Fixed(_START)
    initial_qvel = Fixed(_START)
    initial_time = Fixed(_START)
    _env_setup = Fixed(_START)
    _reset_sim = Fixed(_START)
    _set_action = Fixed(_STEP)
    _mujoco_step = Fixed(_STEP)
    _step_callback = Fixed(_STEP)
    generate_mujoco_observations = Fixed(_OBSERVATION)
    mujoco_renderer = Fixed(_FRAME)
    _render_callback = Fixed(_FRAME)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        own = vars(cls)
        for name, fixed in fixed_attributes(cls).items():
            its_step_may_call_it = isinstance(fixed, FixedMethod) and "step" in own
            if name in own and not its_step_may_call_it:
                raise fixed.refusal()

    def __init__(self, task: Task, display: Display, observed: np.ndarray) -> None:
        """`observed` is the row in which the owner keeps the last flat observation."""
        self.task, self._display, self._observed = task, display, observed
        self._goal = np.zeros(task.goal_size)
        self.metadata = self.metadata | {"render_fps": round(1 / task.step_seconds)}

    @property
    def goal(self) -> np.ndarray:
        """This episode's goal. Assign it, or edit it in place; `reset` draws the next."""
        return self._goal

    @goal.setter
    def goal(self, position: Any) -> None:
        self._goal = points("goal", position, self._goal.shape)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        # Otherwise a wrapper would keep the value of an attribute that cannot be read here.
        return super().set_wrapper_attr(name, value, force=force or hasattr(type(self), name))

    def draw_episode(self) -> Episode:
        episode = self.task.draw(self.np_random)
        if getattr(self._sample_goal, "__func__", None) is not StockFetch._sample_goal:
            episode.aim(points("a goal from _sample_goal", self._sample_goal(), self._goal.shape))
        return episode

    def _sample_goal(self) -> np.ndarray:
        return self.task.draw(self.np_random).goal

    @fixed_method(_OBSERVATION)
    def _get_obs(self) -> Observation:
        """The last observation again, with the goal as it is now."""
        return self.task.layout.split(self._observed.copy()) | {"desired_goal": self._goal.copy()}
