"""pprof's profile.proto. Five messages of integers and strings need less code than a protobuf runtime weighs."""

from __future__ import annotations

import gzip
from collections.abc import Iterable

from leaktrace.report.flame.profile import Profile

# The fields of the message `Profile`.
SAMPLE_TYPE, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING, COMMENT = 1, 2, 3, 4, 5, 6, 13
_VARINT, _LENGTH_DELIMITED = 0, 2
_ONLY_MAPPING = 1


def pprof(profile: Profile) -> bytes:
    strings = {"": 0}

    def string(text: str) -> int:
        return strings.setdefault(text, len(strings))

    unit = "bytes" if profile.in_bytes else "count"
    fields = [
        _field(SAMPLE_TYPE, _message(type=(1, string(profile.resource)), unit=(2, string(unit)))),
        _field(COMMENT, string(profile.title)),
        # These flags stop pprof from looking for a binary to take names from.
        _field(MAPPING, _message(id=(1, _ONLY_MAPPING), has_functions=(7, 1), has_files=(8, 1), has_lines=(9, 1))),
    ]
    numbers = profile.numbered_boxes(1)
    for box, number in numbers.items():
        # pprof takes angle brackets for C++ template arguments only in a name that equals its system name.
        function = _message(id=(1, number), name=(2, string(box.function)), file=(4, string(box.file)))
        line = _message(function=(1, number), line=(2, box.line))
        fields.append(_field(FUNCTION, function))
        fields.append(_field(LOCATION, _message(id=(1, number), mapping=(2, _ONLY_MAPPING), line=(4, line))))
    for path, amount in profile.samples:
        locations = _packed(numbers[box] for box in reversed(path))
        fields.append(_field(SAMPLE, _message(locations=(1, locations), values=(2, _packed([amount])))))
    fields += [_field(STRING, text.encode()) for text in strings]
    return gzip.compress(b"".join(fields), mtime=0)


def _message(**fields: tuple[int, int | bytes]) -> bytes:
    """Each keyword only names its pair of field number and value."""
    return b"".join(_field(number, value) for number, value in fields.values())


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, bytes):
        return _varint(number << 3 | _LENGTH_DELIMITED) + _varint(len(value)) + value
    return _varint(number << 3 | _VARINT) + _varint(value)


def _packed(values: Iterable[int]) -> bytes:
    return b"".join(map(_varint, values))


def _varint(value: int) -> bytes:
    value &= (1 << 64) - 1
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
