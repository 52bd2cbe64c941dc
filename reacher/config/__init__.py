"""Typed settings, and the YAML files and `--set` overrides that they come from."""

from reacher.config.loading import (
    Overrides,
    config_yaml,
    load_config,
    parse_overrides,
    shipped_configs,
)
from reacher.config.schema import AgentConfig, Config, EnvConfig, TrainConfig

__all__ = [
    "AgentConfig",
    "Config",
    "EnvConfig",
    "Overrides",
    "TrainConfig",
    "config_yaml",
    "load_config",
    "parse_overrides",
    "shipped_configs",
]
