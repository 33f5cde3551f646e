"""Amounts, rates and times in words."""

from __future__ import annotations

import math
from collections.abc import Sequence

from leaktrace.analysis.sizes import BYTE_UNITS as BYTE_UNITS
from leaktrace.analysis.sizes import size as size
from leaktrace.trace.resources import LIMITS, RESOURCES, limit_of, resource_of

TIME_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
BARS = "▁▂▃▄▅▆▇█"
ASCII_BARS = "_.-=+*%#"

_EPOCH = "epoch"


def resource_name(resource: str, device: str | None = None) -> str:
    """Also for what counts against a limit, which has that limit's name."""
    if device and resource == "device":
        return device
    return limit_of(resource).label if resource in LIMITS.keys() - RESOURCES.keys() else resource_of(resource).label


def menu_name(resource: str, device: str | None) -> str:
    """What the flame graph's menu calls a resource. That lists each device by itself too."""
    if resource == "device":
        return device or "all devices"
    return resource_name(resource) + (f" on {device}" if device else "")


def is_counted(resource: str) -> bool:
    return resource_of(resource).counted


def number(value: float) -> str:
    """Two digits or so, and never an exponent."""
    if abs(value) >= 9.95 or abs(value - round(value)) < 0.02 * min(1.0, abs(value)):
        return f"{value:,.0f}"
    digits = f"{value:.1f}" if abs(value) >= 1 else f"{float(f'{value:.2g}'):.6f}"
    return digits.rstrip("0").rstrip(".")


def plural(count: float, noun: str) -> str:
    figure = number(count)
    return f"{figure} {noun if figure == '1' else _several(noun)}"


def nouns(resource: str) -> tuple[str, str] | None:
    """What one and several are called, if the resource is counted."""
    noun = resource_of(resource).noun
    return (noun, _several(noun)) if noun else None


def _several(noun: str) -> str:
    return noun + ("es" if noun.endswith("s") else "s")


def amount(value: float, resource: str) -> str:
    """`412 MiB`, or `61` for what is counted."""
    return number(value) if is_counted(resource) else size(value)


def against(value: float, limit: str) -> str:
    """An amount in the unit of a limit."""
    return number(value) if limit_of(limit).noun else size(value)


def named_amount(value: float, resource: str, device: str | None = None) -> str:
    """`heap 412 MiB`, or `61 descriptors`."""
    if noun := resource_of(resource).noun:
        return plural(value, noun)
    return f"{resource_name(resource, device)} {size(value)}"


def signed(value: float, resource: str) -> str:
    return ("+" if value > 0 else "") + amount(value, resource)


def readable_period(growth: float, per: str, resource: str) -> tuple[int, str]:
    """A slow rate reads better over a longer time or more steps: returns the factor and that stretch's name."""
    if per == _EPOCH or (per != "second" and (growth >= 0.5 or not growth)):
        return 1, per
    if per != "second":
        factor = 10 ** math.ceil(-math.log10(growth))
        return factor, plural(factor, per)
    enough = 1 if is_counted(resource) else 1 << 20
    return next(((seconds, name) for name, seconds in TIME_UNITS[:0:-1] if growth * seconds >= enough), (3600, "hour"))


def rate(growth: float, per: str, resource: str) -> str:
    factor, period = readable_period(abs(growth), per, resource)
    return f"{signed(growth * factor, resource)} per {period}"


def duration(seconds: float) -> str:
    name, length = next((unit for unit in TIME_UNITS if seconds >= 2 * unit[1]), TIME_UNITS[-1])
    value = seconds / length
    return plural(round(value) if value >= 10 else round(value, 1), name)


def period(start: float, end: float) -> str:
    """`from 21 to 33 seconds into the run`, with as many digits as tell the two apart."""
    name, length = next((unit for unit in TIME_UNITS if end >= 2 * unit[1]), TIME_UNITS[-1])
    first, last = start / length, end / length
    digits = min(max(1 - math.floor(math.log10(last - first)), 0), 4) if last > first else 1
    return f"from {first:,.{digits}f} to {last:,.{digits}f} {name}s into the run"


def roughly(value: float) -> int:
    """To two digits: a forecast is no more exact than that."""
    return max(1, int(float(f"{value:.2g}") + 0.5))


def sparkline(values: Sequence[float], bars: str = BARS, length: int = 16, base: float | None = None) -> str:
    """The lowest bar stands for `base`, or else for the least value."""
    if len(values) > length:
        values = [values[round(i * (len(values) - 1) / (length - 1))] for i in range(length)]
    if len(values) < 2:
        return ""
    low = min(values) if base is None else min(base, *values)
    span = max(values) - low
    return "".join(bars[round((value - low) / span * (len(bars) - 1)) if span else 0] for value in values)
