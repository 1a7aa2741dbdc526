"""Settings of what is scored. They stand at the top level of the config."""

from typing import Annotated, Literal

from stream_iforest.settings.base import Section, doc


class FeatureSettings(Section, frozen=True):
    fields: Annotated[
        list[str] | dict[str, Literal["number", "category", "counter"]] | None,
        doc("The paths to score, or a map from path to kind. By default they are inferred."),
    ] = None
    ignore: Annotated[list[str], doc("Paths that inference leaves out.")] = []  # noqa: RUF012
