"""The launcher's end of the collector: starts it, tells it of the job, and waits for it, never for ever."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from typing import Any

from leaktrace.record.launcher.environment import for_helpers
from leaktrace.record.launcher.witness import has_pending

SCRIPT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "collector_main.py")
PATIENCE = 60.0  # seconds for the collector to finish the trace
IDLE_PATIENCE = 10.0  # the same, while it uses no processor time


class CollectorLink:
    """The collector starts before the job, and leaves the file alone until `release` or the launcher's death."""

    def __init__(self, listener: socket.socket, trace_descriptor: int, job: dict[str, Any]) -> None:
        self.control, theirs = socket.socketpair()
        self.control.setblocking(False)
        self._received = b""
        descriptors = {"listener": listener.fileno(), "control": theirs.fileno(), "trace": trace_descriptor}
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, SCRIPT],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=list(descriptors.values()),
                start_new_session=True,
                env=for_helpers(),
            )
        assert self.process.stdin
        order = {**descriptors, "job": job, "path": [os.fspath(entry) for entry in sys.path]}
        with contextlib.suppress(BrokenPipeError), open(self.process.stdin.fileno(), "wb", closefd=False) as pipe:
            pipe.write(json.dumps(order).encode())

    def release(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    def cancel(self) -> None:
        """For a job that never started."""
        self.process.kill()
        self.process.communicate()

    def tell(self, **message: int | str) -> None:
        with contextlib.suppress(OSError):
            self.control.send(json.dumps(message).encode() + b"\n", socket.MSG_NOSIGNAL)

    def finish(self) -> list[str]:
        """Waits for the collector to end, and returns what went wrong with it."""
        self.process.send_signal(signal.SIGCONT)  # one that was stopped can still drain the rings
        self._wait()
        self._receive()
        problems = _problems_in(self._received)
        status = self.process.returncode
        if status is None:
            problems.append(f"the collector (pid {self.process.pid}) has not finished, so the trace may lack its end")
        elif status < 0:
            problems.append(f"the collector died of signal {-status}, and the trace ends there")
        elif status and not problems:
            problems.append(f"the collector failed with status {status}, and the trace ends there")
        return problems

    def _wait(self) -> None:
        began = last_busy = time.monotonic()
        used = None
        while self.process.poll() is None:
            now = time.monotonic()
            before, used = used, _processor_time(self.process.pid)
            if used != before:
                last_busy = now
            if now - began > PATIENCE or now - last_busy > IDLE_PATIENCE:
                return
            self._receive()
            time.sleep(0.005)

    def _receive(self) -> None:
        with contextlib.suppress(OSError):
            while data := self.control.recv(1 << 16):
                self._received += data


def outlast_collector(control: socket.socket, job: int) -> list[str]:
    """In place of a launcher that was killed: waits until the collector has followed the job to its end."""
    received, job_seen = b"", time.monotonic()
    control.settimeout(1.0)
    with contextlib.suppress(OSError):
        if _is_dying(job):
            # Its new parent reaps it, so its status may never be read. What killed the launcher has killed it too.
            control.send(json.dumps({"presumed_exit": -signal.SIGKILL}).encode() + b"\n", socket.MSG_NOSIGNAL)
        control.shutdown(socket.SHUT_WR)  # tells it that no status will come
    while time.monotonic() - job_seen < PATIENCE:
        try:
            data = control.recv(1 << 16)
        except socket.timeout:
            if _processor_time(job) is not None:
                job_seen = time.monotonic()
            continue
        except OSError:
            data = b""
        if not data:
            return _problems_in(received)
        received += data
    return [*_problems_in(received), "the collector has not finished, so the trace may lack its end"]


def _is_dying(pid: int) -> bool:
    from leaktrace.record.proc import read_stat  # not needed to start a job

    if has_pending(pid, signal.SIGKILL):
        return True
    stat = read_stat(pid)
    return stat is None or stat.zombie or stat.exiting


def _problems_in(received: bytes) -> list[str]:
    problems = [json.loads(line).get("problem") for line in received.split(b"\n")[:-1]]
    return list(dict.fromkeys(filter(None, problems)))


def _processor_time(pid: int) -> list[bytes] | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()[11:13]
    except OSError:
        return None
