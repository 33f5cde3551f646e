"""Prints the rows of csrc/stacks/layouts.inc, from the headers of the interpreters that it is given.

To add a version: python scripts/python_layouts.py python3.15 >> csrc/stacks/layouts.inc
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

PRINT_INCLUDE = "import sysconfig; print(sysconfig.get_path('include'))"


def measure(python: str) -> list[list[str]]:
    include = subprocess.check_output([python, "-c", PRINT_INCLUDE], text=True).strip()
    source = Path(__file__).with_name("python_layout.c")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "layout")
        subprocess.check_call(["cc", "-w", "-O1", "-DNDEBUG", f"-I{include}", source, "-o", program])
        return [line.split() for line in subprocess.check_output([program], text=True).splitlines()]


def row(python: str) -> str:
    fields = ", ".join(f".{name}={value}" for name, value in measure(python))
    return textwrap.fill(f"{{{fields}}},", width=120, subsequent_indent=" ")


if __name__ == "__main__":
    for interpreter in sys.argv[1:]:
        print(row(interpreter))
