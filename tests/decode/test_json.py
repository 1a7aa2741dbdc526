import json
import re
from itertools import compress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_iforest.decode import Decoder, limits
from stream_iforest.decode.columns import packed
from stream_iforest.decode.json.columns import leaf_columns
from stream_iforest.decode.json.fallback import Fallback
from stream_iforest.decode.json.scan import UNWRAPPED, scan
from stream_iforest.decode.json.verdicts import EVENT, IRREGULAR
from stream_iforest.paths import leaves
from stream_iforest.records import UNUSABLE
from tests.support.decoding import (
    assert_cells,
    assert_same_cells,
    decode,
    everything,
    input_settings,
    messages,
    places,
)
from tests.support.fuzzing import FUZZ_ROUNDS, assert_damage_is_contained, mutated

scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=20)
keys = st.text(st.characters(exclude_characters=".", codec="utf-8"), max_size=18)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=12) | st.dictionaries(keys, inner),
    max_leaves=15,
)


def node_at(event, path):
    for key in path.split("."):
        items = (
            enumerate(event)
            if isinstance(event, list)
            else event.items()
            if isinstance(event, dict)
            else ()
        )
        event = {str(name): item for name, item in items}.get(key)
    return event


@given(
    st.lists(st.dictionaries(keys, values), max_size=4), st.booleans(), st.sampled_from([None, 2])
)
def test_the_kernel_gives_the_cells_of_plain_python(rows, escaped, indent):
    paths = tuple({path: None for row in rows for path in [*leaves(row), *row, "absent"]})
    texts = [json.dumps(row, ensure_ascii=escaped, indent=indent) for row in rows]
    assert not scan(*packed([text.encode() for text in texts]), ()).verdicts.any()
    events = decode(texts, paths)
    assert_cells(events.cells(paths), [[node_at(row, path) for path in paths] for row in rows])
    assert_same_cells(decode(texts).cells(paths), events.cells(paths))
    assert everything(events) == [json.loads(text, parse_constant=lambda _: None) for text in texts]


@given(st.lists(st.dictionaries(keys, values) | st.floats(), max_size=4), st.integers(0, 25))
def test_leaf_columns_are_the_leaves_of_each_event(rows, before):
    first = [{"id": 1, "a.b": "x", "skip": 2}] * before
    events = decode(list(map(json.dumps, [*first, *rows, {"a": {"b": 2**70}, "value": None}])))
    flat = list(map(leaves, everything(events)))
    paths = {path for row in flat for path in row} - {"skip"}
    found = leaf_columns(*events.texts(range(len(events))), lambda path: path != "skip")
    assert found == {path: [row.get(path) for row in flat] for path in paths}


SAMPLES = [
    b'{"a":-12.5e-3,"b":{"c":[1,true,null,"x"],"d":{}},"n":0}',
    '{"a": 7, "s": "\\u00fc\\ud83d\\ude00\\n ü€😀", "t": "2027-01-02T06:31:14.5+01:00"}'.encode(),
    b'{"a":NaN,"b":-Infinity,"c":false,"t":"2 Jan 2027 6:31"}',
    b'[{"a":1},{"a":2}]\n{"a":3}',
    b'{"schema":{"type":"map","fields":[{"field":"a","name":"org.apache.kafka.connect.data.Decimal",'
    b'"parameters":{"scale":"2"}}]},"payload":{"a":"AQI="}}',
    b'{"before":null,"after":{"a":1},"op":"c"}',
    b'{"before":null,"after":"{\\"a\\":{\\"$date\\":15}}","op":"c"}',
    b'{"before":null,"after":{"a":{"scale":2,"value":"AQI="}},"op":"c"}',
    b"10.25",
]


def is_regular(text):
    try:
        value = json.loads(text.decode(), object_pairs_hook=lambda pairs: {"pairs": pairs})
        json.dumps(value, ensure_ascii=False).encode()
    except ValueError:
        return False
    return not isinstance(value, list)


def test_the_kernel_accepts_exactly_what_python_does(rng):
    texts = list(mutated(rng, SAMPLES, FUZZ_ROUNDS))
    verdicts = scan(*packed(texts), (), content=UNWRAPPED).verdicts
    assert 0.05 < np.mean(verdicts == EVENT) < 0.95
    for text, verdict in zip(texts, verdicts, strict=True):
        assert (verdict != IRREGULAR) == is_regular(text), text


