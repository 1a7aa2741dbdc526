"""Settings of the connection to Kafka."""

from typing import Annotated, Literal

from stream_iforest.settings.base import Section, doc


class KafkaSettings(Section, frozen=True):
    bootstrap_servers: Annotated[
        str | list[str] | None, doc("The brokers to ask first, as `HOST:PORT`.")
    ] = None
    delivery: Annotated[
        Literal["at_least_once", "exactly_once"],
        doc("Whether a crash may repeat records, or they share a transaction with the offsets."),
    ] = "at_least_once"


class MetricsSettings(Section, frozen=True):
    listen: Annotated[str, doc("Where `/metrics`, `/healthz` and `/readyz` are served.")] = (
        "127.0.0.1:9464"
    )
