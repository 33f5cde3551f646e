"""Prints, whenever the file `ask` appears, all that an attach changes in it."""

import ctypes
import multiprocessing.process
import os
import threading
import time


class Allocator(ctypes.Structure):
    _fields_ = [(name, ctypes.c_void_p) for name in ("context", "malloc", "calloc", "realloc", "free")]


def state():
    allocator = Allocator()
    ctypes.pythonapi.PyMem_GetAllocator(2, ctypes.byref(allocator))
    return (
        bound_calloc(),
        allocator.malloc,
        id(vars(multiprocessing.process.BaseProcess)["run"]),
        id(threading._shutdown),
    )


bound_calloc = ctypes.CDLL(os.environ["LIBRARY"]).bound_calloc
bound_calloc.restype = ctypes.c_void_p
print("ready", flush=True)
while not os.path.exists("stop"):
    if os.path.exists("ask"):
        print(*state(), flush=True)
        os.unlink("ask")
    time.sleep(0.01)
