import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from types import MappingProxyType

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_iforest.decode import as_events
from stream_iforest.errors import UserError
from stream_iforest.paths import leaves
from stream_iforest.records import MISSING, NUMBER, TEXT, UNUSABLE
from tests.support.decoding import (
    assert_cells,
    assert_same_cells,
    decode,
    everything,
    input_settings,
)

PLAIN = input_settings()

columns = {
    "float": st.floats(allow_nan=False, allow_infinity=False),
    "int": st.integers(-(2**63), 2**63 - 1),
    "bool": st.booleans(),
    "text": st.text(max_size=10) | st.integers().map(str),
    "time": st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)),
    "date": st.dates(),
    "inner": st.builds(
        lambda x, y: {"x": x, "y": y}, st.integers(0, 9), st.none() | st.text(max_size=3)
    ),
}
rows = st.tuples(*(st.none() | values for values in columns.values())).map(
    lambda row: dict(zip(columns, row, strict=True))
)
PATHS = ("float", "int", "bool", "text", "time", "date", "inner.x", "inner.y", "absent")


@given(st.lists(rows, min_size=1, max_size=6))
def test_dicts_tables_and_json_agree(rows):
    settings = input_settings(time="time")
    expected = decode(
        [json.dumps(row, default=lambda time: time.isoformat()) for row in rows], time="time"
    )
    for source in (rows, pa.Table.from_pylist(rows * 2).slice(len(rows))):
        events = as_events(source, settings, PATHS)
        assert_same_cells(events.cells(PATHS), expected.cells(PATHS))
        assert json.dumps(everything(events)) == json.dumps(everything(expected))
        np.testing.assert_array_equal(events.times, expected.times)


@pytest.mark.parametrize("large", [7, 2**53 - 1, 2**53 + 1])
def test_a_frame_of_numbers_equals_its_arrow_table(large):
    frame = pd.DataFrame(
        {"t": [60, large], "small": np.uint8([0, 255]), "x": np.float32([0.1, np.nan]), "y": np.inf}
    )
    timed, paths = input_settings(time="t"), (*frame, "absent")
    ours, arrows = as_events(frame, timed), as_events(pa.table(frame), timed)
    assert_same_cells(ours.cells(paths), arrows.cells(paths))
    assert json.dumps(everything(ours)) == json.dumps(everything(arrows))
    np.testing.assert_array_equal(ours.times, arrows.times)


def test_the_types_of_a_frame():
    frame = pd.DataFrame(
        {
            "small": np.array([1.5, np.nan], np.float32),
            "unsigned": np.array([2**64 - 1, 2**64 - 2], np.uint64),
            "nullable": pd.array([2**62 + 1, None], "Int64"),
            "category": pd.Categorical(["a", None]),
            "decimal": [Decimal("12.50"), None],
            "time": pd.to_datetime(["2027-01-02T01:00:00.5+01:00", None]).as_unit("ns"),
            7: [True, False],
        }
    )
    events = as_events(frame, input_settings(time="time"), first_offset=5)
    first = [1.5, 2**64 - 1, 2**62 + 1, "a", 12.5, "2027-01-02T01:00:00.500000+01:00", True]
    expected = [first, [None, 2**64 - 2, None, None, None, None, False]]
    assert [list(event.values()) for event in everything(events)] == expected
    assert_cells(events.cells(tuple(map(str, frame))), expected)
    assert events.offsets.tolist() == [5, 6]
    assert events.times[0] == datetime(2027, 1, 2, tzinfo=UTC).timestamp() + 0.5


@pytest.mark.parametrize(
    "column", [[1, "x"], [2**70, 1], [[1, 2], [3]], [{"k": 1}, {"k": "x"}], [None, None]], ids=str
)
def test_a_frame_with_any_column_equals_its_rows(column):
    rows = [{"a": value, "b": 0.5} for value in column]
    events, paths = as_events(pd.DataFrame(rows), PLAIN), tuple(leaves(rows[0]))
    assert everything(events) == rows
    assert_same_cells(events.cells(paths), as_events(rows, PLAIN).cells(paths))


