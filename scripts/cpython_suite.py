"""Runs part of CPython's own test suite untraced and traced, and prints each test whose outcome differs.

Usage: python scripts/cpython_suite.py PYTHON [MODULE...]
PYTHON needs its `test` package. The status is 1 if anything differs, or a module could not be run.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

MODULES = [
    "test_os",
    "test_subprocess",
    "test_threading",
    "test_mmap",
    "test_signal",
    "test_gc",
    "test_ctypes",
    "test_multiprocessing_fork",
    "test_multiprocessing_forkserver",
    "test_multiprocessing_spawn",
]
TRACER = [sys.executable, "-m", "leaktrace", "run", "--quiet", "--"]


def run_module(prefix: list[str], python: str, module: str) -> dict[str, tuple[str, str]]:
    """Each test's outcome, and the text that explains it."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command = [*prefix, python, "-m", "test", "--timeout=900", f"--junit-xml={report}", module]
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        outcomes = {module: (f"status {done.returncode}", (done.stdout + done.stderr)[-1000:])}
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
            ending = next((part for part in case if part.tag in ("failure", "error", "skipped")), None)
            outcomes[case.get("name", module)] = ("passed", "") if ending is None else (ending.tag, ending.text or "")
    return outcomes


def compare(python: str, module: str) -> int:
    alone = run_module([], python, module)
    if len(alone) == 1:
        print(f"{module}: no test ran, even untraced\n{alone[module][1]}")
        return 1
    traced = run_module(TRACER, python, module)
    differences = 0
    for name in sorted({*alone, *traced}):
        (before, _), (after, why) = alone.get(name, ("absent", "")), traced.get(name, ("absent", ""))
        if before != after:
            differences += 1
            print(f"{name}: {before} untraced, {after} traced\n{why}")
    print(f"{module}: {len(alone) - 1} tests, {differences} differences", flush=True)
    return differences


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(any([compare(sys.argv[1], module) for module in sys.argv[2:] or MODULES]))
