"""Spends three seconds in a place where an attach could do harm, and says whether it came out well."""

import ctypes
import os
import sys
import threading
import time


def going_through_modules():
    for _ in sys.modules:
        time.sleep(3 / len(sys.modules))
    return True


def in_a_native_wait():
    libc, semaphore = ctypes.CDLL(None), ctypes.create_string_buffer(64)
    libc.sem_init(semaphore, 0, 0)
    threading.Timer(3, libc.sem_post, [semaphore]).start()
    return libc.sem_wait(semaphore) == 0


def without_builtins():
    names = {"__builtins__": {}, "sleep": time.sleep, "turns": range(300)}
    exec("for _ in turns: sleep(0.01)", names)
    return True


def with_a_library_of_its_own_malloc():
    libc = ctypes.CDLL(None)
    libc.dlopen.restype = ctypes.c_void_p
    library = ctypes.CDLL("", handle=libc.dlopen(os.environb[b"LIBRARY"], os.RTLD_LAZY | os.RTLD_DEEPBIND))
    library.make()
    print("made", flush=True)
    without_builtins()
    library.drop()
    return True


print("ready", flush=True)
print(globals()[sys.argv[1]]())
