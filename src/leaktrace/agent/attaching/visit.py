"""The shim runs this when `leaktrace attach` comes or goes (csrc/attach/door.c), and gives it the two names below."""

import os
import sys
from _frozen_importlib_external import SourceFileLoader

FOLDER: bytes
IS_LEAVING: bool
_PACKAGE = "_leaktrace_agent"


def _load(file: str) -> None:
    """With its name in brackets from the first line on, the shim tells a fault in that file from one of the job's."""
    package = sys.modules[_PACKAGE] = type(sys)(_PACKAGE)
    package.__path__ = []  # so that only the agent's own finder, which comes last, finds its modules
    loading = sys.modules[f"{_PACKAGE}.loading"] = type(sys)(f"{_PACKAGE}.loading")
    vars(loading).update(__file__=file, __package__=_PACKAGE)
    exec(compile(SourceFileLoader("", file).get_data(file), f"<{file}>", "exec"), vars(loading))
    loading.load(is_late=True)


_lifecycle = sys.modules.get(f"{_PACKAGE}.lifecycle")
if IS_LEAVING:  # noqa: F821
    if _lifecycle:
        _lifecycle.leave()
elif _lifecycle:
    _lifecycle.enter()
else:
    _load(os.path.join(os.fsdecode(FOLDER), "loading.py"))  # noqa: F821
