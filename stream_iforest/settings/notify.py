"""Settings of who is told of problems. A receiver's URL is a secret, and is never shown."""

from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from stream_iforest.settings.base import SecretSection, doc, is_web_address

# The notifier's commit holds an offset for each receiver, in at most 4 kB.
Urls = str | Annotated[list[str], Meta(max_length=10)] | None


class Destination(NamedTuple):
    name: str  # the setting that holds the URL, by which logs and metrics name the receiver
    kind: str
    severity: Literal["page", "ticket"] | None  # the only one that it gets
    url: str

    def __repr__(self) -> str:
        return f"Destination({self.name})"


class ReceiverSettings(SecretSection, frozen=True):
    alertmanager: Annotated[
        Urls, doc("An Alertmanager's URL, or a list with that of each member of a cluster.")
    ] = None
    webhook: Annotated[Urls, doc("URLs that get each problem record as a JSON POST.")] = None
    apprise: Annotated[
        Urls, doc("Apprise URLs: Slack, PagerDuty, Teams, mail. Needs the extra `apprise`.")
    ] = None

    def __post_init__(self) -> None:
        for name, kind, url in self.urls():
            # Only `run` and `check` refuse an empty one, so other commands need no such secret.
            if url and kind != "apprise" and not is_web_address(url):
                raise ValueError(f"{name} must be a URL that starts with https:// or http://")

    def urls(self) -> Iterator[tuple[str, str, str]]:
        """The name, kind and URL of each receiver. A list's second is named as in `webhook[1]`."""
        for kind in ReceiverSettings.__struct_fields__:
            given = getattr(self, kind)
            for place, url in enumerate([given] if isinstance(given, str) else given or []):
                yield f"{kind}[{place}]" if place else kind, kind, url.strip()


class NotifySettings(ReceiverSettings, frozen=True):
    dashboard_url: Annotated[
        str | None, doc("Where people reach the dashboard. Notifications link to it.")
    ] = None
    page: ReceiverSettings = ReceiverSettings()
    ticket: ReceiverSettings = ReceiverSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        link = self.dashboard_url
        if link is not None and (not is_web_address(link) or "@" in link):
            raise ValueError("dashboard_url must be like https://HOST/, with no login in it")

    @property
    def destinations(self) -> list[Destination]:
        found = [Destination(f"notify.{name}", kind, None, url) for name, kind, url in self.urls()]
        for severity in ("page", "ticket"):
            for name, kind, url in getattr(self, severity).urls():
                found.append(Destination(f"notify.{severity}.{name}", kind, severity, url))
        return found
