"""The collector's loop: takes rings from the job, watches for deaths, and talks to the launcher."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import select
import socket
import struct
import time
from typing import Any

from leaktrace.record.collector.collector import Collector
from leaktrace.record.collector.processes.process import Process
from leaktrace.record.proc import status_through
from leaktrace.trace.file.writer import TraceWriter

# A ring is read about eight times before it would fill.
SHORTEST_NAP, WANTED_FULLNESS = 0.0005, 0.12
# Waking with cold caches costs more than the records do, so naps lengthen once a job has settled.
LONGEST_NAP, LONGEST_SETTLED_NAP, SETTLED_SECONDS = 0.025, 0.08, 20.0
CREDENTIALS = struct.Struct("3i")


def collect(listener: socket.socket, control: socket.socket, trace_fd: int, job: dict[str, Any]) -> None:
    """Runs until the launcher sends the job's status or, if the launcher is gone, until the job ends.

    For a job that was attached to, it runs until that ends or the launcher goes.
    """
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    _Service(listener, control, Collector(TraceWriter(trace_fd), job)).run()


class _Service:
    def __init__(self, listener: socket.socket, control: socket.socket, collector: Collector) -> None:
        self._listener, self._control, self._collector = listener, control, collector
        self._poll = select.epoll()
        self._watched: dict[int, Process] = {}
        self._connections: list[tuple[socket.socket, int]] = []
        self._unread = b""
        self._status: int | None = None
        self._presumed_status: int | None = None  # of a job that died with its launcher, if nothing else tells
        self._has_launcher = True
        self._has_complained = False
        listener.setblocking(False)
        self._poll.register(control, select.EPOLLIN)

    def run(self) -> None:
        family = self._collector.family
        while self._has_launcher and family.root is None:
            self._read_launcher()
        nap, settled = SHORTEST_NAP, time.monotonic() + SETTLED_SECONDS
        while family.root and self._goes_on(family.root):
            fullness = self._collector.step(self._accept)
            longest = LONGEST_NAP if time.monotonic() < settled else LONGEST_SETTLED_NAP
            nap = min(max(nap * min(2.0, WANTED_FULLNESS / max(fullness, 1e-6)), SHORTEST_NAP), longest)
            self._complain()
            self._watch_newcomers()
            self._wait(0 if fullness > 0.5 else nap)
        status = family.root.status if self._status is None and family.root else self._status
        if self._collector.is_late and family.root and not family.root.ended:
            self._collector.leave(self._accept)
        else:
            self._collector.finish(self._presumed_status if status is None else status, self._accept)
        self._complain()

    def _goes_on(self, root: Process) -> bool:
        if self._collector.is_late:
            return self._has_launcher and not root.ended
        return self._status is None and (self._has_launcher or not root.ended)

    def _wait(self, seconds: float) -> None:
        for descriptor, _ in self._poll.poll(seconds):
            if descriptor in self._watched:
                process = self._watched.pop(descriptor)
                self._collector.look_at(process)
                if self._collector.is_late and (status := status_through(descriptor)) is not None:
                    self._collector.family.has_ended(process, status, gone=True)
                os.close(descriptor)
            else:
                self._read_launcher()

    def _watch_newcomers(self) -> None:
        """Before Linux 5.3 there is no pidfd, and the poll of /proc finds deaths a little later."""
        newcomers = self._collector.family.newcomers
        for process in newcomers:
            try:
                descriptor = os.pidfd_open(process.pid)
            except ProcessLookupError:
                self._collector.look_at(process)
            except (OSError, AttributeError):
                continue
            else:
                self._watched[descriptor] = process
                self._poll.register(descriptor, select.EPOLLIN)
        newcomers.clear()

    def _read_launcher(self) -> None:
        try:
            received = self._control.recv(4096)
        except ConnectionError:
            received = b""
        if not received:
            self._has_launcher = False
            self._poll.unregister(self._control)
        *lines, self._unread = (self._unread + received).split(b"\n")
        for message in map(json.loads, lines):
            if "pid" in message:
                self._collector.begin(message["pid"])
            if "notice" in message:
                self._collector.notice(message["notice"], message["message"])
            if "stop" in message:
                self._collector.asked_to_stop(message["stop"], message["clock"])
            self._status = message.get("exit", self._status)
            self._presumed_status = message.get("presumed_exit", self._presumed_status)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS.size)
                pid, user, _ = CREDENTIALS.unpack(peer)
                if user == os.geteuid():
                    connection.setblocking(False)
                    # Older gVisor gives a socket's own credentials as its peer's.
                    self._connections.append((connection, 0 if pid == os.getpid() else pid))
                else:
                    connection.close()
        self._connections = [waiting for waiting in self._connections if not self._receive(*waiting)]

    def _receive(self, connection: socket.socket, pid: int) -> bool:
        """False while the ring has yet to be sent."""
        try:
            descriptors = socket.recv_fds(connection, 1, 1)[1]
        except BlockingIOError:
            return False
        except OSError:
            descriptors = []
        connection.close()
        for memfd in descriptors:
            self._collector.attach(pid, memfd)
            os.close(memfd)
        return True

    def _complain(self) -> None:
        error = self._collector.write_error
        if error and not self._has_complained:
            self._has_complained = True
            problem = f"the trace could not be written, and may be incomplete: {error.strerror}"
            with contextlib.suppress(OSError):
                self._control.sendall(json.dumps({"problem": problem}).encode() + b"\n")
