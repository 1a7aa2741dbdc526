"""A Schema Registry on loopback, with the few routes that Confluent's clients and ours use."""

import base64
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Registry(ThreadingHTTPServer):
    def __init__(self, login=None, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.login, self.failure = login, None
        self.schemas, self.subjects, self.requests = [], {}, []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def register(self, subject, **schema):
        if schema.get("schemaType") == "AVRO":
            del schema["schemaType"]  # as the real one leaves it out
        if schema not in self.schemas:
            self.schemas.append(schema)
        schema_id, versions = self.schemas.index(schema) + 1, self.subjects.setdefault(subject, [])
        if schema_id not in versions:
            versions.append(schema_id)
        return {
            **schema,
            "id": schema_id,
            "subject": subject,
            "version": versions.index(schema_id) + 1,
        }

    def answer(self, path, body):
        if found := re.fullmatch(r"/schemas/ids/(\d+)", path):
            if 0 < int(found[1]) <= len(self.schemas):
                return 200, self.schemas[int(found[1]) - 1]
            return 404, {"error_code": 40403, "message": "Schema not found"}
        if found := re.fullmatch(r"/subjects/([^/]+)(?:/versions(?:/(\d+))?)?", path):
            subject = unquote(found[1])
            schema = body or self.schemas[self.subjects[subject][int(found[2]) - 1] - 1]
            return 200, self.register(subject, **schema)
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, size = self.server, int(self.headers.get("Content-Length") or 0)
        body = json.loads(self.rfile.read(size) or "null")
        registry.requests.append(self.path)
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if login.decode() != (registry.login or ""):
            status, answer = 401, {"error_code": 401, "message": "Unauthorized"}
        else:
            status, answer = registry.failure or registry.answer(urlsplit(self.path).path, body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass
