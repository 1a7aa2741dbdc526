"""What is made of fields as real topics have them."""

import uuid

import numpy as np
import pytest

from stream_iforest.decode import as_events
from stream_iforest.fields.inference import infer
from stream_iforest.fields.sample import Sample, SampledEvents
from stream_iforest.settings.loading import from_mapping
from tests.support.runs import START
from tests.support.streams import rows_of

N = 1000
TICK = np.arange(N)
PROSE = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in "aeiou" for c in "lmnrst"]


def roles(rows, **keywords):
    settings, sample = from_mapping(keywords), Sample()
    decoded = as_events(rows, settings.input)
    sample.add(decoded, range(len(rows)), decoded.times, settings)
    return {field.path: field.role for field in infer(SampledEvents(sample), settings, {})}


def whole(values):
    return np.round(values).astype(int)


NUMBERS = {
    "cpu.user": lambda rng: rng.integers(0, 101, N),
    "times.user": lambda rng: whole(rng.normal(5000, 300, N)),
    "total": lambda rng: whole(rng.lognormal(7, 1, N)),
    "memory.total": lambda rng: np.full(N, 2_147_483_648),
    "level": lambda rng: 20 + TICK / 50 + rng.normal(0, 0.001, N),
    "disk_used": lambda rng: whole(5e10 + TICK * 1e5 + rng.normal(0, 1e6, N)),
    "bytes_at_rest": lambda rng: whole(rng.normal(1.8e9, 1e8, N)),
    "late.minute": lambda rng: rng.integers(1, 30, N) * (rng.random(N) < 0.08),
    "temperature": lambda rng: 20 + TICK // 40,
    "second": lambda rng: rng.poisson(4, N),
    "wait.minute": lambda rng: whole(rng.exponential(6, N)).clip(0, 59),
    "hour": lambda rng: rng.uniform(0, 24, N),
    "requests_per_minute": lambda rng: rng.integers(0, 60, N),
    "clock.offset": lambda rng: whole(rng.uniform(-500, 500, N)),
    "response_time": lambda rng: whole(rng.lognormal(21.3, 0.3, N)),
    "elapsed_time": lambda rng: whole(rng.normal(1200, 200, N)),
    "heap_bytes": lambda rng: whole(rng.normal(1.8e9, 1e6, N)),
    "order": lambda rng: whole(rng.lognormal(5, 0.6, N)),
    "size": lambda rng: rng.choice([100, 200, 400], N),
    "amount_as_text": lambda rng: [f"{value:.2f}" for value in rng.lognormal(3, 1, N)],
    "mostly_unknown": lambda rng: [str(rng.normal()) if i % 3 else "unknown" for i in TICK],
    "grid": lambda rng: rng.integers(0, 10_000, N),
}
COUNTERS = {
    "cpu_time": lambda rng: 5 * 10**8 + rng.integers(1, 10**4, N).cumsum(),
    "requests_total": lambda rng: rng.poisson(0.2, N).cumsum(),
    "packets": lambda rng: rng.integers(1, 9, N).cumsum(),
    "cpu.user": lambda rng: rng.integers(20, 60, N).cumsum(),
    "energy_total": lambda rng: rng.exponential(0.01, N).cumsum(),
    "sent": lambda rng: rng.integers(90, 111, N).cumsum() % 60_000,
    "bytes": lambda rng: 3_000_000_000 + rng.integers(1000, 9000, N).cumsum(),
}
CATEGORIES = {
    "status": lambda rng: rng.choice([200, 404, 500], N, p=[0.9, 0.09, 0.01]),
    "response": lambda rng: rng.choice([200, 304, 404], N, p=[0.8, 0.1, 0.1]),
    "errorCode": lambda rng: rng.choice([0, 3, 17], N),
    "paid": lambda rng: rng.random(N) < 0.5,
    "host_id": lambda rng: rng.integers(1, 9, N),
    "region": lambda rng: ["eu-west-1"] * N,
    "action": lambda rng: rng.choice(["user logged in", "user logged out"], N),
    "result": lambda rng: rng.choice(["0", "51", "N7", "R1", "Z3", "Q1"], N),
}
LEFT_OUT = {
    "id": lambda rng: [str(uuid.UUID(bytes=rng.bytes(16))) for _ in TICK],
    "n": lambda rng: TICK + 17,
    "__index_level_0__": lambda rng: rng.permutation(3 * N)[:N],
    "position": lambda rng: TICK * 3 + rng.integers(0, 3, N) + 12 * (TICK % 2) * 3,
    "offset": lambda rng: rng.geometric(0.2, N).cumsum(),
    "userID": lambda rng: rng.integers(0, 10**6, N),
    "userid": lambda rng: rng.zipf(1.1, N) % 10**6,
    "account": lambda rng: rng.integers(10**5, 10**6, N),
    "src_port": lambda rng: rng.integers(32768, 61000, N),
    "snowflake": lambda rng: rng.integers(2**60, 2**61, N),
    "created": lambda rng: START - rng.integers(0, 10**8, N),
    "t": lambda rng: (START + TICK) * 1000,
    "event_time": lambda rng: START + TICK // 900,
    "sent": lambda rng: [f"2026-01-05T10:{i // 60:02}:{i % 60:02}Z" for i in TICK],
    "logged": lambda rng: ["05/Jan/2026:10:00:00 +0000"] * N,
    "dt": lambda rng: np.full(N, 20260105),
    "hour": lambda rng: TICK // 400,
    "hour_of_day": lambda rng: rng.integers(0, 24, N),
    "minute": lambda rng: TICK % 60,
    "dayOfWeek": lambda rng: np.full(N, 2),
    "day_name": lambda rng: ["Monday"] * N,
    "is_weekend": lambda rng: [False] * N,
    "year": lambda rng: np.full(N, 2026),
    "session": lambda rng: [f"s{i // 7}" for i in TICK],
    "comment": lambda rng: [" ".join(rng.choice(PROSE, rng.integers(4, 12))) for _ in TICK],
    "buyer": lambda rng: [" ".join(rng.choice(PROSE, 2)) for _ in TICK],
    "address": lambda rng: [f"{i} {rng.choice(PROSE)} Street" for i in TICK],
}
TEXTS = {
    "note": lambda rng: [f"order {i} was late" for i in TICK],
    "message": lambda rng: rng.choice(["user logged in", "user logged out"], N),
}
KINDS = {"number": NUMBERS, "counter": COUNTERS, "category": CATEGORIES, None: LEFT_OUT}
KINDS["text"] = TEXTS


