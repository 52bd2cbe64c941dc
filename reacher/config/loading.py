"""From files, `extends` and overrides to a `Config`, and back to YAML."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from reacher.config.documents import (
    SHIPPED,
    find_document,
    parse_yaml,
    read_mapping,
    shipped_documents,
)
from reacher.config.keys import beside, build, dotted, flatten, notify_of_ignored
from reacher.config.schema import SECTIONS, Config
from reacher.config.values import Settings
from reacher.errors import InputError
from reacher.files import PathLike

Overrides = Mapping[str, Any] | Iterable[str]
MAX_EXTENDS = 16


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text}: write KEY=VALUE, as in train.steps=2000")
    return key, parse_yaml(value, f"--set {key}")


def override_pairs(overrides: Overrides | None) -> list[tuple[str, Any]]:
    if isinstance(overrides, Mapping):
        return list(overrides.items())
    texts = [overrides] if isinstance(overrides, str) else overrides or ()
    return [_assignment(text) for text in texts]


def parse_overrides(overrides: Overrides | None, **options: Any) -> dict[str, Any]:
    """Dotted settings from a mapping or `KEY=VALUE` texts, plus the `options` that are not None."""
    given = [pair for pair in options.items() if pair[1] is not None]
    return dotted(override_pairs(overrides) + given)


def layered(*sources: Mapping[str, Any]) -> dict[str, Any]:
    """Later settings over earlier ones. An anchor replaces an earlier centre, and the reverse."""
    merged: dict[str, Any] = {}
    for source in sources:
        if "env.anchor" in source:
            merged["env.centre"] = None
        elif source.get("env.centre") is not None:
            merged["env.anchor"] = "rising"
        merged |= source
    return merged


def require_one_placement(settings: Mapping[str, Any]) -> None:
    if "env.anchor" in settings and settings.get("env.centre") is not None:
        raise InputError("an anchor and a centre both place the region; give one of them")


def read_settings(path: Path, chain: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A config file's dotted settings, over those of the files that it extends."""
    if path.resolve() in (earlier.resolve() for earlier in chain):
        raise InputError(f"extends runs in a loop: {' -> '.join(map(str, (*chain, path)))}")
    if len(chain) > MAX_EXTENDS:
        raise InputError(f"{chain[0]}: extends goes through more than {MAX_EXTENDS} files")
    pairs = read_mapping(path).items()
    parents = [value for key, value in pairs if str(key).lower() == "extends"]
    try:
        settings = dotted(pair for pair in pairs if str(pair[0]).lower() != "extends")
        settings = beside(path.parent, settings)
        if not parents:
            return settings
        if len(parents) > 1 or not isinstance(parents[0], str):
            raise InputError("extends takes one config's name or path")
        # A user's `reach.yaml` that extends `reach` means the shipped one: no suffix, no file.
        parent = find_document(parents[0], SHIPPED, beside=path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return layered(read_settings(parent, (*chain, path)), settings)


def load_config(
    config: Config | PathLike = "reach", overrides: Overrides | None = None, seed: int | None = None
) -> Config:
    """Resolve a shipped config's name, a YAML path or a `Config`, with overrides on top."""
    settings = parse_overrides(overrides, seed=seed)
    base = config if isinstance(config, Config) else None
    below = {} if isinstance(config, Config) else read_settings(find_document(config, SHIPPED))
    settings = layered(below, settings)
    resolved = build(settings, base)
    notify_of_ignored(settings, env=resolved.env, agent=resolved.agent)
    return resolved


def differences(before: Config, after: Config) -> dict[str, str]:
    """The keys whose values differ, each with a text that shows both."""
    old, new = flatten(before), flatten(after)
    return {
        key: f"{key} was {as_yaml(old.get(key))} and is now {as_yaml(new.get(key))}"
        for key in old | new
        if old.get(key) != new.get(key)
    }


def as_yaml(value: Any) -> str:
    text = yaml.safe_dump([value], default_flow_style=True, width=10_000)
    return text.strip()[1:-1]


def config_yaml(config: Config, explain: bool = False) -> str:
    """The resolved config as YAML. With `explain`, each key's meaning stands above it."""
    lines: list[str] = []

    def add(group: Settings, indent: str) -> None:
        for name, value in group.model_dump(mode="json").items():
            if not indent and name in SECTIONS:
                lines.append(f"{name}:")
                add(getattr(group, name), "  ")
                continue
            if explain and (meaning := type(group).model_fields[name].description):
                lines.append(f"{indent}# {' '.join(meaning.split())}")
            lines.append(f"{indent}{name}: {as_yaml(value)}")

    add(config, "")
    return "\n".join(lines) + "\n"


def shipped_configs(folder: Path = SHIPPED) -> dict[str, str]:
    """Each shipped config's name, with the comment on its first line."""
    return {
        name: path.read_text("utf-8").partition("\n")[0].removeprefix("# ")
        for name, path in shipped_documents(folder).items()
    }
