"""Gives an order to each of some running Pythons, and takes their answers. csrc/attach/door.c is the other side."""

from __future__ import annotations

import contextlib
import os
import selectors
import socket
import time
from collections.abc import Callable, Mapping
from functools import partial

from leaktrace.record.attach import knock
from leaktrace.record.attach.obstacles import NotPython, Obstacle, shim_for
from leaktrace.record.launcher.environment import PACKAGE
from leaktrace.record.proc import regions

DONE, NOT_NOW, COMING = b"y", b"b", b"w"  # the last is from agent/attaching/knock.py
RETRY_SECONDS = 0.05  # at first; each time it waits half as long again
INSIST_SECONDS = 1.0  # without an answer, after which it knocks once more
LONGEST_RETRY_SECONDS = 10.0


class Door:
    """One order to one process. `on_end` gets None if it was obeyed. Only `Doors` drives it."""

    def __init__(
        self, pid: int, order: bytes, selector: selectors.BaseSelector, on_end: Callable[[Obstacle | None], None]
    ) -> None:
        self._pid, self._order, self._selector, self._on_end = pid, order, selector, on_end
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        try:
            self._listener.bind(f"\0leaktrace-door-{pid}")
        except OSError:
            self._listener.close()
            raise Obstacle("another leaktrace is attaching to it") from None
        self._listener.listen()
        selector.register(self._listener, selectors.EVENT_READ, self._accept)
        self._due: float | None = 0.0
        self._pause, self._insists = RETRY_SECONDS, False
        self.is_open, self.is_busy = True, False  # busy: it has come, and asked to be tried again later

    def knock_if_due(self) -> None:
        if self._due is not None and self._due <= time.monotonic():
            self._due = None
            try:
                child, pipe = knock.start_knocking(self._pid, self._insists)
            except OSError:  # the machine is short of memory or pids
                self._try_again()
                return
            self._selector.register(pipe, selectors.EVENT_READ, partial(self._knocked, child, pipe))

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._selector.unregister(self._listener)
            self._listener.close()

    def _knocked(self, child: int, pipe: int) -> None:
        self._selector.unregister(pipe)
        with open(pipe, "rb") as file:
            reason = os.fsdecode(file.read())
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if reason:
            self._end(NotPython(reason) if status == knock.NOT_PYTHON else Obstacle(reason))
        elif status != knock.KNOCKED:
            self._try_again()
        elif self._due is None and not self._insists:
            self._due, self._insists = time.monotonic() + INSIST_SECONDS, True

    def _accept(self) -> None:
        connection, _ = self._listener.accept()
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        if memoryview(peer).cast("I")[1] != os.geteuid():
            connection.close()
            return
        self._due, self._insists = None, True  # it has come, so no knock is wanted unless it says so
        with contextlib.suppress(OSError):
            connection.send(self._order, socket.MSG_NOSIGNAL)
        self._selector.register(connection, selectors.EVENT_READ, partial(self._answered, connection))

    def _answered(self, connection: socket.socket) -> None:
        self._selector.unregister(connection)
        answer = b""
        with connection, contextlib.suppress(OSError):
            answer = connection.recv(1)
        if answer in (NOT_NOW, b""):
            self._insists, self.is_busy = False, True
            self._try_again()
        elif answer != COMING:
            self._end(None if answer == DONE else Obstacle("the shim could not start in it"))

    def _try_again(self) -> None:
        self._due = time.monotonic() + self._pause
        self._pause = min(1.5 * self._pause, LONGEST_RETRY_SECONDS)

    def _end(self, obstacle: Obstacle | None) -> None:
        if self.is_open:
            self.close()
            self._on_end(obstacle)


class Doors:
    def __init__(self) -> None:
        self._selector = selectors.PollSelector()
        self.waiting: dict[int, Door] = {}  # by pid

    def open(self, pid: int, variables: Mapping[str, str], on_end: Callable[[Obstacle | None], None]) -> None:
        """Without `variables`, the order is to leave."""
        self.close(pid)
        try:
            places = {"LEAKTRACE_AGENT": os.path.join(PACKAGE, "agent"), "LEAKTRACE_SHIM": shim_for(regions(pid))}
            order = b"".join(os.fsencode(f"{name}={value}\0") for name, value in {**variables, **places}.items())
            self.waiting[pid] = Door(pid, order, self._selector, on_end)
        except Obstacle as obstacle:
            on_end(obstacle)

    def close(self, pid: int) -> None:
        """A process that comes later finds nobody, and goes on as it was."""
        if door := self.waiting.pop(pid, None):
            door.close()

    def close_all(self) -> None:
        for pid in list(self.waiting):
            self.close(pid)

    def serve(self, seconds: float) -> None:
        """Returns after that long at most."""
        for door in self.waiting.values():
            door.knock_if_due()
        for key, _ in self._selector.select(min(seconds, RETRY_SECONDS) if self.waiting else seconds):
            if self._selector.get_map().get(key.fd) is key:  # or an earlier one has closed it
                key.data()
        self.waiting = {pid: door for pid, door in self.waiting.items() if door.is_open}
