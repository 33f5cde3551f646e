"""Runs under leaktrace in the Python that is being checked, which may be 3.7, and holds a known amount of each thing.

Usage: probe.py python|paddle|torch RESULT [TRACE]. It writes to RESULT, as JSON, what a trace of it should show.
"""

from __future__ import annotations

import json
import mmap
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from typing import Any

SIZE = 16 << 20
PASSES = 2
LONGEST_WAIT = 20  # seconds

kept: list[Any] = []
held: list[dict[str, Any]] = []


def hold(what: str, resource: str, amount: int, make: Callable[[], object], *levels: str) -> None:
    """Keeps what `make` returns. `make` is a lambda, and its one line is where the trace should show the amount."""
    error = None
    try:
        kept.append(make())
    except Exception as problem:
        error = f"{type(problem).__name__}: {problem}"
    expected = {"resource": resource, "amount": amount, "line": make.__code__.co_firstlineno, "error": error}
    for level in levels or ("live",):
        held.append({"what": f"{what}, {level}" if levels else what, "level": level, **expected})


def shared_segment() -> mmap.mmap:
    with tempfile.TemporaryFile(dir="/dev/shm") as file:
        os.posix_fallocate(file.fileno(), 0, SIZE // 16)
        return mmap.mmap(file.fileno(), 0)


def idle_thread() -> threading.Thread:
    thread = threading.Thread(target=threading.Event().wait, daemon=True)
    thread.start()
    return thread


def probe_python() -> dict[str, Any]:
    hold("heap", "heap", SIZE, lambda: bytearray(SIZE))
    hold("small Python objects", "heap", SIZE, lambda: [bytes(400) for _ in range(SIZE // 440)])
    hold("mappings", "mmap", SIZE, lambda: mmap.mmap(-1, SIZE, mmap.MAP_PRIVATE))
    hold("shared memory", "shm", SIZE // 16, lambda: shared_segment())
    hold("descriptors", "fd", 2, lambda: os.pipe())
    hold("threads", "thread", 1, lambda: idle_thread())
    child = os.fork()
    if not child:
        os._exit(0)
    os.waitpid(child, 0)
    return {"preloaded": has_shim()}


def has_shim() -> bool:
    """In this very process: a wrapper that started it may have had the shim and then cleared LD_PRELOAD."""
    try:
        with open("/proc/self/maps", "rb") as maps:
            return b"/libleaktrace" in maps.read()
    except OSError:
        return "libleaktrace" in os.environ.get("LD_PRELOAD", "")


def probe_paddle() -> dict[str, Any]:
    import numpy as np
    import paddle

    values = np.ones(SIZE // 4, "float32")
    devices = list(getattr(paddle.device, "get_all_custom_device_type", list)() or ())
    if paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count():
        devices.append("gpu")
        pinned = paddle.CUDAPinnedPlace()
        hold("pinned tensors", "pinned", SIZE, lambda: paddle.to_tensor(values, place=pinned), "live", "reserved")
    if paddle.is_compiled_with_xpu():
        devices.append("xpu")

    def tensor_on(device: str) -> object:
        return paddle.to_tensor(values, place=paddle.set_device(device))

    for device in devices:
        hold(f"{device} tensors", "device", SIZE, lambda device=device: tensor_on(device), "live", "reserved")  # type: ignore[misc]
    hold("CPU tensors", "heap", SIZE, lambda: tensor_on("cpu"))
    iterate(paddle.io.DataLoader(paddle.io.TensorDataset([paddle.ones([4, 2])]), batch_size=2))
    return {"version": paddle.__version__, "devices": devices}


def probe_torch() -> dict[str, Any]:
    import torch

    devices = ["cuda"] if torch.cuda.is_available() else []
    if devices:
        hold("cuda tensors", "device", SIZE, lambda: torch.empty(SIZE // 4, device="cuda"), "live", "reserved")
        hold("pinned tensors", "pinned", SIZE, lambda: torch.empty(SIZE // 4, pin_memory=True), "reserved")
    hold("CPU tensors", "heap", SIZE, lambda: torch.ones(SIZE // 4))
    iterate(torch.utils.data.DataLoader(torch.utils.data.TensorDataset(torch.ones(4, 2)), batch_size=2))
    return {"version": torch.__version__, "devices": devices}


def iterate(loader: Any) -> None:
    for _ in range(PASSES):
        for _batch in loader:
            pass


def wait_for_collector(trace: str) -> None:
    """It starts after the job, and writes once it has read /proc, which tells nothing of a process that has ended."""
    deadline = time.monotonic() + LONGEST_WAIT
    while not os.path.getsize(trace) and time.monotonic() < deadline:
        time.sleep(0.01)


if __name__ == "__main__":
    found = {"python": probe_python, "paddle": probe_paddle, "torch": probe_torch}[sys.argv[1]]()
    if len(sys.argv) > 3:
        wait_for_collector(sys.argv[3])
    with open(sys.argv[2], "w") as result:
        json.dump({**found, "held": held, "passes": PASSES}, result)
