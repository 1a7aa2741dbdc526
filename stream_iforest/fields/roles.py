"""What one field is, judged by its name and a sample of its values.

A name alone never leaves a number out, unless nothing but an identifier has that name. The
values must fit too, because a measurement that is left out hides its faults, while an
identifier that is scored costs little.
"""

import re
from collections.abc import Callable
from http import HTTPStatus
from typing import NamedTuple

import numpy as np

from stream_iforest.fields import heuristics, reasons
from stream_iforest.fields.templates import repeat_in_shape
from stream_iforest.records import BOOLEAN, NUMBER, Bytes, Codes, Floats
from stream_iforest.settings.features import Role

Guess = tuple[Role | None, str]

MOST_CATEGORIES = 300  # in a sample

_CALENDAR = {
    "year": 2100, "quarter": 4, "month": 12, "week": 53, "day": 31, "weekday": 7, "dow": 7,
    "dayofweek": 7, "dayofyear": 366, "doy": 366, "hour": 24, "minute": 59, "second": 60,
    "weekend": 1, "holiday": 1,
}  # fmt: skip
_MOMENT = {
    "timestamp", "ts", "date", "datetime", "at", "epoch", "created", "updated", "modified",
    "expires", "expiry",
}  # fmt: skip
_IDENTIFIER = {
    "id", "ids", "uuid", "guid", "uid", "gid", "pid", "ppid", "tid", "txid", "seq", "seqno",
    "sequence", "lsn", "sku", "zip", "zipcode", "postcode", "phone", "port", "checksum", "crc",
    "nonce",
}  # fmt: skip
_MAY_IDENTIFY = {
    "key", "hash", "token", "number", "num", "no", "nr", "ref", "offset", "index", "order",
    "invoice", "ticket", "account", "user", "customer", "session", "flight", "request", "trace",
    "thread", "device", "product", "item", "merchant", "card", "serial", "row",
}  # fmt: skip
_CODE = {
    "status", "code", "type", "kind", "category", "class", "state", "mode", "version", "mcc",
    "errno", "partition", "shard",
}  # fmt: skip
_MESSAGE = {"message", "msg", "body", "log"}
_TOTAL = {"total", "counter", "cumulative"}
_CAPACITY = re.compile(r"mem|swap|heap|disk|space|storage|capacity|size|cores|slots", re.I)
# A name that ends in one of these is a level, even if it only rose in the sample.
_LEVEL = {"used", "usage", "free", "size", "level", "balance", "depth", "length", "lag", "backlog"}
_ADDS_UP = _TOTAL | {"count", "sent", "received", "recv", "rx", "tx", "requests", "packets"}
_DATE = re.compile(
    r"\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|^\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)?$"
    r"|\d\d?[ /-][A-Z][a-z]{2}[ /-]\d{4}|[A-Z][a-z]{2} +\d\d?,? (\d{4}|\d\d:\d\d)"
    r"|^(Mon|Tues?|Wed(nes)?|Thu(rs)?|Fri|Sat(ur)?|Sun)(day)?$|^\d{4}-(\d\d|W\d\d|Q\d)$"
)
_HTTP_STATUSES = [status.value for status in HTTPStatus]


def words_of(path: str) -> list[str]:
    """The words of a field's own name: `order.userID` gives `user` and `id`."""
    found = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", path.rpartition(".")[2])
    words = [word.lower() for word in found] or [""]
    glued = words[-1].endswith("id") and words[-1][:-2] in _MAY_IDENTIFY
    return [*words, "id"] if glued else words