@pytest.mark.parametrize(("role", "path"), [(role, p) for role in KINDS for p in KINDS[role]])
def test_a_field_is_known_by_its_name_and_values(rng, role, path):
    assert roles(rows_of(**{path: KINDS[role][path](rng)})) == {path: role}


def test_a_number_that_follows_event_time_is_a_timestamp():
    rows = rows_of(ts=START + TICK / 1000, received=np.full(N, START))
    assert roles(rows, input={"time": "ts"}) == {"ts": None, "received": None}


def test_a_counter_may_rise_for_each_entity(rng):
    rows = rows_of(host=TICK % 4, sent=(TICK % 4) * 10**6 + rng.integers(50, 99, N).cumsum())
    assert roles(rows, entity="host") == {"host": None, "sent": "counter"}


def test_settings_override_inference(rng):
    rows = rows_of(id=TICK, a=rng.normal(size=N), **{"m.b": TICK % 3, "m.c": TICK % 5})
    assert roles(rows, fields=["id"]) == {"id": "number"}
    chosen = roles(rows, fields={"m": "category", "m.c": "number"})
    assert chosen == {"m.b": "category", "m.c": "number"}
    assert roles(rows, ignore=["m"]) == {"id": None, "a": "number", "m.b": None, "m.c": None}


def test_keys_that_are_data_are_no_fields(rng):
    users = rng.zipf(1.2, N) + 1000 * rng.integers(1, 9, N)
    rows = [{"clicks": {f"u{user}": 1, "all": rng.normal()}} for user in users]
    assert roles(rows) == {"clicks.*": None, "clicks.all": "number"}


def test_a_list_is_scored_only_as_far_as_it_always_reaches(rng):
    rows = [{"v": rng.normal(size=2 + i % 2).tolist()} for i in TICK]
    assert roles(rows) == {"v.0": "number", "v.1": "number", "v.2": None}
