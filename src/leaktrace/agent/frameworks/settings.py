"""Tells a framework's version and how its allocator is set, so that advice fits both."""

from __future__ import annotations

import os
import sys

from .. import events, native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VARIABLES = {
    "paddle": ("FLAGS_allocator_strategy", "FLAGS_free_idle_chunk", "FLAGS_fraction_of_cuda_pinned_memory_to_use"),
    "torch": (
        *("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF", "PYTORCH_NPU_ALLOC_CONF"),
        *("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "DNNL_PRIMITIVE_CACHE_CAPACITY"),
    ),
}


def tell(name: str, module: Any) -> None:
    version = native.attributes(module).get("__version__")
    if not isinstance(version, str):
        return
    settings = {variable: os.environ[variable] for variable in VARIABLES[name] if variable in os.environ}
    hip = native.attributes(sys.modules.get(f"{name}.version")).get("hip")
    if isinstance(hip, str):
        settings["hip"] = hip
    events.send("framework", {"name": name, "version": version, "settings": settings})
