"""Allocates at three places alike. Prints how many slots of its ring each took."""

import ctypes
import json
import time

SIZE, TIMES = 100_000, 40_000
HEAD = 512  # its offset in lt_ring_header

with open("/proc/self/maps") as maps:
    ring = next(int(line.partition("-")[0], 16) for line in maps if "memfd:leaktrace" in line)
head = ctypes.c_uint64.from_address(ring + HEAD)


def young():
    return bytes(SIZE)  # site: young


def old():
    return bytes(SIZE)


def turns():
    return bytes(SIZE)  # site: turns


def slots_of(make):
    before = head.value
    for _ in range(TIMES):
        make()
    return head.value - before


slots = {"young": slots_of(young)}
kept = [old() for _ in range(60)]
time.sleep(0.3)
slots["beside an old one"] = slots_of(old)
slots_of(turns)
kept += [turns() for _ in range(2000)]
print(json.dumps(slots))
