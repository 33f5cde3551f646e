"""Keeps 8 MiB more in each of 12 epochs."""

import time

import leaktrace

kept = []
for _ in range(12):
    leaktrace.epoch()
    kept.append(b"x" * (8 << 20))
    time.sleep(0.25)
