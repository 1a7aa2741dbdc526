"""What a message may hold, and the refusals of those that cannot be read."""

MESSAGE_BYTES = 16 * 2**20
EVENTS_IN_MESSAGE = 100_000
DEPTH = 32
VALUES_IN_EVENT = 10_000

CAUSES = (
    "malformed",
    "empty",
    "not_an_event",
    "too_large",
    "too_deep",
    "too_wide",
    "unknown_schema",
)


class Unreadable(Exception):
    """Why a message is refused: a fixed word, and a sentence that quotes none of the message."""

    def __init__(self, cause: str, reason: str) -> None:
        self.cause, self.reason = cause, reason


TOO_LARGE = "too_large", f"the message is larger than {MESSAGE_BYTES >> 20} MiB"
TOO_MANY = "too_large", f"the message holds more than {EVENTS_IN_MESSAGE:,} events"
TOO_DEEP = "too_deep", f"the event is nested more than {DEPTH} levels deep"
TOO_WIDE = "too_wide", f"the event holds more than {VALUES_IN_EVENT:,} values"
NOT_AN_EVENT = "not_an_event", "an event must be an object or a number"
NOT_UTF8 = "malformed", "not UTF-8 text; save or send it as UTF-8"
EMPTY = "empty", "the message is empty"
