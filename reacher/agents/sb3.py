"""Agents made of a stable-baselines3 class. A subclass names the class, and may add arguments."""

import contextlib
import math
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from reacher.agents.agent import Agent, Setup
from reacher.config import AgentConfig
from reacher.config.values import Listed, Number, Whole
from reacher.errors import InputError, located
from reacher.sim.task import Task

if TYPE_CHECKING:
    from reacher.agents.practice import Practice

MAX_BATCH_VALUES = 2**25
Widths = Annotated[tuple[Annotated[Whole, Field(ge=1, le=2048)], ...], Listed]


class NetworkSettings(AgentConfig):
    hidden: Widths = Field((64, 64), min_length=1, max_length=6)
    """Widths of the hidden layers of the actor and of each critic."""
    learning_rate: Number = Field(3e-3, gt=0, le=1000)
    """Adam's step size."""
    batch_size: Whole = Field(128, ge=2, le=65_536)
    """Transitions in one update."""

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.batch_size * sum(self.hidden) > MAX_BATCH_VALUES:
            raise ValueError(
                f"agent.batch_size times the sum of agent.hidden is over {MAX_BATCH_VALUES:,}"
            )
        return self


def _convert(tree: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    if isinstance(tree, Mapping):
        return {key: _convert(value, kind, convert) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [_convert(value, kind, convert) for value in tree]
    return convert(tree) if isinstance(tree, kind) else tree


class Sb3Agent(Agent):
    shape_keys: ClassVar[tuple[str, ...]] = ("hidden",)

    def __init__(self, settings: Any, practice: "Practice", setup: Setup) -> None:
        import torch
        from stable_baselines3.common.logger import Logger

        from reacher.agents.vec_env import PracticeEnv

        super().__init__(settings, practice, setup)
        if setup.device == "cuda" and not torch.cuda.is_available():
            raise InputError(
                f"train.device is cuda, but torch {torch.__version__} finds no CUDA device; "
                "set train.device=cpu"
            )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You have specified a mini-batch size")
            self.model = self._build(PracticeEnv(practice))
        self.model.set_logger(Logger(None, []))

    @abstractmethod
    def algorithm(self) -> type:
        """The SB3 class. Import it here, since that is slow."""

    def arguments(self) -> dict[str, Any]:
        """Its keyword arguments."""
        settings = self.settings
        return {
            "policy": "MlpPolicy",
            "learning_rate": settings.learning_rate,
            "gamma": settings.gamma,
            "batch_size": settings.batch_size,
            "policy_kwargs": {"net_arch": list(settings.hidden)},
            "seed": self.setup.seed,
            "device": self.setup.device,
        }

    @abstractmethod
    def actor_layers(self) -> list[Any]:
        """The torch modules that take features to the deterministic action, in order."""

    def _build(self, env: Any) -> Any:
        return self.algorithm()(env=env, **self.arguments())

    @classmethod
    @contextlib.contextmanager
    def thread_limit(cls, threads: int) -> Iterator[None]:
        import torch

        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        try:
            yield
        finally:
            torch.set_num_threads(before)

    def learn(self, steps: int, pause: Callable[[], None]) -> None:
        from stable_baselines3.common.callbacks import ConvertCallback

        class Pausing(ConvertCallback):
            def _on_rollout_start(self) -> None:
                pause()

        left = steps - self.practice.steps
        self.model.learn(left, Pausing(None), log_interval=None, reset_num_timesteps=False)

    def traceable_layers(self) -> Callable[[Any], Any]:
        """`actor_layers` as one NumPy function."""
        from reacher.agents.layers import as_numpy

        return as_numpy(self.actor_layers())

    def actor(self) -> Callable[[Any], Any]:
        actor = self.traceable_layers()
        features = np.random.default_rng(0).uniform(-1, 1, (8, self.practice.feature_size))
        expected = self.model.predict(features.astype(np.float32), deterministic=True)[0]
        if not np.allclose(actor(features), expected, atol=1e-2):
            raise InputError(
                f"{located(self.algorithm)}the layers of the agent {self.name} do not act as its "
                "model does; give it an actor_layers method that lists them all"
            )
        return actor

    def weights(self) -> dict[str, np.ndarray]:
        tensors = self.model.policy.state_dict().items()
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors}

    def load_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        import torch

        self.model.policy.load_state_dict({k: torch.tensor(a) for k, a in weights.items()})

    def figures(self) -> dict[str, float]:
        logged = self.model.logger.name_to_value.items()
        return {name.removeprefix("train/"): value for name, value in logged}

    def forget_figures(self) -> None:
        self.model.logger.dump()

    def state(self) -> dict[str, Any]:
        import torch

        model = self.model
        tensors = {
            "parameters": model.get_parameters(),
            "variables": self._variables(),
            "cpu_rng": torch.get_rng_state(),
            "cuda_rng": torch.cuda.get_rng_state() if model.device.type == "cuda" else None,
        }
        return {
            "torch": _convert(tensors, torch.Tensor, lambda tensor: tensor.detach().cpu().numpy()),
            "counters": {"_n_updates": model._n_updates},
            "episode_starts": model._last_episode_starts,
            "numpy_rng": np.random.get_state(legacy=False),  # noqa: NPY002 - SB3 draws from it.
            "warmup_rng": model.action_space.np_random.bit_generator.state,
            "unlogged": model.logger.name_to_value,
        }

    def restore(self, state: dict[str, Any]) -> None:
        import torch

        model, tensors = self.model, _convert(state["torch"], np.ndarray, torch.tensor)
        model.set_parameters(tensors["parameters"])
        for name, variable in self._variables().items():
            variable.data.copy_(tensors["variables"][name])
        for name, count in state["counters"].items():
            setattr(model, name, count)
        model.num_timesteps, model._last_obs = self.practice.steps, self.practice.features
        model._last_episode_starts = state["episode_starts"]
        for name, value in state["unlogged"].items():
            model.logger.record(name, value)
        model.action_space.np_random.bit_generator.state = state["warmup_rng"]
        np.random.set_state(state["numpy_rng"])  # noqa: NPY002
        torch.set_rng_state(tensors["cpu_rng"])
        if tensors["cuda_rng"] is not None and model.device.type == "cuda":
            torch.cuda.set_rng_state(tensors["cuda_rng"])

    def _variables(self) -> dict[str, Any]:
        """Learned tensors outside every `state_dict`, such as TQC's alpha."""
        return {name: getattr(self.model, name) for name in self.model._get_torch_save_params()[1]}


class OffPolicyAgent(Sb3Agent):
    """The class keeps its own update, and gets our replay: relabelled, mirrored and fast."""

    learns_beside_physics = True

    class Settings(NetworkSettings):
        her: bool = True
        """Relabel replayed goals with positions reached later in the same episode."""
        her_goals: Whole = Field(4, ge=1, le=100)
        """Relabelled transitions for each real one."""
        mirror: bool = True
        """Reflect replayed transitions at random along the task's symmetric axes."""
        replay_unfinished: bool = True
        """Also replay the episodes that are still running."""
        eventful_share: Number = Field(0.0, ge=0, le=1)
        """Share of each batch drawn by how far an episode moved and lifted its object."""
        demonstrations: Whole = Field(0, ge=0, le=1_000_000)
        """The first episodes, played by the scripted controller with noise. They count as steps."""
        buffer_size: Whole = Field(1_000_000, ge=1, le=10_000_000)
        """Transitions kept for replay, rounded up to whole episodes."""
        warmup_steps: Whole = Field(200, ge=0, le=10**9)
        """Transitions gathered before the first update."""
        updates_per_step: Number = Field(0.5, gt=0, le=100)
        """Updates for each transition."""

    @classmethod
    def check(cls, settings: Any, task: Task) -> None:
        if not settings.mirror or not task.mirror_axes:
            return
        relative = settings.features == "relative"
        if cause := task.asymmetry() if relative else f"agent.features {settings.features}":
            raise InputError(
                f"agent.mirror needs a symmetry that {cause} breaks; set agent.mirror=false"
            )

    @classmethod
    def demonstrations(cls, settings: Any) -> int:
        return settings.demonstrations

    def _build(self, env: Any) -> Any:
        from reacher.agents.off_policy import Overlapped

        model = self.algorithm()
        if not issubclass(model, Overlapped):
            model = type(model.__name__, (Overlapped, model), {})
        ours = {
            "practice": self.practice,
            "settings": self.settings,
            "warm": self.setup.from_parent,
        }
        return model(env=env, **ours, **self.arguments())

    def actor_layers(self) -> list[Any]:
        from torch import nn

        actor = self.model.policy.actor
        # A stochastic actor keeps its layers apart from its head, and squashes outside them.
        return [actor.latent_pi, actor.mu, nn.Tanh()] if hasattr(actor, "latent_pi") else [actor.mu]

    def finish(self) -> None:
        self.model.catch_up()

    @property
    def updates(self) -> int:
        return self.model.updates

    def state(self) -> dict[str, Any]:
        state = super().state()
        state["counters"]["updates"] = self.model.updates
        return state | {"replay": self.model.replay.state()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.model.replay.restore(state["replay"])


class OnPolicyAgent(Sb3Agent):
    class Settings(NetworkSettings):
        rollout_steps: Whole = Field(1600, ge=2, le=1_000_000)
        """Transitions in one rollout, rounded up to a multiple of train.simulations."""
        epochs: Whole = Field(10, ge=1, le=1000)
        """Passes over each rollout. TRPO makes them for its critic only."""
        gae_lambda: Number = Field(0.9, ge=0, le=1)
        """The lambda of generalised advantage estimation."""

    def arguments(self) -> dict[str, Any]:
        steps = math.ceil(self.settings.rollout_steps / self.practice.count)
        return super().arguments() | {"n_steps": steps, "gae_lambda": self.settings.gae_lambda}

    def actor_layers(self) -> list[Any]:
        from torch import nn

        policy = self.model.policy
        return [policy.mlp_extractor.policy_net, policy.action_net, nn.Hardtanh()]

    @property
    def updates(self) -> int:
        return self.model._n_updates
