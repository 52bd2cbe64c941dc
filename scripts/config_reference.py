"""Prints docs/settings.md from the schema. A test fails if the two differ."""

from typing import Any

from reacher.config import Config
from reacher.config.loading import KEYS, as_yaml, flatten
from reacher.reports.grid import Grid

HEADING = """\
# Settings

Generated from the schema by `python scripts/config_reference.py > docs/settings.md`.
[Configs](configs.md) explains the files.
A key that is marked for some algorithms does nothing in the others.
"""
BOUNDS = {"minimum": "≥", "exclusiveMinimum": "over", "maximum": "≤", "exclusiveMaximum": "under"}


BOUNDS |= {"ge": "≥", "gt": "over", "le": "≤", "lt": "under"}


def allowed(schema: dict[str, Any]) -> list[str]:
    limits = [f"{word} {schema[key]:,}" for key, word in BOUNDS.items() if key in schema]
    limits += (
        [f"at most {schema['maxItems']} items"]
        if "items" in schema and "maxItems" in schema
        else []
    )
    inner = [*schema.get("anyOf", []), *schema.get("prefixItems", [])[:1], schema.get("items")]
    return [
        *schema.get("enum", []),
        *limits,
        *(text for each in inner if each for text in allowed(each)),
    ]


def reference() -> str:
    schema, defaults = Config.model_json_schema(), flatten(Config())
    rows = []
    for key, field in KEYS.items():
        section, _, name = key.rpartition(".")
        owner = schema["$defs"][f"{section.title()}Config"] if section else schema
        limits = ", ".join(allowed(owner["properties"][name]))
        rows.append([key, as_yaml(defaults[key]), limits, field.description])
    return f"{HEADING}\n{Grid(['key', 'default', 'allowed', 'meaning'], rows, labels=4).markdown()}"


if __name__ == "__main__":
    print(reference(), end="")
