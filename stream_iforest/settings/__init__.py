"""Typed settings. `loading` reads them from YAML, `--set` and keywords."""

from typing import Annotated, Any

from msgspec import Meta, structs

from stream_iforest.settings.base import doc
from stream_iforest.settings.detection import AlertSettings, ForestSettings, ReservoirSettings
from stream_iforest.settings.features import FeatureSettings
from stream_iforest.settings.input import InputSettings
from stream_iforest.settings.kafka import KafkaSettings, MetricsSettings
from stream_iforest.settings.notify import NotifySettings


class Settings(FeatureSettings, frozen=True):
    name: Annotated[
        str | None,
        doc(
            "Consumer group, metric label and part of each alert id."
            " By default `stream-iforest.<input.topic>`."
        ),
    ] = None
    seed: Annotated[
        int, doc("The same input, settings and seed give the same output.", ge=0, lt=2**32)
    ] = 0
    # `loading` turns this into one `Settings` for each detector, in which it is None.
    detectors: Annotated[
        Annotated[list[dict[str, Any]], Meta(max_length=100)] | None,
        doc(
            "Several detectors in one process: a list of settings, each with a `name`, that"
            " override the top level's."
        ),
    ] = None
    kafka: KafkaSettings = KafkaSettings()
    input: InputSettings = InputSettings()
    forest: ForestSettings = ForestSettings()
    reservoir: ReservoirSettings = ReservoirSettings()
    alerts: AlertSettings = AlertSettings()
    notify: NotifySettings = NotifySettings()
    metrics: MetricsSettings = MetricsSettings()

    def saved(self) -> "Settings":
        """For a snapshot: without the connections and receivers, which hold the secrets."""
        read = structs.replace(self.input, registry=InputSettings().registry, start="latest")
        return structs.replace(
            self,
            kafka=KafkaSettings(),
            notify=NotifySettings(),
            metrics=MetricsSettings(),
            input=read,
        )

    @property
    def topic(self) -> str:
        return self.input.topic or "file"

    @property
    def detector_name(self) -> str:
        return self.name or f"stream-iforest.{self.topic}"

    @property
    def notifier_group(self) -> str:
        return f"{self.detector_name}.notifier"

    @property
    def alert_topic(self) -> str:
        return self.alerts.topic or f"{self.topic}.alerts"

    @property
    def incident_topic(self) -> str:
        return self.alerts.incident_topic or f"{self.topic}.incidents"

    @property
    def problem_topic(self) -> str:
        return self.alerts.problem_topic or f"{self.topic}.problems"

    @property
    def reject_topic(self) -> str:
        return self.alerts.reject_topic or f"{self.topic}.rejects"
