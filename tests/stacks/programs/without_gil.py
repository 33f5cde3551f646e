"""Threads keep, grow and free objects at once. A comment says how many MiB its line keeps in all."""

import gc
import sys
import threading
import time

THREADS, MIB = 4, 1 << 20
SMALL = 100 * MIB // THREADS // sys.getsizeof(bytes(400))
kept, handed_over = [], [None] * THREADS


def keep_small():
    objects = [None] * SMALL
    kept.append(objects)
    for index in range(SMALL):
        objects[index] = bytes(400)  # keeps 100


def keep_large():
    kept.extend(b"x" * (5 * MIB) for _ in range(5))  # keeps 100


def grow():
    kept.append(text := bytearray())
    for _ in range(25):
        text += bytes(MIB)  # keeps 100


def hand_over(number):
    handed_over[number] = [[bytes(400)] for _ in range(SMALL // 4)]  # keeps 0


def work(number):
    for part in (keep_small, keep_large, grow):
        part()
        gc.collect()
    hand_over(number)
    everyone.wait()
    handed_over[number - 1] = None  # another thread's


def use_a_vast_frame():
    """Python asks its allocator of arenas for the room."""
    exec("def vast(): return; " + "; ".join(f"v{number} = 0" for number in range(40_000)) + "\nvast()")


assert not sys._is_gil_enabled()
use_a_vast_frame()
everyone = threading.Barrier(THREADS)
threads = [threading.Thread(target=work, args=[number]) for number in range(THREADS)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
gc.collect()
time.sleep(0.6)  # or the last frees would count as the final release, which a trace's end leaves out
print("done")
