"""Appends chunks to a trace file. Standard library only, so that the collector stays small."""

from __future__ import annotations

import json
import os
import struct
import zlib
from array import array
from typing import Any

from leaktrace.trace.file import container
from leaktrace.trace.file.container import is_trace
from leaktrace.trace.file.recap import Recap

__all__ = ["TraceWriter", "is_trace"]

# The reader pays per column of a table stored by columns, and a week has 100,000 small tables.
_FEWEST_ROWS_FOR_COLUMNS = 64
_LARGEST_BACKLOG = 32 << 20
# Damage costs a whole chunk, so a large flush is written as several. Deflate gains little from more than these.
_CHUNK_NUMBERS, _CHUNK_FACTS = 4096, 64  # beyond either, a snapshot begins a new chunk
_SECTION_ROWS, _SECTION_FRAMES = 8192, 1024  # of definitions
_CHUNK_DEFINITION_BYTES = 32 << 10
# A recap waits until the run is a quarter older, within these seconds, and until the earlier ones are paid for.
_RECAP_PAUSES = 5.0, 3600.0
_RECAP_SHARE = 1 / 12  # of the trace
_RECAP_ANEW = 4  # when the run is this many times older, definitions come again: one block may hold the first two
_WIDTHS = (("b", 1 << 7), ("h", 1 << 15), ("i", 1 << 31), ("q", 1 << 63))

# ASCII output escapes the lone surrogates of an undecodable path, so they come back unchanged.
_encode_fact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=True).encode


