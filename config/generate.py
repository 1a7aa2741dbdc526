"""Write the JSON Schemas and the settings reference from the code: python -m config.generate"""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from stream_iforest.records import Alert, Incident, Problem, Reject
from stream_iforest.settings import Settings

ROOT = Path(__file__).parents[1]
SCHEMAS = {
    "config": Settings,
    "alert": Alert,
    "incident": Incident,
    "problem": Problem,
    "reject": Reject,
}
MARK = "<!-- The rest is written by `python -m config.generate`. -->\n"
_LIMITS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}

Schema = dict[str, Any]


def generated() -> dict[Path, str]:
    files = {}
    for name, kind in SCHEMAS.items():
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        schema = json.loads(json.dumps(schema | msgspec.json.schema(kind)), object_hook=_canonical)
        text = json.dumps(schema, indent=2, ensure_ascii=False)
        files[ROOT / "config" / "schemas" / f"{name}.schema.json"] = text + "\n"
    page = ROOT / "docs" / "settings.md"
    introduction = page.read_text(encoding="utf-8").partition(MARK)[0]
    sections = _section("Settings", "", msgspec.json.schema(Settings)["$defs"])
    return files | {page: introduction + MARK + "\n".join(sections) + "\n"}


def _canonical(part: Schema) -> Schema:
    """Releases of msgspec differ in the place of null, and in a docstring's indentation."""
    if "anyOf" in part:
        part["anyOf"].sort(key=lambda each: each.get("type") == "null")
    if isinstance(part.get("description"), str):
        part["description"] = inspect.cleandoc(part["description"])
    return part


def _section(name: str, prefix: str, definitions: dict[str, Schema]) -> Iterator[str]:
    yield f"\n## {f'`{prefix[:-1]}`' if prefix else 'The top level'}\n"
    yield "| Key | Takes | Default | Meaning |\n|---|---|---|---|"
    settings = definitions[name]["properties"]
    for key, setting in settings.items():
        if "$ref" not in setting:
            default = setting.get("default")
            shown = "" if default in (None, []) else f"`{json.dumps(default).strip(chr(34))}`"
            yield f"| `{prefix}{key}` | {_takes(setting)} | {shown} | {setting['description']} |"
    for key, setting in settings.items():
        if "$ref" in setting:
            yield from _section(setting["$ref"].rpartition("/")[2], f"{prefix}{key}.", definitions)


def _takes(schema: Schema) -> str:
    if "anyOf" in schema:
        return " or ".join(_takes(each) for each in schema["anyOf"] if each.get("type") != "null")
    if "enum" in schema:
        return ", ".join(f"`{choice}`" for choice in schema["enum"])
    if "pattern" in schema:
        return "span"
    noun = {"string": "text", "array": "list", "object": "map"}.get(schema["type"], schema["type"])
    limits = [f"{sign} {schema[limit]:,}" for limit, sign in _LIMITS.items() if limit in schema]
    return f"{noun} {', '.join(limits)}".strip()


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
