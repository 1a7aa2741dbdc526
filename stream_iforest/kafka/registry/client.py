"""The Schema Registry's HTTP interface."""

from typing import Any, Self
from urllib.parse import quote

import aiohttp
import msgspec
from yarl import URL

from stream_iforest.decode.schemas import Schema
from stream_iforest.errors import ServiceError
from stream_iforest.kafka.credentials import basic_login, password, tls_context
from stream_iforest.settings.input import RegistrySettings

TIMEOUT_SECONDS = 10

_SCHEMA_NOT_FOUND = 40403


class _Reference(msgspec.Struct):
    name: str
    subject: str
    version: int


class _Answer(msgspec.Struct, rename={"kind": "schemaType"}):
    schema: str | None = None
    kind: str = "AVRO"
    references: list[_Reference] | None = None
    error_code: int | None = None


class Registry:
    def __init__(self, settings: RegistrySettings) -> None:
        url = URL(settings.url or "")
        self._url = str(url.with_user(None)).rstrip("/")  # a login stays out of error messages
        self._tls = tls_context("input.registry", settings)
        user = settings.username or url.user
        secret = password("input.registry", settings) or url.password or ""
        self._session = aiohttp.ClientSession(
            headers=basic_login(user, secret) if user else None,
            timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: Any) -> None:
        await self._session.close()

    async def schema(self, schema_id: int) -> Schema | None:
        if schema_id >= 2**31:  # no registry has these, and Confluent's fails to parse them
            return None
        answer = await self._get(f"schemas/ids/{schema_id}", allowed=_SCHEMA_NOT_FOUND)
        if answer.schema is None:
            return None
        references: dict[str, str] = {}
        await self._follow(answer, references, set())
        return Schema(answer.kind, answer.schema, references)

    async def _follow(self, answer: _Answer, found: dict[str, str], seen: set[str]) -> None:
        for reference in answer.references or ():
            if reference.name not in seen:
                seen.add(reference.name)
                subject = quote(reference.subject, safe="")
                # Data outlives the versions that it refers to.
                inner = await self._get(
                    f"subjects/{subject}/versions/{reference.version}?deleted=true"
                )
                await self._follow(inner, found, seen)
                found[reference.name] = inner.schema or ""

    async def _get(self, path: str, allowed: int | None = None) -> _Answer:
        where = f"the Schema Registry at {self._url}"
        try:
            url = URL(f"{self._url}/{path}", encoded=True)
            async with self._session.get(url, ssl=self._tls) as response:
                status, body = response.status, await response.read()
        except TimeoutError:
            raise ServiceError(f"{where} gave no answer in {TIMEOUT_SECONDS} s") from None
        except aiohttp.ClientError as error:
            raise ServiceError(f"cannot reach {where}: {error}") from None
        if status in (401, 403):
            raise ServiceError(
                f"{where} refused the login ({status}); check input.registry.username and password"
            )
        try:
            answer = msgspec.json.decode(body, type=_Answer)
        except msgspec.DecodeError:
            answer = _Answer()
        if (status == 200 and answer.schema) or (allowed and answer.error_code == allowed):
            return answer
        raise ServiceError(f"{where} gave no schema for /{path} (HTTP {status})")
