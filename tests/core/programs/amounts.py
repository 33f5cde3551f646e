"""Keeps 200 MiB in each of three ways, and frees as much in each."""

import ctypes
import sys
import time

import numpy as np

SIZE = 200 << 20
library = ctypes.CDLL(sys.argv[1])
OBJECTS = SIZE // sys.getsizeof(bytes(400))

arrays = [np.empty(SIZE // 50, "uint8") for _ in range(50)]  # site: arrays
objects = [None] * OBJECTS
for index in range(OBJECTS):
    objects[index] = bytes(400)  # site: objects
library.keep_in_thread(SIZE, 0)  # site: library

freed = [np.empty(SIZE // 50, "uint8") for _ in range(50)]  # site: freed arrays
freed = [bytes(400) for _ in range(OBJECTS // 4)]  # site: freed objects
library.keep_in_thread(SIZE, 1)  # site: freed library
del freed
time.sleep(0.2)
