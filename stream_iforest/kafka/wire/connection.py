"""Starting and stopping aiokafka's clients, within a deadline and with a plain reason."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaProducer
from aiokafka.conn import collect_hosts
from aiokafka.errors import CommitFailedError, KafkaConnectionError, KafkaError, ProducerFenced

from stream_iforest.errors import ServiceError, UserError
from stream_iforest.kafka.wire.security import security_options
from stream_iforest.settings.kafka import KafkaSettings

CONNECT_SECONDS = 20
STOP_SECONDS = 2

# What Kafka, or the way to it, can do wrong.
FAILURES = (KafkaError, ServiceError, OSError)

_ADVICE = {
    "CERTIFICATE_VERIFY_FAILED": "check kafka.tls.ca_file and the broker's host name",
    "SaslAuthenticationFailed": "check the credentials in kafka.sasl",
    "UnsupportedSaslMechanism": "check kafka.sasl.mechanism",
    "IllegalSaslState": "this listener does not use SASL",
    "kafka.sasl.": "check kafka.sasl",
    "Connect call failed": "check kafka.bootstrap_servers",
    "[Errno -": "check the host name in kafka.bootstrap_servers",
}
_GENERAL_ADVICE = "check that it is a Kafka listener, and what it needs of kafka.tls and kafka.sasl"


class _Complaints(logging.Handler):
    """aiokafka logs the cause of each retry and raises none. Only the latest is worth showing."""

    text, time = "", 0.0

    def emit(self, record: logging.LogRecord) -> None:
        self.text, self.time = record.getMessage(), time.monotonic()


_complaints = _Complaints(logging.WARNING)
logging.getLogger("aiokafka").addHandler(_complaints)
logging.getLogger("aiokafka").propagate = False


def last_complaint(since: float) -> str:
    """The latest of aiokafka's own warnings, if it came after the monotonic time `since`."""
    return _complaints.text if _complaints.time >= since else ""


def describe(error: BaseException) -> str:
    if isinstance(error, CommitFailedError | ProducerFenced):
        return "a commit was refused, as another instance may have taken the partition over"
    return "Kafka did not answer in time" if isinstance(error, TimeoutError) else str(error)


@contextlib.asynccontextmanager
async def connected(settings: KafkaSettings) -> AsyncIterator[Any]:
    """A pool of connections. Kafka's errors leave the block as `ServiceError`."""
    client = await connect(AIOKafkaClient, settings)
    try:
        yield client
    except (KafkaError, TimeoutError) as error:
        raise ServiceError(describe(error)) from error
    finally:
        await disconnect(client)


async def connect(kind: type, settings: KafkaSettings, **options: Any) -> Any:
    """A started client, consumer or producer of the class `kind`."""
    _check_addresses(settings.servers)
    options |= security_options(settings)
    client = kind(bootstrap_servers=settings.servers, client_id="stream-iforest", **options)
    began = time.monotonic()
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            await (client.bootstrap() if kind is AIOKafkaClient else client.start())
        # aiokafka takes the refusal of a token for success, and is then told of no brokers.
        if kind is AIOKafkaClient and not client.cluster.brokers():
            raise ServiceError(f"Kafka at {settings.servers} refused the login; check kafka.sasl")
    except BaseException as error:
        await disconnect(client)
        if not isinstance(error, KafkaConnectionError | TimeoutError):
            raise
        if kind is AIOKafkaProducer and client.client.cluster.brokers():
            raise ServiceError("Kafka gives no producer id; a transaction may be stuck") from None
        cause = last_complaint(began).split('": ', 1)[-1].strip() or "no answer"
        advice = next((text for sign, text in _ADVICE.items() if sign in cause), _GENERAL_ADVICE)
        raise ServiceError(
            f"cannot connect to Kafka at {settings.servers} over {settings.protocol}:"
            f" {cause}; {advice}"
        ) from None
    return client


async def disconnect(client: Any) -> None:
    """Stop a client. Left alone, it would wait for ever on a broker that is gone."""
    await asyncio.shield(_stop(client))


async def _stop(client: Any) -> None:
    if isinstance(client, AIOKafkaClient):
        await _briefly(client.close())
        return
    if await _briefly(client.stop()):
        return
    if isinstance(client, AIOKafkaProducer):
        tasks, connections = [client._sender.sender_task], client.client
    else:
        group = client._coordinator
        tasks = [group._coordination_task, group._heartbeat_task, client._fetcher.error_future]
        connections = client._client
    for task in filter(None, tasks):
        while task.cancel():  # they take the first cancellation as a hint to finish up
            await asyncio.wait([task], timeout=0.01)
    await _briefly(connections.close())


async def _briefly(stopping: Any) -> bool:
    task = asyncio.ensure_future(stopping)
    await asyncio.wait([task], timeout=STOP_SECONDS)
    return not (task.cancel() or task.cancelled() or task.exception())


def _check_addresses(servers: str) -> None:
    if not servers:
        raise UserError("no broker is set: add --set kafka.bootstrap_servers=HOST:PORT")
    with contextlib.suppress(ValueError):
        hosts = collect_hosts(servers)
        if all(host.encode("idna") and "/" not in host and port < 2**16 for host, port, _ in hosts):
            return
    raise UserError("kafka.bootstrap_servers must be HOST:PORT, or several with commas between")
