"""The end of the watcher that `run` and `attach` hold."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import stat
import subprocess
from collections.abc import Mapping

from leaktrace.cli.main import say
from leaktrace.cli.watch.commands import GRACE_SECONDS
from leaktrace.cli.watch.helper import start_helper
from leaktrace.cli.watch.options import listen
from leaktrace.record.launcher.environment import for_helpers, untraced

_PATIENCE = GRACE_SECONDS + 5.0  # seconds for the watcher to end
_DELAY = 1.0  # seconds before it loads. The trace has no news yet, and the job and the collector need the cores.


class Watch:
    """Make it before the job starts, since it raises for a port in use. Then `start`, `stop` and `close`.

    `options` are those of `add_options`, and `env` is for the user's command. Only making it can raise.
    """

    def __init__(self, options: argparse.Namespace, env: Mapping[str, str] = os.environ) -> None:
        self._warns, self._command, self._env = not options.no_warnings, options.on_warning, untraced(env)
        self._listener = listen(*options.metrics) if options.metrics else None
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, path: str, descriptor: int | None = None) -> None:
        """Once the file holds no earlier trace. With a `descriptor` of it, the job may already have removed it."""
        if not self._warns and not self._listener:
            return
        try:
            with open(path if descriptor is None else os.dup(descriptor), "rb") as trace:
                if stat.S_ISREG(os.fstat(trace.fileno()).st_mode):
                    self._start(path, trace.fileno())
                elif self._command or self._listener:
                    say(f"there will be no warnings or metrics: they are read from the trace, which goes to {path}")
        except OSError as error:
            say(f"there will be no warnings or metrics: {error}")
        finally:
            self._close_listener()

    def stop(self) -> None:
        """The job has ended, or is no longer traced. This does not wait."""
        if self._process and self._process.stdin:
            self._process.stdin.close()
            if not self._command:  # it has nothing to finish
                self._kill()

    def close(self) -> None:
        """Waits a few seconds at most, for a user's command that still runs."""
        self.stop()
        self._close_listener()
        if self._process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_PATIENCE)
            self._kill()
            self._process.wait()

    def _start(self, path: str, trace: int) -> None:
        listener = self._listener.fileno() if self._listener else None
        order: dict[str, object] = {
            "name": os.path.abspath(path),
            "trace": trace,
            "listener": listener,
            "warns": self._warns,
        }
        if listener is None:
            order["delay"] = _DELAY
        self._process = start_helper(
            f"{__package__}.watcher",
            {**order, "command": self._command, "env": self._env if self._command else {}},
            [trace] if listener is None else [trace, listener],
            stdout=subprocess.DEVNULL,
            start_new_session=True,
            env=for_helpers(),
        )

    def _kill(self) -> None:
        """With the judge, which is in its group. Another wait may have reaped it, and `poll` finds that out."""
        if self._process and self._process.poll() is None:
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _close_listener(self) -> None:
        if self._listener:
            self._listener.close()
            self._listener = None
