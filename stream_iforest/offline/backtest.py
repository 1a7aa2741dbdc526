"""Send a file through the detector, and write what `run` would have published."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import msgspec

from stream_iforest.detector import Detector
from stream_iforest.errors import UserError
from stream_iforest.offline.files import EventSource
from stream_iforest.offline.labels import Labels, Quality
from stream_iforest.offline.scores_csv import HEADER, score_lines
from stream_iforest.offline.tally import Tally

OUTPUTS = ("scores.csv", "alerts.jsonl", "incidents.jsonl", "rejects.jsonl")


def backtest(
    source: EventSource,
    detector: Detector,
    out: Path,
    label: str | None,
    on_batch: Callable[[Tally], None],
) -> tuple[Tally, Quality | None]:
    tally, labels = Tally(), Labels(label) if label else None
    encoder = msgspec.json.Encoder()
    if any(source.holds(out / name) for name in OUTPUTS):
        raise UserError(f"the outputs in {out} would be among the input; choose another --out")
    batches = iter(source)  # a file that cannot be read leaves earlier outputs as they are
    with ExitStack() as stack:
        try:
            out.mkdir(parents=True, exist_ok=True)
            scores, *records = (stack.enter_context((out / name).open("wb")) for name in OUTPUTS)
        except OSError as error:
            raise UserError(f"cannot write into {out}: {error.strerror}") from None
        scores.write(HEADER)
        for decode in batches:
            events = decode(detector.paths)
            result = detector.process(events)
            scores.write(score_lines(result))
            for file, written in zip(
                records, (result.alerts, result.incidents, result.rejects), strict=True
            ):
                file.write(encoder.encode_lines(written))
            tally.add(events, result)
            if labels:
                labels.add(events, result)
            on_batch(tally)
    return tally, labels.quality(tally.events_per_day) if labels else None
