"""A job does not suffer from an attach, however that goes."""

import os
import random
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest
from support import machines
from support.interpreters import CHECKOUT, interpreter
from support.running import run_bounded

import leaktrace

pytestmark = pytest.mark.usefixtures("may_enter")
PROGRAMS = Path(__file__).with_name("programs")

AGAIN_AND_AGAIN = """
import contextlib, pathlib, sys
from leaktrace.record.attach.attachment import Attachment
from leaktrace.record.launcher import Settings

pid, trace = int(sys.argv[1]), sys.argv[2]
is_entered = lambda: "memfd:leaktrace" in pathlib.Path(f"/proc/{pid}/maps").read_text()
for _ in range(200):
    with contextlib.closing(Attachment(pid, Settings(), trace, False, print)) as attachment:
        attachment.stay(is_entered)
        assert attachment.finish() == [] and not is_entered()
"""

# The process that holds the job still is killed at its last step but one, or before it has done anything.
KILLED_HALFWAY = """
import os, signal, sys
from leaktrace.record.attach.interpreter import Interpreter
from leaktrace.record.attach.stopped import StoppedThread

pid = int(sys.argv[1])
memory = os.open(f"/proc/{pid}/mem", os.O_RDWR)
python = Interpreter(pid, memory)
while True:
    with StoppedThread(pid, memory) as thread:
        if python.may_queue_from(thread):
            if sys.argv[2] == "after":
                thread.divert(*python.detour(), python.is_calling(thread))
            os.kill(os.getpid(), signal.SIGKILL)
"""


def test_two_hundred_attaches_change_no_loss(start_job, torch_python):
    job = start_job("torch", python=torch_python, program="trials.py", ready="losses", timeout=500)
    result = run_bounded([sys.executable, "-c", AGAIN_AND_AGAIN, job.pid, job.trace], timeout=450)
    assert (result.status, result.stdout, result.stderr) == (0, "", "")
    trials = job.stop().splitlines()
    assert len(trials) > 10 and set(trials) == {trials[0]}


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("main_thread", ["--spin", "--join", "--sleep"])
def test_a_job_goes_on_if_its_tracer_is_killed(start_job, when, main_thread):
    job = start_job("nothing", main_thread)
    for _ in range(3):
        assert run_bounded([sys.executable, "-c", KILLED_HALFWAY, job.pid, when]).status == -signal.SIGKILL
    if when == "after" and main_thread != "--sleep":
        job.wait_until(lambda: "libleaktrace" in job.maps())
    assert job.stop() == ("ready\nslept True\ndone\n" if main_thread == "--sleep" else "ready\ndone\n")


def test_a_job_can_be_attached_to_after_leaktrace_was_killed(start_job, line_of):
    job, chance = start_job("heap", "--spin"), random.Random(0)
    for attempt in range(8):
        with job.attaching() as attached:
            job.wait_until(job.is_entered if attempt % 2 else lambda: len(attached.tree()) > 1)
            time.sleep(chance.uniform(0, 0.1))
            killed = attached.tree()
        psutil.wait_procs(killed, timeout=0.2)
        assert psutil.Process(job.pid).status() not in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    assert job.attach("--seconds", 2, "--quiet").stderr == ""
    heap = leaktrace.open(job.trace).live().query("resource == 'heap' and level == 'live'")
    assert heap.groupby("line").bytes.sum().idxmax() == line_of("heap leak")
    job.stop()


def test_the_trace_is_finished_if_only_the_command_is_killed(start_job):
    job = start_job("nothing")
    with job.attaching() as attached:
        job.wait_until(job.is_entered)
        attached.tree()
        attached.process.kill()
        job.wait_until(lambda: attached.process.poll() and not any(one.status() != "zombie" for one in attached.tree()))
    assert job.report()["ending"]["cause"] == "running"
    job.stop()


def test_all_is_put_back(start_job, compile_c):
    job = start_job(program="unharmed.py", env={"LIBRARY": compile_c(PROGRAMS / "bound.c", shared=True)})

    def ask():
        job.touch("ask")
        job.wait_until(lambda: not (job.folder / "ask").exists())
        return [*job.stdout.splitlines()[-1].split()]

    before, descriptors = ask(), os.listdir(f"/proc/{job.pid}/fd")
    for _ in range(2):
        with job.attaching("--quiet") as attached:
            job.wait_until(lambda: job.is_entered() and all(old != new for old, new in zip(before, ask())))
            attached.process.terminate()
            attached.wait()
        assert ask() == before and os.listdir(f"/proc/{job.pid}/fd") == descriptors
    job.stop()


@pytest.mark.parametrize(
    "place", ["going_through_modules", "in_a_native_wait", "without_builtins", "with_a_library_of_its_own_malloc"]
)
def test_a_job_comes_out_well_from_a_touchy_place(start_job, compile_c, place):
    library = compile_c(PROGRAMS / "bound.c", "-DLAZY", "-Wl,-z,lazy", shared=True)
    variables = {"LIBRARY": library, "LD_PRELOAD": "libjemalloc.so.2"}
    job = start_job(place, program="touchy.py", env=variables, ready="made" if "malloc" in place else "ready")
    job.attach("--quiet")
    assert job.stop().endswith("True\n")
    expected = {"began late", "not entered"} if place == "in_a_native_wait" else {"began late"}
    assert {notice["kind"] for notice in job.report()["notices"]} <= expected


def test_a_main_thread_that_sleeps_is_not_woken(start_job):
    job = start_job("nothing", "--sleep")
    assert "has not come back to Python" in job.attach("--seconds", 2, "--quiet").stderr
    assert job.stop() == "ready\nslept True\ndone\n"


def test_python_3_14_needs_no_ptrace_of_ours(start_job, without):
    job = start_job("heap", python=interpreter("3.14"))
    assert job.attach("--seconds", 2, "--quiet", prefix=without("ptrace")).stderr == ""
    assert "never saw" in job.report()["notices"][0]["message"]
    job.stop()


def test_a_framework_that_is_half_imported_is_watched_once_it_is_whole(start_job, torch_python):
    job = start_job("torch", python=torch_python, program="trials.py", ready="")
    job.wait_until(lambda: "libtorch_global_deps" in job.maps())
    with job.attaching("--quiet") as attached:
        job.wait_until(lambda: job.stdout.count("losses") >= 3)
        attached.process.terminate()
        assert attached.wait().stderr == ""
    assert len(leaktrace.open(job.trace).epochs) >= 4
    job.stop()


@pytest.mark.parametrize("machine", [machines.here, machines.aarch64])
def test_a_detour_leaves_every_register_as_it_was(compile_c, machine):
    machine = machine()
    flags = ["-O2", "-Wall", "-Werror", f"-I{CHECKOUT / 'csrc'}", "-ldl"]
    program = compile_c(PROGRAMS / "diverted.c", *flags, compiler=machine.compiler)
    result = run_bounded(machine.command(program, "libc.so.6", "libmissing.so"))
    assert result.stdout == "wrong 0, signals kept 1\nlibc.so.6: called\nlibmissing.so: nothing\n"
