"""Takes snapshots often, and writes as many of them as the trace's budget allows."""

from __future__ import annotations

from array import array
from collections import deque
from enum import IntEnum
from typing import NamedTuple

from leaktrace.record.budget import Budget
from leaktrace.record.collector.live_totals import Gauge, accumulate
from leaktrace.record.collector.output import TraceOutput

# Rows of `changes`. A row takes about seven bytes on disk, and the reader holds them all.
BURST_ROWS, ROWS_PER_SECOND = 600_000, 20
ROWS_KEPT_FOR_MARKS = 30_000
SNAPSHOT_ROWS = 8  # what a snapshot costs beside its changes
SHORTEST_INTERVAL, LONGEST_INTERVAL, LONGEST_SILENCE = 0.1, 60.0, 600.0  # seconds
INTERVALS_PER_RUN = 200
FIRST_SECONDS, FIRST_INTERVAL = 3.0, 0.05  # so that a script of a second or two has enough for a verdict
INTERVALS_PER_TEST = 8  # a test is looked at as a short job is, however long the suite has run
DETAIL_SECONDS, DETAIL_ROWS = 180, 150_000
COLUMNS = 6
RECORD_RATIO = 1.005  # so the highest snapshot of a pool is within 0.5% of its peak
HOST_RECORD_RATIO = 1.02  # the host is sampled, so a smaller rise may be chance

Changes = dict[tuple[int, ...], tuple[int, int]]


class Reason(IntEnum):
    INTERVAL = 0
    MARK = 1
    PEAK = 2
    DEATH = 3
    FAILURE = 4
    EXIT = 5
    FINAL = 6


class Snapshot(NamedTuple):
    number: int
    time: int
    reason: Reason
    changes: array[int]
    written: bool


def interval_after(seconds: float) -> float:
    """The time between readings widens as a run goes on."""
    return min(max(seconds / INTERVALS_PER_RUN, SHORTEST_INTERVAL), LONGEST_INTERVAL)


def snapshot_interval(seconds: float) -> float:
    return FIRST_INTERVAL if seconds < FIRST_SECONDS else interval_after(seconds)


