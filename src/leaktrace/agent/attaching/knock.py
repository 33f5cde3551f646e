"""For `sys.remote_exec`: opens the shim, which then asks `leaktrace attach` what it wants."""

import _imp
import os
import sys
from _frozen_importlib import ModuleSpec


def _knock(file: str) -> None:
    with open("/proc/self/maps", "rb") as maps:
        loaded = [os.fsdecode(line[line.index(b"/") : -1]) for line in maps if line.endswith(b"/libleaktrace.so\n")]
    package = os.path.dirname(os.path.dirname(os.path.dirname(file)))
    path = loaded[0] if loaded else os.path.join(package, "record", "libleaktrace.so")
    try:
        native = _imp.create_dynamic(ModuleSpec("_leaktrace_native", None, origin=path))
    except (ImportError, SystemError):
        return  # an error would go to the job's stderr, and `leaktrace attach` says that it got no answer
    sys.modules.pop("_leaktrace_native", None)
    native.answer_door()


_knock(sys._getframe().f_code.co_filename)
