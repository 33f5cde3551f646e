"""Tables that grow a chunk at a time, in place and in narrow types, since a week's changes take 370 MB even so."""

from __future__ import annotations

import numpy as np

from leaktrace.trace.file import container
from leaktrace.trace.sums import Columns

_TYPES = {"time": np.float64, "bytes": np.int64, "account": np.int16, "reason": np.int8, "label": np.uint32}
_BY_WIDTH = {width: np.dtype(f"<i{width}") for width in (1, 2, 4, 8)}
_MOST_WAITING_BYTES = 1 << 19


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
            narrow = values.astype(self._type, copy=False)
            if values.dtype != narrow.dtype and values.itemsize >= narrow.itemsize and (narrow != values).any():
                self._bytes = bytearray(self.values().astype(np.int64).data)
                self._type = np.dtype(np.int64)
                narrow = values.astype(np.int64)
        self.replace_end(len(self._bytes) // self._type.itemsize, narrow)

    def replace_end(self, start: int, values: np.ndarray) -> None:
        start *= self._type.itemsize
        content = np.ascontiguousarray(values, self._type).data.cast("B") if len(values) else b""
        try:
            del self._bytes[start:]
            self._bytes += content
        except BufferError:  # an earlier recording still looks at these bytes
            self._bytes = self._bytes[:start]
            self._bytes += content


class Table:
    def __init__(self, name: str) -> None:
        self._columns = {column: _Column(column) for column in container.TABLES[name]}
        # Sections wait, to be decoded and appended many at a time.
        self._rows = bytearray()
        self._decoded: list[list[np.ndarray]] = []
        self._waiting_bytes = 0

    def add(self, layout: int, count: int, content: bytes) -> None:
        if layout == container.ROWS and count == len(self._columns):
            self._rows += content
        else:
            self._decode_rows()
            self._decoded.append(_decode(layout, count, content))
        self._waiting_bytes += len(content)
        if self._waiting_bytes > _MOST_WAITING_BYTES:
            self._settle()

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

    def set(self, rows: Columns) -> None:
        self.replace(0, len(self), rows)

    def _decode_rows(self) -> None:
        if self._rows:
            self._decoded.append(_decode(container.ROWS, len(self._columns), self._rows))
            self._rows = bytearray()

    def _settle(self) -> None:
        self._decode_rows()
        for column, pieces in zip(self._columns.values(), zip(*self._decoded)):
            column.append(np.concatenate(pieces))
        self._decoded, self._waiting_bytes = [], 0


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
