"""Threads that run the same code at once, and a generator that passes from one to the next."""

import ctypes
import json
import sys
import threading

probe = ctypes.CDLL(None)
THREADS = 40  # a code object's array of copies starts with room for 16, and is replaced while it is read


def mark():
    frames, frame = [], sys._getframe()
    while frame:
        frames.append([frame.f_code.co_filename, frame.f_code.co_name, frame.f_lineno])
        frame = frame.f_back
    frames[0][2] = sys._getframe().f_lineno + 1
    probe.probe_mark(json.dumps(frames).encode())


def passed_on():
    while True:
        yield mark()
        yield mark()


def work(number):
    everyone.wait()
    for function in functions[number % 2 :: 2]:
        function()
    with turn:
        next(shared)
    everyone.wait()  # the copies of a thread that has ended go to the next


functions = [eval("\n" * line + "lambda: mark()") for line in range(320)]
everyone, turn, shared = threading.Barrier(THREADS), threading.Lock(), passed_on()
threads = [threading.Thread(target=work, args=[number]) for number in range(THREADS)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