@pytest.mark.parametrize("other", [[1, 2], [[1], [2]]], ids=["flat", "with a list"])
def test_a_time_that_python_cannot_hold_does_not_cost_the_row(other):
    inner = pa.array([{"t": 1_500}] * 2, pa.struct({"t": pa.timestamp("ns")}))
    table = pa.table(
        {"t": pa.array([2**60, 60_000], pa.timestamp("ms")), "inner": inner, "other": other}
    )
    events = as_events(table, input_settings(time="t"))
    np.testing.assert_array_equal(events.times, [np.nan, 60])
    assert everything(events)[0] == {
        "t": None,
        "inner": {"t": "1970-01-01T00:00:00.000001"},
        "other": other[0],
    }


def test_the_string_views_of_polars():
    texts = pa.array(["x", None], pa.string_view())
    coded = pa.DictionaryArray.from_arrays(pa.array([0, 0], pa.uint32()), texts[:1])
    events = as_events(pa.table({"a": texts, "b": coded}), PLAIN)
    assert everything(events) == [{"a": "x", "b": "x"}, {"a": None, "b": "x"}]
    assert_cells(events.cells(("a", "b")), [["x", "x"], [None, "x"]])


def test_a_frame_in_pieces_with_the_time_as_its_index():
    piece = pd.DataFrame({"s": ["x"], "t": pd.to_datetime([60], unit="s")}).set_index("t")
    events = as_events(pd.concat([piece, piece]), input_settings(time="t"))
    assert events.times.tolist() == [60, 60]
    assert_cells(events.cells(("s",)), [["x"], ["x"]])


@pytest.mark.parametrize(
    "change",
    [np.array, np.asfortranarray, np.float32, np.int16, np.ndarray.tolist, list,
     lambda a: a.astype(">f8"), lambda a: a.repeat(2, axis=1)[:, ::2],
     lambda a: a[::-1].copy()[::-1]],
)  # fmt: skip
def test_a_matrix_in_any_layout(change):
    events = as_events(change(np.arange(6.0).reshape(3, 2)), input_settings(time="x0"))
    assert_cells(events.cells(("x1", "x2", "x0")), [[1, None, 0], [3, None, 2], [5, None, 4]])
    assert (events.originals([1]), events.times.tolist()) == ([{"x0": 2, "x1": 3}], [0, 2, 4])


def test_nan_in_a_matrix_is_missing_and_infinity_unusable():
    events = as_events(np.array([[np.nan, np.inf, 1]]), PLAIN)
    assert events.cells(("x0", "x1", "x2")).kinds.tolist() == [[MISSING, UNUSABLE, NUMBER]]
    assert everything(events) == [{"x0": None, "x1": None, "x2": 1}]


def test_whatever_a_dict_holds():
    event = {
        "numpy": [np.float32(0.5), np.int8(3), np.bool_(True), np.str_("x"), np.arange(2)],
        "missing": [
            pd.NA,
            pd.NaT,
            np.datetime64("NaT", "s"),
            float("nan"),
            np.float64("inf"),
            10**5000,
        ],
        "times": [date(2027, 1, 2), pd.Timestamp("2027-01-02"), np.datetime64("2027-01-02")],
        "keys": MappingProxyType({1: 0, None: 0, b"raw": 0, (1, 2): 0}),
        "decimal": Decimal("1.50"),
    }
    assert everything(as_events(event, PLAIN)) == [
        {
            "numpy": [0.5, 3, True, "x", [0, 1]],
            "missing": [None] * 6,
            "times": ["2027-01-02", "2027-01-02T00:00:00", "2027-01-02T00:00:00"],
            "keys": {"1": 0, "null": 0, "raw": 0, "[1,2]": 0},
            "decimal": 1.5,
        }
    ]


@given(
    st.lists(
        st.sampled_from(
            [1.5, None, float("nan"), np.float32("inf"), "\ud800", b"x", Decimal("NaN")]
        )
    )
)
def test_an_event_does_not_depend_on_its_neighbours(values):
    events = as_events([{"a": value} for value in values], PLAIN)
    for row, value in enumerate(values):
        alone = as_events({"a": value}, PLAIN)
        assert_same_cells(
            alone.cells(("a",)), [part[row : row + 1] for part in events.cells(("a",))]
        )
        assert everything(alone) == events.originals([row])


