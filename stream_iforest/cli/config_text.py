"""The commented config that `init` writes."""

import json
import re
from collections.abc import Iterator
from functools import reduce
from typing import Any

import msgspec
import yaml

from stream_iforest.fields.advice import Advice
from stream_iforest.fields.inference import Field
from stream_iforest.pages import printable
from stream_iforest.settings import Settings
from stream_iforest.settings.loading import known_settings

_SECRETS = "password", ".alertmanager", ".webhook", ".apprise"
_CLOSING = """
# Totals over sliding windows of event time, for each entity if there is one.
# windows: [{count: true, over: 1m}]

# How many problems a healthy day may open. It sets the threshold, and caps nothing.
# alerts.false_alarms_per_day: 24

# The paths whose values may leave the detector. By default an alert holds its whole event.
# alerts.include: []
"""


def config_text(settings: Settings, advice: list[Advice], fields: list[Field]) -> str:
    """YAML with the user's `settings`, the suggested ones, and the inferred fields as comments."""
    given = dict(_given(settings))
    lines = ["# Settings of stream-iforest. Try them with `check` or `backtest`, and `--config`."]
    lines += [_entry(key, value) for key, value in given.items()]
    for key, value, why in advice:
        lines += ["", f"# Suggested, as {printable(why)}.", _entry(key, value)]
    lines += [
        "",
        "# Fields are inferred, also those that appear later. To leave some out, list them in",
        "# `ignore`. To choose them yourself, set `fields`. This is what the sample showed:",
        "# fields:",
    ]
    for field in fields:
        path = printable(json.dumps(field.path, ensure_ascii=False))
        role = f"{path}: {field.role}  # " if field.role else f"# {path} is left out: "
        lines.append(f"#   {role}{field.why}")
    return "\n".join([*lines, _CLOSING])


def _given(settings: Settings) -> Iterator[tuple[str, Any]]:
    """The settings that differ from the defaults, with `${VARIABLE}` in place of a secret."""
    for key, _ in known_settings():
        value, default = (reduce(getattr, key.split("."), each) for each in (settings, Settings()))
        if value != default:
            secret = key.endswith(_SECRETS) or (key.endswith("url") and "@" in str(value))
            variable = "${" + re.sub(r"\W", "_", key).upper() + "}"
            yield key, variable if secret else msgspec.to_builtins(value)


def inline(value: Any) -> str:
    """A setting's value as YAML on one line."""
    return yaml.safe_dump([value], default_flow_style=True, width=10**6).strip()[1:-1]


def _entry(key: str, value: Any) -> str:
    flow = None if isinstance(value, list | dict) else False
    return yaml.safe_dump({key: value}, default_flow_style=flow, sort_keys=False).rstrip()
