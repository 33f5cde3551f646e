"""Holds known amounts in a parent and two forked children, and prints where they are."""

import json
import mmap
import os
import signal

MIB = 1 << 20


def mapping(size, written, flags):
    block = mmap.mmap(-1, size, flags=flags)
    block.write(b"x" * written)
    return block


private = mapping(96 * MIB, 64 * MIB, mmap.MAP_PRIVATE)
shared = mapping(32 * MIB, 32 * MIB, mmap.MAP_SHARED)
with open("/proc/self/maps") as maps:
    spans = [[int(edge, 16) for edge in line.split()[0].split("-")] for line in maps]
start, end = max(spans, key=lambda span: span[1] - span[0])

ready, tell = os.pipe()
children = []
for _ in range(2):
    children.append(os.fork())
    if not children[-1]:
        shared[:: mmap.PAGESIZE]
        os.write(tell, b".")
        signal.pause()
    os.read(ready, 1)
print(json.dumps({"children": children, "private": [start, end - start]}), flush=True)
signal.pause()
