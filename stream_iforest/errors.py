"""Errors that are shown to the user as one line, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """Bad usage, settings or input: exit status 2. Says what is wrong, where, and what to do."""


class ServiceError(RuntimeError):
    """A failure of something outside, such as an unreachable broker: exit status 1."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A clause that names the nearest of `known`, or nothing when none is near.

    >>> did_you_mean("paymnts", ["orders", "payments"])
    '; did you mean "payments"?'
    """
    spellings = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), spellings, n=1)
    return f'; did you mean "{spellings[nearest[0]]}"?' if nearest else ""
