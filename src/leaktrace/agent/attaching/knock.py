"""For `sys.remote_exec`, which gives a script no arguments, nor its own path: asks at the door which shim to open.

An error would go to the job's stderr, so there is none. `leaktrace attach` says that it got no answer.
"""

import _imp
import _socket
import os
import sys
from _frozen_importlib import ModuleSpec


def _ask_for_shim() -> str:
    door = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    try:
        door.settimeout(0.5)
        door.connect(f"\0leaktrace-door-{os.getpid()}")
        if memoryview(door.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)).cast("I")[1] != os.geteuid():
            raise PermissionError
        order = dict(entry.partition("=")[::2] for entry in os.fsdecode(door.recv(8192)).split("\0"))
        door.send(b"w", _socket.MSG_NOSIGNAL)
        return order["LEAKTRACE_SHIM"]
    finally:
        door.close()


try:
    _native = _imp.create_dynamic(ModuleSpec("_leaktrace_native", None, origin=_ask_for_shim()))
except (OSError, KeyError, ImportError, SystemError):
    pass
else:
    sys.modules.pop("_leaktrace_native", None)
    _native.answer_door()
