"""Asks glibc itself for malloc and free, which is a lookup that a preloaded library does not win."""

import ctypes

libc = ctypes.CDLL("libc.so.6")
libc.strdup.restype = ctypes.c_void_p
libc.malloc(64 << 20)  # site: kept
copy = libc.strdup(b"x" * (32 << 20))  # site: freed
libc.free(ctypes.c_void_p(copy))
