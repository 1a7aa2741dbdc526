"""Keeps credentials out of records, reports and stored states.

>>> masked({"user": "ann", "headers": {"X-Api-Key": "k1"}, "url": "/pay?token=t1&n=2"})
{'user': 'ann', 'headers': {'X-Api-Key': '***'}, 'url': '/pay?token=***&n=2'}
"""

import hashlib
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

MASK = "***"
SERIES = "$series"  # the path at which a point spells its labels, as in `cpu,host=web-1`
_TEXTLESS_TYPES = {int, float, bool, type(None)}

# Names under which text is a credential, and those under which a number is one too.
_TEXT_NAMES = (
    "secrets?|tokens?|pin|sig|secret_key_base|jwt|bearer|authorization|auth|cookies?|credentials?"
    "|passphrase|pwd|pass|signature|dsn|connection_?string|session_?id"
    "|(api|access|secret|private|signing|encryption|license|client|subscription)_?keys?"
)
_NUMBER_NAMES = "passwords?|passwd|passcode|pin_?code|cvv|cvc|otp"
_SUFFIX = r"(_(hash|value|header|confirm|confirmation|\d+))?$"
_SECRET_NUMBER = re.compile(f"({_NUMBER_NAMES}){_SUFFIX}")
_SECRET_TEXT = re.compile(f"((^|_)({_TEXT_NAMES})|secret|token|{_NUMBER_NAMES}){_SUFFIX}")
# Under these, other names keep their own meaning, as in `auth.result` or `token.type`.
_NO_PARENT = re.compile("(^|_)(auth|pass|pin|sig|tokens?|signature)$")
# Credentials inside a text: `name=value` or a JSON pair, a URL's login, a header line, a label.
_PARAMETER = re.compile(r"""(?<![\w-])([\w-]{3,40})(=["']?|["']: ?["'])([^&;\s"']+)""")
_USER_INFO = re.compile(r"(://[^/:@\s]{0,200}:)[^/@\s]{1,200}@")
_HEADER = re.compile(r"(?<![\w-])([\w-]{3,40}): ((?:Basic|Bearer|Digest) )?[^\s,;]+")
# Before Python 3.11.5, a possessive group must be atomic too, or it may match too much.
_LABEL = re.compile(r",([^,=]{1,200})=((?>[^,]|,(?![^,=]{1,200}=))*+)")
_BEARER = re.compile(r"\b(Bearer) [\w.~+/=-]{8,}")


def is_credential(path: str) -> bool:
    """Whether text at `path` is a secret, going by its name and the names above it.

    >>> [is_credential(path) for path in ("db.password", "cookies.sid", "auth.result", "author")]
    [True, True, False, False]
    """
    return _classify(path[-200:]) is not None


def masked(event: Any, shown: Collection[str] = (), path: str = "") -> Any:
    """A decoded event, or its value at `path`, with MASK for each credential.

    Paths in `shown` stay as they are. So do numbers, but for passwords and the like.
    """
    if isinstance(event, dict):
        prefix = f"{path}." if path else ""
        if {*map(type, event.values())} <= _TEXTLESS_TYPES and not _any_secret_number((*event,)):
            return event
        copy = {key: masked(value, shown, f"{prefix}{key}") for key, value in event.items()}
        # Headers and attributes often come as a list of {"name": ..., "value": ...}.
        name = event.get("name", event.get("key")) if "value" in event else None
        if isinstance(name, str) and is_credential(name) and f"{prefix}value" not in shown:
            copy["value"] = masked(event["value"], (), "secret")
        return copy
    if isinstance(event, list):
        if len(event) == 2 and isinstance(event[0], str) and is_credential(event[0]):
            event = [event[0], masked(event[1], (), "secret")]  # a header as a pair
        return [masked(item, shown, f"{path}.{index}") for index, item in enumerate(event)]
    if event is None or isinstance(event, bool) or path in shown:
        return event
    kind = _classify(path[-200:])
    if not isinstance(event, str):
        return MASK if kind is _SECRET_NUMBER else event
    if path == SERIES:
        return _LABEL.sub(lambda label: f",{label[1]}={_label_value(label, shown)}", event)
    return MASK if kind and event else _without_inline_credentials(event)


def fingerprint(value: Any) -> str:
    """A short hash that tells values apart and does not show them."""
    return "#" + hashlib.sha256(str(value).encode(errors="replace")).hexdigest()[:8]


@lru_cache(maxsize=16)
def _any_secret_number(names: tuple[str, ...]) -> bool:
    return any(_classify(str(name)[-200:]) is _SECRET_NUMBER for name in names)


@lru_cache(maxsize=8192)
def _classify(path: str) -> re.Pattern[str] | None:
    """The pattern that marks `path` as a credential, if any."""
    snake = re.sub(r"(?<=[a-z])(?=[A-Z0-9])|[\s-]", "_", path).lower()
    *parents, name = [part for part in snake.split(".") if not part.isdigit()] or [""]
    if _SECRET_NUMBER.search(name):
        return _SECRET_NUMBER
    inherited = any(_SECRET_TEXT.search(part) and not _NO_PARENT.search(part) for part in parents)
    return (
        _SECRET_TEXT if inherited or _SECRET_TEXT.search("_".join([*parents[-1:], name])) else None
    )


def _without_inline_credentials(text: str) -> str:
    """Masks those in URLs, query strings, headers and JSON that is held as text."""
    if "=" in text or ":" in text:
        text = _PARAMETER.sub(
            lambda found: f"{found[1]}{found[2]}{MASK}" if is_credential(found[1]) else found[0],
            _USER_INFO.sub(rf"\1{MASK}@", text),
        )
    if ": " in text:
        text = _HEADER.sub(_without_header_value, text)
    return _BEARER.sub(rf"\1 {MASK}", text) if "Bearer " in text else text


def _label_value(label: re.Match[str], shown: Collection[str]) -> str:
    if label[1] in shown:
        return label[2]
    return MASK if is_credential(label[1]) else _without_inline_credentials(label[2])


def _without_header_value(found: re.Match[str]) -> str:
    """In a log line, `auth: failed` and `token: expired` are no credentials."""
    is_secret = is_credential(found[1]) and not _NO_PARENT.fullmatch(found[1].lower())
    return f"{found[1]}: {found[2] or ''}{MASK}" if is_secret else found[0]
