"""Messages, tables and Python objects as events."""

from stream_iforest.decode.decoder import Decoder, compile_kernels
from stream_iforest.decode.python import as_events, cells_of

__all__ = ["Decoder", "as_events", "cells_of", "compile_kernels"]
