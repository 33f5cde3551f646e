"""What the slow readings cost, and the figures between them. Time is simulated."""

import itertools
import mmap
import os
import sys

import pytest
from support.running import MIB, Running

from leaktrace.record.kernel import KernelProbe, children
from leaktrace.record.kernel.pacing import Pacer


def simulate(costs, seconds, tick=0.1):
    """The times at which each process is read."""
    pacer, sweeps, times = Pacer(), [0] * len(costs), [[] for _ in costs]
    for now in (step * tick for step in range(int(seconds / tick))):
        for process, cost in enumerate(costs):
            pacer.advance(now)
            if pacer.is_due(sweeps[process]):
                sweeps[process] = pacer.sweep
                pacer.spend(cost)
                times[process].append(now)
    return times


def test_a_short_job_is_read_several_times_a_second():
    assert all(len(times) >= 3 * 5 for times in simulate([0.004] * 5, seconds=5))


@pytest.mark.parametrize("costs", [[0.005] * 3, [0.02] * 64, [0.4] + [0.001] * 8])
def test_a_long_job_pays_one_percent_and_no_process_starves(costs):
    times = simulate(costs, seconds=3000, tick=0.5)
    spent = sum(cost * len(read) for cost, read in zip(costs, times))
    assert 0.007 < spent / 3000 < 0.011
    assert max(map(len, times)) - min(map(len, times)) <= 1


def test_one_tick_never_reads_a_whole_large_job():
    firsts = [times[0] for times in simulate([0.05] * 64, seconds=5)]
    assert max(map(firsts.count, firsts)) <= 6


def probe_that_sweeps_once():
    clock = itertools.count()
    return KernelProbe(print, cost_clock=lambda: next(clock) * 100.0)


def test_growth_shows_between_readings():
    probe = probe_that_sweeps_once()
    before = probe.read_process(os.getpid(), 0.0)
    with mmap.mmap(-1, 40 * MIB, flags=mmap.MAP_PRIVATE) as private, mmap.mmap(-1, 24 * MIB) as shared:
        for block in (private, shared):
            block[:: mmap.PAGESIZE] = b"x" * (len(block) // mmap.PAGESIZE)
        after = probe.read_process(os.getpid(), 1.0)
    assert (after["anonymous"] - before["anonymous"]) / MIB == pytest.approx(40, abs=3)
    assert (after["shared"] - before["shared"]) / MIB == pytest.approx(24, abs=3)
    assert after["maps"] == before["maps"]


FORKS = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
kept = b"x" * (100 << 20)
print("alone", flush=True)
signal.sigwait([signal.SIGUSR1])
if os.fork():
    print("forked", flush=True)
signal.pause()
"""


def test_a_fork_and_an_exit_between_readings_leave_the_sum_alone():
    with Running([sys.executable, "-S", "-c", FORKS]) as running:
        running.wait_for_output("alone")
        parent = running.process.pid
        early = probe_that_sweeps_once()
        alone = early.read_process(parent, 0.0)["anonymous"]
        running.process.send_signal(10)
        running.wait_for_output("forked")
        (child,) = children(parent)
        assert sum(early.read_process(pid, 1.0)["anonymous"] for pid in (parent, child)) == pytest.approx(
            alone, rel=0.05
        )

        clock = iter([0, 0, 0, 100])
        late = KernelProbe(print, cost_clock=lambda: next(clock))
        halves = [late.read_process(pid, 0.0)["anonymous"] for pid in (parent, child)]
        assert halves == pytest.approx([alone / 2] * 2, rel=0.05)
        late.forget(child)
        assert late.read_process(parent, 1.0)["anonymous"] == pytest.approx(alone, rel=0.05)
