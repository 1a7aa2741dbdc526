"""The Schema Registry client."""

from stream_iforest.decode import Decoder
from stream_iforest.records import Messages


async def fetch_schemas(decoder: Decoder, messages: Messages) -> None:
    """Give the decoder the schemas that it lacks for `messages`."""
