"""Events from what a Python program holds: dicts, a data frame or an array."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from stream_iforest.decode.arrays import ArrayEvents, column_names
from stream_iforest.decode.columns import line_spans, packed
from stream_iforest.decode.json.events import JsonEvents
from stream_iforest.decode.json.framing import Part
from stream_iforest.decode.msgpack.maps import Maps
from stream_iforest.decode.objects import strict_each, to_json, to_lines, to_maps
from stream_iforest.decode.refining import refined
from stream_iforest.decode.telemetry.formats import FORMATS, OTLP_KEYS, decode_telemetry
from stream_iforest.errors import UserError
from stream_iforest.paths import BARE_VALUE
from stream_iforest.records import Bytes, Cells, Events, Floats, Ints, Messages
from stream_iforest.settings.input import InputSettings


def as_events(
    source: Any, settings: InputSettings, paths: tuple[str, ...] = (), first_offset: int = 0
) -> Events:
    """Events numbered from `first_offset`. `paths` is a hint, as it is for `Decoder.decode`."""
    if isinstance(source, Events):
        return source
    first = source[0] if type(source) is list and source else source
    is_telemetry = (type(first) is dict and len(first) == 1 and first.keys() <= OTLP_KEYS) or (
        settings.format in FORMATS and not hasattr(source, "columns")
    )
    if not (is_telemetry or settings.payload or settings.where or type(settings.time) is list):
        return _plain_events(source, settings, first_offset, paths)
    records = 0

    def decode(hint: tuple[str, ...]) -> Events:
        nonlocal records
        if not is_telemetry:
            records = _total(events := _plain_events(source, settings, first_offset, hint))
            return events
        texts = list(map(_as_bytes, [source] if isinstance(source, dict | str | bytes) else source))
        messages, records = unkeyed(*packed(texts), first_offset), len(texts)
        return decode_telemetry(messages, settings, hint)

    events = refined(decode, settings, paths)
    events.surplus = _total(events) - records
    return events


def _as_bytes(message: Any) -> bytes:
    if isinstance(message, str):
        return message.encode(errors="replace")
    return message if isinstance(message, bytes) else to_json(message)


def _total(events: Events) -> int:
    return len(events) + len(events.refusals) + events.skipped


def _plain_events(
    source: Any, settings: InputSettings, first_offset: int, paths: tuple[str, ...]
) -> Events:
    if isinstance(source, dict):
        return _from_objects([source], settings, paths, first_offset)
    if isinstance(source, list):
        return _from_objects(source, settings, paths, first_offset)
    if isinstance(source, np.ndarray):
        return _from_array(source, settings, paths, first_offset)
    if hasattr(source, "__arrow_c_stream__") and hasattr(type(source), "columns"):
        return _from_frame(source, settings, paths, first_offset)
    if hasattr(source, "iloc") and source.index.inferred_type == "string":  # a frame's row
        return _from_objects([source.to_dict()], settings, paths, first_offset)
    if isinstance(source, Mapping | int | float):
        return _from_objects([source], settings, paths, first_offset)
    if isinstance(source, Iterable) and not isinstance(source, str | bytes):
        # A generator may yield one dict over and over, with new values.
        events = [event.copy() if type(event) is dict else event for event in source]
        return _from_objects(events, settings, paths, first_offset)
    raise UserError(f"events must be dicts, a data frame or an array, not {type(source).__name__}")


def cells_of(values: Iterable[Any]) -> Cells:
    """The cells of some scalars, as one column."""
    paths = (BARE_VALUE,)
    return as_events([{BARE_VALUE: value} for value in values], InputSettings(), paths).cells(paths)


def _json_lines(events: list[Any]) -> tuple[Bytes, Ints]:
    """A buffer, and the span of each event's JSON. It is empty for those that need `to_json`."""
    text = to_lines(events)
    if text is None:
        return packed([to_lines([event]) or b"" for event in events])
    buffer = np.frombuffer(text, np.uint8)
    return buffer, line_spans(buffer)


def unkeyed(buffer: Bytes, spans: Ints, first_offset: int) -> Messages:
    """Messages that have neither keys nor times, as those of a file do."""
    keys, times = _null_keys_and_times(len(spans))
    offsets = np.arange(first_offset, first_offset + len(spans))
    return Messages(buffer, spans, keys, offsets, times.copy())


# Making these anew would double the cost of reading one dict.
@functools.lru_cache(maxsize=4)
def _null_keys_and_times(count: int) -> tuple[Ints, Floats]:
    return np.full((count, 2), -1), np.full(count, np.nan)


