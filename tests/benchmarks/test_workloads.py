"""A workload that did not turn its feature on would time the wrong thing."""

import numpy as np
import pytest

from benchmarks.formats import CODECS
from benchmarks.workloads import PLAIN, WARM, WORKLOADS, as_array, as_dicts, nested
from stream_iforest import Detector
from stream_iforest.decode import Decoder
from tests.support.decoding import input_settings, messages


def test_the_seed_decides_the_events():
    short, longer, other = PLAIN.table(30, 50, 1), PLAIN.table(30, 80, 1), PLAIN.table(30, 50, 2)
    assert short == longer[:50]
    assert np.mean(as_array(short) == as_array(other)) < 0.1
    assert len(set(PLAIN.table(300, 1, 0).column_names)) == 300


@pytest.mark.parametrize("name", WORKLOADS)
def test_every_field_is_scored_and_only_a_flood_is_flagged(name):
    workload = WORKLOADS[name]
    detector = Detector(**workload.settings)
    result = detector.process(nested(workload.table(10, WARM + 1000, 0)))
    assert (detector.status.fields, bool(detector.status.complaints)) == (10, False)
    assert result.flagged[:WARM].mean() < 0.01
    assert result.flagged[WARM:].mean() == pytest.approx(1 if workload.flood else 0, abs=0.01)
    assert bool(detector.status.entities) == bool(workload.accounts)


@pytest.mark.parametrize("name", CODECS)
def test_we_and_the_peer_read_the_same_values(name, tmp_path):
    table = PLAIN.table(10, 20, 0)
    events, paths = as_dicts(table), tuple(table.column_names)
    codec = CODECS[name](events[0], tmp_path)
    encoded = list(map(codec.encode, events))
    ours = Decoder(input_settings(**codec.settings)).decode(messages(encoded), paths)
    np.testing.assert_array_equal(ours.cells(paths).values, as_array(table))
    theirs = codec.decode(encoded[-1])
    theirs = theirs if name == "Avro" else {path: getattr(theirs, path) for path in paths}
    assert theirs == events[-1]
