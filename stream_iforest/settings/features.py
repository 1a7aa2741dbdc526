"""Settings of what is scored. They stand at the top level of the config."""

from typing import Annotated, Literal
from zoneinfo import ZoneInfo, available_timezones

from msgspec import Meta, field

from stream_iforest.errors import did_you_mean
from stream_iforest.settings.base import Section, Span, doc
from stream_iforest.settings.paging import MuteSettings, RollupSettings, RuleSettings

Role = Literal["number", "category", "counter", "metric", "text"]


class WindowSettings(Section, frozen=True, omit_defaults=True):
    over: Span
    count: bool = False
    sum: str | None = None
    distinct: str | None = None

    def __post_init__(self) -> None:
        if self.count + (self.sum is not None) + (self.distinct is not None) != 1:
            raise ValueError("a window takes one of `count: true`, `sum: PATH`, `distinct: PATH`")


class FeatureSettings(Section, frozen=True):
    fields: Annotated[
        list[str] | dict[str, Role] | None,
        doc("The paths to score, or a map from path to role. By default they are inferred."),
    ] = None
    ignore: Annotated[
        list[str], doc("Paths that are not scored. It has no effect if `fields` is set.")
    ] = field(default_factory=list)
    entity: Annotated[
        str | list[str] | None,
        doc(
            "The field, or fields, whose values each get their own baseline."
            " `$key` is the Kafka key."
        ),
    ] = None
    max_entities: Annotated[
        int,
        doc(
            "How many baselines the whole topic keeps. Memory grows only as they arrive.",
            ge=1,
            le=10**9,
        ),
    ] = 1_000_000
    windows: Annotated[
        list[WindowSettings],
        doc(
            "Sliding windows to score, per entity when there is one, such as"
            " `[{count: true, over: 1m}, {sum: amount, over: 1h}, {distinct: ip, over: 10m}]`."
        ),
    ] = field(default_factory=list)
    series: Annotated[
        Literal["auto"] | bool,
        doc(
            "Whether events are periodic readings, to be judged by their past and daily pattern."
            " `auto` is `true` where events, or each entity's, come at a steady pace of 10 s or"
            " more. It is decided once, at 256 events."
        ),
    ] = "auto"
    time_zone: Annotated[
        str, doc("The time zone of daily patterns and `mutes`, such as `Europe/Berlin`.")
    ] = "UTC"
    rollups: Annotated[
        Annotated[list[RollupSettings], Meta(max_length=16)] | None,
        doc(
            "Groupings to watch over time, beside the whole topic and each `entity`, such as"
            " `[{by: service}, {by: [service, route], every: 5m}]`. `null` turns all off."
        ),
    ] = field(default_factory=list)
    rules: Annotated[
        list[RuleSettings],
        doc(
            "Which changes of a field matter, such as"
            " `[{field: ms, direction: high}, {field: disk, min_change: 10%}]`."
        ),
    ] = field(default_factory=list)
    mutes: Annotated[
        list[MuteSettings],
        doc(
            "When problems are recorded and not sent, such as"
            ' `[{cron: "0 2 * * *", for: 30m}, {from: TIME, to: TIME}]`.'
            " Each may have a `field` and an `about`."
        ),
    ] = field(default_factory=list)

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.time_zone)
        except (KeyError, ValueError, OSError):
            hint = did_you_mean(self.time_zone, available_timezones())
            raise ValueError(f'time_zone "{self.time_zone}" is not a known zone{hint}') from None

    @property
    def entity_paths(self) -> list[str]:
        return [self.entity] if isinstance(self.entity, str) else self.entity or []

    @property
    def window_paths(self) -> list[str]:
        return [path for each in self.windows for path in (each.sum, each.distinct) if path]

    @property
    def rollup_paths(self) -> list[str]:
        """The fields that the configured rollups group by, each once."""
        return list(dict.fromkeys(path for each in self.rollups or () for path in each.paths))
