"""Takes memory straight from the stand-in runtime, as a framework does whose pool is unknown. Usage: RUNTIME SCENE."""

import ctypes
import sys

runtime = ctypes.CDLL(sys.argv[1])
MIB = 1 << 20


def allocate(size, library=runtime):
    return library.hipMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(size))


def fills():
    while not runtime.cnrtMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(100 * MIB)):  # fills
        pass
    raise RuntimeError("CNRT out of memory")


def fails_very_often():
    for _ in range(1000):
        allocate(2000 * MIB)
    allocate(3000 * MIB)
    raise MemoryError


def catches_and_exits():
    allocate(2000 * MIB)
    sys.exit(1)


def two_copies():
    for size, path in enumerate(sys.argv[3:], 1):
        print(ctypes.CDLL(path).allocate_through_link(size * MIB))


globals()[sys.argv[2]]()
