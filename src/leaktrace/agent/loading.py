"""Brings the agent up in a new interpreter.

All its modules are imported now, since it may be called in the middle of the job's own import. They import only what
is built in or already loaded, so a job's own `json.py` or `queue.py` is unaffected.
"""

from __future__ import annotations

import _imp
import builtins
import os
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import ExtensionFileLoader, SourceFileLoader, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SHIM = b"/libleaktrace.so"
NEWEST_PYTHON = (3, 15)
_BUILTINS = dict(vars(builtins))  # out of reach of the job's mocks


class Loader(SourceFileLoader):
    """Puts file names in angle brackets, which keeps the agent out of the job's coverage reports."""

    def get_code(self, fullname: str) -> Any:
        return _bracketed(super().get_code(fullname))

    def exec_module(self, module: Any) -> None:
        module.__builtins__ = _BUILTINS
        super().exec_module(module)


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
    methods = Loader.get_code, Loader.exec_module, Finder.find_spec, Finder.invalidate_caches
    for function in (*methods, _bracketed, _start):
        _bracketed(function.__code__)
    finder = Finder()
    sys.meta_path.insert(0, finder)
    try:
        native = _load_native() if _is_supported() else None
        if native is not None:
            native.set_places(f"<{os.path.dirname(__file__)}/", os.path.dirname(os.__file__) + os.sep)
            native.guarded(_start)()
            vars(finder)["find_spec"] = native.guarded(finder.find_spec)
    finally:
        sys.meta_path.remove(finder)
        sys.meta_path.append(finder)


def _start() -> None:
    from .lifecycle import start

    start()


def _bracketed(code: Any) -> Any:
    _imp._fix_co_filename(code, f"<{code.co_filename}>")  # type: ignore[attr-defined]
    return code


def _is_supported() -> bool:
    ordinary_objects = not hasattr(sys, "getobjects") and "t" not in sys.abiflags
    return sys.implementation.name == "cpython" and sys.version_info[:2] <= NEWEST_PYTHON and ordinary_objects


def _load_native() -> Any:
    """Loads the shim as the module `native`, if it was preloaded and this process is traced."""
    with open("/proc/self/maps", "rb") as maps:
        line = next((line for line in maps if line.endswith(SHIM + b"\n")), None)
    if line is None:
        return None
    path = os.fsdecode(line[line.index(b"/") : -1])
    native = _imp.create_dynamic(ModuleSpec("_leaktrace_native", ExtensionFileLoader("", path), origin=path))
    sys.modules.pop("_leaktrace_native", None)
    sys.modules[f"{__package__}.native"] = native
    return native if native.active() else None
