"""Settings of the model and its alerts."""

from typing import Annotated, Literal

from msgspec import Meta

from stream_iforest.settings.base import Count, Period, Section, doc


class ForestSettings(Section, frozen=True):
    kind: Annotated[
        Literal["robust", "classic", "sciforest"], doc("Which forest scores the events.")
    ] = "robust"
    trees: Annotated[
        Annotated[int, Meta(ge=1, le=10_000)] | None,
        doc("How many trees. By default 16 for `robust`, and 100 for the others."),
    ] = None
    sample_size: Annotated[
        Annotated[int, Meta(ge=2, le=65_536)] | None,
        doc("Rows for each tree. By default 512 for `robust`, and 256 for the others."),
    ] = None
    height_limit: Annotated[
        Count | None,
        doc("The depth of a tree. By default 7 for `robust`, and else ceil(log2 `sample_size`)."),
    ] = None
    rebuild_every: Annotated[
        Period | None,
        doc(
            "Events, or a span of event time, between rebuilds. By default, whenever the"
            " reservoir has changed enough to matter."
        ),
    ] = None


class ReservoirSettings(Section, frozen=True):
    size: Annotated[
        int, doc("How many healthy events are kept, to build the model from.", ge=256, le=1_000_000)
    ] = 4096
    half_life: Annotated[
        Period | None,
        doc(
            "Events, or a span of event time, in which a row's chance to be kept halves."
            " By default 10,000 events or 1h, whichever is longer."
        ),
    ] = None


class AlertSettings(Section, frozen=True):
    false_alarms_per_day: Annotated[
        Annotated[float, Meta(gt=0)] | None,
        doc(
            "Incidents, and problems, that a healthy topic may open in a day."
            " Needs event time. `null` turns it off."
        ),
    ] = 24.0
    false_alarm_share: Annotated[
        Annotated[float, Meta(gt=0, lt=1)] | None,
        doc(
            "Share of healthy events that may be flagged. `null` turns it off. The stricter"
            " budget sets the threshold. Every event above that is published."
        ),
    ] = 0.001
    new_normal_after: Annotated[
        Period,
        doc(
            "How long a change must last to be learned as normal: a span, or a count of events."
            " It must also have 12 events."
            " Without event time, a span counts as 10,000 events."
        ),
    ] = "1h"
    topic: Annotated[str | None, doc("For alerts. By default `<input.topic>.alerts`.")] = None
    incident_topic: Annotated[
        str | None, doc("For incidents. By default `<input.topic>.incidents`.")
    ] = None
    problem_topic: Annotated[
        str | None, doc("For problems. By default `<input.topic>.problems`.")
    ] = None
    reject_topic: Annotated[
        str | None, doc("For messages that cannot be read. By default `<input.topic>.rejects`.")
    ] = None
    include: Annotated[
        list[str] | None,
        doc(
            "The paths whose values may leave the detector; by default all but credentials, which"
            " are masked unless their own path is listed. Other values are"
            " left out of `event`, `reasons`, `summary` and `entity`, and rejects have no `raw`."
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.false_alarms_per_day is None and self.false_alarm_share is None:
            raise ValueError("false_alarms_per_day and false_alarm_share cannot both be null")
