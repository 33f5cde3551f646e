"""The processors and C libraries that a test program can be built for and run on."""

from __future__ import annotations

import platform
import subprocess
from pathlib import Path
from typing import NamedTuple

from support.interpreters import ENVS, missing, tool


class Machine(NamedTuple):
    compiler: str = "cc"
    cxx_compiler: str = "c++"
    flags: tuple = ()
    emulator: tuple = ()

    def command(self, *words: object, preload: Path | None = None) -> list:
        """Runs a program of this machine, with `preload` in the place of whatever is preloaded now."""
        if not preload:
            return [*self.emulator, *words]
        if not self.emulator:
            return ["env", f"LD_PRELOAD={preload}", *words]
        return ["env", "-u", "LD_PRELOAD", *self.emulator, "-E", f"LD_PRELOAD={preload}", *words]


def here() -> Machine:
    return Machine()


def aarch64() -> Machine:
    if platform.machine() == "aarch64":
        return here()
    compiler = "aarch64-linux-gnu-gcc"
    libc = subprocess.check_output([tool(compiler), "-print-file-name=libc.so.6"], text=True).strip()
    return Machine(compiler, "aarch64-linux-gnu-g++", (), (tool("qemu-aarch64"), "-L", Path(libc).resolve().parents[1]))


def old_sysroot() -> Path:
    """A tree with glibc 2.17."""
    root = ENVS / "sysroot-2.17" / "x86_64-conda-linux-gnu" / "sysroot"
    if not root.exists():
        missing(f"{root}, which tests/run builds,")
    return root


def old_glibc() -> Machine:
    """Programs are built against glibc 2.17, and name its loader."""
    root = old_sysroot()
    build = ["-isystem", root / "usr/include", f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64"]
    run = [f"-Wl,--dynamic-linker={root}/lib64/ld-2.17.so", f"-Wl,--disable-new-dtags,-rpath,{root}/lib64"]
    return Machine(flags=(*build, *run, "-ldl"))
