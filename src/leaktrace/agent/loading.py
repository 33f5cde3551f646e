"""Brings the agent up in a new interpreter.

All its modules are imported now, because a visit may interrupt the job's own import, and importlib's locks are not
re-entrant. They import only what is built in or already loaded, so a job's own `json.py` or `queue.py` is unaffected.
"""

from __future__ import annotations

import _imp
import os
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import ExtensionFileLoader, spec_from_file_location

SHIM = b"/libleaktrace.so"
NEWEST_PYTHON = (3, 14)


class MarksFinder:
    """Last in `sys.meta_path`, so it supplies `import leaktrace` only where that is not installed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "leaktrace":
            return None
        return spec_from_file_location(name, os.path.join(os.path.dirname(__file__), "marks.py"))

    def invalidate_caches(self) -> None:
        pass


def load() -> None:
    sys.meta_path.append(MarksFinder())
    if _is_supported() and _load_native():
        from .lifecycle import start

        start()


def _is_supported() -> bool:
    ordinary_objects = not hasattr(sys, "getobjects") and "t" not in sys.abiflags
    return sys.implementation.name == "cpython" and sys.version_info[:2] <= NEWEST_PYTHON and ordinary_objects


def _load_native() -> bool:
    """Loads the shim as the module `native`, if it was preloaded and this process is traced."""
    with open("/proc/self/maps", "rb") as maps:
        line = next((line for line in maps if line.endswith(SHIM + b"\n")), None)
    if line is None:
        return False
    path = os.fsdecode(line[line.index(b"/") : -1])
    native = _imp.create_dynamic(ModuleSpec("_leaktrace_native", ExtensionFileLoader("", path), origin=path))
    sys.modules.pop("_leaktrace_native", None)
    sys.modules[f"{__package__}.native"] = native
    return bool(native.active())