SEVERAL = [
    b' [{"a":1,"t":5} , {"a":{"b":[{}]},"s":"{}"},-2.5e1] ',
    b'{"a":1,"t":"2 Jan 2027"}\r\n{"a":"x"}{"a":NaN}\n',
    b'\0\0\0\0\x07[{"before":{},"op":"d"},{"before":null,"after":{"a":1},"op":"c"}]',
]


def test_several_regular_events_never_reach_python(monkeypatch):
    monkeypatch.delattr("stream_iforest.decode.json.events.json_parts")
    events = decode([SEVERAL[0], "7", *SEVERAL[1:]])
    assert places(events) == [(0, 0), (0, 1), (0, 2), (1, 0), (2, 0), (2, 1), (2, 2), (3, 1)]
    assert events.skipped == 1


def test_splitting_equals_reading_in_python(rng, monkeypatch):
    samples = [*SEVERAL, SAMPLES[4].join([b"[", b"]"]), b'[{"a":"}"},{"a":"{"}]', b"[1,2]", b"[]"]
    # The kernel passes any schema id, and Python only those below 2**24.
    texts = [text for text in mutated(rng, samples, FUZZ_ROUNDS) if text[:1] != b"\0"]
    batch, paths = messages([*samples, *texts]), ("a", "a.b.0", "value")
    fast = Decoder(input_settings(time="t")).decode(batch, paths)
    monkeypatch.setattr(Fallback, "split", lambda _: None)
    plain = Decoder(input_settings(time="t")).decode(batch, paths)
    assert (places(fast), fast.skipped) == (places(plain), plain.skipped)
    assert (everything(fast), fast.refusals) == (everything(plain), plain.refusals)
    assert_same_cells([*fast.cells(paths), fast.times], [*plain.cells(paths), plain.times])


def test_damaged_messages_harm_no_neighbour(rng):
    damaged = list(mutated(rng, SAMPLES, FUZZ_ROUNDS))
    assert_damage_is_contained(Decoder(input_settings(time="t")), SAMPLES[1], damaged)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('{\n  "a": 1\n}\n', [1]),
        ('[{"a": 1}, {"a": NaN}, {"a": 3}]', [1, None, 3]),
        ('{"a": 1}\r\n\r\n{"a": 2}\n', [1, 2]),
        ('{"a": 1}{"a": 2} {"a": 3}', [1, 2, 3]),
        ('\x1e{"a": 1}\n\x1e{"a": 2}\x00', [1, 2]),
        ('\ufeff{"a": 1}', [1]),
        ('{"a": "x\ty"}', ["x\ty"]),
        ('{"a": "\\ud83d"}', ["?"]),
        (b'\0\0\0\0\x07{"a": 1}', [1]),
        (b'\0\0\0\0\x07[{"a": 1}, {"a": 2}]', [1, 2]),
        ('{"a": 1' + "0" * 5000 + "}", [None]),
        (f'[{{"a": {2**70 + 1}, "b": NaN}}]', [2**70 + 1]),
    ],
)
def test_framing_as_producers_do_it(message, expected):
    events = decode(['{"a": 0}', message, '{"a": 9}'], ("a",))
    assert [event["a"] for event in everything(events)] == [0, *expected, 9]
    assert places(events) == [(0, 0), *((1, index) for index in range(len(expected))), (2, 0)]
    assert events.times.tolist() == [0.5, *[1.5] * len(expected), 2.5]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ['{"a": "ü"}', '[{"a": "ü"}]'])
def test_another_encoding_is_refused_by_name(text, encoding):
    events = decode([text.encode(encoding), b'{"a": 1}\n{"a": "\xfc"}'])
    assert everything(events) == [{"a": 1}]
    assert [refusal.reason for refusal in events.refusals] == [limits.NOT_UTF8[1]] * 2


