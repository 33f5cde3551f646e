"""Connects the agent's parts at the start of a process, and again after a fork."""

from __future__ import annotations

import atexit
import os

from . import children, epoch_at, frameworks, native, passes, progress, script_end, visits
from .census import exit_handlers, growers, taking
from .watching import always, guarded, is_own_fault, watch, when_imported

# A holder needs three censuses after the imports, and a job of a few seconds could not pay for them.
HEAD_START_SECONDS = 0.025


def start() -> None:
    native.on_error(is_own_fault)
    near = visits.Task(taking.take_near, share=0.004, shortest=0.15, longest=120.0)
    visits.tasks.append(near)
    visits.tasks.append(visits.Task(taking.take_wide, share=0.004, shortest=0.8, longest=600.0))
    visits.tasks.append(visits.Task(taking.take_large, share=0.0005, shortest=10.0, longest=600.0))
    _begin_process()
    near.lend(HEAD_START_SECONDS)
    os.register_at_fork(after_in_child=guarded(_begin_forked_process))
    # The interpreter waits for the script's threads before any exit handler runs, and this handler would run last.
    when_imported("threading", lambda threading: watch(threading, "_shutdown", always, script_end.at_exit))
    atexit.register(guarded(script_end.at_exit))
    exit_handlers.watch_registrations()
    when_imported("multiprocessing.process", children.patch)
    frameworks.watch_imports()
    epoch_at.watch_target(os.environ.get("LEAKTRACE_EPOCH_AT"))


def _begin_forked_process() -> None:
    growers.forget()
    _begin_process()


def _begin_process() -> None:
    passes.reset()
    progress.reset()
    script_end.reset()
    if native.active():
        visits.begin()
    else:
        visits.stop()
