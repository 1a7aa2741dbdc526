"""Settings of what is read."""

from typing import Annotated, Literal

from msgspec import Meta, field

from stream_iforest.settings.base import (
    CertFile,
    KeyFile,
    PasswordFile,
    SecretSection,
    Section,
    doc,
    is_web_address,
)

Scalar = str | int | float | bool | None


class RegistrySettings(SecretSection, frozen=True):
    url: Annotated[str | None, doc("The Schema Registry, for Avro and Protobuf.")] = None
    username: Annotated[str | None, doc("The user, for basic authentication.")] = None
    password: Annotated[str | None, doc("The user's password. Write `${VARIABLE}`.")] = None
    password_file: PasswordFile = None
    token_file: Annotated[
        str | None,
        doc("A file that holds a bearer token, in place of a user. It is read for each lookup."),
    ] = None
    logical_cluster: Annotated[
        str | None, doc("With a token for Confluent Cloud: the registry's id, `lsrc-...`.")
    ] = None
    identity_pool: Annotated[
        str | None, doc("With a token for Confluent Cloud: the identity pool's id, `pool-...`.")
    ] = None
    ca_file: Annotated[
        str | None, doc("PEM certificates that vouch for the registry. By default the system's.")
    ] = None
    cert_file: CertFile = None
    key_file: KeyFile = None

    def __post_init__(self) -> None:
        if self.url is not None and not is_web_address(self.url):
            raise ValueError("url must be like https://HOST:PORT")
        if self.token_file and self.username:
            raise ValueError("set either token_file or username, not both")


class InputSettings(Section, frozen=True):
    topic: Annotated[str | None, doc("The topic to watch. For a file it is `file`.")] = None
    format: Annotated[
        Literal["json", "msgpack", "avro", "protobuf", "otlp", "influx"],
        doc(
            "How messages are encoded. For a file, its extension decides."
            " OTLP in JSON is recognized without this."
        ),
    ] = "json"
    start: Annotated[
        Literal["latest", "earliest"],
        doc("Where a new consumer group starts. Under `latest` it first learns from past events."),
    ] = "latest"
    time: Annotated[
        str | Annotated[list[str], Meta(min_length=1, max_length=7)] | None,
        doc(
            "The field that holds event time: ISO 8601, or epoch seconds, milliseconds,"
            " microseconds or nanoseconds. Or several, such as `[Date, Time]`."
            " Without it, the format's own time or the Kafka record's."
        ),
    ] = None
    payload: Annotated[
        str | None,
        doc(
            "The path at which a message holds its event or events: an object, a list, or JSON as"
            " text. Each event also gets the message's other values."
        ),
    ] = None
    where: Annotated[
        dict[str, Scalar | Annotated[list[Scalar], Meta(min_length=1)]],
        doc(
            "Only events with these values are read, as in `{env: prod, level: [WARN, ERROR]}`."
            " The others are skipped and counted."
        ),
    ] = field(default_factory=dict)
    dates: Annotated[
        Literal["day_first", "month_first", "spreadsheet"] | None,
        doc(
            "How to read a time such as 01/02/2027, or a spreadsheet's count of days."
            " In a file, a day past the 12th usually tells the order."
        ),
    ] = None
    decimal: Annotated[
        Literal["point", "comma"] | None,
        doc("The decimal mark of a CSV file in which nothing tells what 1,234 means."),
    ] = None
    registry: RegistrySettings = RegistrySettings()
    schema_file: Annotated[
        str | None, doc("In place of a registry: an .avsc or .proto file, or a descriptor set.")
    ] = None
    message: Annotated[
        str | None,
        doc("Which Protobuf message of `schema_file` the events are, if it has several."),
    ] = None

    @property
    def time_path(self) -> str | None:
        """`time`, unless that is a list."""
        return self.time if isinstance(self.time, str) else None

    @property
    def time_paths(self) -> list[str]:
        return [self.time] if isinstance(self.time, str) else self.time or []
