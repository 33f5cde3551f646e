"""Starts leaktrace's agent, then steps aside for the job's own sitecustomize.

Any Python that the job runs imports this file, so its syntax is valid from 2.6.
"""

import os
import sys

_BOOT = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = "_leaktrace_agent"


def _leave_the_path():
    # type: () -> None
    for entry in [entry for entry in sys.path if os.path.abspath(entry) == _BOOT]:
        sys.path.remove(entry)
        sys.path_importer_cache.pop(entry, None)


def _start_agent():
    # type: () -> None
    if sys.version_info[:2] < (3, 7) or _PACKAGE in sys.modules:  # noqa: UP036
        return
    package = type(sys)(_PACKAGE)
    package.__path__ = [os.path.dirname(_BOOT)]
    sys.modules[_PACKAGE] = package
    __import__(_PACKAGE + ".loading", fromlist=["load"]).load()


_leave_the_path()
try:  # noqa: SIM105
    _start_agent()
except Exception:
    pass  # the job runs without the agent

# If the job has no sitecustomize, `site` gets the ImportError that it would have got untraced, and ignores it.
_this_module = sys.modules.pop(__name__)  # Python 2 clears a module's globals once nothing refers to it
__import__(__name__)
