"""Seeded damage to bytes. Set FUZZ_ROUNDS for a longer run."""

import json
import os

import numpy as np

from stream_iforest.decode.limits import CAUSES
from tests.support.decoding import assert_same_cells, everything, messages, places

FUZZ_ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "20000"))


def mutated(rng, samples, count):
    """Samples with a few bytes changed, dropped, doubled or cut off."""
    likely = b'{}[]",:\\.-+eEu0189 \n\x00\x1f\x80\xc0\xed\xf4\xff'
    for _ in range(count):
        data = bytearray(samples[rng.integers(len(samples))])
        for _ in range(rng.integers(1, 4)):
            at, way = rng.integers(len(data) + 1), rng.integers(8)
            byte = bytes([likely[rng.integers(len(likely))] if way % 2 else rng.integers(256)])
            data[at : len(data) if way == 7 else at + (way < 4)] = b"" if way in (0, 7) else byte
        yield bytes(data)


def assert_damage_is_contained(decoder, good, damaged, paths=("a",)):
    """Between good messages, damaged ones change nothing, and none goes missing."""
    events = decoder.decode(messages([each for bad in damaged for each in (bad, good)]), paths)
    kept = np.flatnonzero(events.offsets % 2)
    assert events.offsets[kept].tolist() == list(range(1, 2 * len(damaged), 2))
    originals = everything(events)
    assert [originals[row] for row in kept] == everything(decoder.decode(messages([good]))) * len(
        kept
    )
    json.dumps(originals, allow_nan=False)
    assert places(events) == sorted(set(places(events)))
    answered = {*events.offsets.tolist(), *(refusal.offset for refusal in events.refusals)}
    assert 2 * len(damaged) - len(answered) <= events.skipped
    assert set() < {refusal.cause for refusal in events.refusals} <= set(CAUSES)
    assert_same_cells(events.cells(paths), [part[:, :-1] for part in events.cells((*paths, "z"))])
