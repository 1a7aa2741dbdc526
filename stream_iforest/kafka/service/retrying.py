"""What Kafka does wrong is tried again for ever. Anything else ends the service."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from aiokafka import errors

from stream_iforest.errors import UserError
from stream_iforest.kafka.service.monitor import Monitor
from stream_iforest.kafka.wire.connection import FAILURES, describe

log = logging.getLogger(__name__)

LONGEST_PAUSE_SECONDS = 5
RECOVERED_SECONDS = 60  # after working for this long, a failure counts as a first one
_HOPELESS = {
    errors.InvalidSessionTimeoutError: "the brokers do not allow this kafka.session_timeout",
    errors.InconsistentGroupProtocolError: "another application uses this group; set `name`",
}


async def keep_trying(attempt: Callable[[], Awaitable[None]], monitor: Monitor) -> None:
    pause, said = 0.0, ""
    while True:
        began = time.monotonic()
        try:
            return await attempt()
        except Exception as raised:
            error = first_cause(raised)
            if not isinstance(error, FAILURES):
                raise error from None
            if type(error) in _HOPELESS:
                raise UserError(_HOPELESS[type(error)]) from None
        if time.monotonic() - began > RECOVERED_SECONDS:
            pause, said = 0.0, ""
        if said != (said := describe(error)):
            log.error("%s; trying again until it works", said)
        monitor.failed()
        pause = min(2 * pause + 0.25, LONGEST_PAUSE_SECONDS)
        await asyncio.sleep(pause)


def first_cause(error: Exception) -> Exception:
    """Of tasks that failed together, the first whose failure is not Kafka's."""
    if not isinstance(error, ExceptionGroup):
        return error
    return min(map(first_cause, error.exceptions), key=lambda leaf: isinstance(leaf, FAILURES))
