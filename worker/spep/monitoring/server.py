"""Serves /metrics, /healthz and /readyz from a thread."""

import errno
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from prometheus_client.exposition import choose_encoder

from spep.errors import SpepError
from spep.monitoring.health import Health
from spep.monitoring.metrics import Metrics
from spep.settings.monitoring import DEFAULT_PORTS, MonitoringSettings

log = logging.getLogger(__name__)


@contextmanager
def serving(settings: MonitoringSettings, metrics: Metrics, health: Health) -> Iterator[int]:
    """Serve for the length of the block. Yields the port."""
    with _bind(settings, metrics, health) as server:
        threading.Thread(target=server.serve_forever, name="spep-metrics", daemon=True).start()
        host, port = settings.metrics_host, server.server_address[1]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        log.info("Serving /metrics, /healthz and /readyz at %s", url, extra={"port": port})
        try:
            yield port
        finally:
            server.shutdown()


def _bind(settings: MonitoringSettings, metrics: Metrics, health: Health) -> _Server:
    *preferred, last = [*DEFAULT_PORTS, 0] if settings.metrics_port is None else [settings.metrics_port]
    for port in preferred:
        with suppress(OSError):
            return _Server(settings.metrics_host, port, metrics, health)
    try:
        return _Server(settings.metrics_host, last, metrics, health)
    except OSError as error:
        flag = "--metrics-port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "--metrics-host"
        raise SpepError(
            f"Cannot serve metrics on {settings.metrics_host}, port {last}: {error.strerror}. "
            f"Choose another {flag}."
        ) from error


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int, metrics: Metrics, health: Health) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.metrics, self.health = metrics, health
        self.probes = {"/healthz": health.why_not_alive, "/readyz": health.why_not_ready}
        super().__init__((host, port), _Handler)

    def handle_error(self, request: object, client_address: object) -> None:
        log.debug("A request from %s failed", client_address, exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            self.server.metrics.set_health(self.server.health)
            encode, content_type = choose_encoder(self.headers.get("Accept", ""))
            self._send(HTTPStatus.OK, encode(self.server.metrics), content_type)
        elif path not in self.server.probes:
            self._send(HTTPStatus.NOT_FOUND, b"Try /metrics, /healthz or /readyz.\n")
        elif problem := self.server.probes[path]():
            self._send(HTTPStatus.SERVICE_UNAVAILABLE, f"{problem}\n".encode())
        else:
            self._send(HTTPStatus.OK, b"ok\n")

    def _send(self, status: HTTPStatus, body: bytes, content_type: str = "text/plain; charset=utf-8") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """A line for each scrape and probe would drown the log."""
