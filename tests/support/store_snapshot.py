"""Writes the test fixture of the current snapshot format. A released version's never changes."""

import json
from pathlib import Path

import numpy as np

from stream_iforest import Detector
from stream_iforest.snapshot import VERSION
from tests.support.streams import shop

SAVED_AT = 2100  # inside an incident, and between two reviews


def main():
    events = shop(np.random.default_rng(1), 4000)
    detector = Detector(
        input={"time": "at"},
        entity="store",
        series=True,
        windows=[{"sum": "price", "over": "5m"}, {"distinct": "channel", "over": "1m"}],
        forest={"trees": 10},
        reservoir={"size": 256},
    )
    detector.process(events[:SAVED_AT])
    stem = Path(__file__).parents[1] / "fixtures" / f"snapshot-v{VERSION}"
    detector.save(stem.with_suffix(".msgpack"))
    following = events[SAVED_AT : SAVED_AT + 12]
    result = detector.process(following)
    incidents = [alert["incident"] for alert in result.alerts]
    expected = {
        "events": following,
        "rarity": result.rarity.round(4).tolist(),
        "incidents": incidents,
    }
    stem.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
