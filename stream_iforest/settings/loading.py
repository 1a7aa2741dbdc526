"""Settings from a YAML file, `--set` assignments or keywords, with errors that name the key."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import yaml

from stream_iforest.errors import UserError, did_you_mean
from stream_iforest.settings import Settings


def load(config: Path | None = None, assignments: Iterable[str] = ()) -> Settings:
    """The file's settings, with each `key.path=VALUE` laid over them."""
    flat = dict(_flatten(_read(config))) if config else {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f'--set takes key.path=VALUE, and "{key}" has no "="')
        flat.update(_flatten({key.strip(): _parse(value, f"--set {key}")}))
    return from_mapping(flat)


def from_mapping(values: Mapping[str, Any]) -> Settings:
    """Settings from nested or dotted keys."""
    nested: dict[str, Any] = {}
    for key, value in _flatten(values):
        *sections, name = key.split(".")
        place = nested
        for section in sections:
            place = place.setdefault(section, {})
        place[name] = value
    try:
        return msgspec.convert(nested, Settings, strict=False)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$.")
        if "regex" in problem:
            problem = "Expected a span such as 30s, 15m, 1h or 7d"
        raise UserError(f"{where.rstrip('`') or 'settings'}: {problem}") from None


def known_keys(section: type = Settings, prefix: str = "") -> Iterator[str]:
    """The dotted key of every setting."""
    for field in msgspec.structs.fields(section):
        if isinstance(field.default, msgspec.Struct):
            yield from known_keys(type(field.default), f"{prefix}{field.name}.")
        else:
            yield f"{prefix}{field.name}"


_KEYS = frozenset(known_keys())


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        key = f"{prefix}{name}"
        if key in _KEYS:
            yield key, value
        elif not any(known.startswith(f"{key}.") for known in _KEYS):
            sections = {known.rpartition(".")[0] for known in _KEYS}
            raise UserError(f'unknown setting "{key}"{did_you_mean(key, _KEYS | sections)}')
        elif isinstance(value, Mapping):
            yield from _flatten(value, f"{key}.")
        elif value is not None:
            raise UserError(f"{key} is a section: set one of its keys, as in {key}.KEY=VALUE")


def _read(config: Path) -> Mapping[str, Any]:
    try:
        values = _parse(config.read_bytes(), str(config)) or {}
    except OSError as error:
        raise UserError(f"cannot read {config}: {error.strerror}") from None
    if not isinstance(values, dict):
        raise UserError(f"{config} must hold settings as `key: value` lines")
    return {key: _expand(value) for key, value in values.items()}


def _parse(text: str | bytes, where: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{where}{line}: not valid YAML: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        raise UserError(f"{where}: not UTF-8 text: {error.reason}") from None


def _expand(value: Any) -> Any:
    """Fill in `${ENV}` after parsing, so that a variable's text is never read as YAML."""
    if isinstance(value, dict):
        return {key: _expand(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item) for item in value]
    return re.sub(r"\$\{(\w+)\}", _variable, value) if isinstance(value, str) else value


def _variable(match: re.Match[str]) -> str:
    if match[1] not in os.environ:
        raise UserError(f"the config uses {match[0]}, which is not set in the environment")
    return os.environ[match[1]]
