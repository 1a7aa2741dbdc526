"""Protobuf events. A field that is not sent has its default, unless it is optional."""

import contextlib
import functools
import operator
from collections.abc import Callable
from typing import Any

import msgspec
from google.protobuf import json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError

from stream_iforest.decode.json.connect import scaled
from stream_iforest.decode.library_formats import Reader
from stream_iforest.decode.limits import Unreadable
from stream_iforest.decode.schemas.proto_files import DECLARED_ENTRY
from stream_iforest.decode.schemas.proto_size import check_size, safe_size
from stream_iforest.errors import UserError, did_you_mean

Converter = Callable[[Any], Any]

# A time past the year 9999, or a type that only has a well-known name.
_UNCONVERTIBLE = ValueError, ArithmeticError, AttributeError, TypeError, json_format.Error


def _decimal(number: Any) -> int | float:
    return scaled(number.value, number.scale)


_WELL_KNOWN: dict[str, Converter] = {
    "google.protobuf.Timestamp": lambda time: time.ToJsonString(),
    "google.protobuf.Duration": lambda span: span.seconds + span.nanos / 1e9,
    "google.protobuf.Struct": json_format.MessageToDict,
    "google.protobuf.Value": json_format.MessageToDict,
    "google.protobuf.ListValue": json_format.MessageToDict,
    "confluent.type.Decimal": _decimal,
}


def named_reader(file: Any, name: str | None) -> Reader:
    """A reader of the message type `name`, which may be None if only one is outermost."""
    types = {kind.name: kind for kind in file.message_types_by_name.values()}
    if name is None:
        inner = {field.message_type for kind in types.values() for field in kind.fields}
        outermost = [kind for kind in types.values() if kind not in inner] or list(types.values())
        return _reader(outermost[0]) if len(outermost) == 1 else _refuse_unnamed
    if name.rpartition(".")[2] not in types:
        raise UserError(f'it has no message "{name}"{did_you_mean(name, types)}')
    return _reader(types[name.rpartition(".")[2]])


def _refuse_unnamed(_: bytes) -> Any:
    raise Unreadable("unknown_schema", "the schema has several messages; set input.message")


def _is_entry(kind: Any) -> bool:
    return bool(kind.GetOptions().map_entry)


# Which nested types a message index counts. The first convention that gives a message is taken.
_INDEX_CONVENTIONS: tuple[Callable[[Any], bool], ...] = (
    # Confluent's own: those that the schema declares, and so not the entry of a `map<>`.
    lambda kind: not _is_entry(kind) or getattr(kind.GetOptions(), DECLARED_ENTRY),
    lambda kind: True,  # its Python client's
    lambda kind: not _is_entry(kind),  # its Java client's, when that normalizes schemas
)


def indexed_reader(file: Any) -> Reader:
    """A reader of messages that start with their type's indexes, as in Confluent's wire format."""

    @functools.cache
    def reader_at(indexes: tuple[int, ...]) -> Reader:
        for counted in _INDEX_CONVENTIONS:
            with contextlib.suppress(IndexError):
                kind = list(file.message_types_by_name.values())[indexes[0]]
                for index in indexes[1:]:
                    kind = list(filter(counted, kind.nested_types))[index]
                if not _is_entry(kind):
                    return _reader(kind)
        raise IndexError

    first = reader_at((0,)) if file.message_types_by_name else _refuse_unnamed

    def read(message: bytes) -> Any:
        try:
            if message[0] == 0:
                return first(message[1:])
            indexes, size = _indexes(message)
            return reader_at(indexes or (0,))(message[size:])
        except IndexError:
            raise Unreadable("malformed", "the message names no type of its schema") from None

    return read


def _indexes(message: bytes) -> tuple[tuple[int, ...], int]:
    """A count and that many numbers, each a zigzag varint; and the bytes that they take."""
    numbers, number, shift = [], 0, 0
    for at, byte in enumerate(message[:64]):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) == numbers[0] + 1:
                return tuple(numbers[1:]), at + 1
    raise IndexError


def _reader(kind: Any) -> Reader:
    parse, convert = message_factory.GetMessageClass(kind).FromString, _converter(kind)
    unchecked = safe_size(kind)

    def read(message: bytes) -> Any:
        try:
            if len(message) > unchecked:
                check_size(kind, message)
            return convert(parse(message))
        except (DecodeError, UnicodeDecodeError):
            raise Unreadable("malformed", "not Protobuf of its schema") from None
        except (TypeError, AttributeError, RecursionError):  # such as a field named like a method
            raise Unreadable(
                "unknown_schema", "the message's Protobuf type cannot be read"
            ) from None

    return read


@functools.cache
def _converter(kind: Any) -> Converter:
    """What turns a parsed message of a type into an object that msgspec can write."""
    if kind.file.name == "google/protobuf/wrappers.proto":
        return functools.partial(_or_null, operator.attrgetter("value"))
    if kind.full_name in _WELL_KNOWN:
        return functools.partial(_or_null, _WELL_KNOWN[kind.full_name])
    if kind.name == "VariableScaleDecimal" and {*kind.fields_by_name} == {"scale", "value"}:
        return functools.partial(_or_null, _decimal)  # Debezium's, declared in each schema anew
    names = {f"field{place}": field.name for place, field in enumerate(kind.fields)}
    event = msgspec.defstruct("Event", names, rename=names, gc=False)  # far cheaper than a dict
    values_of = _getter(list(names.values()))
    special = [
        (at, f.name, f.has_presence, _field_converter(f)) for at, f in enumerate(kind.fields)
    ]
    special = [each for each in special if any(each[2:])]

    def convert(message: Any) -> Any:
        if not special:
            return event(*values_of(message))
        values = list(values_of(message))
        for place, name, optional, change in special:
            if optional and not message.HasField(name):
                values[place] = None
            elif change:
                values[place] = change(values[place])
        return event(*values)

    return convert


def _getter(names: list[str]) -> Converter:
    """As `attrgetter`, but it gives a sequence for one name or none too."""
    if len(names) > 1:
        return operator.attrgetter(*names)
    return lambda message: [getattr(message, name) for name in names]


def _or_null(convert: Converter, message: Any) -> Any:
    try:
        return convert(message)
    except _UNCONVERTIBLE:
        return None


def _field_converter(field: Any) -> Converter | None:
    kind = field.message_type
    if kind and _is_entry(kind):
        item = _value_converter(kind.fields_by_name["value"]) or (lambda value: value)
        return lambda items: {key: item(items[key]) for key in sorted(items)}
    change = _value_converter(field)
    if field.is_repeated:
        return (lambda items: list(map(change, items))) if change else list
    return change


def _value_converter(field: Any) -> Converter | None:
    if field.type == FieldDescriptor.TYPE_ENUM:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, number)
    if kind := field.message_type:
        return lambda message: _converter(kind)(message)  # late, as a type may hold itself
    return None
