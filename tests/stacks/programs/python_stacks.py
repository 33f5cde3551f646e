"""Marks stacks of many shapes. A label that starts with [ is the stack as Python itself sees it."""

import asyncio
import contextlib
import ctypes
import difflib
import json
import os
import sys
import textwrap
import threading

probe = ctypes.CDLL(None)  # which releases the GIL for each call
callbacks = ctypes.CDLL(os.environ["CALLBACKS"])


def seen_from(frame):
    frames = []
    while frame:
        frames.append([frame.f_code.co_filename, frame.f_code.co_name, frame.f_lineno])
        frame = frame.f_back
    return json.dumps(frames).encode()


def mark(*_):
    probe.probe_mark(seen_from(sys._getframe()))


def generator():
    try:
        yield mark()
    except KeyError:
        yield mark()


def delegating():
    yield from generator()


async def coroutine():
    await asyncio.sleep(0)
    mark()


class Hooks(contextlib.AbstractContextManager):
    __exit__ = __add__ = __del__ = mark

    def __init__(self):
        mark()

    @property
    def value(self):
        return mark()


def shapes():
    for _ in range(70):  # until the interpreter has specialised these calls
        with Hooks() as hooks:
            [hooks + hooks.value for _ in range(1)]
    started = delegating()
    next(started)
    started.throw(KeyError())
    asyncio.run(coroutine())
    thread = threading.Thread(target=mark)
    thread.start()
    thread.join()


def library_code():
    """Real code has loops, jumps backward and statements over many lines."""
    sys.setprofile(lambda frame, event, _: event == "c_call" and mark())
    list(difflib.ndiff(textwrap.wrap(textwrap.__doc__, 9), textwrap.wrap(textwrap.__doc__, 12)))
    sys.setprofile(None)


def generated_code():
    """Each code object is freed at once, and the next takes its address."""
    for number in range(300):
        exec(compile("\n" * (number % 7) + "mark()", f"<code {number // 2 % 50}>", "exec"))
    far_apart = "x = 0\n" + "\n" * 70000 + "y = [" + "x, " * 3000 + "\n\nmark(\n" + "\n" * 300 + ")]"
    exec(compile(far_apart, "far apart", "exec"))
    for file, name in [("café.py", "é"), ("训练.py", "评估"), ("😀.py", "𠀀"), ("gbk\udcd6\udcd0.py", "f")]:
        exec(compile(f"def {name}(): mark()\n{name}()", file, "exec"))


def inner():
    probe.probe_mark(b"interleaved")


def middle():
    sorted([1], key=lambda _: inner())


def outer():
    callbacks.call_back(ctypes.CFUNCTYPE(None)(middle))


def recurse(depth):
    return recurse(depth - 1) if depth else probe.probe_mark(b"deep")


def check_locals(argument, shared=(), *rest):
    def enclosed():
        number = 1000
        found = (ctypes.py_object * 2 * 8)()
        count = probe.probe_locals(ctypes.py_object(sys._getframe(1)), found, ctypes.c_size_t(8))
        values = dict(map(tuple, found[:count]))
        assert sorted(values) == ["argument", "enclosed", "rest", "shared"], values
        assert values["argument"] == "first" and values["rest"] == (3,) and values["shared"].cell_contents is shared
        assert probe.probe_locals(ctypes.py_object(sys._getframe()), found, ctypes.c_size_t(1)) == 1
        assert found[0][1] is number

    unbound = argument
    del unbound
    enclosed()
    print("locals agree")


shapes()
library_code()
generated_code()
outer()
sys.setrecursionlimit(10000)
for depth in (3000, 2000):
    recurse(depth)
if "--no-locals" not in sys.argv:
    check_locals("first", [2], 3)
