"""Takes a chunk's content apart. Standard library only, so that a job can be watched without numpy."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Iterator
from typing import Any, NamedTuple

from leaktrace.trace.file import container
from leaktrace.trace.file.parsing import parse_facts

_NAMES = {number: name for name, number in container.TABLE_NUMBERS.items()}
_TYPE_CODES = {1: "b", 2: "h", 4: "i", 8: "q"}  # by width


class Section(NamedTuple):
    """Some rows of a table."""

    name: str
    layout: int
    width: int  # in columns. A later format may have added some at the end.
    content: bytes

    @property
    def is_whole(self) -> bool:
        if self.width < len(container.TABLES[self.name]):
            return False
        if self.layout == container.ROWS:
            return len(self.content) % (8 * self.width) == 0
        sizes = self.content[: self.width]
        if self.layout != container.COLUMNS or len(sizes) < self.width or not _TYPE_CODES.keys() >= set(sizes):
            return False
        return (len(self.content) - self.width) % sum(sizes) == 0

    def rows(self) -> Iterator[tuple[int, ...]]:
        """With the columns that this release knows."""
        known = len(container.TABLES[self.name])
        if self.layout == container.ROWS:
            numbers = array("q", self.content)
            return zip(*(numbers[column :: self.width] for column in range(known)))
        sizes = self.content[: self.width]
        count, start, columns = (len(self.content) - self.width) // sum(sizes), self.width, []
        for size in sizes[:known]:
            columns.append(array(_TYPE_CODES[size], self.content[start : start + count * size]))
            start += count * size
        return zip(*columns)


class Chunk(NamedTuple):
    tables: list[Section]
    facts: list[Any]
    repeated: list[bytes]  # facts of a recap, unparsed


def parse_chunk(plain: bytes) -> Chunk | None:
    """A chunk is taken whole or not at all."""
    chunk, end = Chunk([], [], []), 0
    while end < len(plain):
        try:
            number, layout, width, size = container.SECTION.unpack_from(plain, end)
        except struct.error:
            return None
        start = end + container.SECTION.size
        end = start + size
        content = plain[start:end]
        if number in _NAMES:
            chunk.tables.append(Section(_NAMES[number], layout, width, content))
            if not chunk.tables[-1].is_whole:
                return None
        elif number == container.FACTS:
            items = parse_facts(content)
            if items is None:
                return None
            chunk.facts.extend(items)
        elif number == container.REPEATED_FACTS:
            chunk.repeated.append(content)
    return chunk if end == len(plain) else None
