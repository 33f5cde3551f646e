"""Holds shared memory, descriptors, threads and children in many ways, and prints what the kernel counts."""

import ctypes
import json
import mmap
import os
import select
import socket
import subprocess
import sys
import threading
import time

MIB = 1 << 20
PREFIX = f"/dev/shm/{sys.argv[1]}"
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p


def send_segment(connection):
    segment = os.memfd_create("batch")  # site: creator
    os.write(segment, bytes(3 * MIB))
    socket.send_fds(connection, [b"x"], [segment])


def fill_mapping(segment, size):
    """Not with mmap.mmap, which would keep a descriptor."""
    ctypes.memset(libc.mmap(None, ctypes.c_size_t(size), 3, mmap.MAP_SHARED, segment, ctypes.c_long(0)), 1, size // 2)


here, there = socket.socketpair()  # site: sockets
if os.fork() == 0:
    send_segment(there)
    os._exit(0)
os.wait()
time.sleep(0.3)  # the segment has no holder meanwhile
received = socket.recv_fds(here, 1, 1)[1][0]  # site: received
os.dup(received)  # site: copy

tiny = libc.shm_open(f"/{sys.argv[1]}-tiny".encode(), os.O_CREAT | os.O_RDWR, 0o600)  # site: tiny
os.write(tiny, bytes(64))
os.unlink(f"{PREFIX}-tiny")

mapped = os.open(f"{PREFIX}-mapped", os.O_CREAT | os.O_RDWR)  # site: mapped
os.ftruncate(mapped, 8 * MIB)
fill_mapping(mapped, 8 * MIB)
os.unlink(f"{PREFIX}-mapped")
os.close(mapped)

anonymous = mmap.mmap(-1, 16 * MIB)  # site: anonymous
anonymous[: 2 * MIB] = bytes(2 * MIB)

with open(f"{PREFIX}-named", "wb") as named:  # site: named
    named.write(bytes(MIB))

with open(f"{PREFIX}-gone", "wb") as gone:  # site: gone
    gone.write(bytes(MIB))
os.unlink(f"{PREFIX}-gone")

files = [os.open(__file__, os.O_RDONLY) for _ in range(7)]  # site: files
os.close(files.pop())
os.pipe()  # site: pipe
events = select.epoll()  # site: epoll
libc.fopen(__file__.encode(), b"r")  # site: fopen
libc.opendir(b"/")  # site: opendir
subprocess.run(["true"], capture_output=True)  # its vfork child closes descriptors that stay open here

for _ in range(3):
    threading.Thread(target=time.sleep, args=[60], daemon=True).start()  # site: threads
threading.Thread(target=int).start()  # site: ended thread

for _ in range(2):
    if os.fork() == 0:  # site: workers
        ballast = b"x" * (30 * MIB)
        here.recv(1)
        os._exit(0)
if os.fork() == 0:  # site: zombie
    os._exit(7)

time.sleep(1)
libc.syscall(*{"x86_64": (32, 0), "aarch64": (23, 0)}[os.uname().machine])  # a dup that no hook sees
time.sleep(1.5)
counts = {"fd": len(os.listdir("/proc/self/fd")) - 1, "thread": len(os.listdir("/proc/self/task"))}
print(json.dumps(counts), flush=True)
time.sleep(1)
there.send(b"xx")
for _ in range(3):
    os.wait()
