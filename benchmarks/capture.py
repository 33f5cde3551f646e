"""Prints what one capture of a stack costs with warm caches, beside glibc's backtrace() on the same stack."""

from __future__ import annotations

import ctypes
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


class Layer:
    """Calls the next through `__call__`, as a model's layers do, which puts native frames between them."""

    def __call__(self, depth: int, library: ctypes.CDLL) -> tuple[int, float, float]:
        if depth > 1:
            return self(depth - 1, library)
        return library.native_frames(), library.fastest(0), library.fastest(1)


def measure() -> None:
    library = ctypes.CDLL(None)
    library.fastest.restype = ctypes.c_double
    print("| Python frames | Native frames | Capture | `backtrace()` |\n|---|---|---|---|")
    for depth in (3, 10, 30):
        native, ours, theirs = Layer()(depth, library)
        print(f"| {depth + 2} | {native} | {ours:.2f} µs | {theirs:.1f} µs |")


def build_and_run() -> None:
    sources = [*CHECKOUT.glob("csrc/stacks/*.c"), CHECKOUT / "tests/stacks/programs/probe.c"]
    flags = ["-O2", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{CHECKOUT / 'csrc'}"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call(["cc", *flags, "-fvisibility=hidden", *sources, "-o", f"{folder}/probe.so"])
        subprocess.check_call(["cc", *flags, Path(__file__).with_suffix(".c"), "-o", f"{folder}/timer.so"])
        preload = f"{folder}/probe.so:{folder}/timer.so"
        subprocess.check_call([sys.executable, __file__, "--measure"], env={**os.environ, "LD_PRELOAD": preload})


if __name__ == "__main__":
    measure() if "--measure" in sys.argv else build_and_run()
