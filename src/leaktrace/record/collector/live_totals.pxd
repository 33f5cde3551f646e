from libc.stdint cimport int64_t, uint32_t, uint64_t

cdef enum:
    # A sample stands for a fractional number of blocks, so counts are kept in parts.
    PARTS = 256
    LARGE_BLOCK_BYTES = 4 << 20

cdef struct Amount:
    int64_t size, parts

cdef class Gauge:
    cdef uint64_t stamp
    cdef readonly uint64_t peak_time
    cdef readonly int64_t level, peak

    cdef void add(self, int64_t size, uint64_t time, bint may_peak) noexcept

cdef struct Saved:
    Amount amount
    uint64_t stamp

cdef class Row:
    cdef ProcessTotals totals
    cdef Gauge gauge
    cdef uint64_t stack
    cdef uint32_t label
    cdef int account
    cdef bint changed, is_reading
    cdef Amount now, taken
    cdef Saved at_host_peak, at_own_peak

cdef class Churn:
    cdef uint64_t stack
    cdef int account
    cdef Amount amount

cdef class ProcessTotals:
    cdef LiveTotals live
    cdef dict rows, churn  # by the stacks' keys
    cdef dict numbered_churn  # by their numbers
    # The next record is often of the same stack, and these save it a lookup.
    cdef Row last_row
    cdef Churn last_churn
    cdef readonly dict large_blocks  # of the heap: by address, the size and the stack
    cdef readonly int process
    cdef public bint frozen
    cdef bint closed

    cdef Row row(self, int account, uint32_t label, uint64_t stack)
    cdef int change(self, Row row, int64_t size, int64_t parts) except -1
    cdef int add_churn(self, int account, uint64_t stack, int64_t size, int64_t parts) except -1
    cdef int note_large_block(self, uint64_t address, uint64_t size, uint64_t stack, bint made) except -1
    cdef int number_churn(self, set stacks) except -1
    cpdef add(self, int account, uint32_t label, uint64_t stack, int64_t size, int64_t count)

cdef class LiveTotals:
    cdef object number_of, number_for_churn
    cdef set processes
    cdef list changed
    cdef list gauge_of  # by account
    cdef public uint64_t time
    cdef readonly Gauge host
    cdef readonly list pools
    cdef readonly dict by_account

    cpdef bint has_fallen_far(self) noexcept
