"""What one field is, judged by its name and a sample of its values."""

import re
from http import HTTPStatus
from typing import Any, NamedTuple

import numpy as np

from stream_iforest.records import BOOLEAN, NUMBER, Bytes, Codes, Floats
from stream_iforest.settings.features import Role

Guess = tuple[Role | None, str]

MOST_CATEGORIES = 300  # in a sample

_CALENDAR = {"year", "quarter", "month", "week", "day", "weekday", "dayofweek", "dow", "hour", "minute", "second"}  # fmt: skip
_TIME = {"time", "timestamp", "ts", "date", "datetime", "at", "epoch", "created", "updated", "expires", "expiry"}  # fmt: skip
_IDENTIFIER = {
    "id", "uuid", "guid", "uid", "pid", "key", "hash", "token", "number", "no", "nr", "ref", "seq",
    "sequence", "offset", "sku", "zip", "zipcode", "postcode", "phone", "port", "order", "invoice",
    "ticket", "account", "user", "customer", "session", "flight",
}  # fmt: skip
_CODE = {"status", "code", "type", "kind", "category", "class", "state", "mode", "version", "mcc", "errno"}  # fmt: skip
_TOTAL = {"total", "counter", "cumulative"}
_DATE = re.compile(
    r"\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?:\d\d(:\d\d|$| [AP]M)|\d\d? [A-Z][a-z]{2} \d{4}"
)
_HTTP_STATUSES = [status.value for status in HTTPStatus]


class Evidence(NamedTuple):
    """A field's values in a sample, in order, without the missing ones."""

    path: str
    values: Floats
    codes: Codes
    kinds: Bytes
    originals: list[Any]
    entities: Codes

    @property
    def words(self) -> list[str]:
        """The words of the field's own name: `order.userID` gives `user` and `id`."""
        found = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", self.path.rpartition(".")[2])
        return [word.lower() for word in found] or [""]

    @property
    def is_numeric(self) -> bool:
        return bool((self.kinds == NUMBER).mean() >= 0.8)

    @property
    def repeats(self) -> bool:
        return len(np.unique(self.codes)) <= min(MOST_CATEGORIES, max(2, len(self.codes) // 2))


def guess(field: Evidence) -> Guess:
    if field.is_numeric:
        return _guess_number(field)
    if (field.kinds == BOOLEAN).all():
        return "category", "true or false"
    texts = [str(value) for value in field.originals]
    if np.mean([bool(_DATE.search(text[:24])) for text in texts]) > 0.8:
        return None, "a date or time"
    if field.words[-1] in _CALENDAR:
        return None, "a part of the calendar"
    if not field.repeats:
        return None, "free text" if np.mean(
            [" " in text for text in texts]
        ) > 0.5 else "an identifier"
    if field.words[-1] in _IDENTIFIER:
        return _guess_identifier(field)
    return "category", "text that repeats"


def number_or_category(field: Evidence) -> Role:
    """For a field that the user asked for."""
    return "number" if field.is_numeric and guess(field)[0] != "category" else "category"


def _guess_number(field: Evidence) -> Guess:
    numeric = field.kinds == NUMBER
    values, words = field.values[numeric], field.words
    whole = bool((values == np.round(values)).all())
    rises = _rises(values, field.entities[numeric])
    if _in_epoch_range(values) and not _TOTAL & {*words} and (rises or _TIME & {*words}):
        return None, "a timestamp"
    if whole and words[-1] in _CALENDAR and "per" not in words and values.max() < 3000:
        return None, "a part of the calendar"
    if whole and _TIME & {*words} and _is_clock_or_date(values):
        return None, "a date or time"
    if (
        whole
        and (words[-1] in _IDENTIFIER or np.median(np.abs(values)) > 2**53)
        and _could_name(values)
    ):
        return _guess_identifier(field)
    if rises and (_TOTAL & {*words} or not whole or np.median(np.diff(values)) > 20):
        return "counter", "a number that only rises"
    if rises:
        return None, "a sequence number; if it is a running total, set it as a counter"
    if whole and field.repeats and (words[-1] in _CODE or _is_http_status(values)):
        return "category", "a code"
    return "number", "a number"


def _guess_identifier(field: Evidence) -> Guess:
    """An id that keeps coming back, like a host's, is a category. One that moves on is not."""
    changes = np.count_nonzero(field.codes[1:] != field.codes[:-1])
    half = len(field.codes) // 2
    returns = np.isin(field.codes[-half // 2 :], field.codes[:half]).mean() > 0.8
    if field.repeats and returns and changes > 2 * len(np.unique(field.codes)):
        return "category", "an identifier with few values"
    return None, "an identifier"


def _could_name(values: Floats) -> bool:
    """Ids have at most some forty digits; larger numbers are whole only for lack of precision."""
    return bool(np.median(np.abs(values)) < 1e38)


def _rises(values: Floats, entities: Codes) -> bool:
    """Whether the values climb, overall or for each entity, give or take some disorder."""
    if len(values) < 20 or len(np.unique(values)) < 10:
        return False
    order = np.argsort(entities, kind="stable")
    same = entities[order][1:] == entities[order][:-1]
    later, earlier = values[order][1:][same], values[order][:-1][same]
    ups, downs = (later > earlier).sum(), (later < earlier).sum()
    if ups > max(15, 50 * downs):
        return True
    # Several producers interleave one sequence, so it is out of order only locally.
    ranks = np.argsort(np.argsort(values, kind="stable"))
    unique_and_whole = len(np.unique(values)) == len(values) and (values == np.round(values)).all()
    return bool(unique_and_whole and np.corrcoef(ranks, np.arange(len(values)))[0, 1] > 0.99)


def _in_epoch_range(values: Floats) -> bool:
    """From 2001 to 2100, in seconds or a thousandth, millionth or billionth of one."""
    return any(1e9 <= np.median(values) / 1000**unit < 4.1e9 for unit in range(4))


def _is_clock_or_date(values: Floats) -> bool:
    """Written as 1545 for 15:45, or as 20270102."""
    clock = values.min() >= 0 and 1200 < values.max() <= 2400 and (values % 100 < 60).all()
    date = values.min() > 19000000 and values.max() < 21000000 and (values % 100 <= 31).all()
    return bool((clock and len(np.unique(values % 100)) > 6) or date)


def _is_http_status(values: Floats) -> bool:
    return bool(
        np.isin(values, _HTTP_STATUSES).all()
        and (values == 200).mean() > 0.3
        and (values % 100).any()
    )