def test_one_bad_part_costs_only_itself():
    events = decode(['{"a": 1}\n{"a": \n{"a": 3}', '[{"a": 4}, "secret", 6]'])
    assert places(events) == [(0, 0), (0, 2), (1, 0), (1, 2)]
    assert [(each.offset, each.part, each.raw) for each in events.refusals] == [
        (0, 1, b'{"a": '),
        (1, 1, b'"secret"'),
    ]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ('{"secret": 1', "malformed"),
        ('{"secret": "\\q"}', "malformed"),
        ('{"secret": 1,}', "malformed"),
        ('{\n"secret": [\n{"a": 1}\n', "malformed"),
        ("2027-01-02 secret", "malformed"),
        ("10 20", "malformed"),
        (b"\0\0\0\0\x07\x0csecret", "malformed"),
        ("", "empty"),
        ('"secret"', "not_an_event"),
        ("null", "not_an_event"),
        ("true", "not_an_event"),
        ("[" * 100_000, "too_deep"),
        ('{"a":' * 33 + "1" + "}" * 33, "too_deep"),
        ('{"a":[' + "1," * limits.VALUES_IN_EVENT + "1]}", "too_wide"),
        ("[" + "1," * limits.EVENTS_IN_MESSAGE + "1]", "too_large"),
        ('{"a":"' + "x" * limits.MESSAGE_BYTES + '"}', "too_large"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_refusal_names_its_cause_and_quotes_nothing(message, cause):
    events = decode(["1", message, "3"])
    assert events.offsets.tolist() == [0, 2]
    [refusal] = events.refusals
    assert (refusal.offset, refusal.cause) == (1, cause)
    assert "secret" not in refusal.reason


def test_the_deepest_and_widest_events_are_read():
    deep, wide = '{"a":' * 32 + "1" + "}" * 32, json.dumps(dict.fromkeys(range(10_000), 2))
    paths = (".".join("a" * 32), "9999")
    assert_cells(decode([deep, wide]).cells(paths), [[1, None], [None, 2]])


@pytest.mark.parametrize("token", ["NaN", "-Infinity", "1e999", "{}", "[1]", "1" + "0" * 400])
def test_an_unusable_value_leaves_the_others(token):
    cells = decode([f'{{"a": {token}, "b": 2}}']).cells(("a", "b"))
    assert (cells.kinds[0, 0], cells.values[0, 1]) == (UNUSABLE, 2)


def test_dotted_and_nested_keys_are_one_path():
    texts = ['{"a.long_name.c": 1}', '{"a": {"long_name.c": 2}}', '{"a.long_name": {"\\u0063": 3}}']
    assert_cells(
        decode([*texts, '{"along_name.c": 4}']).cells(("a.long_name.c",)), [[1], [2], [3], [None]]
    )


@pytest.mark.parametrize("paths", [("a.b.0", "a.c", "d"), ()])
def test_a_repeated_key_replaces_all_that_it_held(paths):
    texts = ['{"a": {"b": [1]}, "d": 2, "a": {"c": 3}}', '{"a": {"b": [1], "c": 2, "b": null}}']
    events = decode([*texts, '{"a": {"b": [1]}, "a.b": 5, "a.c": 2}'], paths)
    assert_cells(events.cells(("a.b.0", "a.c", "d")), [[None, 3, 2], [None, 2, None], [1, 2, None]])


def test_keys_follow_their_events():
    batch = messages(["[1, 2]", "oops", "3", "4"], ["m-1", "m-2", None, b"\xff"])
    events = Decoder(input_settings()).decode(batch, ("$key",))
    assert [events.key(row) for row in range(4)] == ["m-1", "m-1", None, "\\xff"]
    assert_cells(events.cells(("$key", "value")), [["m-1", 1], ["m-1", 2], [None, 3], ["other", 4]])


def test_a_literal_is_read_as_json_reads_it(rng):
    """Those that end within eight bytes are converted during the walk, and the others after it."""
    letters = rng.choice(list("0011259..-e"), (20_000, 11))
    literals = ["".join(row[: 1 + at % 11]) for at, row in enumerate(letters)]
    found = scan(*packed([b'{"a":%s}' % each.encode() for each in literals]), ("a",))
    number = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e-?\d+)?")
    is_valid = np.array([bool(number.fullmatch(each)) for each in literals])
    assert (found.verdicts == EVENT).tolist() == is_valid.tolist()
    values = [[json.loads(each)] for each in compress(literals, is_valid)]
    assert_cells(found.cells.part(is_valid), values)


@pytest.mark.parametrize("size", [1, 28, 29, 30, 61, 62, 100])
def test_a_key_that_differs_in_one_byte_from_the_last_is_another_key(size):
    usual = "k" * size
    keys = [usual[:at] + "x" + usual[at + 1 :] for at in range(size)] + [usual + "k", usual[1:]]
    rows = [{key: 1} for other in keys for key in (usual, usual, other)]
    cells = decode([json.dumps(row, separators=",:") for row in rows], (usual,)).cells((usual,))
    assert_cells(cells, [[row.get(usual)] for row in rows])
