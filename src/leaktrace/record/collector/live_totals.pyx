"""What is live in each process, by account, label and stack, and how that has changed since the last snapshot."""

cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t

from leaktrace.record.collector.records cimport lt_mix

from array import array

cdef int64_t LARGE_FALL = 16 << 20
LARGE_BLOCK = LARGE_BLOCK_BYTES


cdef inline uint64_t row_key(int account, uint32_t label, uint64_t stack) noexcept:
    return lt_mix(lt_mix(0, stack), <uint64_t>account << 32 | label)


cdef inline int64_t whole(int64_t parts) noexcept:
    return (parts + PARTS // 2) // PARTS


cdef inline bint holds(Amount amount) noexcept:
    return amount.size != 0 or amount.parts != 0


cdef class Gauge:
    """The sum of some accounts, and its highest since the last snapshot. Each new peak has a new stamp."""

    def __init__(self):
        self.stamp = 1

    cdef void add(self, int64_t size, uint64_t time, bint may_peak) noexcept:
        self.level += size
        if self.level > self.peak and may_peak:
            self.peak, self.peak_time = self.level, time
            self.stamp += 1


cdef inline void save(Saved *saved, Amount now, Gauge gauge) noexcept:
    """A row's first change after a peak saves what it held then, so any peak can be rebuilt exactly."""
    if saved.stamp != gauge.stamp:
        saved.amount, saved.stamp = now, gauge.stamp


cdef inline Amount at_peak(Row row, Gauge gauge) noexcept:
    cdef Saved saved = row.at_host_peak if gauge is row.totals.live.host else row.at_own_peak
    return saved.amount if saved.stamp == gauge.stamp else row.now


cdef inline bint held_at_a_peak(Row row) noexcept:
    return holds(at_peak(row, row.totals.live.host)) or (row.gauge is not None and holds(at_peak(row, row.gauge)))


@cython.no_gc
cdef class Row:
    pass


cdef class Churn:
    pass


cdef Churn churn_in(dict table, int account, uint64_t stack):
    key = row_key(account, 0, stack)
    cdef Churn churn = table.get(key)
    if churn is None:
        table[key] = churn = Churn.__new__(Churn)
        churn.account, churn.stack = account, stack
    return churn


cdef int merge_churn(dict table, uint64_t stack, Churn more) except -1:
    cdef Churn churn = churn_in(table, more.account, stack)
    churn.amount.size += more.amount.size
    churn.amount.parts += more.amount.parts
    return 0


cdef class ProcessTotals:
    """One process's rows. While it is frozen, snapshots see no change but in the kernel's figures."""

    def __init__(self, LiveTotals live, int process):
        self.live, self.process = live, process
        self.rows, self.churn, self.numbered_churn, self.large_blocks = {}, {}, {}, {}
        live.processes.add(self)

    cdef Row row(self, int account, uint32_t label, uint64_t stack):
        cdef Row row = self.last_row
        if row is not None and row.stack == stack and row.account == account and row.label == label:
            return row
        key = row_key(account, label, stack)
        row = self.rows.get(key)
        if row is None:
            self.rows[key] = row = Row.__new__(Row)
            row.totals, row.account, row.label, row.stack = self, account, label, stack
            row.gauge = self.live.gauge_of[account]
        self.last_row = row
        return row

    cdef int change(self, Row row, int64_t size, int64_t parts) except -1:
        cdef LiveTotals live = self.live
        save(&row.at_host_peak, row.now, live.host)
        if row.gauge is not None:
            save(&row.at_own_peak, row.now, row.gauge)
            row.gauge.add(size, live.time, not self.frozen)
        row.now.size += size
        row.now.parts += parts
        if not row.changed:
            row.changed = True
            live.changed.append(row)
        return 0

    cdef int add_churn(self, int account, uint64_t stack, int64_t size, int64_t parts) except -1:
        cdef Churn churn = self.last_churn
        if churn is None or churn.stack != stack or churn.account != account:
            self.last_churn = churn = churn_in(self.churn, account, stack)
        churn.amount.size += size
        churn.amount.parts += parts
        return 0

    cdef int note_large_block(self, uint64_t address, uint64_t size, uint64_t stack, bint made) except -1:
        if made:
            self.large_blocks[address] = (size, stack)
        else:
            self.large_blocks.pop(address, None)
        return 0

    cdef int number_churn(self, set stacks) except -1:
        """Sums the churn of `stacks`, or of all, under their numbers, which many may share."""
        cdef Churn churn
        cdef dict rest = {}
        for key, churn in self.churn.items():
            if stacks is None or churn.stack in stacks:
                merge_churn(self.numbered_churn, self.live.number_for_churn(churn.stack, churn.amount.size), churn)
            else:
                rest[key] = churn
        self.churn, self.last_churn = rest, None
        return 0

    cpdef add(self, int account, uint32_t label, uint64_t stack, int64_t size, int64_t count):
        if not self.closed:
            self.change(self.row(account, label, stack), size, count * PARTS)

    def allocated(self, int account, uint64_t stack, int64_t size):
        """Counts one exactly recorded mapping as churn."""
        self.add_churn(account, stack, size, PARTS)

    def set(self, int account, int64_t size, int64_t count):
        """Sets a figure that was read from the kernel or the allocator."""
        cdef Row row
        if not self.closed:
            row = self.row(account, 0, 0)
            row.is_reading = True
            self.change(row, size - row.now.size, count * PARTS - row.now.parts)

    def clear_blocks(self, accounts):
        self.large_blocks.clear()
        self.clear(accounts)

    def clear(self, accounts):
        cdef Row row
        for row in self.rows.values():
            if accounts is None or row.account in accounts:
                self.change(row, -row.now.size, -row.now.parts)

    def close(self):
        self.clear_blocks(None)
        self.closed, self.frozen = True, False
        self.live.processes.discard(self)

    def take_churn(self, int64_t time):
        """Rows of the `churn` table, for what was allocated since the last call."""
        cdef Churn churn
        rows = array("q")
        self.number_churn(None)
        for churn in self.numbered_churn.values():
            rows.extend((time, self.process, churn.account, churn.stack, churn.amount.size, whole(churn.amount.parts)))
        self.numbered_churn = {}
        return rows

    def pass_churn_to(self, ProcessTotals other):
        cdef Churn churn
        for churn in self.churn.values():
            merge_churn(other.churn, churn.stack, churn)
        for churn in self.numbered_churn.values():
            merge_churn(other.numbered_churn, churn.stack, churn)
        self.churn, self.numbered_churn, self.last_churn = {}, {}, None


cdef class LiveTotals:
    """`host` gauges the host memory that the hooks see, and each of `pools` one device or pinned memory."""

    def __init__(self, number_of_stack, number_for_churn):
        self.number_of, self.number_for_churn, self.processes = number_of_stack, number_for_churn, set()
        self.changed, self.by_account, self.gauge_of = [], {}, []
        self.host, self.pools = Gauge(), []

    def new_account(self, bint is_host, bint is_pool=False):
        gauge = self.host if is_host else Gauge() if is_pool else None
        self.gauge_of.append(gauge)
        if is_pool and not is_host:
            self.pools.append(gauge)
        return len(self.gauge_of) - 1

    def number_churn(self, set stacks):
        """For stacks whose keys are about to lose their meaning."""
        cdef ProcessTotals totals
        for totals in self.processes:
            totals.number_churn(stacks)

    def stacks_in_use(self):
        """The keys of the rows that hold something, or that a snapshot may yet show to have held something."""
        cdef ProcessTotals totals
        cdef Row row
        stacks = set()
        for rows in [self.changed, *[totals.rows.values() for totals in self.processes]]:
            for row in rows:
                if holds(row.now) or holds(row.taken) or held_at_a_peak(row):
                    stacks.add(row.stack)
        return stacks

    cpdef bint has_fallen_far(self) noexcept:
        return self.host.peak - self.host.level > max(LARGE_FALL, self.host.peak // 4)

    def take(self, Gauge peak_of=None):
        """The changes up to now, or up to a peak, as rows of process, account, label, stack, bytes, count.

        At the peak of a pool, the rows of other accounts stand still.
        """
        cdef Gauge gauge
        cdef bint is_of_a_pool = peak_of is not None and peak_of is not self.host
        cdef Row row
        cdef Amount value
        changes, waiting = array("q"), []
        for row in self.changed:
            if (row.totals.frozen and not row.is_reading) or (is_of_a_pool and row.gauge is not peak_of):
                waiting.append(row)
                continue
            value = row.now if peak_of is None else at_peak(row, peak_of)
            size, count = value.size - row.taken.size, whole(value.parts) - whole(row.taken.parts)
            row.taken = value
            if size or count:
                changes.extend((row.totals.process, row.account, row.label, self.number_of(row.stack), size, count))
                total = self.by_account.get(row.account, (0, 0))
                self.by_account[row.account] = (total[0] + size, total[1] + count)
            if peak_of is not None:
                waiting.append(row)
                continue
            row.changed = False
            if not holds(value):
                del row.totals.rows[row_key(row.account, row.label, row.stack)]
                row.totals.last_row = None
        self.changed = waiting
        if peak_of is None:
            for gauge in [self.host, *self.pools]:
                gauge.peak = gauge.level
                gauge.stamp += 1
        return changes


def accumulate(dict sums, rows):
    """Adds rows from `LiveTotals.take` into `sums`, dropping those that cancel."""
    cdef const int64_t *changes = <const int64_t *><size_t>rows.buffer_info()[0]
    cdef Py_ssize_t i
    for i in range(0, len(rows), 6):
        key = (changes[i], changes[i + 1], changes[i + 2], changes[i + 3])
        size, count = sums.pop(key, (0, 0))
        size, count = size + changes[i + 4], count + changes[i + 5]
        if size or count:
            sums[key] = (size, count)
