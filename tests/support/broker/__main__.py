"""One broker in the foreground, until it is interrupted."""

import contextlib
import signal

import click

from tests.support.broker import Cluster, can_run


@click.command(help=__doc__)
@click.option("--port", default=9092, show_default=True)
def main(port):
    if not can_run():
        raise click.ClickException("Apache Kafka needs Java 17 or newer, and Maven to fetch it")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), Cluster(port=port) as cluster:
        click.echo(f"Apache Kafka is listening on {cluster.bootstrap}")
        cluster.processes[0].wait()
        raise click.ClickException(f"Kafka stopped:\n{cluster.log()}")


main()
