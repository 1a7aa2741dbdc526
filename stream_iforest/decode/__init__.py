"""Messages, tables and Python objects as events."""

from stream_iforest.decode.decoder import Decoder
from stream_iforest.decode.python import as_events, cells_of

__all__ = ["Decoder", "as_events", "cells_of"]
