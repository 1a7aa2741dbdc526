"""What the sections of the settings share."""

import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from msgspec import Meta, Struct

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SPAN = r"^(?=.*[1-9])(\d+(?:\.\d+)?) ?(ms|s|m|h|d|w)$"

Count = Annotated[int, Meta(ge=1)]
Span = Annotated[str, Meta(pattern=_SPAN, max_length=20)]
Period = Count | Span


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A group of settings. The `doc` of each is its entry in the settings reference."""


class SecretSection(Section, frozen=True):
    """A group of settings that may hold a secret, and so shows no value in a log or traceback."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"


def doc(description: str, **limits: Any) -> Meta:
    return Meta(description=description, **limits)


CertFile = Annotated[str | None, doc("This client's PEM certificate, for mutual TLS.")]
KeyFile = Annotated[str | None, doc("Its PEM key, unless `cert_file` holds that too.")]
PasswordFile = Annotated[str | None, doc("A file that holds `password`.")]


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:  # whose text may quote a password
        return False


def seconds(span: str) -> float:
    """The length of a span of event time.

    >>> seconds("90m")
    5400.0
    """
    amount, unit = re.findall(_SPAN, span)[0]
    return float(amount) * _SECONDS[unit]
