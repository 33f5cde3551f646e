"""Builds the Paddle custom device in plugin.cc, for tests, notebooks and benchmarks. Needs only a C++ compiler."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

DEVICE = "demo_npu:0"
SOURCE = Path(__file__).with_suffix(".cc")
_FIND_PADDLE = "import importlib.util as u; print(u.find_spec('paddle').submodule_search_locations[0])"


def paddle_headers(python: str | Path) -> Path:
    """The include folder of the Paddle that `python` has, found without the seconds that importing it takes."""
    return Path(subprocess.check_output([str(python), "-c", _FIND_PADDLE], text=True).strip()) / "include"


def build_plugin(python: str | Path, folder: str | Path) -> dict[str, str]:
    """Builds the plugin into `folder`, for the Paddle of `python`, and returns the variables that make Paddle load it.

    A job then calls `paddle.set_device(DEVICE)`. PLUGIN_CAPACITY_MIB sets the device's size, 1024 by default.
    """
    library = Path(folder).absolute() / "libdemo_npu.so"
    library.parent.mkdir(parents=True, exist_ok=True)
    flags = ["-std=c++17", "-O2", "-shared", "-fPIC", f"-I{paddle_headers(python)}"]
    subprocess.run([os.environ.get("CXX", "c++"), *flags, str(SOURCE), "-ldl", "-o", str(library)], check=True)
    return {"CUSTOM_DEVICE_ROOT": str(library.parent)}
