"""A stand-in for Schema Registry on loopback: the part of its HTTP API that serialisers and readers use."""

import base64
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.schemas = []
        self.failure = None
        """An HTTP status for every request, or "hang up"."""
        self.login = None
        self.requests = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def register(self, subject, schema):
        for known in self.schemas:
            if (known["subject"], known["schema"]) == (subject, schema["schema"]):
                return known
        number, version = len(self.schemas) + 1, sum(s["subject"] == subject for s in self.schemas) + 1
        guid = str(uuid.uuid5(uuid.NAMESPACE_OID, str(number)))
        self.schemas.append(schema | {"subject": subject, "id": number, "guid": guid, "version": version})
        return self.schemas[-1]

    def find(self, path, form):
        for schema in self.schemas:
            if path in (
                f"/schemas/ids/{schema['id']}",
                f"/schemas/guids/{schema['guid']}",
                f"/subjects/{schema['subject']}/versions/{schema['version']}",
            ):
                as_source = schema.get("schemaType") == "PROTOBUF" and form != ["serialized"]
                return schema | {"schema": 'syntax = "proto3";'} if as_source else schema
        return None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address, server = urlsplit(self.path), self.server
        server.requests += 1
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if server.failure == "hang up":
            return
        if server.failure or (server.login and login != server.login):
            self._answer(server.failure or 401, {"error_code": server.failure or 401, "message": "No"})
        elif schema := server.find(unquote(address.path), parse_qs(address.query).get("format")):
            self._answer(200, schema)
        else:
            self._answer(404, {"error_code": 40403, "message": "Schema not found"})

    def do_POST(self):
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._answer(200, self.server.register(unquote(urlsplit(self.path).path.split("/")[2]), schema))

    def _answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
