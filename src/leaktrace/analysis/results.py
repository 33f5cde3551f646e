"""What the analysis concludes. Reports draw these and compute nothing.

Times are seconds from the job's start.
An amount is in bytes, or is a count if its resource is counted (`trace.resources`).
A rate is an amount per epoch or per second, as `RoundsSummary.per` says.
"""

from __future__ import annotations

from dataclasses import dataclass

LEAK = "leak"
NO_LEAK = "no leak"
TOO_SHORT = "too short"

VARIABLE, GARBAGE, NATIVE = "variable", "garbage", "native"  # the kinds of holder
USES = PARAMETERS, GRADIENTS, OPTIMIZER, ACTIVATIONS, BATCHES, OTHER = (
    "parameters",
    "gradients",
    "optimizer",
    "activations",
    "batches",
    "other",
)
_MANY_THREADS = 8

ByUnit = tuple[tuple[str, float], ...]  # a figure for each known unit: `second`, `epoch`, `step`, `evaluation`...


@dataclass(frozen=True)
class Site:
    """The innermost frame of the user's own code or, where a stack has none, the best frame that it has."""

    file: str | None = None
    line: int | None = None
    function: str | None = None
    source: str | None = None


@dataclass(frozen=True)
class Via:
    """The innermost Python frame beneath a site that tells what a library was doing."""

    file: str
    line: int | None
    function: str | None


@dataclass(frozen=True)
class RoundsSummary:
    """The stretches of the run that are compared. Every series of floors has one value for each."""

    per: str  # "epoch", or "second" where rounds are windows of time
    starts: tuple[float, ...]
    ends: tuple[float, ...]
    warm_up: int  # how many of the first rounds are not judged
    epochs: int  # how many epochs the job began, whatever the rounds are
    unit: str = "second"  # the work in which they are counted, or time
    firsts: tuple[float, ...] = ()  # how many of `unit` the job had done when each began
    counts: ByUnit = ()  # how much work the job did in all


@dataclass(frozen=True)
class Reference:
    """One step of a path from a root, and what it leads to. docs/holders.md lists the kinds of `edge`."""

    edge: str
    name: str | None = None  # of the variable, attribute or key; of a root's module or function
    type: str | None = None
    module: str | None = None  # that defines the type
    own_name: str | None = None  # of a class, a function or a frame
    file: str | None = None  # of a module, a function or a frame
    is_users: bool = False  # that file, or else the type
    objects: int = 1  # that were reached in this way
    length: int = 0
    capacity: int | None = None

    @property
    def is_item(self) -> bool:
        return self.edge in ("key", "index", "item")

    @property
    def is_one_of_many(self) -> bool:
        return self.is_item and self.objects > 1

    @property
    def text(self) -> str:
        if self.is_one_of_many or self.edge == "item":
            return "[...]"
        if self.is_item:
            return f"[{self.name!r}]" if self.edge == "key" else f"[{self.name}]"
        if self.edge in ("attribute", "base"):
            return f".{self.name or self.edge}"
        if self.edge == "unnamed":
            return f"({self.type})"
        return f"{self.name}()" if self.edge == "frame" else self.name or self.edge


