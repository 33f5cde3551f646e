"""Prints the rows of csrc/stacks/layouts.inc, from the headers of the interpreters that it is given.

From 3.13 the same headers also give the row of the free-threaded build.
To add a version: python scripts/python_layouts.py python3.16 >> csrc/stacks/layouts.inc
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

DESCRIBE = "import sys, sysconfig; print(sys.version_info[1], sysconfig.get_path('include'))"
FIRST_FREE_THREADED = 13


def measure(*flags: str) -> list[list[str]]:
    source = Path(__file__).with_name("python_layout.c")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "layout")
        subprocess.check_call(["cc", "-w", "-O1", "-DNDEBUG", *flags, source, "-o", program])
        return [line.split() for line in subprocess.check_output([program], text=True).splitlines()]


def row(*flags: str) -> str:
    fields = ", ".join(f".{name}={value}" for name, value in measure(*flags))
    return textwrap.fill(f"{{{fields}}},", width=120, subsequent_indent=" ")


def rows(python: str) -> list[str]:
    minor, include = subprocess.check_output([python, "-c", DESCRIBE], text=True).strip().split(" ", 1)
    builds = [[], ["-DPy_GIL_DISABLED=1"]] if int(minor) >= FIRST_FREE_THREADED else [[]]
    return list(dict.fromkeys(row(f"-I{include}", *flags) for flags in builds))  # a free-threaded Python has only one


if __name__ == "__main__":
    for interpreter in sys.argv[1:]:
        print(*rows(interpreter), sep="\n")