class TraceWriter:
    """Gathers facts and rows, and writes them to `fd` in chunks at each `flush`. It never closes `fd`."""

    def __init__(self, fd: int) -> None:
        self.bytes_written = 0
        self._fd = fd
        self._facts: list[str] = []
        self._tables: dict[str, array[int]] = {}
        self._definitions: list[bytes] = []  # sections
        self._chunks_with_changes = 0
        self._dropped = 0
        self._time = 0.0
        self._backlog = bytearray(container.FILE_HEADER.pack(container.MAGIC, container.FORMAT))
        self._recap = Recap()
        self._recap_bytes = 0
        self._snapshot_time = self._recap_time = self._anew_time = 0.0
        self._has_ended = False

    def fact(self, kind: str, time: float, /, **fields: Any) -> None:
        """Adds a fact at `time` seconds from the job's start."""
        self._time = round(time, 6)
        encoded = _encode_fact({**fields, "kind": kind, "time": self._time})
        self._recap.follow_fact(kind, fields, encoded)
        self._has_ended |= kind == "end"
        if kind == "frames" and fields.keys() == {"frames"} and isinstance(fields["frames"], list):
            self._definitions += self._frame_sections(fields["frames"])
        else:
            self._facts.append(encoded)

    def table(self, name: str, rows: array[int]) -> None:
        """Adds a copy of `rows`, a row-major `array("q")`, to the table `name`."""
        if len(rows) % len(container.TABLES[name]):
            raise ValueError(f"{len(rows)} numbers are not whole rows of {name}")
        if not rows:
            return
        if name == "snapshots":
            self._snapshot_time = rows[-2] / 1e6
            if len(self._facts) > _CHUNK_FACTS or sum(map(len, self._tables.values())) > _CHUNK_NUMBERS:
                self._seal()
        self._recap.follow_table(name, rows)
        if name in ("stacks", "nodes"):
            self._definitions += _definition_sections(name, rows)
        else:
            self._tables.setdefault(name, array("q")).extend(rows)

    def flush(self) -> None:
        """Writes what was added. After an `OSError`, a later flush goes on from the byte where this one stopped.

        Chunks wait in memory while the disk is full. Past a bound they are dropped, which the reader can tell.
        """
        if self._dropped and len(self._backlog) < _LARGEST_BACKLOG:
            message = f"{self._dropped} chunks of the trace were dropped because it could not be written."
            self.fact("notice", self._time, notice="unwritten chunks", message=message)
            self._dropped = 0
        self._seal()
        self._seal_definitions()
        if self._has_ended or self._recap_is_due():
            self._write_recap()
        while self._backlog:
            written = os.write(self._fd, self._backlog)
            self.bytes_written += written
            del self._backlog[:written]

    def _seal(self) -> None:
        sections = [_table_section(name, rows) for name, rows in self._tables.items()]
        if self._facts:
            sections.append(_fact_section(container.FACTS, self._facts))
        self._add_chunk(sections)
        self._chunks_with_changes += "changes" in self._tables or "detail_changes" in self._tables
        self._facts, self._tables = [], {}

    def _seal_definitions(self) -> None:
        """Definitions are most of a short trace. In chunks of their own, damage to them costs no snapshot."""
        sections: list[bytes] = []
        size = 0
        for section in self._definitions:
            sections.append(section)
            size += len(section)
            if size > _CHUNK_DEFINITION_BYTES:
                self._add_chunk(sections)
                sections, size = [], 0
        self._add_chunk(sections)
        self._definitions = []

    def _recap_is_due(self) -> bool:
        pause = min(max(self._recap_time / 4, _RECAP_PAUSES[0]), _RECAP_PAUSES[1])
        is_paid = self._recap_bytes <= _RECAP_SHARE * (self.bytes_written + len(self._backlog))
        return is_paid and self._snapshot_time >= self._recap_time + pause

    def _write_recap(self) -> None:
        before = len(self._backlog)
        anew = self._has_ended or self._snapshot_time >= _RECAP_ANEW * self._anew_time
        self._anew_time = self._snapshot_time if anew else self._anew_time
        stacks, nodes, frames = self._recap.definitions(anew)
        self._add_chunk(
            [
                *([_table_section("levels", levels)] if (levels := self._recap.levels()) else []),
                _fact_section(container.REPEATED_FACTS, self._recap.facts()),
            ]
        )
        self._add_chunk(
            _definition_sections("stacks", stacks) + _definition_sections("nodes", nodes) + self._frame_sections(frames)
        )
        self._recap_bytes += len(self._backlog) - before
        self._recap_time, self._has_ended = self._snapshot_time, False

    def _frame_sections(self, frames: list[Any]) -> list[bytes]:
        pieces = (frames[start : start + _SECTION_FRAMES] for start in range(0, len(frames), _SECTION_FRAMES))
        facts = (_encode_fact({"frames": piece, "kind": "frames", "time": self._time}) for piece in pieces)
        return [_fact_section(container.FACTS, [fact]) for fact in facts]

    def _add_chunk(self, sections: list[bytes]) -> None:
        if not sections:
            return
        plain = b"".join(sections)
        if len(self._backlog) < _LARGEST_BACKLOG and len(plain) <= container.LARGEST_CHUNK:
            self._backlog += pack_chunk(plain, self._chunks_with_changes)
        else:
            self._dropped += 1


def pack_chunk(plain: bytes, earlier_with_changes: int) -> bytes:
    compressor = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    stored = compressor.compress(plain) + compressor.flush()
    fields = container.CHUNK_FIELDS.pack(
        container.MARKER, earlier_with_changes, len(stored), len(plain), zlib.crc32(stored)
    )
    return fields + struct.pack("<I", zlib.crc32(fields)) + stored


def _section(table: int, layout: int, columns: int, content: bytes) -> bytes:
    return container.SECTION.pack(table, layout, columns, len(content)) + content


def _fact_section(number: int, facts: list[str]) -> bytes:
    return _section(number, 0, 0, f"[{','.join(facts)}]".encode())


def _definition_sections(name: str, rows: array[int]) -> list[bytes]:
    step = _SECTION_ROWS * len(container.TABLES[name])
    return [_table_section(name, rows[start : start + step]) for start in range(0, len(rows), step)]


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
