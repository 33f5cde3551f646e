"""Which pages of an address range a process has touched."""

from __future__ import annotations

import bisect
import contextlib
import mmap
import os
from functools import cached_property

from leaktrace.record.proc.files import PROC, total
from leaktrace.record.proc.memory import smaps

# An entry of pagemap has eight bytes. In the last, the top bit means present and the next swapped out.
ENTRY_BYTES = 8
STRIPE_BYTES, MOST_STRIPES = 2 << 20, 256  # reading that many takes about 2 ms
IS_THERE = bytes(ord("1" if byte & 0xC0 else "0") for byte in range(256))


class Pages:
    """A view of one process, for one moment. If the process has gone, it has no pages."""

    def __init__(self, pid: int, proc: str = PROC) -> None:
        self._pid, self._proc = pid, proc
        self._pagemap = -1
        with contextlib.suppress(OSError):  # gVisor has no such file
            self._pagemap = os.open(f"{proc}/{pid}/pagemap", os.O_RDONLY)
        self.can_tell_which = self._pagemap >= 0

    def close(self) -> None:
        if self.can_tell_which:
            os.close(self._pagemap)

    def which(self, address: int, size: int) -> int:
        """A bit for each page that is resident or swapped out, the first page's lowest. The cost follows `size`."""
        first, count = address // mmap.PAGESIZE, -(-size // mmap.PAGESIZE)
        entries = os.pread(self._pagemap, count * ENTRY_BYTES, first * ENTRY_BYTES)
        return int(entries[::-ENTRY_BYTES].translate(IS_THERE) or b"0", 2)

    def absent_bytes(self, address: int, size: int) -> int | None:
        """How much is neither resident nor swapped out, from stripes of a vast range. None if the process has gone."""
        stripes = min(-(-size // STRIPE_BYTES), MOST_STRIPES)
        spacing = size // stripes
        count, absent = max(min(spacing, STRIPE_BYTES) // mmap.PAGESIZE, 1), 0
        for start in range(address, address + stripes * spacing, spacing):
            entries = os.pread(self._pagemap, count * ENTRY_BYTES, start // mmap.PAGESIZE * ENTRY_BYTES)
            if not entries:
                return None
            absent += entries[ENTRY_BYTES - 1 :: ENTRY_BYTES].translate(IS_THERE).count(b"0")
        return size * absent // (stripes * count)

    def resident_bytes(self, address: int, size: int) -> int:
        """How much is resident or swapped out. The first call reads smaps, whose cost follows the whole process.

        The kernel merges neighbouring mappings and counts only the whole, so a part gets its share by length.
        """
        low, high = address, address + size
        ends, mappings = self._smaps
        overlapping = mappings[bisect.bisect_right(ends, low) : bisect.bisect_left(ends, high) + 1]
        return sum(used * max(0, min(end, high) - max(start, low)) // (end - start) for start, end, used in overlapping)

    @cached_property
    def _smaps(self) -> tuple[list[int], list[tuple[int, int, int]]]:
        mappings = [
            (int(start, 16), int(end, 16), total(fields, b"Rss:", b"Swap:"))
            for start, end, _, _, fields in smaps(self._pid, self._proc)
        ]
        return [end for _, end, _ in mappings], mappings
