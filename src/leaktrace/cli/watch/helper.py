"""Starts one of the Pythons that watch a job. Run as a script, it is that Python, and reads its order on stdin."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import select
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

SCRIPT = os.path.abspath(__file__)


def start_helper(
    module: str, order: dict[str, Any], descriptors: Sequence[int], **popen: Any
) -> subprocess.Popen[bytes]:
    """Calls `main(order)` of `module`, which must end when its input closes. It first waits for any `delay`."""
    process = subprocess.Popen([sys.executable, SCRIPT, module], stdin=subprocess.PIPE, pass_fds=descriptors, **popen)
    tell(process, {**order, "path": [os.fspath(entry) for entry in sys.path]})
    return process


def tell(process: subprocess.Popen[bytes], message: object) -> None:
    assert process.stdin
    with contextlib.suppress(BrokenPipeError), open(process.stdin.fileno(), "wb", closefd=False) as pipe:
        pipe.write(json.dumps(message).encode() + b"\n")


def _main() -> None:
    if not (line := sys.stdin.readline()):
        return
    order = json.loads(line)
    sys.path[:] = order["path"]
    from leaktrace.record.launcher.collector_main import OUTLIVED

    for name in OUTLIVED:
        signal.signal(getattr(signal, name), lambda *_: None)  # SIG_IGN would pass to the user's command
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    if "delay" not in order or not select.select([sys.stdin], [], [], order["delay"])[0]:
        importlib.import_module(sys.argv[1]).main(order)


if __name__ == "__main__":
    _main()
