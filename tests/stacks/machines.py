"""The processors and C libraries that a test program can be built for and run on."""

from __future__ import annotations

import platform
import subprocess
from pathlib import Path
from typing import NamedTuple

from support.interpreters import ENVS, missing, tool


class Machine(NamedTuple):
    compiler: str
    prefix: tuple = ()  # what goes in front of a program to run it


def here() -> Machine:
    return Machine("cc")


def aarch64() -> Machine:
    if platform.machine() == "aarch64":
        return here()
    compiler = "aarch64-linux-gnu-gcc"
    libc = subprocess.check_output([tool(compiler), "-print-file-name=libc.so.6"], text=True).strip()
    return Machine(compiler, (tool("qemu-aarch64"), "-L", Path(libc).resolve().parents[1]))


def old_sysroot() -> Path:
    """A tree with glibc 2.17."""
    root = ENVS / "sysroot-2.17" / "x86_64-conda-linux-gnu" / "sysroot"
    if not root.exists():
        missing(f"{root}, which tests/run builds,")
    return root