@dataclass(frozen=True)
class Holder:
    """What keeps a finding's memory alive."""

    path: str  # for a user to search for: `metric.outputs`, `read_tile (lru_cache)`; empty unless it is a variable
    type: str  # `list`, `dict`, `lru_cache`, `Tensor`...; of garbage, that of the objects in cycles
    items_per_second: float | None = None
    holds_graph: bool = False  # it is, or contains, tensors with an autograd graph behind them
    kind: str = VARIABLE
    references: tuple[Reference, ...] = ()  # from a root, through the holder, to what owns the blocks
    position: int = 0  # of the holder among those
    file: str | None = None  # in which `path` begins
    share: float | None = None  # of the growth that it was seen to hold; None if that is out of sight
    capacity: int | None = None  # items, if it is bounded and still filling
    full_at: float | None = None
    is_chain: bool = False  # each of its objects refers to the one before
    beside: tuple[Holder, ...] = ()  # those of the rest of the same site's growth
    holds_models: bool = False  # their parameters are among what it was seen to keep
    holds_views: bool = False  # of tensors, that are much smaller than their storage

    @property
    def is_a_librarys_thread(self) -> bool:
        """It is a variable of a library's running function, and so goes when that ends."""
        return bool(self.references) and self.references[0].edge == "frame" and not self.references[0].is_users

    @property
    def is_in_each_thread(self) -> bool:
        """It is a variable of a function that many threads are in."""
        return any(root.edge == "frame" and root.objects >= _MANY_THREADS for root in self.references[:1])

    @property
    def keeps_whole_objects(self) -> bool:
        """Garbage, or models: they take with them whatever they own, such as threads and caches."""
        return self.kind == GARBAGE or self.holds_models

    @property
    def route(self) -> tuple[Reference, ...]:
        return self.references[: self.position + 1]

    @property
    def beyond(self) -> tuple[Reference, ...]:
        return self.references[self.position + 1 :]

    @property
    def shown(self) -> tuple[Reference, ...]:
        """The references, with a chain's links only once."""
        likenesses = [(one.edge, one.name, one.type) for one in self.beyond]
        kept = (
            one for at, one in enumerate(self.beyond) if not self.is_chain or likenesses.index(likenesses[at]) == at
        )
        return (*self.route, *kept)


@dataclass(frozen=True)
class Bound:
    """Where the growth of a bounded holder will stop."""

    amount: float  # all that it will have gained
    seconds: float  # from the end of the trace
    fits: bool
    work_left: ByUnit


@dataclass(frozen=True)
class Forecast:
    """When a limit is reached if the growth goes on, counted from the end of the trace."""

    limit: str  # a name in `trace.resources.LIMITS`, or a device's name
    value: int
    used: int
    seconds: float
    epochs: float | None


@dataclass(frozen=True)
class Share:
    """The growth of a finding's resource at one stack of one process, which may have ended."""

    process: int
    stack: int
    growth: float


@dataclass(frozen=True)
class Part:
    """One site's share of a finding, or another resource that grows for the same cause.

    Beneath abandoned processes, the resource `resident` is their memory.
    """

    resource: str
    device: str | None
    site: Site
    growth: float
    via: Via | None = None


@dataclass(frozen=True)
class Tests:
    """The tests that left a finding's `total` behind."""

    among: int  # how many it came from. Of small blocks, only some have a sample.
    largest: tuple[tuple[str, float], ...]  # each function by its name, with what all its cases left
    are_fixtures: bool = False  # set-ups of a class's or a module's


@dataclass(frozen=True)
class Finding:
    """One cause of growth."""

    resource: str
    device: str | None
    growth: float
    low: float  # a 95% interval around `growth`
    high: float
    per: str
    total: float  # how much it has grown since `first_round`
    floors: tuple[float, ...]
    first_round: int  # the rise starts from this round's floor
    site: Site = Site()
    native_function: str | None = None  # the native function that allocated, where no holder is known
    native_library: str | None = None
    phase: str | None = None
    role: str | None = None
    rank: int | None = None
    processes: tuple[int, ...] = ()
    stacks: tuple[tuple[int, float], ...] = ()  # each stack of this resource with its growth, the largest first
    parts: tuple[Part, ...] = ()  # the largest first; empty if the finding is one site of one resource
    holder: Holder | None = None
    items: float | None = None  # how many items the holder gains, per `per`
    evidence: str | None = None  # a sentence, for growth that has no site, or an example of what is kept open
    forecast: Forecast | None = None
    advice: str | None = None
    via: Via | None = None
    rates: ByUnit = ()  # `growth` in each unit
    work_left: ByUnit = ()  # the forecast in each unit
    shares: tuple[Share, ...] = ()  # the largest first; they add up to `growth`
    fatal: bool = False  # it grew until it ended the job
    bound: Bound | None = None
    rounds: RoundsSummary | None = None  # those of `floors`, where they are not the whole run's
    ranks: tuple[tuple[int | None, float], ...] = ()  # each one's part of the growth, if the job has several ranks
    tests: Tests | None = None


