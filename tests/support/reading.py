"""All that a file gives."""

from types import SimpleNamespace

from stream_iforest.offline.files import EventSource
from tests.support.decoding import everything, input_settings


def read(path, content=None, **keywords):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    batches = [decode(()) for decode in EventSource(str(path), input_settings(**keywords))]
    return SimpleNamespace(
        rows=[row for events in batches for row in everything(events)],
        offsets=[offset for events in batches for offset in events.offsets.tolist()],
        times=[time for events in batches for time in events.times.tolist()],
        refused=[refusal.offset for events in batches for refusal in events.refusals],
    )
