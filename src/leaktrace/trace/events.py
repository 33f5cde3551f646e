"""A type for each kind of fact in a `Recording`. docs/trace-format.md says what the keys mean.

At run time they are plain dictionaries. A key is required here if `file/parsing.py` leaves out a fact without it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    from typing_extensions import NotRequired

Place = list[Any]  # file, line, function
Variables = tuple[tuple[str, str], ...]  # of the environment, sorted by name


class Fact(TypedDict):
    kind: str
    time: float
    job: int  # added when files are merged
    snapshot: NotRequired[int]


class OfProcess(Fact):
    process: int


class Process(TypedDict, total=False):
    """All the `process` facts of one process, folded into one."""

    start: float
    parent: int | None
    pid: int | None
    command: tuple[str, ...]
    origin: int | None
    forked: bool
    traced: bool
    environment: Variables
    end: float | None
    exit: int | None


# From the collector and the shim.


class Kernel(Fact, total=False):
    shares: bool


class Limit(Fact):
    limit: str
    value: NotRequired[int | None]
    used: NotRequired[int | None]
    process: NotRequired[int | None]


class OomKill(Fact, total=False):
    source: str | None
    kills: int | None


class Stop(Fact):
    signal: int
    happened: float


class Descriptor(Fact, total=False):
    process: int | None
    stack: int
    number: int | None
    type: str | None
    target: str | None


class Segment(Fact, total=False):
    process: int | None
    stack: int
    creator: int | None
    creator_stack: int
    name: str | None


class LeftBehind(Fact):
    segments: list[list[Any]]  # name, bytes, creator, stack


class Gap(OfProcess, total=False):
    lost: int | None
    open: bool


class Notice(Fact):
    notice: str
    message: str
    times: NotRequired[int | None]
    stack: NotRequired[int]


class End(Fact, total=False):
    exit: int | None
    lost_records: int | None
    left: bool


class Failure(Fact, total=False):
    """A `failure` on the host, or an `out_of_memory` of a pool or driver."""

    process: int | None
    stack: int
    call: str | None
    resource: str | None
    device: str | None
    errno: int | None
    requested: int | None
    # Only in `out_of_memory`:
    number: int
    happened: float
    pool: str | None
    refused: bool
    live: int | None
    reserved: int | None
    cached: int | None
    largest_free: int | None
    capacity: int | None
    free: int | None


class MemoryRecovered(OfProcess):
    first: int
    last: int


# From the agent.


class Late(OfProcess, total=False):
    """A kind that may be sent some time after it happened."""

    idle: float | None


class Label(Fact):
    label: int
    phase: NotRequired[str | None]
    stage: NotRequired[str | None]
    library: NotRequired[str]
    framework: NotRequired[str]
    made: NotRequired[Place | None]
    made_in: NotRequired[Place | None]
    iterated: NotRequired[Place | None]
    dataset: NotRequired[str]
    workers: NotRequired[int]
    persistent: NotRequired[bool]
    pin_memory: NotRequired[bool]


_PassKeys = TypedDict("_PassKeys", {"pass": int, "label": int})  # `pass` cannot be written in a class


class OfPass(OfProcess, _PassKeys):
    pass


class PassStart(OfPass, Late, total=False):
    number: int | None
    epoch: int | None
    evaluating: bool


class PassEnd(OfPass, Late, total=False):
    how: str
    batches: int | None
    trained: bool


class Epoch(Late):
    number: int
    source: NotRequired[str | None]


class StageEdge(Late):
    """The start or the end of a stage."""

    stage: str
    label: int
    number: int


class PhaseEdge(OfProcess):
    """The start or the end of a user's phase."""

    phase: str
    label: NotRequired[int]


class Test(OfProcess):
    """A `test`, or the set-up of a `fixture` that outlives one."""

    label: int
    name: str
    scope: NotRequired[str]


class Control(Fact):
    lines: list[list[Any]]  # file, line, headers


class Count(Late):
    of: str
    total: int


class Role(OfProcess):
    role: str
    rank: NotRequired[int | None]
    worker: NotRequired[int]
    pool: NotRequired[bool]


class Error(TypedDict, total=False):
    """An exception that nothing caught."""

    type: str | None
    errno: int | None
    message: str | None
    file: str | None
    line: int | None
    function: str | None


class ScriptEnd(OfProcess, total=False):
    error: Error | None


class HeapStats(OfProcess, total=False):
    used: int
    free: int
    arenas: int
    allocator: str
    cpu_ms: int | None


class HeldBlocks(TypedDict):
    stack: int
    resource: str
    bytes: float


class HeldSegments(TypedDict):
    stack: int
    bytes: float
    count: float


class HeldDescriptors(TypedDict):
    stack: int
    count: float


class Holder(OfProcess):
    path: str
    type: str
    counts: str
    items: int
    emptied: bool
    seconds: float
    gained: float
    examined: float
    blocks: NotRequired[list[HeldBlocks] | None]
    segments: NotRequired[list[HeldSegments] | None]
    opened: NotRequired[list[HeldDescriptors] | None]
    files: NotRequired[int]
    tensors: NotRequired[int]
    graphs: NotRequired[int]
    libraries: NotRequired[list[str]]


class Branch(TypedDict):
    parent: int
    objects: int
    edge: str
    name: NotRequired[str | None]
    type: NotRequired[str | None]
    module: NotRequired[str | None]
    own_name: NotRequired[str | None]
    file: NotRequired[str | None]
    users: NotRequired[bool]
    length: NotRequired[int | None]
    capacity: NotRequired[int | None]


class Held(TypedDict):
    branch: int
    stack: int
    resource: str
    bytes: int
    count: int


class Unseen(TypedDict):
    branch: int
    of: str
    count: int
    library: NotRequired[str | None]


class Search(OfProcess):
    reach: str
    graphs: str
    purpose: NotRequired[str | None]
    sought: list[Held]
    branches: list[Branch]
    held: list[Held]
    unseen: list[Unseen]


class FrameworkImported(Fact):
    name: str
    version: str
    settings: dict[str, str]


class Untouched(OfProcess):
    blocks: list[HeldBlocks]


class MissedPeak(OfProcess):
    above: int
