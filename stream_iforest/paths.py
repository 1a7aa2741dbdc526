"""Dotted paths, the one way to name a value inside an event.

`{"card": {"country": "DE"}}` and `{"card.country": "DE"}` both have the path `card.country`.
A list's items are `items.0`, `items.1`, and so on. A bare number has the path `value`.
"""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any

BARE_VALUE = "value"
KAFKA_KEY = "$key"
_NESTED = dict, list


def leaves(event: Any) -> dict[str, Any]:
    """Every scalar of a decoded JSON event, by its path. Of two with one path, the later wins.

    >>> leaves({"a": 1, "b": {"c": None, "d": [2, 3]}})
    {'a': 1, 'b.c': None, 'b.d.0': 2, 'b.d.1': 3}
    """
    if not isinstance(event, dict):
        return {BARE_VALUE: event}
    if {*map(type, event.values())}.isdisjoint(_NESTED):
        return event.copy()
    found: dict[str, Any] = {}
    _collect(event.items(), "", found)
    return found


def value_at(event: Any, path: str) -> Any:
    """As `leaves(event).get(path)`, without a look at the rest of a wide event."""
    if isinstance(event, dict) and "." not in path:
        value = event.get(path)
        return None if isinstance(value, _NESTED) else value
    if isinstance(event, dict):
        keys = [key for key in accumulate(path.split("."), "{}.{}".format) if key in event]
        event = {key: event[key] for key in keys} if len(keys) < 2 else event
    return leaves(event).get(path)


def _collect(items: Iterable[tuple[Any, Any]], prefix: str, found: dict[str, Any]) -> None:
    for key, value in items:
        if not isinstance(value, _NESTED):
            found[f"{prefix}{key}"] = value
        elif isinstance(value, dict):
            _collect(value.items(), f"{prefix}{key}.", found)
        else:
            _collect(enumerate(value), f"{prefix}{key}.", found)


def is_within(path: str, roots: Iterable[str]) -> bool:
    """Whether `path` is one of `roots` or lies below one."""
    return any(path == root or path.startswith(f"{root}.") for root in roots)


def is_included(path: str, include: Iterable[str] | None) -> bool:
    """Whether `alerts.include` lets a path's values leave the detector. Unset, it lets all."""
    return include is None or is_within(path, include)


def pruned(event: Any, roots: list[str]) -> Any:
    """An event with only the values within `roots`. A list keeps its places, as nulls.

    >>> pruned({"a": 1, "b": {"c": 2, "d": 3}}, ["b.c"])
    {'b': {'c': 2}}
    """
    if not isinstance(event, dict):
        return event if BARE_VALUE in roots else None
    return _prune(event, "", roots)


def _prune(node: dict[str, Any] | list[Any], prefix: str, roots: list[str]) -> Any:
    kept = {}
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        path = f"{prefix}{key}"
        if is_within(path, roots):
            kept[key] = value
        elif isinstance(value, _NESTED) and any(root.startswith(f"{path}.") for root in roots):
            kept[key] = _prune(value, f"{path}.", roots)
    return kept if isinstance(node, dict) else [kept.get(index) for index in range(len(node))]