@dataclass(frozen=True)
class Level:
    """How much of a resource the job held."""

    resource: str
    device: str | None
    amount: float
    time: float


@dataclass(frozen=True)
class PeakSite:
    """What one site held at a peak, above what it usually holds."""

    resource: str
    site: Site
    bytes: int
    via: Via | None = None
    holder: Holder | None = None
    role: str | None = None  # of the processes that held most of it
    processes: int = 1
    use: str = OTHER  # of most of it
    blocks: int = 0  # more than usual, in the process with the most
    untouched: int = 0  # bytes more, that were asked for and not yet written
    stack: int = 0  # with the most
    leaks: bool = False  # it is a finding's

    @property
    def is_import(self) -> bool:
        return (self.site.source or "").startswith(("import ", "from "))


@dataclass(frozen=True)
class Peak(Level):
    """The most of a resource that the job held. Memory's is explained; that of a count is only a level."""

    baseline: float | None = None  # the usual level
    epoch: int | None = None
    step: int | None = None
    phase: str | None = None
    rank: int | None = None  # that held most of the rise
    sites: tuple[PeakSite, ...] = ()  # the largest first
    largest: tuple[PeakSite, ...] = ()  # by all that they held, and not by their rise
    uses: ByUnit = ()  # bytes by each of `USES`; they add up to `amount`
    beside_pool: tuple[PeakSite, ...] = ()  # what libraries took from the driver, which is no part of `amount`
    advice: str | None = None
    limit: Usage | None = None  # the nearest one, at that moment
    snapshot: int | None = None
    is_fatal: bool = False  # it ended the job
    stands_out: bool = False  # a summary explains it: it is far above the baseline, near the limit, or fatal


@dataclass(frozen=True)
class GrowingSite:
    """A site whose floor rose between the end of warm-up and the last round, or a death for want of something."""

    resource: str
    device: str | None
    site: Site
    total: float
    growth: float
    floors: tuple[float, ...]
    start: float
    end: float
    via: Via | None = None
    test: str | None = None  # in a suite, the one that left most of it
    tests: int = 0  # that left any


@dataclass(frozen=True)
class Reconciliation:
    """The growth of resident memory that the kernel saw after warm-up, split into parts that add up to it.

    The parts are `heap`, `mmap`, `shm`, `pinned`, `fragmentation`, `copy-on-write`, `untouched` (never
    positive) and `unexplained`, always all and in that order.
    """

    start: float
    end: float
    resident: int
    parts: tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class OutOfMemory:
    """A failed request, and the process's memory on that device at that moment. Unknown figures are None."""

    device: str | None  # None for pinned memory
    requested: int
    live: int | None
    reserved: int | None
    largest_free: int | None  # inside the pool
    diagnosis: str
    capacity: int | None
    explanation: str  # a sentence on why the request did not fit
    advice: str  # the flag or change that fits
    resource: str  # `device` or `pinned`
    call: str
    process: int
    stack: int
    time: float
    snapshot: int  # taken before the exception freed anything
    beside_pool: int | None = None  # the part of `reserved` that libraries took for themselves


@dataclass(frozen=True)
class LargeSite:
    """What one site held."""

    resource: str
    device: str | None
    site: Site
    bytes: int
    count: int
    via: Via | None = None
    untouched: int = 0  # never written. It is part of `bytes` only if it counted against the limit that was met.
    beside_pool: bool = False  # a library took it straight from the driver