scalars = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6) | st.uuids()
    | st.binary(max_size=3) | st.dates() | st.floats(width=32).map(np.float32)
    | st.datetimes(timezones=st.sampled_from([None, UTC])) | st.timedeltas() | st.decimals(places=2)
)  # fmt: skip
keys = st.sampled_from(["a", "b", "a.b", "t", "op", "payload", 0])
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3)
)


@given(st.dictionaries(keys, values, max_size=4))
def test_a_dict_is_read_alike_as_msgpack_and_as_json(event):
    paths, timed = ("a", "b", "t", "a.b", "a.0", "b.a", "0"), input_settings(time="t")
    # A bare number is no map, so it sends its batch the way of JSON.
    alone, through_json = (as_events(batch, timed, paths) for batch in ([event], [event, 1]))
    count = len(through_json) - 1
    assert_same_cells(alone.cells(paths), through_json.cells(paths).part(slice(count)))
    assert everything(alone) == everything(through_json)[:count]
    np.testing.assert_array_equal(alone.times, through_json.times[:count])


@pytest.mark.parametrize("seconds", [0, 50, 0.25, -90.5, 86_400, 200_000.125])
def test_a_duration_is_its_seconds(seconds):
    span = timedelta(seconds=seconds)
    events = as_events([{"a": span, "b": pd.Timedelta(span), "c": np.timedelta64(span)}], PLAIN)
    assert events.cells(("a", "b", "c")).values.tolist() == [[seconds] * 3]


def test_only_a_whole_iso_duration_is_a_number():
    texts = (
        "PT1H2M3.5S",
        "P",
        "PT",
        "P1",
        "P1M",
        "P1DT",
        "PT1S1M",
        "PT.S",
        "PT1D",
        "PTT1S",
        "-",
        "Paris",
    )
    cells = as_events([{"a": text} for text in texts], PLAIN).cells(("a",))
    assert (cells.values[0, 0], set(cells.kinds[1:, 0])) == (3723.5, {TEXT})


def test_a_generator_may_reuse_its_dict():
    event = {}
    events = as_events((event.update(a=number) or event for number in range(3)), PLAIN)
    assert everything(events) == [{"a": 0}, {"a": 1}, {"a": 2}]


def test_the_integers_of_an_array_stay_integers():
    assert (
        json.dumps(everything(as_events(np.array([[250, -1]]), PLAIN))) == '[{"x0": 250, "x1": -1}]'
    )


def test_what_is_no_event_is_refused_in_its_place():
    endless = {}
    endless["again"] = endless
    events = as_events(iter([1.5, "text", endless, None, {"a": 1}]), PLAIN, first_offset=10)
    assert events.offsets.tolist() == [10, 14]
    causes = [(refusal.offset, refusal.cause) for refusal in events.refusals]
    assert causes == [(11, "not_an_event"), (12, "too_deep"), (13, "not_an_event")]


@pytest.mark.parametrize("source", [[], np.empty((0, 3)), pd.DataFrame(), pd.DataFrame({"a": []})])
def test_no_events(source):
    events = as_events(source, input_settings(time="a"))
    assert (events.cells(("a",)).values.shape, everything(events)) == ((0, 1), [])


def test_a_row_of_a_frame_is_one_event_and_a_column_is_bare_numbers():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]})
    assert everything(as_events(frame.iloc[0], PLAIN)) == [{"a": 1, "b": 3}]
    assert everything(as_events(frame.a, PLAIN)) == [1, 2]
    assert everything(as_events(frame.itertuples(index=False), PLAIN)) == frame.to_dict("records")


@pytest.mark.parametrize("source", ["text", None, np.zeros((1, 1, 1))])
def test_what_holds_no_events_is_named(source):
    with pytest.raises(UserError, match="events"):
        as_events(source, PLAIN)
