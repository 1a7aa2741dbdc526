"""The two ways to read the messages of one schema."""

from typing import NamedTuple

from stream_iforest.decode.library_formats import Reader
from stream_iforest.decode.schemas.transcode.steps import Steps


class Codec(NamedTuple):
    read: Reader  # any message, through the format's library
    programs: list[Steps]  # the usual messages, through the kernel
