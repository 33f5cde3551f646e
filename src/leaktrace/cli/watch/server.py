"""Serves the metrics from threads of the watcher, on a socket that was bound before the job started."""

from __future__ import annotations

import socket
import threading
from http.server import ThreadingHTTPServer
from typing import Any

from prometheus_client import CollectorRegistry, MetricsHandler

from leaktrace.report.metrics import Metrics

_PATIENCE = 10  # seconds for a client that says nothing
_MOST_CLIENTS = 8  # at once: their threads count against the job's limits


class _Server(ThreadingHTTPServer):
    _places = threading.BoundedSemaphore(_MOST_CLIENTS)

    def get_request(self) -> tuple[socket.socket, Any]:
        request, address = super().get_request()
        request.settimeout(_PATIENCE)
        self._places.acquire()
        return request, address

    def shutdown_request(self, request: Any) -> None:
        super().shutdown_request(request)
        self._places.release()

    def handle_error(self, request: object, client_address: object) -> None:
        """A client that hangs up is nothing for the job's stderr."""


def serve(listener: int) -> Metrics:
    metrics, registry = Metrics(), CollectorRegistry()
    registry.register(metrics)
    server = _Server(("", 0), MetricsHandler.factory(registry), bind_and_activate=False)
    server.socket.close()
    server.socket = socket.socket(fileno=listener)
    threading.Thread(target=server.serve_forever, args=(None,), daemon=True).start()
    return metrics
