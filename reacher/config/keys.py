"""Settings by their dotted keys: which keys there are, and from them to a `Config` and back."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from reacher import parts
from reacher.config.schema import CHOICES, SECTIONS, Config, section_class, with_robot_file
from reacher.config.values import FileName, Settings, validated
from reacher.errors import InputError, nearest, notify

COSTS = "env.costs"
MAPPINGS = (COSTS, "agent.skills")
"""The keys that have keys of their own."""


def known_keys() -> dict[str, FieldInfo]:
    """The keys of every registered part."""
    keys = {"seed": Config.model_fields["seed"]}
    for section, common in SECTIONS.items():
        own = (p.Settings for kind in CHOICES[section].values() for p in parts.named(kind).values())
        for model in (common, *own):
            for key, field in model.model_fields.items():
                keys.setdefault(f"{section}.{key}", field)
    return keys


def leaves(pairs: Iterable[tuple[Any, Any]], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for typed, value in pairs:
        key = prefix + str(typed).strip().lower()
        if key not in SECTIONS and key not in MAPPINGS:
            yield key, value
        elif isinstance(value, Mapping | None):
            yield from leaves((value or {}).items(), f"{key}.")
        else:
            raise InputError(f"{key} is a section; set a key in it, as in {key}.KEY=VALUE")


def _nearest_key(key: str, keys: Collection[str]) -> str:
    """By its name alone, since a section in common would make any two keys look alike."""
    section, _, name = key.rpartition(".")
    beside = {
        k.rpartition(".")[2]: k for k in (*keys, *SECTIONS) if k.rpartition(".")[0] == section
    }
    elsewhere = (known for known in keys if known.rpartition(".")[2] == name)
    found = next(elsewhere, None) or beside.get(nearest(name, beside) or "")
    if found := found or nearest(key, keys, cutoff=0.9):
        return f"did you mean {found}?"
    return "`reacher config NAME` lists a config's keys, and a plug-in's need --plugin"


def dotted(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """Settings by their dotted keys, whether they were given nested or dotted."""
    settings: dict[str, Any] = {}
    for key, value in leaves(pairs):
        if key in settings:
            raise InputError(f"repeated key {key}; give it once")
        settings[key] = value
    keys = known_keys() if settings else {}
    for key in settings:
        if key not in keys and key.rpartition(".")[0] not in MAPPINGS:
            for section in SECTIONS:  # If the key's part is what is missing, say that.
                section_class(section, _within(section, settings))
            raise InputError(f"unknown key {key}; {_nearest_key(key, keys)}")
    return settings


def beside(folder: Path, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings from a file in this folder, whose relative paths start there if they can."""
    found = dict(settings)
    for key, value in settings.items():
        if isinstance(value, str) and os.path.exists(folder / value):  # noqa: PTH110 - Never raises.
            keys = known_keys()
            field = keys.get(key) or keys[key.rpartition(".")[0]]
            # A folder may be a run, but one that is named as a robot is not that robot.
            if FileName in field.metadata and (key not in keys or (folder / value).is_file()):
                found[key] = str(folder / value)
    return found


def _within(section: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    start = f"{section}."
    return {key[len(start) :]: value for key, value in settings.items() if key.startswith(start)}


def build_section(section: str, settings: Mapping[str, Any], base: Settings | None = None) -> Any:
    """One section of these settings, over what `base` was given. Drops other parts' keys."""
    given = _within(section, settings)
    if base is not None and not given:
        return base
    values = {key: getattr(base, key) for key in base.model_fields_set} if base else {}
    values |= with_robot_file(given)
    model = section_class(section, values)
    fields = model.model_fields
    for name in _within(section, dict.fromkeys(MAPPINGS)).keys() & fields.keys():
        if entries := _within(name, given):
            inherited = values.get(name, fields[name].get_default(call_default_factory=True))
            values[name] = inherited | entries
    return validated(model, {k: v for k, v in values.items() if k in fields}, prefix=section)


def build(settings: Mapping[str, Any], base: Config | None = None) -> Config:
    sections = {name: build_section(name, settings, getattr(base, name, None)) for name in SECTIONS}
    return validated(Config, {"seed": settings.get("seed", base.seed if base else 0), **sections})


def ignored(keys: Iterable[str], section: str, chosen: Settings) -> str | None:
    """A sentence on the keys that belong only to parts which the section does not choose."""
    fields = type(chosen).model_fields
    names = _within(section, dict.fromkeys(keys))
    unused = [f"{section}.{name}" for name in names if name.partition(".")[0] not in fields]
    if not unused:
        return None
    users = ", ".join(f"{section}.{key} {getattr(chosen, key)}" for key in CHOICES[section])
    return f"{', '.join(unused)} {'has' if len(unused) == 1 else 'have'} no effect with {users}"


def notify_of_ignored(keys: Iterable[str], **sections: Settings) -> None:
    for section, chosen in sections.items():
        if sentence := ignored(keys, section, chosen):
            notify(sentence)


def plain(section: str, settings: Settings) -> dict[str, Any]:
    """A section as plain data, by dotted key."""
    return dict(leaves(settings.model_dump(mode="json").items(), f"{section}."))


def flatten(config: Config) -> dict[str, Any]:
    """Every setting as plain data, by its dotted key."""
    return dict(leaves(config.model_dump(mode="json").items()))


def setting(config: Config, key: str) -> Any:
    """One setting as plain data. None if the config's parts do not have it."""
    if key.startswith(f"{COSTS}."):
        return config.env.costs.get(key.rpartition(".")[2], 0)
    section, _, name = key.rpartition(".")
    if section in MAPPINGS:
        return (setting(config, section) or {}).get(name)
    group = getattr(config, section) if section else config
    return group.model_dump(mode="json", include={name}).get(name)
