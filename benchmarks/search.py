"""What the search for holders costs a leaking job with ten million objects alive: time, the longest pause and memory.

    python benchmarks/search.py [PYTHON] [--seconds 60]

PYTHON is the job's interpreter. If it has PyTorch or Paddle, the job imports them, as a real one would.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import importlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OBJECTS = 10_000_000
MOST_BYTES = 12 << 30  # of address space, which the frameworks reserve freely
LONGEST_PAUSE = 0.1
LONGEST_LAST = 2
LARGEST_SHARE = 0.005
LARGEST_ADDITION = 64 << 20
SEARCH = ("look", "near", "far", "peak")


def population() -> dict:
    """A fifth each as one list, one dictionary, one set, records, and a tree with no large container to skip."""
    fifth = OBJECTS // 5

    def tree(leaves: int) -> object:
        return [tree(leaves // 8) for _ in range(8)] if leaves >= 8 else [float(i) for i in range(leaves)]

    return {
        "list": [str(i) for i in range(fifth)],
        "dictionary": {i + 1000: i + 0.5 for i in range(fifth // 2)},
        "set": {i + 1000 for i in range(fifth)},
        "records": [{"box": [i + 0.5], "text": f"label {i}"} for i in range(fifth // 4)],
        "tree": tree(fifth),
    }


def job(seconds: float) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    for framework in ("torch", "paddle"):
        with contextlib.suppress(ImportError):
            importlib.import_module(framework)
    alive = population()

    native = sys.modules["_leaktrace_agent.native"]
    native.costs()
    start = time.perf_counter()
    while time.perf_counter() - start < seconds:
        for i in range(20):
            alive["list"].append(str(len(alive["list"])))
            alive["dictionary"][-len(alive["dictionary"])] = i + 0.5
            alive["records"].append({"box": [i + 0.5]})
        ctypes.CDLL(None).malloc(20_000)  # which no search can explain, so that each goes as far as it may
        json.loads(json.dumps(alive["records"][:3000]))
    measured = {"seconds": time.perf_counter() - start, "costs": native.costs()}
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again
    before, start = peak(), time.perf_counter()
    native.search_last(None)
    print(json.dumps({**measured, "last": time.perf_counter() - start, "added": peak() - before}), flush=True)
    os._exit(0)


def peak() -> int:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) << 10


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", nargs="?", default=sys.executable)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--job", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        job(options.seconds)
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "leaktrace", "--quiet", "-o", os.path.join(folder, "search.ltrace")]
        command += [options.python, __file__, "--job", "--seconds", str(options.seconds)]
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=options.seconds + 300).stdout
    measured = json.loads(output)
    _, runs, seconds, longest = zip(*(cost for cost in measured["costs"] if cost[0] in SEARCH))
    share, pause = sum(seconds) / measured["seconds"], max(longest)
    for name, count, cost, most in [*measured["costs"], ("search", sum(runs), sum(seconds), pause)]:
        print(f"{name:16} {count:4} runs  {cost / measured['seconds']:6.2%} of the time  longest {most * 1e3:5.1f} ms")
    last, added = measured["last"], measured["added"]
    print(f"the last search took {last:.2f} s and added {added >> 20} MiB")
    return int(share > LARGEST_SHARE or pause > LONGEST_PAUSE or last > LONGEST_LAST or added > LARGEST_ADDITION)


if __name__ == "__main__":
    sys.exit(main())
