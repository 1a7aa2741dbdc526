import json
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_iforest.decode import as_events
from tests.support.decoding import decode, input_settings

MOMENT = datetime(2027, 1, 2, 18, 31, 14, tzinfo=UTC).timestamp()
zones = st.integers(-23 * 60, 23 * 60).map(lambda minutes: timezone(timedelta(minutes=minutes)))


def times_of(values, **keywords):
    """As JSON gives them, which a table must too."""
    times = decode([json.dumps({"t": value}) for value in values], time="t", **keywords).times
    table = as_events(pd.DataFrame({"t": values}), input_settings(time="t", **keywords))
    np.testing.assert_array_equal(table.times, times)
    return times.tolist()


@given(
    st.lists(st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1), timezones=zones), min_size=1)
)
def test_iso_times_equal_pythons(moments):
    assert times_of([each.isoformat() for each in moments]) == [
        each.timestamp() for each in moments
    ]


@pytest.mark.parametrize(
    "value",
    [
        *(int(MOMENT) * 1000**power for power in range(4)),
        str(int(MOMENT) * 1000),
        20270102183114,
        "20270102T183114Z",
        "2027-01-02 18:31:14",
        "2027-01-02t18:31:14.000000000z",
        "2027-01-02 19:31:14,000+01",
        "2027-01-02T13:01:14-0530",
        "2027-01-02 18:31:14 UTC",
        "2027-01-02 19:31:14 CET",
        "2027-01-02 19:31:14 +0100 CET",
        "2027-01-02T19:31:14+01:00[Europe/Berlin]",
        "2027/1/2 6:31:14 PM",
        "02.01.2027 18:31:14",
        "2.1.27, 18:31:14",
        "Sat, 02 Jan 2027 18:31:14 GMT",
        "02/Jan/2027:10:31:14 -0800",
        "January 2, 2027 6:31:14pm",
        "Sat Jan 02 2027 19:31:14 GMT+0100 (Central European Standard Time)",
    ],
)
def test_common_spellings(value):
    assert times_of([value]) == [MOMENT]


@pytest.mark.parametrize(
    "value",
    ["", None, True, "soon", "18:31:14", "Jan 2 18:31:14", "2027-02-30", "2027-01-02T25:00", 1e30,
     "01/02/2027 10:00", "01/02/2027 10:00 CET", "1 2 2027", "2027-01-02 18:31:14 IST"],
)  # fmt: skip
def test_what_is_no_time_or_could_be_two_is_not_guessed(value):
    assert np.isnan(times_of([value]))


@pytest.mark.parametrize(
    ("dates", "value"),
    [
        ("day_first", "02/01/2027 18:31:14"),
        ("month_first", "1/2/2027 6:31:14 PM"),
        ("month_first", "1/2/2027 1:31:14 PM EST"),
        ("spreadsheet", 46389 + (18 * 3600 + 31 * 60 + 14) / 86_400),
    ],
)
def test_the_setting_says_how_dates_are_written(dates, value):
    assert times_of([value], dates=dates) == [MOMENT]


def test_the_records_time_serves_only_without_a_time_field():
    assert decode(['{"t": 5}', "{}"]).times.tolist() == [0.5, 1.5]
    np.testing.assert_array_equal(decode(['{"t": 5}', "{}"], time="t").times, [5, np.nan])
