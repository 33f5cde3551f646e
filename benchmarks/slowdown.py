"""How much leaktrace slows five workloads, beside memray, tracemalloc and jemalloc's profiler."""

from __future__ import annotations

import argparse
import ctypes.util
import shlex
import subprocess
import sys
from pathlib import Path

from lockstep import compare
from workloads import WORKLOADS

PROGRAM = Path(__file__).resolve().with_name("workloads.py")
LEAKTRACE = f"{shlex.quote(sys.executable)} -m leaktrace run --quiet {{python}}"


def other_tools(python: str) -> dict[str, str]:
    tools = {"tracemalloc": "{python} -X tracemalloc=1"}
    if subprocess.run([python, "-c", "import memray"], capture_output=True).returncode == 0:
        tools["memray"] = "{python} -m memray run -o memray.bin"
    else:
        print("memray is left out: it is not installed", file=sys.stderr)
    if jemalloc := ctypes.util.find_library("jemalloc"):
        tools["jemalloc"] = f"env LD_PRELOAD={jemalloc} {{python}}"
        tools["jemalloc, profiling"] = f"env LD_PRELOAD={jemalloc} MALLOC_CONF=prof:true {{python}}"
    else:
        print("jemalloc is left out: it is not installed", file=sys.stderr)
    return tools


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--python", default=sys.executable, help="one that has Paddle and memray")
    parser.add_argument("--turns", type=int, default=100)
    parser.add_argument("--launches", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="leave out the other tools")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no workload is named {unknown.pop()}")
    python = str(Path(options.python).absolute())
    tools = {"leaktrace": LEAKTRACE, **({} if options.alone else other_tools(python))}
    for workload in options.workloads or WORKLOADS:
        for name, slowdown in compare(tools, [python, str(PROGRAM), workload], options.turns, options.launches).items():
            print(f"{workload:10} {name:20} {slowdown}", flush=True)


if __name__ == "__main__":
    main()