@functools.lru_cache(maxsize=1024)
def _one_span(size: int) -> Ints:
    return np.array([(0, size)])


class _Dicts(Maps):
    """Dicts that are scanned as msgpack. Their originals come from the dicts, to keep decimals."""

    dicts: list[Any]

    def originals(self, rows: Sequence[int]) -> list[Any]:
        return strict_each([self.dicts[row] for row in rows])


def _from_objects(
    events: list[Any], settings: InputSettings, paths: tuple[str, ...], first_offset: int
) -> Events:
    if maps := to_maps(events):
        if len(maps) == 1:
            buffer, spans = np.frombuffer(maps[0], np.uint8), _one_span(len(maps[0]))
        else:
            buffer, spans = packed(maps)
        dicts = _Dicts(unkeyed(buffer, spans, first_offset), buffer, spans, settings, paths)
        if dicts.all_plain:
            dicts.dicts = events
            return dicts
    return _through_json(events, settings, paths, first_offset)


def _through_json(
    events: list[Any], settings: InputSettings, paths: tuple[str, ...], first_offset: int
) -> Events:
    def parts_of(row: int) -> list[Part]:
        event = events[row]
        if hasattr(event, "_asdict"):
            event = event._asdict()
        elif isinstance(event, list | tuple | np.ndarray):  # a row of a matrix
            event = dict(zip(column_names(len(event)), event, strict=True))
        return [to_json(event)]

    buffer, spans = _json_lines(events)
    messages = unkeyed(buffer, spans, first_offset)
    return JsonEvents(messages, buffer, spans, settings, paths, parts_of, split=False)


def _from_array(
    array: Any, settings: InputSettings, paths: tuple[str, ...], first_offset: int
) -> Events:
    if array.dtype.names:
        rows = [dict(zip(array.dtype.names, row, strict=True)) for row in array.tolist()]
        return _from_objects(rows, settings, paths, first_offset)
    if array.ndim not in (1, 2):
        raise UserError(f"an array of events needs 1 or 2 dimensions, and this has {array.ndim}")
    if np.ma.isMaskedArray(array):  # as a list, it has None for each masked value
        return _from_objects(array.tolist(), settings, paths, first_offset)
    exact = array.dtype.kind == "f" or (
        array.dtype.kind in "iu" and -(2**53) < array.min(initial=0) <= array.max(initial=0) < 2**53
    )
    if array.ndim == 2 and exact:
        width = array.shape[1]
        whole = range(0 if array.dtype.kind == "f" else width)
        return ArrayEvents(array, column_names(width), settings, first_offset, whole)
    return _from_objects(array.tolist(), settings, paths, first_offset)


def _from_numbers(frame: Any, settings: InputSettings, first_offset: int) -> Events | None:
    """The events of a pandas frame that floats hold exactly, else None. Far quicker than Arrow."""
    kinds = [kind.kind if isinstance(kind, np.dtype) else "" for kind in frame.dtypes.tolist()]
    if not {*kinds} <= {"f", "i", "u"}:
        return None
    matrix, whole = frame.to_numpy(float), [at for at, kind in enumerate(kinds) if kind != "f"]
    if np.abs(matrix[:, whole]).max(initial=0) >= 2**53:
        return None
    names = tuple(map(str, frame.columns.tolist()))
    return ArrayEvents(matrix, names, settings, first_offset, whole)


def _from_frame(
    frame: Any, settings: InputSettings, paths: tuple[str, ...], first_offset: int
) -> Events:
    import pyarrow as pa

    from stream_iforest.decode.table_layout import layout_of
    from stream_iforest.decode.tables import TableEvents, rows_of

    if hasattr(frame, "iloc"):
        if settings.time_path in frame.index.names and settings.time_path not in (
            None,
            *frame.columns,
        ):
            frame = frame.reset_index(settings.time_path)
        if (events := _from_numbers(frame, settings, first_offset)) is not None:
            return events
        try:
            frame = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
        except (pa.ArrowException, OverflowError, ValueError):  # such as a column of mixed types
            rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
            return _from_objects(rows, settings, paths, first_offset)
    if not isinstance(frame, pa.RecordBatch):
        table = pa.table(frame)
        arrays = [column.combine_chunks() for column in table.columns]
        frame = pa.RecordBatch.from_arrays(arrays, table.column_names)
    if layout_of(frame.schema).has_scalar_leaves:
        return TableEvents(frame, settings, np.arange(first_offset, first_offset + len(frame)))
    return _from_objects(rows_of(frame), settings, paths, first_offset)
