"""Which field gave an event its evidence: the reasons that its row cannot show."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stream_iforest.features.columns import Clue, Column, Encoded
from stream_iforest.features.encoder import Features
from stream_iforest.features.evidence.tally import FIRST, RARE
from stream_iforest.records import Flags, Floats32, Ints


def clues(features: Features, encoded: Encoded, events: Ints) -> Iterator[Clue]:
    """`Clue.events` counts within `events`."""
    absent, evidence = encoded.observed.absent[events], encoded.evidence[events]

    def clue(path: str, which: Flags, own: Floats32, *rest: Any) -> Clue:
        """What is rare may have come in a crowd, and then the event's evidence is its own."""
        surprise = np.where((own >= RARE) & (evidence < FIRST), evidence, own)
        return Clue(Column(path), np.flatnonzero(which), surprise[which], *rest)

    for i in np.flatnonzero(absent.any(axis=0)):
        yield clue(features.fields[i], absent[:, i], features.presence.surprise[i], "missing", [])
    for category, keys in zip(features.categories, encoded.observed.keys[1:], strict=True):
        surprise = np.zeros(len(events), np.float32)
        places = category.weigh(keys[events], surprise, frozen=True)
        if surprise.max() > 1:
            new = category.is_new(places)
            yield clue(category.path, new, surprise, "new", category.expected)
            yield clue(category.path, ~new, surprise, "rare", category.expected)
    for surge in encoded.surges:
        among = np.flatnonzero(np.isin(events, surge.events))
        yield surge._replace(events=among, surprise=surge.surprise[: len(among)])
    if features.series:
        yield from features.series.clues(features.measures.columns, encoded, events)
