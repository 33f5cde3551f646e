"""Ends while daemon threads, which do not hold the GIL, read their own frames."""

import ctypes
import os
import threading
import time

callbacks = ctypes.CDLL(os.environ["CALLBACKS"])


def descend(depth):
    return descend(depth - 1) if depth else callbacks.capture_for_ever()


for _ in range(4):
    threading.Thread(target=descend, args=(400,), daemon=True).start()
time.sleep(0.02)
print("ending")
