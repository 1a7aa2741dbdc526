"""Imported once by the process that instances are forked from, so that each starts quickly."""

import stream_iforest.kafka.service
import stream_iforest.observe.endpoints  # noqa: F401
from stream_iforest.kafka.wire import batches
from stream_iforest.precompile import load_kernels
from stream_iforest.settings import Settings

load_kernels(Settings(), batches.compile_kernels)
