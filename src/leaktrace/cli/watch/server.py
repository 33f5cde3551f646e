"""Serves the metrics from threads of the watcher, on a socket that was bound before the job started."""

from __future__ import annotations

import socket
import threading
from http.server import ThreadingHTTPServer

from prometheus_client import CollectorRegistry, MetricsHandler

from leaktrace.report.metrics import Metrics

_PATIENCE = 10  # seconds for a client that says nothing
_MOST_CLIENTS = 8  # at once: their threads count against the job's limits


class _Server(ThreadingHTTPServer):
    _places = threading.BoundedSemaphore(_MOST_CLIENTS)

    def verify_request(self, request: object, client_address: object) -> bool:
        return self._places.acquire(timeout=_PATIENCE)

    def finish_request(self, request: socket.socket, client_address: object) -> None:  # type: ignore[override]
        try:
            request.settimeout(_PATIENCE)
            super().finish_request(request, client_address)
        finally:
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
