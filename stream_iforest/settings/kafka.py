"""Settings of the connection to Kafka. No secret among them is ever logged or saved."""

import re
from typing import Annotated, Literal

from stream_iforest.settings.base import (
    CertFile,
    KeyFile,
    PasswordFile,
    SecretSection,
    Section,
    Span,
    doc,
)


class TlsSettings(SecretSection, frozen=True):
    ca_file: Annotated[
        str | None, doc("PEM certificates that vouch for the brokers. By default the system's.")
    ] = None
    cert_file: CertFile = None
    key_file: KeyFile = None
    key_password: Annotated[str | None, doc("The key's password. Write `${VARIABLE}`.")] = None

    def __post_init__(self) -> None:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")


class SaslSettings(SecretSection, frozen=True):
    mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None,
        doc("How to log in to the brokers."),
    ] = None
    username: Annotated[str | None, doc("The user, or the OAuth client's id.")] = None
    password: Annotated[
        str | None, doc("The password, or the OAuth client's secret. Write `${VARIABLE}`.")
    ] = None
    password_file: PasswordFile = None
    token_file: Annotated[
        str | None, doc("A file that holds the OAuth token. It is read for each connection.")
    ] = None
    token_url: Annotated[
        str | None, doc("An OAuth endpoint that gives tokens for `username` and `password`.")
    ] = None
    scope: Annotated[str | None, doc("The scope to ask `token_url` for.")] = None
    extensions: Annotated[
        dict[str, str] | None,
        doc(
            "SASL extensions to send with the OAuth token. Confluent Cloud needs `logicalCluster`"
            " and `identityPoolId`."
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.extensions and self.mechanism != "OAUTHBEARER":
            raise ValueError("extensions need the mechanism OAUTHBEARER")
        for key, value in (self.extensions or {}).items():  # RFC 7628, section 3.1
            if key == "auth" or not re.fullmatch("[A-Za-z]+\x01[ -~]+", f"{key}\x01{value}"):
                raise ValueError(
                    "extensions take names of letters, other than `auth`, and ASCII values"
                )
        has_login = self.username and (self.password or self.password_file)
        if self.mechanism is None:
            if self.username or self.password or self.password_file or self.has_token:
                raise ValueError("mechanism must be set")
        elif self.mechanism == "OAUTHBEARER":
            if not (self.token_file or (self.token_url and has_login)):
                raise ValueError("OAUTHBEARER needs token_file, or token_url and a login")
        elif not has_login:
            raise ValueError(f"{self.mechanism} needs username, and password or password_file")

    @property
    def has_token(self) -> bool:
        return bool(self.token_file or self.token_url)


class KafkaSettings(Section, frozen=True):
    bootstrap_servers: Annotated[
        str | list[str] | None, doc("The brokers to ask first, as `HOST:PORT`.")
    ] = None
    delivery: Annotated[
        Literal["at_least_once", "exactly_once"],
        doc("Under `at_least_once` a crash may repeat records. `exactly_once` uses transactions."),
    ] = "at_least_once"
    state_topic: Annotated[
        str | None, doc("The compacted topic that holds snapshots. By default `<name>.state`.")
    ] = None
    summaries_topic: Annotated[
        str | None,
        doc(
            "The topic on which partitions send their incidents and rollup counts, and `mute` and"
            " `accept` their commands. By default `<name>.summaries`."
        ),
    ] = None
    session_timeout: Annotated[
        Span, doc("How long a silent instance keeps its partitions before others take them.")
    ] = "10s"
    rollout_grace: Annotated[
        Span,
        doc(
            "How long instances with different settings may share the group, with none joining"
            " or leaving, before `/readyz` fails."
        ),
    ] = "1m"
    security_protocol: Annotated[
        Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None,
        doc("By default `SASL_SSL` when `sasl` is set, `SSL` when `tls` is, else `PLAINTEXT`."),
    ] = None
    tls: TlsSettings = TlsSettings()
    sasl: SaslSettings = SaslSettings()

    def __post_init__(self) -> None:
        if self.protocol.startswith("SASL") != bool(self.sasl.mechanism):
            raise ValueError("sasl.mechanism and a SASL security_protocol need each other")
        if self.tls != TlsSettings() and not self.protocol.endswith("SSL"):
            raise ValueError(f"tls is set, but security_protocol {self.protocol} would not use it")

    @property
    def protocol(self) -> str:
        if self.security_protocol:
            return self.security_protocol
        if self.sasl.mechanism:
            return "SASL_SSL"
        return "PLAINTEXT" if self.tls == TlsSettings() else "SSL"

    @property
    def servers(self) -> str:
        servers = self.bootstrap_servers or ""
        return servers if isinstance(servers, str) else ",".join(servers)


class MetricsSettings(Section, frozen=True):
    listen: Annotated[
        str | None, doc("Where `/metrics`, `/healthz` and `/readyz` are served. `null`: nowhere.")
    ] = "127.0.0.1:9464"
    stalled_after: Annotated[
        Span, doc("How long the service's event loop may be stuck before `/healthz` fails.")
    ] = "2m"
