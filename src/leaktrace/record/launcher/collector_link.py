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

from leaktrace.record.launcher.environment import untraced

SCRIPT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "collector_main.py")
PATIENCE = 60.0  # seconds for the collector to finish the trace
IDLE_PATIENCE = 10.0  # the same, while it uses no processor time
NEEDED_TO_START = ("PYTHONHOME", "PYTHONUSERBASE", "PYTHONUTF8", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX")


class CollectorLink:
    def __init__(self, listener: socket.socket, trace_descriptor: int, job: dict[str, Any]) -> None:
        self._control, theirs = socket.socketpair()
        self._control.setblocking(False)
        self._received = b""
        descriptors = {"listener": listener.fileno(), "control": theirs.fileno(), "trace": trace_descriptor}
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, SCRIPT],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=list(descriptors.values()),
                start_new_session=True,
                env=_environment(),
            )
        assert self.process.stdin
        order = {**descriptors, "job": job, "path": [os.fspath(entry) for entry in sys.path]}
        with contextlib.suppress(BrokenPipeError), self.process.stdin as pipe:
            pipe.write(json.dumps(order).encode())

    def tell(self, **message: int) -> None:
        with contextlib.suppress(OSError):
            self._control.send(json.dumps(message).encode() + b"\n", socket.MSG_NOSIGNAL)

    def finish(self) -> list[str]:
        """Waits for the collector to end, and returns what went wrong with it."""
        self.process.send_signal(signal.SIGCONT)  # one that was stopped can still drain the rings
        self._wait()
        self._receive()
        self._control.close()
        problems = [json.loads(line).get("problem") for line in self._received.split(b"\n")[:-1]]
        status = self.process.returncode
        if status is None:
            problems.append(f"the collector (pid {self.process.pid}) has not finished, so the trace may lack its end")
        elif status < 0:
            problems.append(f"the collector died of signal {-status}, and the trace ends there")
        elif status and not problems:
            problems.append(f"the collector failed with status {status}, and the trace ends there")
        return list(dict.fromkeys(filter(None, problems)))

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
            while data := self._control.recv(1 << 16):
                self._received += data


def _environment() -> dict[str, str]:
    """Without PYTHONTRACEMALLOC, PYTHONINSPECT and the like, which are meant for the job."""
    variables = untraced(os.environ).items()
    return {name: value for name, value in variables if not name.startswith("PYTHON") or name in NEEDED_TO_START}


def _processor_time(pid: int) -> list[bytes] | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()[11:13]
    except OSError:
        return None
