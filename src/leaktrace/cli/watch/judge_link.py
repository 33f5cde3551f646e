"""The watcher's end of the judge, which is large, and so runs only when it is needed and has room."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import time
from typing import Any

from leaktrace.analysis.watch.results import Gauge
from leaktrace.cli.pace import Pace
from leaktrace.cli.watch.helper import start_helper, tell
from leaktrace.record.proc.files import field, read

_MIB = 1 << 20
_RESIDENT = ("cgroup", "host")
# By limit, what must be free for the judge to start. It leaves again when only a part of that is.
_ROOM = {**dict.fromkeys(_RESIDENT, 128 * _MIB), "commit": 512 * _MIB, "pids": 16, "nproc": 16}
_LEAST_PART = 0.25
# It leaves when it has been idle for this many times what it took to start, so starting again costs 0.5% of a core.
_IDLE_PER_START = 200


class JudgeLink:
    def __init__(self, trace: int) -> None:
        self._trace = trace
        self._process: subprocess.Popen[bytes] | None = None
        self._received = b""
        self._cpu = self._start_cpu = self._answered = 0.0
        self._absent_until = 0.0
        self.pace = Pace()
        self.is_busy = False

    def fileno(self) -> int:
        """To wait on while it `is_busy`."""
        assert self._process and self._process.stdout
        return self._process.stdout.fileno()

    def ask(self, approaching: list[str], gauges: list[Gauge]) -> None:
        """It is busy from then on, unless it has no room."""
        if self._process is None and _has_room(gauges, 1) and time.monotonic() >= self._absent_until:
            with contextlib.suppress(OSError):  # out of processes or descriptors, which is no room either
                streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
                self._process = start_helper(f"{__package__}.judge", {"trace": self._trace}, [self._trace], **streams)
        if self._process:
            tell(self._process, approaching)
            self.is_busy = True

    def receive(self) -> dict[str, Any] | None:
        """Call it when there is something to read. None until the answer is whole."""
        assert self._process
        data = os.read(self.fileno(), 1 << 20)
        if not data:
            status = self._process.wait()
            self.dismiss()
            self._absent_until = float("inf")  # what ended it would end the next
            return {"problem": f"it was ended by signal {-status}" if status < 0 else f"it ended with status {status}"}
        self._received += data
        if not data.endswith(b"\n"):
            return None
        answer: dict[str, Any] = json.loads(self._received)
        self.pace.spend(answer["cpu"] - self._cpu, is_first=not self._cpu)
        self._cpu, self._start_cpu = answer["cpu"], self._start_cpu or answer["cpu"]
        self._received, self.is_busy, self._answered = b"", False, time.monotonic()
        return answer

    def make_way(self, gauges: list[Gauge]) -> None:
        """Dismisses it if the job needs the room, or if it is no longer asked."""
        now, pause = time.monotonic(), _IDLE_PER_START * max(self._start_cpu, 1.0)
        if self._process and not _has_room(gauges, _LEAST_PART):
            self.dismiss()
            self._absent_until = now + pause  # the room that it leaves would let it start again
        elif self._process and not self.is_busy and now - self._answered > pause:
            self.dismiss()

    def without_itself(self, gauges: list[Gauge]) -> list[Gauge]:
        """Its own memory, which it gives up when that is needed, must not make a limit look full."""
        status = read(f"/proc/{self._process.pid}/status") if self._process else b""
        size = field(status, b"RssAnon:") or 0
        return [one._replace(used=max(one.used - size, one.own)) if one.limit in _RESIDENT else one for one in gauges]

    def dismiss(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
        self._process, self._received, self.is_busy = None, b"", False
        self._cpu = self._start_cpu = 0.0


def _has_room(gauges: list[Gauge], part: float) -> bool:
    return all(one.value - one.used >= part * _ROOM[one.limit] for one in gauges if one.limit in _ROOM)
