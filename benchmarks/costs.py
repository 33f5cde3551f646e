"""What leaktrace costs beside a slowdown: per call in many threads, per fork and exec, and in memory and CPU."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

LEAKTRACE = [sys.executable, "-m", "leaktrace", "run", "--quiet"]
MIB = 1 << 20
RUNS = 15
WORKERS, WATCHES, WATCH_SECONDS = 64, 4, 30

# 24 GiB that is never touched, so that the live set is far beyond the size at which sampling coarsens.
LARGE_HEAP = """
import ctypes, psutil
malloc = ctypes.CDLL(None).malloc
for _ in range(100_000):
    malloc(256 << 10)
print(psutil.Process().memory_info().rss)
"""

# Each worker decodes 20 "images" a second: it opens a file, and makes and drops 2 MiB.
MANY_WORKERS = f"""
import os, time
def work():
    end = time.monotonic() + {WATCHES * WATCH_SECONDS + 3}
    while time.monotonic() < end:
        with open(os.__file__, "rb") as file:
            image = [file.read(1 << 19) for _ in range(4)]
        time.sleep(0.05)
for _ in range({WORKERS} - 1):
    if os.fork() == 0:
        work()
        os._exit(0)
work()
"""


def paired(command: list[str], folder: str) -> tuple[float, float]:
    """The least that `command` prints, untraced and traced: a shared machine only ever adds to a time."""

    def printed(prefix: list[str]) -> float:
        return float(
            subprocess.run([*prefix, *command], cwd=folder, capture_output=True, check=True, timeout=120).stdout
        )

    plain, traced = zip(*((printed([]), printed(LEAKTRACE)) for _ in range(RUNS)))
    return min(plain), min(traced)


def watch_collector(folder: str) -> None:
    with subprocess.Popen([*LEAKTRACE, sys.executable, "-c", MANY_WORKERS], cwd=folder) as launcher:
        time.sleep(1)
        children = psutil.Process(launcher.pid).children()
        (collector,) = (child for child in children if "collector" in " ".join(child.cmdline()))
        for watch in range(WATCHES):
            before = sum(collector.cpu_times()[:2])
            time.sleep(WATCH_SECONDS)
            share = (sum(collector.cpu_times()[:2]) - before) / WATCH_SECONDS
            print(
                f"the collector, with {WORKERS} processes, from {watch * WATCH_SECONDS} s: {share:.1%} of a core, "
                f"{collector.memory_info().rss / MIB:.0f} MiB with their rings"
            )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/costs"
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", "-pthread", source, "-o", program], check=True)
        for threads in ("1", "8"):
            plain, traced = paired([program, "threads", threads], folder)
            print(f"malloc and free in {threads} at once: {plain:.1f} ns, traced {traced - plain:+.1f} ns")
        for call in ("fork", "exec"):
            plain, traced = paired([program, call], folder)
            print(f"{call}: {plain / 1e6:.2f} ms, traced {(traced - plain) / 1e6:+.2f} ms")
        plain, traced = paired([sys.executable, "-c", LARGE_HEAP], folder)
        print(f"a process that holds 24 GiB: traced {(traced - plain) / MIB:+.1f} MiB resident")
        watch_collector(folder)


if __name__ == "__main__":
    main()