class Snapshots:
    def __init__(self, output: TraceOutput) -> None:
        self._output, self._live = output, output.live
        self._rows = Budget(BURST_ROWS, ROWS_PER_SECOND)
        self._urgent = Budget(16, 1 / 600)  # snapshots at failures, once the rows are spent
        self._troughs = Budget(8, 1)
        self._details = Budget(2, 1 / 14_400)  # writings of the last minutes in detail, at failures
        self._unwritten: Changes = {}
        self._recent: deque[Snapshot] = deque()
        self._recent_rows = 0
        self._count = 0
        self._last_written = -LONGEST_SILENCE
        self._host = self._highest = 0
        self._records: dict[Gauge, int] = {}
        self._mark_owed = False
        self._before_recent: Changes = {}  # unwritten, and no longer kept apart
        self._tests: dict[int, float] = {}  # by process, when the running one began

    def at_interval(self) -> None:
        seconds = self._output.seconds
        silence, left = seconds - self._last_written, self._rows.left(seconds)
        affordable = left > (0 if silence > LONGEST_SILENCE else ROWS_KEPT_FOR_MARKS)
        if self._mark_owed and left > 0:
            self._take(Reason.MARK, True)
        else:
            self._take(Reason.INTERVAL, affordable and silence >= 0.9 * snapshot_interval(seconds))

    def note_test(self, process: int, is_running: bool) -> None:
        self._tests.pop(process, None)
        if is_running:
            self._tests[process] = self._output.seconds

    def within_tests(self) -> None:
        """Shows how a test's memory rose. Its label tells what it left, so a quick test needs no snapshot."""
        seconds = self._output.seconds
        ages = (seconds - start for start in self._tests.values())
        pauses = (max(age / INTERVALS_PER_TEST, SHORTEST_INTERVAL) for age in ages if age > SHORTEST_INTERVAL)
        if any(seconds - self._last_written > pause for pause in pauses) and self._rows.left(seconds) > BURST_ROWS / 4:
            self._take(Reason.INTERVAL, True)

    def at_event(self, reason: Reason) -> int | None:
        """Returns the snapshot's number, or None if there was no budget for one."""
        left = self._rows.left(self._output.seconds)
        if left > (0 if reason is Reason.MARK else ROWS_KEPT_FOR_MARKS):
            return self._take(reason, True)
        self._mark_owed |= reason is Reason.MARK
        return None

    def at_trough(self) -> None:
        """The live totals remember one peak between two snapshots, so a second one needs a snapshot before it."""
        seconds = self._output.seconds
        if self._troughs.left(seconds) >= 1 and self._rows.left(seconds) > BURST_ROWS / 2:
            self._troughs.spend(1)
            self._take(Reason.INTERVAL, True)

    def at_failure(self, reason: Reason) -> int:
        """Even a job that fails all day stays within the budget, but the end of the run writes its last minutes."""
        seconds = self._output.seconds
        allowed = self._rows.left(seconds) > ROWS_KEPT_FOR_MARKS
        if not allowed and self._urgent.left(seconds) >= 1:
            self._urgent.spend(1)
            allowed = True
        number = self._take(reason, allowed)
        if allowed and self._details.left(seconds) >= 1 and self._write_detail():
            self._details.spend(1)
        return number

    def at_end(self, failed: bool) -> None:
        self._take(Reason.FINAL, True)
        if failed:
            self._write_detail()

    def before_last_exit(self, reason: Reason) -> int:
        """For the command itself, which ends only once."""
        return self._take(reason, True)

    def _take(self, reason: Reason, write: bool) -> int:
        live = self._live
        host = live.host
        records = [pool for pool in live.pools if self._claims_record(pool)]
        # A pool that is at its peak now needs no snapshot but this one.
        write |= any(pool.level == pool.peak for pool in records)
        peaks = [(pool, True) for pool in records if pool.level < pool.peak]
        is_record, left = host.peak > self._highest, self._rows.left(self._output.seconds)
        if host.peak > max(host.level, self._host) and (is_record or live.has_fallen_far()):
            peaks.append((host, left > (0 if is_record else BURST_ROWS / 2)))
        elif is_record and host.peak > HOST_RECORD_RATIO * self._highest:
            write = write or left > ROWS_KEPT_FOR_MARKS
        for gauge, affordable in sorted(peaks, key=lambda peak: peak[0].peak_time):
            self._keep(Reason.PEAK, self._output.next_moment(gauge.peak_time), live.take(gauge), affordable)
        self._highest, self._host = max(self._highest, host.peak), host.level
        return self._keep(reason, self._output.next_moment(), live.take(), write)

    def _claims_record(self, pool: Gauge) -> bool:
        """Each record is a share above the last, so a whole run has few, and they are written whatever the budget."""
        if pool.peak <= self._records.get(pool, 0) * RECORD_RATIO:
            return False
        self._records[pool] = pool.peak
        return True

    def _keep(self, reason: Reason, time: int, changes: array[int], write: bool) -> int:
        snapshot = Snapshot(self._count, time, reason, changes, write)
        self._count += 1
        if changes:
            accumulate(self._unwritten, changes)
        if write:
            self._write(snapshot)
        self._recent.append(snapshot)
        self._recent_rows += len(changes) // COLUMNS + SNAPSHOT_ROWS
        while self._recent and (time - self._recent[0].time > DETAIL_SECONDS * 1e6 or self._recent_rows > DETAIL_ROWS):
            self._forget_oldest()
        return snapshot.number

    def _forget_oldest(self) -> None:
        oldest = self._recent.popleft()
        self._recent_rows -= len(oldest.changes) // COLUMNS + SNAPSHOT_ROWS
        if oldest.written:
            self._before_recent.clear()
        elif oldest.changes:
            accumulate(self._before_recent, oldest.changes)

    def _write(self, snapshot: Snapshot) -> None:
        self._output.writer.table("snapshots", array("q", snapshot[:3]))
        self._output.writer.table("changes", _table(snapshot.number, self._unwritten))
        self._rows.spend(len(self._unwritten) + SNAPSHOT_ROWS)
        self._unwritten.clear()
        self._last_written = snapshot.time / 1e6
        self._mark_owed = False

    def _write_detail(self) -> bool:
        """The stretch carries every change from one written snapshot to another, so that it can replace them."""
        if all(snapshot.written for snapshot in self._recent):
            return False
        rows = _table(self._recent[0].number, self._before_recent)
        for snapshot in self._recent:
            self._output.writer.table("detail_snapshots", array("q", snapshot[:3]))
            for start in range(0, len(snapshot.changes), COLUMNS):
                rows.append(snapshot.number)
                rows.extend(snapshot.changes[start : start + COLUMNS])
        self._output.writer.table("detail_changes", rows)
        while self._recent:
            self._forget_oldest()
        return True


def _table(snapshot: int, changes: Changes) -> array[int]:
    rows = array("q")
    for key in sorted(changes):
        rows.extend((snapshot, *key, *changes[key]))
    return rows
