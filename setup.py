"""Builds the Cython modules and the shim, a plain shared library that is never imported."""

from __future__ import annotations

import os
import sysconfig
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SHIM = "leaktrace.record.libleaktrace"
HEADERS = sorted(glob("csrc/**/*.h", recursive=True))
SHIM_FLAGS = [
    "-std=gnu11",
    "-O2",
    "-g",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-plt",
    "-fasynchronous-unwind-tables",
    "-D_GNU_SOURCE",
    "-U_FORTIFY_SOURCE",
    "-Icsrc",
    "-Wall",
    "-Wextra",
]
# Before glibc 2.34 these parts of it are libraries of their own, so name them even where they are empty.
GLIBC_PARTS = ["-Wl,--no-as-needed", "-l:libdl.so.2", "-l:libpthread.so.0", "-l:librt.so.1"]
SHIM_LINK_FLAGS = ["-shared", "-Wl,-z,now", "-Wl,--hash-style=gnu", *GLIBC_PARTS]
# With Python's stable ABI one wheel serves 3.9 and all later versions. A free-threaded Python has no such ABI.
# Cython's typed memoryviews would need that of 3.11.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")


class BuildExt(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        if fullname in (SHIM, SHIM.rpartition(".")[2]):
            return os.path.join(*fullname.split(".")) + ".so"
        return super().get_ext_filename(fullname)

    def build_extension(self, ext: Extension) -> None:
        if ext.name != SHIM:
            super().build_extension(ext)
            return
        # Python's own flags would tie the shim to this interpreter's libraries and search paths.
        target = self.get_ext_fullpath(SHIM)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        extra = os.environ.get("LEAKTRACE_CFLAGS", "").split()
        compiler = os.environ.get("CC", "cc").split()
        self.spawn([*compiler, *SHIM_FLAGS, *extra, *ext.sources, *SHIM_LINK_FLAGS, "-o", target])


def cython_module(path: str) -> Extension:
    name = os.path.splitext(os.path.relpath(path, "src"))[0].replace(os.sep, ".")
    return Extension(
        name,
        [path],
        include_dirs=["csrc"],
        depends=HEADERS,
        extra_compile_args=["-O2", "-g0", "-include", "csrc/stable_abi.h"],
        define_macros=[("Py_LIMITED_API", "0x03090000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
    )


setup(
    cmdclass={"build_ext": BuildExt},
    options={"bdist_wheel": {"py_limited_api": "cp39"}} if STABLE_ABI else {},
    ext_modules=[
        Extension(SHIM, sorted(glob("csrc/**/*.c", recursive=True)), depends=HEADERS),
        *cythonize(
            [cython_module(path) for path in sorted(glob("src/**/*.pyx", recursive=True))],
            build_dir="build/cython",
            include_path=["src"],
            language_level=3,
        ),
    ],
)
