"""Prints what a tracer might disturb in the interpreter."""

import gc
import os
import signal
import sys
import threading
import warnings


def build(count):
    return [{"number": number, "text": "x" * (number % 900)} for number in range(count)]


kept = build(5000)
print(sum(len(item["text"]) for item in kept))
# Under -S nothing runs that could take the agent's folder, which PYTHONPATH brought, off the path again.
path = [entry for entry in sys.path if not (sys.flags.no_site and entry.endswith("leaktrace/agent/boot"))]
print(sys.flags, path, sys.gettrace() is None, sys.getprofile(), sys.getrecursionlimit(), warnings.filters)
print(gc.isenabled(), gc.get_threshold(), threading.active_count(), sorted(os.listdir("/proc/self/fd")))
print([str(signal.getsignal(number)).partition(" at ")[0] for number in range(1, 32)])
print(signal.pthread_sigmask(signal.SIG_BLOCK, []))
print("done")
