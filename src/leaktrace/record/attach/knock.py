"""Has a running Python come to its door (door.py), the next time that its main thread is between two bytecodes."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from typing import NoReturn

from leaktrace.record.attach.interpreter import Interpreter
from leaktrace.record.attach.obstacles import NotPython, Obstacle, refusal
from leaktrace.record.attach.stopped import StoppedThread
from leaktrace.record.launcher.environment import PACKAGE, for_helpers
from leaktrace.record.proc import read_environment

REMOTE_EXEC_FROM = (3, 14)
SCRIPT = os.path.join(PACKAGE, "agent/attaching/knock.py")
LONGEST_SECONDS = 3  # for a thread that does not stop, as in a wait for a disk, or never at a good place
PAUSE_SECONDS = 0.001

# How the process that knocks ends. With the last two, it has written why.
KNOCKED, NOT_NOW, NOT_PYTHON, REFUSED = 0, 1, 2, 3


def start_knocking(pid: int, insists: bool) -> tuple[int, int]:
    """Returns a child's pid, and a pipe that ends when it does. Ctrl-Z cannot reach it while it holds the job still.

    `sys.remote_exec` does not wake a main thread that waits for a lock. With `insists`, ptrace is used in any case.
    """
    reading, writing = os.pipe()
    try:
        child = os.fork()
        if child == 0:
            _knock_and_exit(pid, insists, writing)
    except OSError:
        os.close(reading)
        raise
    finally:
        os.close(writing)
    return child, reading


def _knock_and_exit(pid: int, insists: bool, pipe: int) -> NoReturn:
    status = NOT_NOW
    try:
        os.setsid()
        os.closerange(3, pipe)  # the collector must see the launcher go, and a door must close
        os.closerange(pipe + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        signal.alarm(LONGEST_SECONDS)
        try:
            knock(pid, insists)
        except PermissionError:
            raise refusal() from None
        status = KNOCKED
    except Obstacle as obstacle:
        os.write(pipe, os.fsencode(str(obstacle)))
        status = NOT_PYTHON if isinstance(obstacle, NotPython) else REFUSED
    finally:
        os._exit(status)


def knock(pid: int, insists: bool) -> None:
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        python = Interpreter(pid, memory.fileno())
        if (python.version or ()) >= REMOTE_EXEC_FROM:
            if read_environment(pid).get("PYTHON_DISABLE_REMOTE_DEBUG") is not None:
                raise Obstacle("it was started with PYTHON_DISABLE_REMOTE_DEBUG. Start the job under leaktrace")
            if not insists and _by_remote_exec(pid, python):
                return
        _by_ptrace(pid, python, memory.fileno())


def _by_remote_exec(pid: int, python: Interpreter) -> bool:
    """Only the job's own version of Python can do it. A program that embeds Python is not run."""
    if not os.path.basename(python.program).startswith("python"):
        return False
    script = "import sys; sys.remote_exec(int(sys.argv[1]), sys.argv[2])"
    variables = {name: value for name, value in read_environment(pid).items() if name == "LD_LIBRARY_PATH"}
    try:
        done = subprocess.run(
            [python.program, "-I", "-S", "-c", script, str(pid), SCRIPT],
            env={**for_helpers(), **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError:
        return False
    if b"not enabled" in done.stderr:
        raise Obstacle("remote debugging is turned off in it. Start the job under leaktrace")
    return done.returncode == 0


def _by_ptrace(pid: int, python: Interpreter, memory: int) -> None:
    address, code = python.detour()
    while True:
        with StoppedThread(pid, memory) as thread:
            if (
                thread.is_ours
                and python.may_queue_from(thread)
                and thread.divert(address, code, python.is_calling(thread))
            ):
                return
        time.sleep(PAUSE_SECONDS)
