"""Runs the command of `--on-warning`. Nothing waits for it while the job runs."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping

from leaktrace.cli.main import say

GRACE_SECONDS = 5.0  # after the job's end, to finish sending a message


class Commands:
    def __init__(self, command: str, env: Mapping[str, str]) -> None:
        self._command, self._env = command, env
        self._running: list[subprocess.Popen[bytes]] = []

    def run(self, report: str, pid: int | None) -> None:
        try:
            # A file, since a pipe would fill if the command does not read it.
            with open(os.memfd_create("report"), "w+") as file:
                print(report, file=file, flush=True)
                file.seek(0)
                env = {**self._env, "LEAKTRACE_JOB_PID": str(pid or "")}
                output = sys.stderr or subprocess.DEVNULL  # stdout is the job's
                process = subprocess.Popen(
                    self._command, shell=True, stdin=file, stdout=output, stderr=output, env=env, start_new_session=True
                )
                self._running.append(process)
        except OSError as error:
            say(f"the command of --on-warning could not be started: {error.strerror}")

    def reap(self) -> None:
        for process in [one for one in self._running if one.poll() is not None]:
            self._running.remove(process)
            if status := process.returncode:
                how = f"was ended by signal {-status}" if status < 0 else f"failed with status {status}"
                say(f"the command of --on-warning {how}")

    def finish(self) -> None:
        """One that ran on would keep a pipe from leaktrace open, and its reader waiting."""
        deadline = time.monotonic() + GRACE_SECONDS
        for process in self._running:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))
        self.reap()
        for process in self._running:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            say(f"the command of --on-warning was killed: it still ran {GRACE_SECONDS:.0f} s after the trace had ended")
