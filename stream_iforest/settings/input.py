"""Settings of what is read."""

from typing import Annotated, Literal

from stream_iforest.settings.base import Section, doc


class InputSettings(Section, frozen=True):
    topic: Annotated[str | None, doc("The topic to watch. For a file it is `file`.")] = None
    format: Annotated[
        Literal["json", "msgpack", "avro", "protobuf"],
        doc("How messages are encoded. For a file, its extension decides."),
    ] = "json"
    start: Annotated[
        Literal["latest", "earliest"],
        doc("Where a new group starts alerting. Under `latest` it first learns from history."),
    ] = "latest"
    time: Annotated[
        str | None,
        doc(
            "The field that holds event time: ISO 8601, or epoch seconds, milliseconds,"
            " microseconds or nanoseconds. Without it, the Kafka record's time."
        ),
    ] = None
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
