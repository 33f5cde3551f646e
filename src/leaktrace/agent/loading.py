"""Brings the agent up in a new interpreter.

All its modules are imported now, because a visit may interrupt the job's own import, and importlib's locks are not
re-entrant. They import only what is built in or already loaded, so a job's own `json.py` or `queue.py` is unaffected.
"""

from __future__ import annotations

import _imp
import os
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import ExtensionFileLoader, SourceFileLoader, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SHIM = b"/libleaktrace.so"
NEWEST_PYTHON = (3, 14)


class Loader(SourceFileLoader):
    """Puts file names in angle brackets, which keeps the agent out of the job's coverage reports."""

    def get_code(self, fullname: str) -> Any:
        return _bracketed(super().get_code(fullname))


class Finder:
    """Finds the agent's modules. Last in `sys.meta_path`, it supplies `leaktrace` only where that is not installed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, *parts = name.split(".")
        if name != "leaktrace" and package != __package__:
            return None
        file = os.path.join(os.path.dirname(__file__), *parts or ["marks"])
        file += "/__init__.py" if os.path.isdir(file) else ".py"
        return spec_from_file_location(name, file, loader=Loader(name, file))

    def invalidate_caches(self) -> None:
        pass


def load() -> None:
    for function in (Loader.get_code, Finder.find_spec, Finder.invalidate_caches, _bracketed):
        _bracketed(function.__code__)
    finder = Finder()
    sys.meta_path.insert(0, finder)
    try:
        if _is_supported() and _load_native():
            from .lifecycle import start

            start()
    finally:
        sys.meta_path.remove(finder)
        sys.meta_path.append(finder)


def _bracketed(code: Any) -> Any:
    _imp._fix_co_filename(code, f"<{code.co_filename}>")  # type: ignore[attr-defined]
    return code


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