@dataclass(frozen=True)
class Usage:
    """A resource against its limit, in bytes or as a count."""

    limit: str  # a name in `trace.resources.LIMITS`
    used: int
    value: int

    @property
    def share(self) -> float:
        return self.used / self.value


@dataclass(frozen=True)
class Ending:
    """How a job ended. All but `exit`, `cause`, `message` and `usage` are empty unless it failed."""

    exit: int | None  # negative for a signal; None while it runs, or if the trace was cut
    cause: str
    message: str  # a sentence or two: who failed, how, and the evidence
    process: int | None = None  # who failed first
    time: float | None = None
    site: Site = Site()  # of the failing call
    largest: tuple[LargeSite, ...] = ()  # of the resource that ran out, or else of host memory
    usage: tuple[Usage, ...] = ()  # the fullest first
    out_of_memory: OutOfMemory | None = None
    via: Via | None = None  # of the failing call
    limit: str | None = None  # the one that it met, as in `Forecast`
    requested: int | None = None  # bytes, by the failing call
    stopped_by: str | None = None  # `SIGINT` or `SIGTERM`, if it ended because it was asked to
    advice: str | None = None  # if it ran out of something

    @property
    def died(self) -> bool:
        """False for a job that finished, was stopped, or whose end is not in the trace."""
        return bool(self.exit) and not self.stopped_by

    @property
    def ran_out(self) -> bool:
        """Whether it died for want of a resource."""
        return self.cause not in ("finished", "running", "unknown", "error", "killed")


@dataclass(frozen=True)
class Notice:
    """Something that the reader of a report should know, whatever the verdict."""

    kind: str
    message: str
    file: str | None = None
    line: int | None = None
    minor: bool = False  # true, but no news: it is in the JSON alone
    time: float | None = None  # if it tells of one moment, or of something that began then


@dataclass(frozen=True)
class Diagnosis:
    """All that there is to say about a trace."""

    verdict: str
    findings: tuple[Finding, ...]  # empty unless the verdict is `leak`
    rounds: RoundsSummary
    duration: float
    processes: int
    smallest_leak: float | None  # with `no leak`: the least rate of host memory that the run could have shown
    more_seconds: float | None  # with `too short`: how much longer to run
    more_epochs: int | None
    reason: str | None  # with `too short`: a sentence on what is missing
    steady: tuple[Level, ...]  # resources with no finding, at their last floor
    peaks: tuple[Peak, ...]  # first `resident`, the job's host memory, then each resource in use
    growing: tuple[GrowingSite, ...]  # at most ten, the largest first
    reconciliation: Reconciliation | None  # None with under two rounds, or without the kernel's figures
    ending: Ending
    notices: tuple[Notice, ...]
    lost_records: int
    smallest_rates: ByUnit = ()  # `smallest_leak` in each unit
    more_work: ByUnit = ()  # with `too short`: how much more to run, in each unit
    filling: tuple[Finding, ...] = ()  # growth that is no leak, since its holder has a bound that fits
    tests: int = 0  # that the job ran
    smallest_left: float | None = None  # if the verdict is of what they left: the fewest bytes that would have shown


@dataclass(frozen=True)
class Change:
    """What became of one cause between two runs."""

    status: str  # `gone`, `remaining`, `new`, or `undecided` if the other run was too short to say
    before: Finding | None
    after: Finding | None


@dataclass(frozen=True)
class SiteChange:
    """What one site held at the peak of each run."""

    latest: PeakSite
    before: int
    after: int


@dataclass(frozen=True)
class PeakChange:
    before: Peak
    after: Peak
    has_moved: bool  # by more than two runs of one program differ
    sites: tuple[SiteChange, ...]  # the largest change first


@dataclass(frozen=True)
class Comparison:
    before: Diagnosis
    after: Diagnosis
    changes: tuple[Change, ...]  # remaining, then new, undecided and gone
    peaks: tuple[PeakChange, ...] = ()
