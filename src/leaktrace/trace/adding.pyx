# cython: boundscheck=False, cdivision=True
"""The inner loop of `sums.summed`. A week has millions of rows, which pandas groups several times more slowly."""

from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint64_t
from libc.string cimport memset

cdef enum:
    BATCH = 512  # rows that are widened at a time
    MOST_KEYS = 4
    AMOUNTS = 2


cdef struct Group:
    int64_t keys[MOST_KEYS]
    uint64_t sums[AMOUNTS]  # unsigned, so that an absurd trace wraps around as numpy would
    int64_t last_row


cdef void widen(const char *column, int width, Py_ssize_t start, int count, int64_t *to) noexcept:
    cdef int at
    if width == 8:
        for at in range(count):
            to[at] = (<const int64_t *>column)[start + at]
    elif width == 4:
        for at in range(count):
            to[at] = (<const int32_t *>column)[start + at]
    elif width == 2:
        for at in range(count):
            to[at] = (<const int16_t *>column)[start + at]
    else:
        for at in range(count):
            to[at] = (<const int8_t *>column)[start + at]


cdef inline uint64_t hash_of(int64_t a, int64_t b, int64_t c, int64_t d) noexcept:
    cdef uint64_t mixed = (
        <uint64_t>a * 0x9E3779B97F4A7C15ULL + <uint64_t>b * 0xC2B2AE3D27D4EB4FULL
        + <uint64_t>c * 0x165667B19E3779F9ULL + <uint64_t>d * 0xD6E8FEB86659FD93ULL
    )
    return (mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15ULL >> 32


cdef class Groups:
    """A hash table whose slots hold a group's number plus one."""

    cdef Group *groups
    cdef int32_t *slots
    cdef Py_ssize_t count, room, mask

    def __dealloc__(self):
        PyMem_Free(self.groups)
        PyMem_Free(self.slots)

    cdef int grow(self, Py_ssize_t room) except -1:
        cdef Py_ssize_t number
        cdef int64_t *keys
        cdef void *groups = PyMem_Realloc(self.groups, room * sizeof(Group)) if room <= 1 << 30 else NULL
        if groups == NULL:
            raise MemoryError
        self.groups = <Group *>groups
        cdef void *slots = PyMem_Realloc(self.slots, 4 * room * sizeof(int32_t))
        if slots == NULL:
            raise MemoryError
        self.slots, self.room, self.mask = <int32_t *>slots, room, 4 * room - 1
        memset(slots, 0, 4 * room * sizeof(int32_t))
        for number in range(self.count):
            keys = self.groups[number].keys
            self.slot_of(keys[0], keys[1], keys[2], keys[3])[0] = number + 1
        return 0

    cdef inline int32_t *slot_of(self, int64_t a, int64_t b, int64_t c, int64_t d) noexcept:
        cdef Py_ssize_t at = hash_of(a, b, c, d) & self.mask
        cdef int64_t *keys
        while self.slots[at]:
            keys = self.groups[self.slots[at] - 1].keys
            if keys[0] == a and keys[1] == b and keys[2] == c and keys[3] == d:
                break
            at = (at + 1) & self.mask
        return &self.slots[at]

    cdef inline Group *group_of(self, int64_t a, int64_t b, int64_t c, int64_t d) noexcept:
        cdef int32_t *slot = self.slot_of(a, b, c, d)
        cdef Group *group
        if slot[0]:
            return &self.groups[slot[0] - 1]
        group = &self.groups[self.count]
        group.keys[0], group.keys[1], group.keys[2], group.keys[3] = a, b, c, d
        group.sums[0] = group.sums[1] = 0
        self.count += 1
        slot[0] = self.count
        return group


def add_up(list keys, list amounts, Py_ssize_t rows):
    """For each group whose sums are not both 0, as 64-bit integers: its last row, and those sums.

    A column is the address and the width of `rows` contiguous integers. There are two `amounts`, and up to four `keys`.
    """
    cdef int64_t batch[MOST_KEYS + AMOUNTS][BATCH]
    cdef Groups table = Groups()
    cdef Group *group
    cdef Py_ssize_t start, number, kept = 0, room = BATCH
    cdef int at, count
    if len(keys) > MOST_KEYS or len(amounts) != AMOUNTS:
        raise ValueError("too many columns, or too few")
    memset(batch, 0, sizeof(batch))
    while room < min(rows, 1 << 14):
        room *= 2
    table.grow(room)
    columns = [*enumerate(keys), *enumerate(amounts, MOST_KEYS)]
    for start in range(0, rows, BATCH):
        count = min(rows - start, BATCH)
        if table.count + count > table.room:
            table.grow(2 * table.room)
        for at, (address, width) in columns:
            widen(<const char *><size_t>address, width, start, count, batch[at])
        for at in range(count):
            group = table.group_of(batch[0][at], batch[1][at], batch[2][at], batch[3][at])
            group.sums[0] += batch[MOST_KEYS][at]
            group.sums[1] += batch[MOST_KEYS + 1][at]
            group.last_row = start + at
    # The result is packed over the groups that have been read.
    cdef int64_t *result = <int64_t *>table.groups
    cdef Group one
    for number in range(table.count):
        one = table.groups[number]
        if one.sums[0] or one.sums[1]:
            result[kept], result[kept + 1], result[kept + 2] = one.last_row, one.sums[0], one.sums[1]
            kept += 3
    return (<char *>result)[: kept * sizeof(int64_t)]
