"""What a field of a metric's point is, where the name and values alone would mislead."""

import numpy as np

from stream_iforest.decode.telemetry import IS_COUNTER, SERIES
from stream_iforest.fields import heuristics, reasons
from stream_iforest.fields.entities import metric_name_path
from stream_iforest.fields.roles import FieldSample, Guess, guess
from stream_iforest.fields.sample import SampledEvents

_METRIC: Guess = "metric", "a gauge or a counter, by series"
_FEWEST_STEPS = 32
_ERROR_COUNTS = {"err", "errors", "drop", "drops", "dropped", "discards", "timeouts", "retransmits"}


def guess_for_point(field: FieldSample, entity: list[str], sample: SampledEvents) -> Guess | None:
    """None unless the events are points of OTLP, line protocol, Telegraf or Prometheus."""
    if IS_COUNTER in sample.seen:
        return _METRIC if entity and field.is_numeric and field.path in ("value", "sum") else None
    is_named = len(entity) > 1 and metric_name_path(entity)
    if not (entity == [SERIES] or (is_named and field.path.startswith(("fields.", "value")))):
        return None
    if not field.is_numeric:
        has_digits = np.mean([any(map(str.isdigit, text)) for text in field.texts()]) > 0.5
        return (None, "a reading written as text") if has_digits else None
    if field.path in ("value", "fields.value"):
        return _METRIC
    if (field.values % 1).any():
        return None
    earlier, later = heuristics.pairs(field.values, field.entities)
    if (later < earlier).any():
        return _METRIC if guess(field)[1] == reasons.ONLY_RISES else None
    if _ERROR_COUNTS & {*field.words}:
        return "counter", reasons.RUNNING_TOTAL
    if guess(field) == ("counter", reasons.RUNNING_TOTAL):
        return None
    # In a large fleet, the sample has too few values of each series to show a counter.
    return _METRIC if (later > earlier).any() or len(later) < _FEWEST_STEPS else None
