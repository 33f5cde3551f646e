"""Real deaths, each inside a limit that the test sets on its own job, are explained."""

import re
import signal
import sys
from pathlib import Path

import pytest
from support.confinement import child_cgroup, small_tmpfs
from support.running import MIB

import leaktrace

PROGRAM = Path(__file__).parent / "programs" / "dies.py"


def dies(way):
    return [sys.executable, PROGRAM, way]


def source(place):
    assert place.file == str(PROGRAM)
    return PROGRAM.read_text().splitlines()[place.line - 1].strip()


def usage(ending, limit):
    (found,) = [entry for entry in ending.usage if entry.limit == limit]
    return found


def test_too_many_open_files(run_traced):
    ending = leaktrace.open(run_traced(dies("descriptors")).trace).ending
    assert (ending.exit, ending.cause, ending.process) == (1, "too many open files", 0)
    assert "os.open" in source(ending)
    assert (ending.largest[0].resource, ending.largest[0].count) == ("fd", 64 - 3)
    assert (usage(ending, "fd").used, usage(ending, "fd").value) == (64, 64)


@pytest.mark.parametrize(
    ("way", "limit", "status", "function"),
    [
        ("address_space", "address-space", 1, "address_space"),
        ("data_in_a_worker", "data", 1, "data_in_a_worker"),
        ("bad_alloc", "address-space", -signal.SIGABRT, "bad_alloc"),
        ("caught", "address-space", 1, "address_space"),
        ("thread_stacks", "data", 1, "start_threads"),
    ],
)
def test_a_limit_that_a_process_set_on_its_own_memory_is_named(run_traced, way, limit, status, function):
    result = run_traced(dies(way))
    trace = leaktrace.open(result.trace)
    ending, met = trace.ending, usage(trace.ending, limit)
    assert (ending.exit, ending.cause, ending.limit) == (status, "host out of memory", limit)
    assert (ending.function, ending.largest[0].function) == (function, function)
    assert met.value == int(result.stdout) and met.value - 17 * MIB < met.used < met.value + MIB
    assert ending.largest[0].bytes <= 100 * MIB
    summary = " ".join(repr(trace).split())
    assert {"data": "out of memory at RLIMIT_DATA", "address-space": "out of memory at RLIMIT_AS"}[limit] in summary
    assert not re.search("no leak in|too short|Run it|host memory|machine's memory|went on", summary)


def test_a_small_block_that_fails_unsampled_is_still_a_death_by_memory(run_traced):
    ending = leaktrace.open(run_traced(dies("small_objects")).trace).ending
    assert (ending.cause, ending.largest[0].function) == ("host out of memory", "small_objects")


def test_a_request_for_more_than_the_machine_has_is_not_put_down_to_a_limit(run_traced):
    ending = leaktrace.open(run_traced(dies("one_vast_request")).trace).ending
    assert (ending.cause, ending.limit) == ("host out of memory", "host")
    assert ending.requested >= 1 << 47


def test_the_limit_on_a_users_threads(run_traced):
    ending = leaktrace.open(run_traced(dies("users_threads")).trace).ending
    assert (ending.cause, ending.limit, usage(ending, "nproc").value) == ("too many threads", "nproc", 10)
    assert "Thread(" in source(ending)


def test_the_limit_on_a_cgroups_threads(run_traced):
    with child_cgroup(20, "pids") as confined:
        ending = leaktrace.open(run_traced([*confined, *dies("start_threads")]).trace).ending
    assert (ending.cause, ending.limit, usage(ending, "pids").value) == ("too many threads", "pids", 20)
    assert (ending.largest[0].resource, ending.largest[0].function) == ("thread", "start_threads")


@pytest.mark.parametrize(("way", "status"), [("shm_touched", -signal.SIGBUS), ("shm_reserved", 1)])
def test_a_full_dev_shm_that_only_the_job_sees(run_traced, way, status):
    ending = leaktrace.open(run_traced([*small_tmpfs("/dev/shm", "16m"), *dies(way)]).trace).ending
    assert (ending.exit, ending.cause) == (status, "shm full")
    assert (ending.largest[0].resource, ending.largest[0].function) == ("shm", way)
    assert ending.largest[0].bytes / MIB == pytest.approx(16, rel=0.1)
    assert usage(ending, "dev-shm").value == 16 * MIB


def test_a_worker_fills_dev_shm_through_a_segment_that_it_inherited(run_traced):
    ending = leaktrace.open(run_traced([*small_tmpfs("/dev/shm", "16m"), *dies("shm_inherited")]).trace).ending
    assert ending.cause == "shm full" and ending.process != 0
    assert [site.bytes for site in ending.largest if site.resource == "shm"] == [16 * MIB]


def test_a_paddle_batch_larger_than_dev_shm(run_traced, paddle_python):
    job = [paddle_python, PROGRAM.with_name("paddle_large_batch.py")]
    trace = leaktrace.open(run_traced(job, prefix=small_tmpfs("/dev/shm", "16m")).trace)
    assert (trace.ending.cause, trace.ending.file) == ("shm full", str(job[1]))
    assert trace.processes.role[trace.ending.process] == "worker"


def test_a_bus_error_with_room_in_dev_shm_is_only_an_error(run_traced):
    ending = leaktrace.open(run_traced(dies("shm_shrunk"), prefix=small_tmpfs("/dev/shm", "16m")).trace).ending
    assert (ending.exit, ending.cause) == (-signal.SIGBUS, "error")


def test_the_kernels_out_of_memory_kill_tops_the_summary(run_traced):
    with child_cgroup(160 * MIB) as confined:
        result = run_traced([*confined, *dies("resident")], summary=True)
    ending = leaktrace.open(result.trace).ending
    assert (result.status, ending.exit, ending.cause) == (-9, -9, "host out of memory")
    assert "8 * MIB" in source(ending.largest[0])
    assert ending.largest[0].bytes / MIB == pytest.approx(150, rel=0.15)
    assert usage(ending, "cgroup").value == 160 * MIB
    assert "out of memory" in " ".join(result.stderr.split()[:60])


def test_the_worker_that_the_kernel_killed_died_first(run_traced):
    with child_cgroup(160 * MIB) as confined:
        result = run_traced([*confined, *dies("in_a_worker")])
    trace = leaktrace.open(result.trace)
    assert (trace.ending.exit, trace.ending.cause) == (1, "host out of memory")
    assert trace.processes.pid[trace.ending.process] == int(result.stdout)


def test_any_other_sigkill_under_a_limit_is_only_killed(run_traced):
    with child_cgroup(160 * MIB) as confined:
        ending = leaktrace.open(run_traced([*confined, *dies("killed")]).trace).ending
    assert (ending.exit, ending.cause) == (-9, "killed")
