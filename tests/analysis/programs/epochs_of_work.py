"""Twelve marked epochs with a sawtooth buffer and a cache that fills, and the leak that the argument names."""

import ctypes
import sys
import time

import leaktrace

MIB = 1 << 20
leak = sys.argv[1]
libc = ctypes.CDLL(None)
text = b"x" * 999
pending, cache, checkpoints, logs = [], {}, {}, []

for epoch in range(12):
    leaktrace.epoch()
    time.sleep(0.15)
    cache.setdefault(epoch % 3, bytearray(8 * MIB))
    pending.append(bytearray(6 * MIB))
    if len(pending) == 3:
        pending.clear()
    if leak == "fifth" and epoch % 5 == 4:
        checkpoints[epoch] = bytearray(20 * MIB)  # fifth
    if leak == "native":
        for _ in range(4000):
            libc.strdup(text)  # native
    if leak == "files":
        logs.append(open(f"{epoch}.log", "w"))  # noqa: SIM115  # files
    time.sleep(0.15)
