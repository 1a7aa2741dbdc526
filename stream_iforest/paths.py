"""Dotted paths, the one way to name a value inside an event.

`{"card": {"country": "DE"}}` and `{"card.country": "DE"}` both have the path `card.country`.
A list's items are `items.0`, `items.1`, and so on. A bare number has the path `value`.
"""

from collections.abc import Iterable
from typing import Any

BARE_VALUE = "value"
KAFKA_KEY = "$key"


def leaves(event: Any) -> dict[str, Any]:
    """Every scalar of an event, by its path. Of two with one path, the later wins.

    >>> leaves({"a": 1, "b": {"c": None, "d": [2, 3]}})
    {'a': 1, 'b.c': None, 'b.d.0': 2, 'b.d.1': 3}
    """
    if not isinstance(event, dict):
        return {BARE_VALUE: event}
    found: dict[str, Any] = {}
    _collect(event.items(), "", found)
    return found


def _collect(items: Iterable[tuple[Any, Any]], prefix: str, found: dict[str, Any]) -> None:
    for key, value in items:
        if isinstance(value, dict):
            _collect(value.items(), f"{prefix}{key}.", found)
        elif isinstance(value, list):
            _collect(enumerate(value), f"{prefix}{key}.", found)
        else:
            found[f"{prefix}{key}"] = value


def is_within(path: str, roots: Iterable[str]) -> bool:
    """Whether `path` is one of `roots` or lies below one."""
    return any(path == root or path.startswith(f"{root}.") for root in roots)
