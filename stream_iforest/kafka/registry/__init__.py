"""Schemas for a decoder. A schema never changes, so each is fetched once."""

import asyncio

from stream_iforest.decode import Decoder
from stream_iforest.errors import UserError
from stream_iforest.records import Messages


async def fetch_schemas(decoder: Decoder, messages: Messages) -> None:
    """Give the decoder the schemas that it lacks for `messages`.

    Raises ServiceError while the registry gives no answer: wait, and call again. Only an id that
    the registry itself says it does not have is left out, so that its messages become rejects.
    """
    if decoder.schemas is None or not (ids := decoder.schemas.missing(messages)):
        return
    from stream_iforest.kafka.registry.client import Registry  # aiohttp is slow to import

    async with Registry(decoder.settings.registry) as registry:
        for schema_id in ids:
            if schema := await registry.schema(schema_id):
                try:
                    await asyncio.to_thread(decoder.schemas.add, schema_id, schema)
                except UserError as error:
                    raise UserError(f"schema {schema_id} in the registry: {error}") from None
