"""A program or library as a running process has it in memory. Its file may have been replaced since."""

from __future__ import annotations

import mmap
import os
import struct
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from leaktrace.record.proc import Region

HEADER = struct.Struct("<4sB13xH12xQ16xH")  # magic, class, machine, and the place and count of the segments
SEGMENT = struct.Struct("<II8xQ16xQ8x")
DYNAMIC = struct.Struct("<qQ")
SYMBOL = struct.Struct("<I2xHQQ")
LOAD, DYNAMIC_SEGMENT, EXECUTABLE = 1, 2, 1
HASH, STRTAB, SYMTAB, STRSZ, GNU_HASH = 4, 5, 6, 10, 0x6FFFFEF5


class Segment(NamedTuple):
    kind: int
    flags: int
    address: int
    size: int


class Image:
    """`memory` is open on the process's `mem`, and `regions` are those of one file. Reading raises OSError."""

    def __init__(self, memory: int, regions: Sequence[Region]) -> None:
        self._memory, self._regions = memory, regions
        magic, width, machine, offset, count = HEADER.unpack(self.read(self._address_of(0), HEADER.size))
        self.kind = magic, width, machine
        table = self.read(self._address_of(offset), count * SEGMENT.size)
        self._segments = [Segment(*fields) for fields in SEGMENT.iter_unpack(table)]
        self._loaded = [segment for segment in self._segments if segment.kind == LOAD]
        self._bias = (
            self._address_of(0) - min((one.address for one in self._loaded), default=0) // mmap.PAGESIZE * mmap.PAGESIZE
        )

    def read(self, address: int, size: int) -> bytes:
        data = os.pread(self._memory, size, address)
        if len(data) < size:
            raise ProcessLookupError("its memory has gone")
        return data

    def holds(self, address: int) -> bool:
        return any(region.start <= address < region.end for region in self._regions)

    @cached_property
    def exports(self) -> dict[str, range]:
        """The addresses of each symbol that it defines for others."""
        tables = self._dynamic_tables()
        if not {SYMTAB, STRTAB, STRSZ} <= tables.keys():
            return {}
        names = self.read(tables[STRTAB], tables[STRSZ])
        symbols = SYMBOL.iter_unpack(self.read(tables[SYMTAB], self._count_symbols(tables) * SYMBOL.size))
        return {
            names[name : names.index(0, name)].decode("latin-1"): range(self._bias + at, self._bias + at + size)
            for name, section, at, size in symbols
            if section
        }

    def spare_code(self) -> range:
        """What is left of the last page of its code: it may be run, and nothing uses it."""
        ends = [one.address + one.size for one in self._loaded if one.flags & EXECUTABLE]
        end = max(ends, default=0)
        later = [one.address // mmap.PAGESIZE * mmap.PAGESIZE for one in self._loaded if one.address >= end]
        stop = min([end + -end % mmap.PAGESIZE, *later])
        return range(self._bias + end + -end % 16, self._bias + stop)

    def _address_of(self, offset: int) -> int:
        for region in self._regions:
            if 0 <= offset - region.offset < region.end - region.start:
                return region.start + offset - region.offset
        raise ProcessLookupError("it is not wholly mapped")

    def _dynamic_tables(self) -> dict[int, int]:
        tables = {}
        for segment in self._segments:
            if segment.kind == DYNAMIC_SEGMENT:
                tables = dict(DYNAMIC.iter_unpack(self.read(self._bias + segment.address, segment.size)))
        # The loader adds the bias to these, unless they are read-only or it has yet to.
        return {tag: at + self._bias if tag != STRSZ and at < self._bias else at for tag, at in tables.items()}

    def _count_symbols(self, tables: dict[int, int]) -> int:
        """Only the hash table tells."""
        if HASH in tables:
            return self._words(tables[HASH], 2)[1]
        buckets, first, filter_size = self._words(tables[GNU_HASH], 3)
        start = tables[GNU_HASH] + 16 + 8 * filter_size
        last = max(self._words(start, buckets))
        while last >= first and not self._words(start + 4 * (buckets + last - first), 1)[0] & 1:
            last += 1
        return last + 1

    def _words(self, address: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}I", self.read(address, 4 * count))
