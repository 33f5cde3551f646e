"""Keeps 4 MiB more in each epoch, up to 160 MiB, and ends once the file that it was given exists."""

import os
import sys
import time

import leaktrace

kept = []
while len(kept) < 40 and not os.path.exists(sys.argv[1]):
    leaktrace.epoch()
    kept.append(b"x" * (4 << 20))
    time.sleep(0.25)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.05)
