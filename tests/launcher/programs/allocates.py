"""Keeps 48 MiB, waits for the file `go`, then allocates far more than a ring holds records for."""

import os
import sys
import time

kept = b"x" * (48 << 20)
print(os.getpid(), "ready", flush=True)
while not os.path.exists("go"):
    time.sleep(0.01)
for _ in range(int(sys.argv[1])):
    bytearray(4096)
print("done", flush=True)
sys.exit(7)
