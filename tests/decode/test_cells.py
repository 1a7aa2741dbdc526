import ctypes
import decimal
import math
import mmap

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_iforest.decode import Decoder, cells_of
from stream_iforest.decode.python import unkeyed
from stream_iforest.records import NUMBER
from tests.support.decoding import assert_cells, decode, input_settings


def assert_read_as_python_does(texts):
    assert_cells(decode(texts, ("value",)).cells(("value",)), [[text] for text in texts])


@pytest.mark.parametrize("spelling", ["{!r}", "{:.18e}", "{:.25e}", "{:.6g}", "{:.15g}"])
def test_floats_of_every_size_are_exact(rng, spelling):
    floats = np.concatenate(
        [rng.integers(0, 2**64, 10_000, np.uint64).view(float), rng.normal(size=10_000)]
    )
    assert_read_as_python_does([spelling.format(x) for x in floats[np.isfinite(floats)].tolist()])


def test_numbers_halfway_between_two_floats_round_to_even(rng):
    texts = []
    with decimal.localcontext(prec=2000):
        for low in [*(rng.random(1500) * 2.0 ** rng.integers(45, 70, 1500)), 5e-324, 1e300]:
            middle = (decimal.Decimal(low) + decimal.Decimal(math.nextafter(low, math.inf))) / 2
            texts += [f"{each:e}" for each in (middle, middle.next_plus(), middle.next_minus())]
    assert_read_as_python_does(texts)


def test_the_edges_of_the_range():
    texts = "0 -0 -0.0 0e999999999999999999999 1e308 1.8e308 1e-323 2e-324 1e-999 1e23 1E+2"
    assert_read_as_python_does([*texts.split(), "0." + "0" * 400 + "1e401", "1" + "0" * 400])


@given(
    st.lists(
        st.text("0123456789+-.eE ", max_size=24) | st.text("aAnNfiul/#tre-", max_size=5) | st.text()
    )
)
def test_any_text_gives_its_plain_cell(texts):
    assert_cells(cells_of(texts), [[text] for text in texts])


def test_spellings_of_one_value_share_a_code():
    values = [200, 200.0, "200", " 2e2", "+200.", True, "true", "TRUE", 1, False, "False", 0, -0.0]
    values += [
        10**20,
        1e20,
        "x",
        " x ",
        "X",
        "NA",
        None,
        "n/a",
        "-inf",
        math.nan,
        {},
        [],
        "-",
        "\x03n/a",
    ]
    assert_cells(cells_of(values), [[value] for value in values])


def test_long_integers_that_share_a_float_stay_apart():
    values = [
        sign * (2**power + step)
        for sign in (1, -1)
        for power in (53, 63, 64, 70, 127)
        for step in range(-3, 4)
    ]
    assert_cells(cells_of([*values, *map(str, values)]), [[value] for value in values * 2])


@pytest.mark.parametrize("text", [b"7", b"1234567", b"1.25", b'{"value":5}', b'{"value":"ab'])
def test_nothing_is_read_from_the_pages_around_a_buffer(text):
    size = mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, 3 * size), np.uint8)
    for fence in (0, 2 * size):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + fence), size, 0) == 0
    for start in (size, 2 * size - len(text)):
        buffer = pages[start : start + len(text)]
        buffer[:] = list(text)
        events = Decoder(input_settings()).decode(unkeyed(buffer, np.array([(0, len(text))]), 0))
        assert events.cells(("value",)).kinds.tolist() == ([] if b"ab" in text else [[NUMBER]])
    # Keys are remembered, and compared in blocks, only among many messages. Either may be the last.
    buffer, count = pages[size : 2 * size], 20
    buffer[-count * len(text) :] = list(text * count)
    starts = size - len(text) * np.arange(1, count + 1)
    for order in starts, starts[::-1]:
        batch = unkeyed(buffer, np.column_stack([order, order + len(text)]), 0)
        assert len(Decoder(input_settings()).decode(batch)) == (0 if b"ab" in text else count)
