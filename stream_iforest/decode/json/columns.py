"""The values of events a path at a time, with no Python object for those that are not wanted."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from stream_iforest.decode.json.walk import ESCAPED, LITERAL, allocate, walk, workspace
from stream_iforest.decode.objects import from_json
from stream_iforest.decode.scalars.intrinsics import address_of, keep_alive
from stream_iforest.decode.slots import ABSENT, BARE, UNWANTED, WHOLE, make_plan
from stream_iforest.errors import UserError
from stream_iforest.kernel import kernel
from stream_iforest.paths import BARE_VALUE
from stream_iforest.records import Bytes, Flags, Ints

_FIRST_EVENTS = 20  # they show most paths
_MOST_CELLS = 2**24  # of 16 bytes each
_NULL = tuple(b"null")
_OPEN_ARRAY, _COMMA, _CLOSE_ARRAY = b"[,]"


class TooManyColumns(UserError):
    def __init__(self, example: str) -> None:
        super().__init__(
            f"the rows have too many different fields to write as columns, such as {example!r:.80}."
            " Fit the model on such rows, and do not keep the field whose keys keep changing"
        )


def leaf_columns(
    buffer: Bytes, events: Ints, is_wanted: Callable[[str], bool]
) -> dict[str, list[Any]]:
    """What `paths.leaves` gives for some spans of regular JSON, by path; None where absent.

    Raises TooManyColumns before it takes memory that is out of proportion to the events.
    """

    def paths_in(some: Ints) -> Iterator[str]:
        decoded = (from_json(buffer.data[start:end]) for start, end in some.tolist())
        return chain.from_iterable(_paths(each, "") for each in decoded if type(each) is dict)

    def locate(paths: list[str]) -> tuple[dict[str, Ints], Flags]:
        known = tuple(dict.fromkeys([*paths, BARE_VALUE]))
        table, slots, slot_count = make_plan(known)
        wanted = {path: slot for path, slot in zip(known, slots, strict=False) if is_wanted(path)}
        if len(wanted) * len(events) > max(_MOST_CELLS, len(buffer)):
            raise TooManyColumns([*wanted][len(wanted) // 2])
        picks = np.array(list(wanted.values()), np.int64)
        spans, has_others = _locate(buffer, events, table, slot_count, picks)
        return dict(zip(wanted, spans, strict=True)), has_others

    paths = list(paths_in(events[:_FIRST_EVENTS]))
    found, has_others = locate(paths)
    if has_others.any():
        found, _ = locate([*paths, *filter(is_wanted, paths_in(events[has_others]))])
    filled = {path: spans for path, spans in found.items() if spans.any()}
    return {path: from_json(_as_array(buffer, spans).data) for path, spans in filled.items()}


def _paths(node: Any, prefix: str) -> Iterator[str]:
    """The path of each value below a node, objects and lists included."""
    for key, value in node.items() if type(node) is dict else enumerate(node):
        yield f"{prefix}{key}"
        if isinstance(value, dict | list):
            yield from _paths(value, f"{prefix}{key}.")


@kernel
def _locate(
    buffer: Bytes, events: Ints, table: Ints, slot_count: int, picks: Ints
) -> tuple[Ints, Flags]:
    """By picked slot and event, a scalar's span or zeros; and which events have other paths."""
    spans = np.zeros((len(picks), len(events), 2), np.int64)
    has_others = np.empty(len(events), np.bool_)
    arrays = allocate(slot_count, len(events), len(buffer))
    space, base = workspace(buffer, table, arrays), address_of(buffer)
    for row in range(len(events)):
        walk(base + events[row, 0], base + events[row, 1], space)
        has_others[row] = space.tokens[UNWANTED].kind != ABSENT
        is_bare = space.tokens[WHOLE].kind == LITERAL
        for pick in range(len(picks)):
            token = space.tokens[WHOLE if picks[pick] == BARE and is_bare else picks[pick]]
            if LITERAL <= token.kind <= ESCAPED:
                quote = token.kind != LITERAL
                spans[pick, row, 0] = token.start - base - quote
                spans[pick, row, 1] = token.end - base + quote
    keep_alive(arrays)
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
