"""Shared memory, descriptors, threads and children, against known sizes and /proc."""

import mmap
import sys
import uuid
from pathlib import Path

import psutil
import pytest

import leaktrace

MIB = 1 << 20


@pytest.fixture(scope="module")
def run(traced, programs):
    prefix = f"leaktrace-test-{uuid.uuid4().hex}"
    try:
        run = traced("holdings.py", sys.executable, programs / "holdings.py", prefix)
        run.left = [path.name for path in Path("/dev/shm").glob(f"{prefix}*")]
    finally:
        for path in Path("/dev/shm").glob(f"{prefix}*"):
            path.unlink()
    processes = run.trace.processes
    run.moment = processes[processes["exit"] == 0].end.nlargest(3).min() - 0.5  # in the last sleep
    return run


@pytest.mark.parametrize(
    ("site", "size"),
    [("received", 3 * MIB), ("tiny", mmap.PAGESIZE), ("mapped", 4 * MIB), ("anonymous", 2 * MIB), ("named", MIB)],
)
def test_a_segment_counts_its_allocated_pages_in_the_process_that_keeps_it(run, site, size):
    assert run.rows(site, "shm", run.moment)[["process", "bytes", "count"]].values.tolist() == [[0, size, 1]]


def test_segments_count_once_though_forked_workers_hold_them_too(run):
    assert run.trace.live(run.moment, resource="shm")["bytes"].sum() == 10 * MIB + mmap.PAGESIZE


def test_what_was_mapped_counts_as_churn(run):
    assert run.trace.flamegraph("churn", resource="shm").total == (8 + 16) * MIB


def test_the_creator_of_a_passed_segment_is_known(run):
    segments, stacks = run.trace.segments, run.trace.stacks
    (passed,) = segments[(segments.process == 0) & (segments.creator != 0)].itertuples()
    assert run.line("creator") in stacks[stacks["stack"] == passed.creator_stack].line.dropna().tolist()


def test_a_named_segment_that_is_left_behind_is_listed_and_not_deleted(run):
    (name,) = run.left
    assert name.endswith("-named")
    assert [notice for notice in run.trace.notices if name in notice.message]


@pytest.mark.parametrize(
    ("site", "count", "kind"),
    [
        ("sockets", 2, "socket"),
        ("received", 1, "shm"),
        ("copy", 1, "shm"),
        ("files", 6, "file"),
        ("pipe", 2, "pipe"),
        ("epoll", 1, "eventpoll"),
        ("fopen", 1, "file"),
        ("opendir", 1, "file"),
    ],
)
def test_descriptors_have_their_line_and_kind(run, site, count, kind):
    assert run.rows(site, "fd", run.moment)["count"].sum() == count
    examples = run.trace.descriptors
    assert set(examples[examples.line == run.line(site)].kind) == {kind}


@pytest.mark.parametrize("resource", ["fd", "thread"])
def test_counts_equal_the_kernels(run, resource):
    live = run.trace.live(run.moment, resource=resource)
    assert live[live.process == 0]["count"].sum() == run.printed[resource]


def test_a_descriptor_that_no_hook_saw_is_unattributed(run):
    live = run.trace.live(run.moment, resource="fd")
    assert live[(live.process == 0) & (live["stack"] == 0)]["count"].sum() == 1


def test_threads_have_their_origin(run):
    assert run.rows("threads", "thread", run.moment)["count"].sum() == 3
    assert run.rows("ended thread", "thread", run.moment).empty


def test_children_carry_their_memory_and_zombies_count(run):
    workers = run.rows("workers", "process", run.moment)
    assert workers["count"].sum() == 2
    assert 60 * MIB <= workers["bytes"].sum() < 80 * MIB
    assert run.rows("zombie", "process", run.moment)["count"].sum() == 1
    assert 7 in run.trace.processes["exit"].tolist()


def test_no_short_lived_worker_is_lost_and_the_collector_keeps_nothing_of_them(start_traced, programs):
    def collector_holds():
        (collector,) = (
            child for child in psutil.Process(job.process.pid).children() if "collector" in str(child.cmdline())
        )
        return collector.num_fds(), len(collector.memory_maps(grouped=False)), collector.memory_info().rss

    def after(word):
        job.wait_for_output(word)
        job.wait_until(lambda: collector_holds()[0] < 16)
        held = collector_holds()
        (job.trace.parent / word).touch()
        return held

    with start_traced([sys.executable, programs / "many_workers.py"]) as job:
        before, later = after("warm"), after("done")
        result = job.wait()
    assert later[0] == before[0]
    assert later[1] < before[1] + 20
    assert later[2] < before[2] + 12 * MIB
    processes = leaktrace.open(result.trace).processes
    assert processes["exit"].value_counts().to_dict() == {5: 2064, 0: 1}
    assert not leaktrace.open(result.trace).notices
