"""Does `sys.argv[1]` in a loop until the file `stop` appears. The main thread may `--join`, `--spin` or `--sleep`."""

import collections
import mmap
import multiprocessing
import os
import resource
import subprocess
import sys
import threading
import time

KIB = 1024
history = []
recent = collections.OrderedDict()


def heap():
    history.append(b"x" * (256 * KIB))  # heap leak


def objects():
    history.extend([float(number) for number in range(4000)])  # small objects


def nothing():
    return b"x" * (256 * KIB)


def renewal():
    recent[time.monotonic()] = b"x" * (256 * KIB)
    recent.popitem(last=False)


def renewal_and_heap():
    renewal()
    history.append(b"x" * (128 * KIB))  # beside a cache


def descriptors():
    history.append(open(__file__))  # noqa: SIM115  # descriptor leak


def segments():
    path = f"/dev/shm/attach-test-{os.getpid()}-{len(history)}"
    with open(path, "w+b") as file:
        os.unlink(path)
        file.write(b"x" * (256 * KIB))
        file.flush()
        history.append(mmap.mmap(file.fileno(), 0))


def threads():
    threading.Thread(target=time.sleep, args=(600,), daemon=True).start()  # thread leak


def late_library():
    if os.path.exists("go"):
        import zlib

        history.append(zlib.compressobj())  # late library


def children():
    if os.path.exists("go") and not history:
        history.append(multiprocessing.get_context("fork").Process(target=loop, args=(in_fork,)))
        history[0].start()
        history.append(subprocess.Popen([sys.executable, __file__, "in_program"], stdout=subprocess.DEVNULL))


def in_fork():
    recent[len(recent)] = b"x" * (256 * KIB)  # forked child


def in_program():
    history.append(b"x" * (256 * KIB))  # new program


def loop(work):
    while not os.path.exists("stop"):
        work()
        time.sleep(0.02)


def spin():
    turns = 0
    while worker.is_alive():
        for number in range(100_000):
            turns += number * 3 % 7


if __name__ == "__main__":
    if "renewal" in sys.argv[1]:
        recent.update((number, b"x" * (256 * KIB)) for number in range(500))
    if "--few-descriptors" in sys.argv:
        resource.setrlimit(resource.RLIMIT_NOFILE, (600, 600))
    worker = threading.Thread(target=loop, args=(globals()[sys.argv[1]],))
    print("ready", flush=True)
    if "--join" in sys.argv:
        worker.start()
        worker.join()
    elif "--spin" in sys.argv:
        worker.start()
        spin()
    elif "--sleep" in sys.argv:
        began = time.monotonic()
        time.sleep(4)
        print("slept", time.monotonic() - began >= 4)
    else:
        worker.run()
    print("done")
