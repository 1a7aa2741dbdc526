"""The shipped settings, rules, routes and panels, with real Kafka, Prometheus and Alertmanager."""

import contextlib
import json
import math
import subprocess
import threading
import urllib.parse
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from tests.support.instances import Instance
from tests.support.parts import free_port, program
from tests.support.topics import Topic, eventually

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


def start(stack, *command):
    stack.callback(stack.enter_context(subprocess.Popen(command)).kill)


def start_webhook(stack, received):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.extend((self.path, alert) for alert in body["alerts"])
            self.send_response(200)
            self.end_headers()

    server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    return f"127.0.0.1:{server.server_port}"


def start_alertmanager(stack, folder, webhook):
    address, config = f"127.0.0.1:{free_port()}", folder / "alertmanager.yml"
    shipped = (DEPLOY / "prometheus" / config.name).read_text()
    config.write_text(shipped.replace("127.0.0.1:5001", webhook))
    options = f"--config.file={config}", f"--storage.path={folder}", "--cluster.listen-address="
    start(stack, program("prometheus-alertmanager"), *options, f"--web.listen-address={address}")
    return address


def start_prometheus(stack, folder, target, alertmanager):
    config = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    config["alerting"]["alertmanagers"] = [{"static_configs": [{"targets": [alertmanager]}]}]
    config["scrape_configs"] = [{"job_name": "test", "static_configs": [{"targets": [target]}]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    options = f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/series"
    start(stack, program("prometheus"), *options, f"--web.listen-address={address}")

    def query(expression):
        """The finite values that it has now."""
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        with contextlib.suppress(OSError), urllib.request.urlopen(url) as reply:
            values = [float(series["value"][1]) for series in json.load(reply)["data"]["result"]]
            return list(filter(math.isfinite, values))

    return query


def test_a_planted_fault_pages_and_every_grafana_panel_has_data(kafka, tmp_path, stack, rng):
    topic, received = Topic(kafka), []

    def payment(row, amount):
        return {"time": 1.8e9 + row, "merchant": f"m-{row % 5}", "amount": amount}

    alertmanager = start_alertmanager(stack, tmp_path, start_webhook(stack, received))
    topic.send(payment(*each) for each in enumerate(rng.normal(100, 5, 5000).tolist()))
    service = Instance(topic, tmp_path, "--config", DEPLOY / "settings.yaml")
    stack.callback(service.kill)
    query = start_prometheus(stack, tmp_path, f"127.0.0.1:{service.port}", alertmanager)
    eventually(lambda: query("stream_iforest_warm_up") == [1], lambda: service.log)
    assert not query('ALERTS{alertstate="firing"}')

    topic.send([payment(5000, 64_000)])
    ((path, alert),) = eventually(lambda: received, "a page")
    assert (path, alert["status"]) == ("/on-call", "firing")
    labels = {"alertname": "StreamIforestIncident", "detector": topic.group, "severity": "page"}
    assert alert["labels"] == labels

    panels = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())["panels"]
    expressions = [
        target["expr"].replace("$detector", topic.group).replace("$__rate_interval", "5m")
        for panel in panels
        for target in panel["targets"]
    ]
    assert expressions

    def empty():
        return [expression for expression in expressions if not query(expression)]

    eventually(lambda: not empty(), empty, seconds=30)
