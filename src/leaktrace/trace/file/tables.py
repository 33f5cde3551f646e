"""Tables that grow a chunk at a time, in place and in narrow types, since a week's changes take 370 MB even so."""

from __future__ import annotations

import numpy as np

from leaktrace.trace.file import container

Columns = dict[str, np.ndarray]

_TYPES = {"time": np.float64, "bytes": np.int64, "account": np.int16, "reason": np.int8, "label": np.uint32}
_BY_WIDTH = {width: np.dtype(f"<i{width}") for width in (1, 2, 4, 8)}
_LARGEST_PENDING = 1 << 20


class _Column:
    """A bytearray grows by `realloc`, which moves pages and copies nothing."""

    def __init__(self, name: str) -> None:
        self._type = np.dtype(_TYPES.get(name, np.int32))
        self._bytes = bytearray()

    def values(self) -> np.ndarray:
        # The view pins the bytes. Old versions of numpy do not, and would be left with freed memory after a resize.
        return np.frombuffer(memoryview(self._bytes), self._type)

    def append(self, values: np.ndarray) -> None:
        if self._type.kind == "f":
            narrow = values / 1e6
        else:
            narrow = values.astype(self._type)
            if values.itemsize >= narrow.itemsize and values.dtype != narrow.dtype and (narrow != values).any():
                self._bytes = bytearray(self.values().astype(np.int64).data)
                self._type = np.dtype(np.int64)
                narrow = values.astype(np.int64)
        self.replace_end(len(self._bytes) // self._type.itemsize, narrow)

    def replace_end(self, start: int, values: np.ndarray) -> None:
        start *= self._type.itemsize
        content = values.astype(self._type, copy=False).tobytes()
        if start < len(self._bytes):
            self._resize(start, b"")
        self._resize(start, content)

    def _resize(self, start: int, content: bytes) -> None:
        try:
            self._bytes[start:] = content
        except BufferError:  # an earlier recording still looks at these bytes
            self._bytes = self._bytes[:start]
            self._bytes += content


class Table:
    def __init__(self, name: str) -> None:
        self._columns = {column: _Column(column) for column in container.TABLES[name]}
        self._pending = bytearray()  # small tables are decoded many at a time

    def add(self, layout: int, count: int, content: bytes) -> None:
        if layout == container.ROWS and count == len(self._columns):
            self._pending += content
            if len(self._pending) > _LARGEST_PENDING:
                self._settle()
        else:
            self._settle()
            self._append(_decode(layout, count, content))

    def columns(self) -> Columns:
        self._settle()
        return {name: column.values() for name, column in self._columns.items()}

    def __len__(self) -> int:
        return len(next(iter(self.columns().values())))

    def replace(self, start: int, stop: int, rows: Columns) -> None:
        """Puts `rows` in the place of those from `start` to `stop`, which costs as much as all from `start` on."""
        self._settle()
        for name, column in self._columns.items():
            values = np.concatenate([rows[name], column.values()[stop:]])
            if name == "time":
                column.replace_end(start, values)
            else:
                column.replace_end(start, values[:0])
                column.append(values)

    def _settle(self) -> None:
        if self._pending:
            pending, self._pending = self._pending, bytearray()
            self._append(_decode(container.ROWS, len(self._columns), pending))

    def _append(self, columns: list[np.ndarray]) -> None:
        for column, values in zip(self._columns.values(), columns):
            column.append(values)


def _decode(layout: int, count: int, content: bytes | bytearray) -> list[np.ndarray]:
    if layout == container.ROWS:
        return list(np.frombuffer(content, "<i8").reshape(-1, count).T)
    widths = content[:count]
    rows = (len(content) - count) // sum(widths)
    columns, offset = [], count
    for width in widths:
        columns.append(np.frombuffer(content, _BY_WIDTH[width], rows, offset))
        offset += rows * width
    return columns
