"""Uses the stand-in frameworks, loaded RTLD_LOCAL as Python loads the real ones. Usage: LIBRARY SCENE."""

import sys
from ctypes import CDLL, c_int, c_size_t, c_void_p

import leaktrace

MIB = 1 << 20
library = CDLL(sys.argv[1])
for framework in ("paddle", "torch"):
    getattr(library, f"{framework}_allocate").argtypes = c_size_t, c_int
    getattr(library, f"{framework}_allocate").restype = c_void_p
    getattr(library, f"{framework}_free").argtypes = c_void_p, c_size_t
kept = []


def paddle():
    for pinned in (0, 1):
        library.paddle_free(library.paddle_allocate(8 * MIB, pinned), 0)
    library.paddle_allocate(3 * MIB, 0)  # on the GPU
    library.paddle_allocate(5 * MIB, 1)  # pinned
    library.paddle_allocate(1000 * MIB, 1)  # too much pinned


def paddle_pins_to_its_limit():
    library.paddle_allocate(200 * MIB, 1)
    library.paddle_allocate(100 * MIB, 1)  # over the limit


def many_small_blocks():
    for _ in range(5000):
        library.paddle_allocate(256, 0)  # small
        library.paddle_allocate(768, 0)  # larger


def paddle_recovers():
    library.paddle_allocate(900 * MIB, 1)
    library.paddle_allocate(100 * MIB, 1)  # recovered
    raise ValueError("unrelated, though it says out of memory")


def torch_cpu():
    assert not library.torch_allocate(1 << 50, 1)
    library.torch_free(library.torch_allocate(16 * MIB, 1), 0)
    library.torch_allocate(32 * MIB, 1)  # on the CPU
    kept.append(bytearray(8 * MIB))  # after an exception


def torch_cuda():
    for _ in range(4):
        large = library.torch_allocate(200 * MIB, 0)
        library.torch_allocate(56 * MIB, 0)  # in the cache
        library.torch_free(large, 200 * MIB)
    assert library.torch_allocate(300 * MIB, 0)  # no piece fits


def torch_pinned():
    library.torch_pin(8 * MIB, 0)
    assert library.torch_pin(3 * MIB, 1) == 256 * MIB  # kept pinned


def beside_the_pool():
    library.torch_allocate(100 * MIB, 0)  # the model
    for _ in range(12):
        leaktrace.epoch()
        library.library_allocate(48 * MIB)  # beside
    assert library.torch_allocate(400 * MIB, 0), "out of memory"


globals()[sys.argv[2]]()
