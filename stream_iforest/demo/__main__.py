"""`python -m stream_iforest.demo HOST:PORT` sends the demo's payments to a broker of your own."""

import asyncio

import click
from confluent_kafka import Producer

from stream_iforest.demo.payments import Payments


@click.command()
@click.argument("broker")
def send(broker: str) -> None:
    """Send made-up payments with planted faults to the topic `payments`, until stopped."""
    payments = Payments(Producer({"bootstrap.servers": broker}))
    payments.send_history()
    asyncio.run(payments.send_live())


send()
