"""Bytes as text. Advice has amounts in its sentences, so this is beneath the reports."""

from __future__ import annotations

BYTE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")


def size(value: float) -> str:
    power = 0
    while abs(value) >= 1023.5 and power < len(BYTE_UNITS) - 1:
        value, power = value / 1024, power + 1
    digits = 0 if power == 0 or abs(value) >= 99.95 else 1
    return f"{value:.{digits}f} {BYTE_UNITS[power]}" if value else "0"
