"""One stay with a running job, from its checks to its finished trace."""

from __future__ import annotations

import contextlib
import os
import socket
import time
from collections.abc import Callable

from leaktrace.errors import LeaktraceError
from leaktrace.record import proc
from leaktrace.record.attach.entries import Entries
from leaktrace.record.attach.obstacles import check_watchable
from leaktrace.record.launcher import environment
from leaktrace.record.launcher.collector_link import CollectorLink
from leaktrace.record.launcher.custody import Custody
from leaktrace.record.launcher.job import describe, listen
from leaktrace.record.launcher.output import Output
from leaktrace.record.launcher.settings import Settings

LONGEST_NAP = 0.1


class Attachment:
    """The caller calls `stay`, `finish` and then `close`. Bad input raises before anything is touched.

    `say` is told of each process that cannot be entered, once for each reason.
    """

    def __init__(
        self, pid: int, settings: Settings, output: str | None, outside: bool, say: Callable[[str], None]
    ) -> None:
        settings.check()
        check_watchable(pid)
        if os.getpid() in proc.descendants([pid]):
            raise LeaktraceError(f"this leaktrace was started by process {pid}. Name the job, and not its shell")
        variables = proc.read_environment(pid)
        job = describe(proc.read_command(pid), os.path.realpath(f"/proc/{pid}/cwd"), settings, variables)
        job.update(age=_age_of(pid), outside=outside)
        self._say, self._reasons = say, set[str]()
        listener, socket_name = listen()
        with listener:
            file = Output(output, variables)
            try:
                self._collector = CollectorLink(listener, file.descriptor, job)
                self.trace = Custody.of(file)
                file.begin()
            except OSError as error:
                file.discard()
                raise LeaktraceError(f"the collector could not start: {error}") from None
            finally:
                os.close(file.descriptor)
        self._collector.tell(pid=pid)
        self._collector.release()
        for_shim = environment.for_shim(settings, socket_name)
        self._entries = None if outside else Entries(pid, for_shim, self._complain)

    def stay(self, is_over: Callable[[], bool]) -> None:
        """Until `is_over`, or until the job or the collector has ended."""
        while not is_over() and self._collector.process.poll() is None:
            (self._entries.serve if self._entries else time.sleep)(LONGEST_NAP)

    def finish(self) -> list[str]:
        """Leaves the job, waits for the trace to be complete, and returns a line for each thing that went wrong."""
        if self._entries:
            self._entries.leave()
        with contextlib.suppress(OSError):
            self._collector.control.shutdown(socket.SHUT_WR)
        return self._collector.finish() + self.trace.secure()

    def close(self) -> None:
        self._collector.control.close()
        self.trace.close()

    def _complain(self, pid: int, reason: str) -> None:
        if reason not in self._reasons:
            self._reasons.add(reason)
            self._say(f"process {pid} is watched from outside, without lines or holders: {reason}")
            self._collector.tell(notice="not entered", message=f"Process {pid} was not entered: {reason}.")


def _age_of(pid: int) -> float:
    stat = proc.read_stat(pid)
    return max(time.clock_gettime(time.CLOCK_BOOTTIME) - stat.start / os.sysconf("SC_CLK_TCK"), 0.0) if stat else 0.0
