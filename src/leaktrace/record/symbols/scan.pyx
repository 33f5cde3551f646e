# cython: boundscheck=False, wraparound=False, cdivision=True
"""One pass over an ELF symbol table, through a small buffer: a framework's has a million entries."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from posix.unistd cimport pread

from array import array

cdef struct Symbol:
    uint32_t name
    uint8_t info
    uint8_t other
    uint16_t section
    uint64_t value
    uint64_t size

cdef enum:
    BATCH = 2048
    FUNCTION = 2


cdef inline size_t first_at_or_after(const uint64_t *addresses, size_t count, uint64_t value) noexcept nogil:
    cdef size_t low = 0, high = count, middle
    while low < high:
        middle = (low + high) // 2
        if addresses[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


def covering_functions(int descriptor, uint64_t offset, uint64_t size, sorted_addresses):
    """For each address, the size and the name's offset of each function that it lies within."""
    packed = array("Q", sorted_addresses)
    cdef const uint64_t *addresses = <const uint64_t *><size_t>packed.buffer_info()[0]
    cdef Symbol batch[BATCH]
    cdef Symbol *symbol
    cdef size_t index, at, wanted = len(packed)
    cdef ssize_t got
    found = {}
    while size >= sizeof(Symbol):
        got = pread(descriptor, batch, min(size, sizeof(batch)), offset)
        if got < <ssize_t>sizeof(Symbol):
            break
        got -= got % sizeof(Symbol)
        offset += got
        size -= got
        for index in range(got // sizeof(Symbol)):
            symbol = &batch[index]
            if symbol.info & 15 != FUNCTION or not symbol.section:
                continue
            at = first_at_or_after(addresses, wanted, symbol.value)
            while at < wanted and addresses[at] - symbol.value < symbol.size:
                found.setdefault(addresses[at], []).append((symbol.size, symbol.name))
                at += 1
    return found
