"""Starts a process in each way there is. Each keeps 24 MiB, prints how it was started, and leaves by `_exit`."""

import multiprocessing
import os
import subprocess
import sys

AGAIN = [sys.executable, __file__]


def keep(way):
    kept = b"x" * (24 << 20)
    print(way, os.getpid(), flush=True)
    os._exit(len(kept) >> 20)


def fork(then, *arguments):
    if pid := os.fork():
        os.waitpid(pid, 0)
    else:
        then(*arguments)


def start_all():
    fork(keep, "fork")
    fork(os.execv, sys.executable, [*AGAIN, "exec"])
    subprocess.run([*AGAIN, "vfork"])
    os.waitpid(os.posix_spawn(sys.executable, [*AGAIN, "posix_spawn"], os.environ), 0)
    subprocess.run(["sh", "-c", '"$@" | cat', "sh", *AGAIN, "shell"])
    for method in ("fork", "spawn", "forkserver"):
        process = multiprocessing.get_context(method).Process(target=keep, args=[f"multiprocessing-{method}"])
        process.start()
        process.join()


if __name__ == "__main__":
    if sys.argv[1:]:
        keep(sys.argv[1])
    print("main", os.getpid(), flush=True)
    start_all()