class FieldSample(NamedTuple):
    """A field's values in a sample, in order, without the missing ones."""

    path: str
    values: Floats
    codes: Codes
    kinds: Bytes
    entities: Codes
    times: Floats
    texts: Callable[[], list[str]]  # as they were written; few fields need them

    @property
    def words(self) -> list[str]:
        return words_of(self.path)

    @property
    def calendar_top(self) -> int | None:
        """The highest value of the part of the calendar that the name says it is."""
        words = self.words
        if "per" in words:  # a rate, such as `requests_per_second`
            return None
        part = words[-3] if len(words) > 2 and words[-2] == "of" else words[-1]  # `hour_of_day`
        return _CALENDAR.get("".join(words[-3:])) or _CALENDAR.get(part)

    @property
    def is_numeric(self) -> bool:
        if (numbers := self.kinds == NUMBER).mean() >= 0.8:
            return True
        # Text beside numbers is mostly a few words for "none", while codes mix many of each.
        words = len(np.unique(self.codes[~numbers]))
        return words <= 3 and len(set(self.codes[numbers])) > 20

    @property
    def repeats(self) -> bool:
        """Whether it has few enough distinct values to be a category."""
        return len(np.unique(self.codes)) <= min(MOST_CATEGORIES, max(2, len(self.codes) // 2))


def guess(field: FieldSample) -> Guess:
    """The field's role, or None to leave it out, and the reason."""
    if field.path.startswith("__index_level_"):
        return None, "a data frame's index"  # as pandas writes it to Parquet
    if field.is_numeric:
        return _guess_number(field)
    if field.calendar_top and len(np.unique(field.codes)) <= field.calendar_top + 1:
        return None, "a part of the calendar"
    if (field.kinds == BOOLEAN).all():
        return "category", "true or false"
    texts = field.texts()
    dated = [bool(_DATE.match(text.lstrip("[")) or _DATE.match(text[5:])) for text in texts]
    if np.mean(dated) > 0.8:
        return None, reasons.DATE_OR_TIME
    has_spaces = np.mean([" " in text for text in texts]) > 0.5
    if has_spaces and _is_log_message(field, texts):
        return "text", "free text that repeats in shape"
    if not field.repeats:
        return None, "free text" if has_spaces else reasons.IDENTIFIER
    if field.words[-1] in _IDENTIFIER | _MAY_IDENTIFY:
        return _guess_identifier(field)
    return "category", "text that repeats"


def number_or_category(field: FieldSample) -> Role:
    """For a field that the user asked for."""
    role = guess(field)[0]
    return role or ("number" if field.is_numeric else "category")


def _is_log_message(field: FieldSample, texts: list[str]) -> bool:
    """Text that repeats word for word is a category, unless its name says that more will come."""
    is_json = np.mean([text.lstrip().startswith(('{"', "[{")) for text in texts]) > 0.5
    may_be = not field.repeats or field.words[-1] in _MESSAGE
    return may_be and not is_json and repeat_in_shape(texts)


def _guess_number(field: FieldSample) -> Guess:
    numeric = field.kinds == NUMBER
    values, words = field.values[numeric], field.words
    whole, total = bool((values == np.round(values)).all()), bool(_TOTAL & {*words})
    steps = heuristics.rising_steps(values, field.entities[numeric])
    moment = words[-1] in _MOMENT or bool({"timestamp", "epoch", "unix"} & {*words})
    named_time = bool(_MOMENT & {*words}) or any(word.endswith("time") for word in words)
    if not total and heuristics.like_timestamps(
        values, field.times[numeric], surely_named=moment, named=named_time
    ):
        return None, reasons.TIMESTAMP
    is_clock = moment or words in (["time"], ["t"], ["event", "time"])
    if is_clock and heuristics.like_early_timestamps(values):
        return None, reasons.TIMESTAMP
    idle = not _CAPACITY.search(field.path) and heuristics.never_fall(
        values, field.entities[numeric]
    )
    if total and (steps is not None or idle):
        return "counter", reasons.RUNNING_TOTAL
    if not whole:
        return "number", "a number"
    if field.calendar_top and heuristics.like_calendar(values, field.calendar_top):
        return None, "a part of the calendar"
    if heuristics.like_dates(values) or (named_time and heuristics.like_clock(values)):
        return None, reasons.DATE_OR_TIME
    # Numbers beyond forty digits are whole only for lack of precision.
    if words[-1] in _IDENTIFIER or 2**53 < np.median(np.abs(values)) < 1e38:
        return _guess_identifier(field)
    if steps is not None and (steps > 0).mean() > 0.5:
        if words[-1] in _LEVEL:
            return "number", "a number"
        if heuristics.like_numbering(steps, named=words[-1] in _MAY_IDENTIFY):
            return None, "a sequence number"
        return "counter", reasons.RUNNING_TOTAL if _ADDS_UP & {*words} else reasons.ONLY_RISES
    if heuristics.like_shuffled_numbering(values):
        return None, "a sequence number"
    if words[-1] in _MAY_IDENTIFY and heuristics.like_labels(values):
        return _guess_identifier(field)
    if field.repeats and (words[-1] in _CODE or _is_http_status(values)):
        return "category", "a code"
    return "number", "a number"


def _guess_identifier(field: FieldSample) -> Guess:
    """An id that keeps coming back, like a host's, is a category. One that moves on is not."""
    changes = np.count_nonzero(field.codes[1:] != field.codes[:-1])
    half = len(field.codes) // 2
    returns = np.isin(field.codes[-half // 2 :], field.codes[:half]).mean() > 0.8
    if field.repeats and returns and changes > 2 * len(np.unique(field.codes)):
        return "category", "an identifier with few values"
    return None, reasons.IDENTIFIER


def _is_http_status(values: Floats) -> bool:
    return bool(
        np.isin(values, _HTTP_STATUSES).all()
        and (values == 200).mean() > 0.3
        and (values % 100).any()
    )
