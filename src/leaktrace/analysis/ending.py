"""The post-mortem: how the job ended, who failed first, and where things stood then."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class LargeSite:
    """What one site held."""

    resource: str
    device: str | None
    file: str | None
    line: int | None
    function: str | None
    source: str | None
    bytes: int
    count: int


@dataclass(frozen=True)
class Usage:
    """A resource against its limit, in bytes or as a count."""

    limit: str  # `host`, `cgroup`, `dev-shm`, `fd` or `maps`
    used: int
    value: int


@dataclass(frozen=True)
class Ending:
    """How a job ended. All but `exit`, `cause` and `message` are empty unless it failed."""

    exit: int | None  # negative for a signal; None while it runs, or if the trace was cut
    cause: str
    message: str  # a sentence or two: who failed, how, and the evidence
    process: int | None = None  # who failed first
    time: float | None = None
    file: str | None = None  # the failing call
    line: int | None = None
    function: str | None = None
    source: str | None = None
    largest: tuple[LargeSite, ...] = ()  # of the resource that ran out, or else of host memory
    usage: tuple[Usage, ...] = ()  # the fullest first
    out_of_memory: Any = None


@dataclass(frozen=True)
class Notice:
    """Something that the reader of a report should know, whatever the verdict."""

    kind: str
    message: str
    file: str | None = None
    line: int | None = None
