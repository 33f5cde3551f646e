"""Runs programs, traced or not, under a time limit and a bound on their memory."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import pytest

LEAKTRACE = (sys.executable, "-m", "leaktrace")
MIB = 1 << 20
GIB = 1 << 30


@dataclass
class Result:
    status: int  # negative for a signal
    stdout: str
    stderr: str
    trace: Path | None = None


class Running:
    """A started program. Leaving the `with` block kills what is left of its tree.

    The memory bound is a watch from outside, since an rlimit would change what the program sees.
    Output goes to files, so a process left behind cannot keep a reader waiting.
    """

    def __init__(
        self,
        command: Sequence[Any],
        *,
        env: Mapping[str, Any] | None = None,
        input: str = "",
        timeout: float = 120,
        memory: int = 6 * GIB,
        trace: Path | None = None,
        **popen: Any,
    ) -> None:
        """`env` is added to the test's environment; a value of None removes a variable."""
        self.trace = trace
        self._deadline = time.monotonic() + timeout
        self._memory = memory
        self._files = contextlib.ExitStack()
        self._streams = {name: self._scratch_file() for name in ("stdin", "stdout", "stderr")}
        os.pwrite(self._streams["stdin"].fileno(), input.encode(), 0)
        variables = {name: str(value) for name, value in {**os.environ, **(env or {})}.items() if value is not None}
        options = {**self._streams, "start_new_session": True, **popen}
        self.process = subprocess.Popen([str(word) for word in command], env=variables, **options)
        self._tree = {psutil.Process(self.process.pid)}

    def __enter__(self) -> Running:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.tree():
            with contextlib.suppress(psutil.Error):
                process.kill()
        self.process.wait()
        self._files.close()

    @property
    def stdout(self) -> str:
        return self._read("stdout")

    @property
    def stderr(self) -> str:
        return self._read("stderr")

    def tree(self) -> set[psutil.Process]:
        """The program and each descendant that was ever seen, while they run."""
        if self.process.poll() is None:
            with contextlib.suppress(psutil.Error):
                self._tree.update(psutil.Process(self.process.pid).children(recursive=True))
        self._tree = {process for process in self._tree if process.is_running()}
        return self._tree

    def wait_until(self, condition: Callable[[], object]) -> None:
        next_watch = time.monotonic() + 0.1
        while not condition():
            now = time.monotonic()
            if now > self._deadline:
                pytest.fail(f"{self.process.args} passed its time limit\n{self.stdout[-2000:]}\n{self.stderr[-4000:]}")
            if now > next_watch:
                next_watch = now + 0.5
                if sum(map(_unreclaimable_bytes, self.tree())) > self._memory:
                    pytest.fail(f"{self.process.args} passed its bound of {self._memory // MIB} MiB")
            time.sleep(0.01)

    def wait_for_output(self, text: str) -> None:
        self.wait_until(lambda: text in self.stdout or self.process.poll() is not None)
        assert text in self.stdout, f"it ended without printing {text!r}\n{self.stderr}"

    def wait(self) -> Result:
        self.wait_until(lambda: self.process.poll() is not None)
        return Result(self.process.returncode, self.stdout, self.stderr, self.trace)

    def _scratch_file(self) -> Any:
        return self._files.enter_context(tempfile.TemporaryFile("a+b"))

    def _read(self, stream: str) -> str:
        descriptor = self._streams[stream].fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")


def run_bounded(command: Sequence[Any], **options: Any) -> Result:
    """Runs `command` as it is, to its end. The options are those of `Running`."""
    with Running(command, **options) as running:
        return running.wait()


def _unreclaimable_bytes(process: psutil.Process) -> int:
    try:
        lines = Path(f"/proc/{process.pid}/status").read_bytes().splitlines()
    except OSError:
        return 0
    return sum(int(line.split()[1]) << 10 for line in lines if line.startswith((b"RssAnon", b"RssShmem")))
