"""Appends chunks to a trace file. Standard library only, so that the collector stays small."""

from __future__ import annotations

import json
import os
import struct
import zlib
from array import array
from typing import Any

from leaktrace.trace import container
from leaktrace.trace.container import is_trace

__all__ = ["TraceWriter", "is_trace"]

# The reader pays per column of a table stored by columns, and a week has 300,000 small tables.
_FEWEST_ROWS_FOR_COLUMNS = 64
_LARGEST_BACKLOG = 32 << 20
_WIDTHS = (("b", 1 << 7), ("h", 1 << 15), ("i", 1 << 31), ("q", 1 << 63))

# ASCII output escapes the lone surrogates of an undecodable path, so they come back unchanged.
_encode_fact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=True).encode


class TraceWriter:
    """Gathers facts and rows, and writes them to `fd` as one chunk at each `flush`. It never closes `fd`."""

    def __init__(self, fd: int) -> None:
        self.bytes_written = 0
        self._fd = fd
        self._facts: list[str] = []
        self._tables: dict[str, array[int]] = {}
        self._chunks_with_changes = 0
        self._dropped = 0
        self._time = 0.0
        self._backlog = bytearray(container.FILE_HEADER.pack(container.MAGIC, container.FORMAT))

    def fact(self, kind: str, time: float, /, **fields: Any) -> None:
        """Adds a fact at `time` seconds from the job's start."""
        self._time = round(time, 6)
        self._facts.append(_encode_fact({**fields, "kind": kind, "time": self._time}))

    def table(self, name: str, rows: array[int]) -> None:
        """Adds a copy of `rows`, a row-major `array("q")`, to the table `name`."""
        if len(rows) % len(container.TABLES[name]):
            raise ValueError(f"{len(rows)} numbers are not whole rows of {name}")
        if rows:
            self._tables.setdefault(name, array("q")).extend(rows)

    def flush(self) -> None:
        """Writes what was added. After an `OSError`, a later flush goes on from the byte where this one stopped.

        Chunks wait in memory while the disk is full. Past a bound they are dropped, which the reader can tell.
        """
        if self._dropped and len(self._backlog) < _LARGEST_BACKLOG:
            message = f"{self._dropped} chunks of the trace were dropped because it could not be written."
            self.fact("notice", self._time, notice="unwritten chunks", message=message)
            self._dropped = 0
        if self._facts or self._tables:
            self._seal()
        while self._backlog:
            written = os.write(self._fd, self._backlog)
            self.bytes_written += written
            del self._backlog[:written]

    def _seal(self) -> None:
        sections = [_table_section(name, rows) for name, rows in self._tables.items()]
        if self._facts:
            sections.append(_section(container.FACTS, 0, 0, f"[{','.join(self._facts)}]".encode()))
        plain = b"".join(sections)
        if len(self._backlog) < _LARGEST_BACKLOG and len(plain) <= container.LARGEST_CHUNK:
            self._backlog += pack_chunk(plain, self._chunks_with_changes)
        else:
            self._dropped += 1
        self._chunks_with_changes += "changes" in self._tables or "detail_changes" in self._tables
        self._facts, self._tables = [], {}


def pack_chunk(plain: bytes, earlier_with_changes: int) -> bytes:
    compressor = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    stored = compressor.compress(plain) + compressor.flush()
    fields = container.CHUNK_FIELDS.pack(
        container.MARKER, earlier_with_changes, len(stored), len(plain), zlib.crc32(stored)
    )
    return fields + struct.pack("<I", zlib.crc32(fields)) + stored


def _section(table: int, layout: int, columns: int, content: bytes) -> bytes:
    return container.SECTION.pack(table, layout, columns, len(content)) + content


def _table_section(name: str, rows: array[int]) -> bytes:
    number, count = container.TABLE_NUMBERS[name], len(container.TABLES[name])
    if len(rows) < _FEWEST_ROWS_FOR_COLUMNS * count:
        return _section(number, container.ROWS, count, rows.tobytes())
    columns = [_narrowest(rows[index::count]) for index in range(count)]
    widths = bytes(column.itemsize for column in columns)
    return _section(number, container.COLUMNS, count, widths + b"".join(column.tobytes() for column in columns))


def _narrowest(column: array[int]) -> array[int]:
    values = column.tolist()
    reach = max(max(values), ~min(values))
    return array(next(code for code, bound in _WIDTHS if reach < bound), values)
