"""The values of events a path at a time, with no Python object for those that are not wanted."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from stream_iforest.decode.json.walk import (
    ABSENT,
    ESCAPED,
    LITERAL,
    UNWANTED,
    WHOLE,
    slot_table,
    walk,
    workspace,
)
from stream_iforest.decode.objects import from_json
from stream_iforest.decode.scalars.machine import address_of, borrowed, keep_until_here
from stream_iforest.kernel import kernel
from stream_iforest.paths import BARE_VALUE
from stream_iforest.records import Bytes, Flags, Ints

_FIRST_EVENTS = 20  # they show most paths
_BARE = WHOLE + 1
_NULL = tuple(b"null")
_OPEN_ARRAY, _COMMA, _CLOSE_ARRAY = b"[,]"


def leaf_columns(
    buffer: Bytes, events: Ints, is_wanted: Callable[[str], bool]
) -> dict[str, list[Any]]:
    """What `paths.leaves` gives for some spans of regular JSON, by path; None where absent."""

    def paths_in(some: Ints) -> Iterator[str]:
        decoded = (from_json(buffer.data[start:end]) for start, end in some.tolist())
        return chain.from_iterable(_paths(each, "") for each in decoded if type(each) is dict)

    def locate(paths: list[str]) -> tuple[dict[str, Ints], Flags]:
        slots = {path: slot for slot, path in enumerate(dict.fromkeys([BARE_VALUE, *paths]), _BARE)}
        wanted = list(filter(is_wanted, dict.fromkeys([*paths, BARE_VALUE])))
        picks = np.array([slots[path] for path in wanted], np.int64)
        table = slot_table(list(slots), _BARE)
        spans, has_others = _locate(buffer, events, table, _BARE + len(slots), picks)
        return dict(zip(wanted, spans, strict=True)), has_others

    paths = list(paths_in(events[:_FIRST_EVENTS]))
    found, has_others = locate(paths)
    if has_others.any():
        found, _ = locate([*paths, *paths_in(events[has_others])])
    filled = {path: spans for path, spans in found.items() if spans.any()}
    return {path: from_json(_as_array(buffer, spans).data) for path, spans in filled.items()}


def _paths(node: Any, prefix: str) -> Iterator[str]:
    """Those of objects and lists too."""
    for key, value in node.items() if type(node) is dict else enumerate(node):
        yield f"{prefix}{key}"
        if isinstance(value, dict | list):
            yield from _paths(value, f"{prefix}{key}.")


@kernel
def _locate(
    buffer: Bytes, events: Ints, table: Ints, slots: int, picks: Ints
) -> tuple[Ints, Flags]:
    """By pick and event the span of a scalar, or zeros; and which events have other paths."""
    spans = np.zeros((len(picks), len(events), 2), np.int64)
    has_others = np.empty(len(events), np.bool_)
    owned = workspace(slots, len(events), len(buffer))
    tokens, stack, leads = borrowed(owned[0]), borrowed(owned[1]), borrowed(owned[2])
    table, base, scratch = borrowed(table), address_of(buffer), address_of(owned[3])
    for row in range(len(events)):
        walk(base + events[row, 0], base + events[row, 1], table, tokens, stack, leads, scratch)
        has_others[row] = tokens[UNWANTED, 2] != ABSENT
        for pick in range(len(picks)):
            slot = WHOLE if picks[pick] == _BARE and tokens[WHOLE, 2] == LITERAL else picks[pick]
            if LITERAL <= tokens[slot, 2] <= ESCAPED:
                quote = tokens[slot, 2] != LITERAL
                spans[pick, row, 0] = tokens[slot, 0] - base - quote
                spans[pick, row, 1] = tokens[slot, 1] - base + quote
    keep_until_here(owned)
    return spans, has_others


@kernel
def _as_array(buffer: Bytes, spans: Ints) -> Bytes:
    """The spans as one JSON array, with null for the empty ones."""
    size = 1
    for row in range(len(spans)):
        size += spans[row, 1] - spans[row, 0] + len(_NULL) + 1
    out, size = np.empty(size, np.uint8), 0
    for row in range(len(spans)):
        out[size] = _COMMA if row else _OPEN_ARRAY
        size += 1
        for at in range(spans[row, 0], spans[row, 1]):
            out[size] = buffer[at]
            size += 1
        if spans[row, 1] == 0:
            for byte in _NULL:
                out[size] = byte
                size += 1
    out[size] = _CLOSE_ARRAY
    return out[: size + 1]
