"""The steps that read a Protobuf type's messages, when their fields come in order of number."""

from typing import Any

from google.protobuf.descriptor import FieldDescriptor as Field

from stream_iforest.decode.schemas.transcode import steps as op
from stream_iforest.decode.schemas.transcode.steps import (
    Steps,
    choice,
    constant,
    expect,
    loop,
    step,
)

_VARINT, _EIGHT_BYTES, _SIZED, _FOUR_BYTES = 0, 1, 2, 5  # the wire types
_SIZE, _INT32 = step(op.VARINT, 64), step(op.VARINT, 32, op.SIGNED)
_SIGNED, _UNSIGNED = step(op.NUMBER, op.INT64, 8), step(op.NUMBER, op.UINT64, 8)
_SCALARS = {
    Field.TYPE_DOUBLE: (_EIGHT_BYTES, step(op.FIXED, 8) + step(op.NUMBER, op.FLOAT64, 8)),
    Field.TYPE_FLOAT: (_FOUR_BYTES, step(op.FIXED, 4) + step(op.NUMBER, op.FLOAT32, 4)),
    Field.TYPE_INT64: (_VARINT, step(op.VARINT, 64) + _SIGNED),
    Field.TYPE_UINT64: (_VARINT, step(op.VARINT, 64) + _UNSIGNED),
    Field.TYPE_SINT64: (_VARINT, step(op.VARINT, 64, op.ZIGZAG) + _SIGNED),
    Field.TYPE_INT32: (_VARINT, _INT32 + _SIGNED),
    Field.TYPE_UINT32: (_VARINT, step(op.VARINT, 32) + _UNSIGNED),
    Field.TYPE_SINT32: (_VARINT, step(op.VARINT, 32, op.ZIGZAG) + _SIGNED),
    Field.TYPE_FIXED64: (_EIGHT_BYTES, step(op.FIXED, 8) + _UNSIGNED),
    Field.TYPE_SFIXED64: (_EIGHT_BYTES, step(op.FIXED, 8) + _SIGNED),
    Field.TYPE_FIXED32: (_FOUR_BYTES, step(op.FIXED, 4) + _UNSIGNED),
    Field.TYPE_SFIXED32: (_FOUR_BYTES, step(op.FIXED, 4, op.SIGNED) + _SIGNED),
    Field.TYPE_BOOL: (_VARINT, step(op.VARINT, 64) + step(op.BOOLEAN)),
    Field.TYPE_STRING: (_SIZED, _SIZE + step(op.TEXT)),
}


def protobuf_steps(kind: Any, special: set[str]) -> Steps:
    """`special` names the types that are not read as their fields."""
    return _Compiler(special).message(kind, 0) + step(op.DONE)


class _Compiler:
    def __init__(self, special: set[str]) -> None:
        self._special, self._records = special, 0

    def message(self, kind: Any, depth: int) -> Steps:
        if kind.file.name == "google/protobuf/wrappers.proto":
            return self._single(kind.fields[0], depth)
        if kind.full_name == "google.protobuf.Timestamp":
            seconds, nanos = (
                choice([(_tag(field, _VARINT), step(op.VARINT, 64))], step(op.LOAD))
                for field in kind.fields
            )
            return seconds + step(op.SECONDS, 1) + nanos + step(op.TIME, 3, 1)
        self._records += 1
        too_many = self._records > op.MOST_RECORDS or depth == op.DEEPEST_RECORD
        if too_many or kind.full_name in self._special:
            return step(op.UNKNOWN)
        groups: dict[Any, list[Any]] = {}
        for field in sorted(kind.fields, key=lambda field: field.number):
            groups.setdefault(field.containing_oneof or field, []).append(field)
        steps = op.mapping(len(kind.fields) + sum(len(group) > 1 for group in groups.values()))
        for field, *others in groups.values():
            if others:
                steps += self._one_of([field, *others], depth)
            else:
                read = self._repeated if field.is_repeated else self._single
                steps += constant(field.name) + read(field, depth)
        return steps

    def _single(self, field: Any, depth: int) -> Steps:
        wire, value = self._value(field, depth)
        return choice([(_tag(field, wire), value)], _unsent(field))

    def _one_of(self, fields: list[Any], depth: int) -> Steps:
        """Each is written as null, and then one of them again."""
        unsent = [constant(field.name) + constant(None) for field in fields]
        branches = []
        for field in fields:
            wire, value = self._value(field, depth)
            branches.append((_tag(field, wire), constant(field.name) + value))
        return [each for steps in unsent for each in steps] + choice(branches, unsent[0])

    def _repeated(self, field: Any, depth: int) -> Steps:
        entry = field.message_type
        if entry and entry.GetOptions().map_entry:
            key, value = entry.fields
            is_flat = key.type == Field.TYPE_STRING and not value.message_type
            pair = self._single(key, depth) + self._single(value, depth)
            head, wire, item = op.MAP32, _SIZED, _inside(pair) if is_flat else step(op.UNKNOWN)
        else:
            head, (wire, item) = op.ARRAY32, self._value(field, depth)
        items = loop(_tag(field, wire), item + step(op.ITEM))
        if wire != _SIZED:  # they may be packed
            packed = _SIZE + step(op.ENTER) + loop(step(op.MORE), item + step(op.ITEM, 1))
            items = choice([(_tag(field, _SIZED), packed + step(op.LEAVE))], items)
        return step(op.OPEN, head) + items + step(op.CLOSE)

    def _value(self, field: Any, depth: int) -> tuple[int, Steps]:
        """The wire type, and the steps that follow the tag."""
        if field.type == Field.TYPE_MESSAGE:
            return _SIZED, _inside(self.message(field.message_type, depth + 1))
        if field.type == Field.TYPE_ENUM:
            names = enum_names(field).items()
            cases = ((step(op.CASE, number), constant(name)) for number, name in names)
            return _VARINT, _INT32 + choice(cases, step(op.UNKNOWN))
        return _SCALARS.get(field.type, (_SIZED, step(op.UNKNOWN)))


def enum_names(field: Any) -> dict[int, str]:
    return {value.number: value.name for value in field.enum_type.values}


def _unsent(field: Any) -> Steps:
    if field.is_required or (field.has_presence and field.containing_type.GetOptions().map_entry):
        return step(op.UNKNOWN)
    if field.has_presence:
        return constant(None)
    default = enum_names(field)[field.default_value] if field.enum_type else field.default_value
    return constant("" if default == b"" else default)


def _inside(steps: Steps) -> Steps:
    return _SIZE + step(op.ENTER) + steps + step(op.LEAVE)


def _tag(field: Any, wire: int) -> Steps:
    number, data = field.number << 3 | wire, b""
    while number >= 0x80:
        number, data = number >> 7, data + bytes([number & 0x7F | 0x80])
    return expect(data + bytes([number]))
