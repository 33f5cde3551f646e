"""A sentence or two on what to change, chosen from a finding's evidence. Where no rule fits there is none."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from leaktrace.analysis.code import Code
from leaktrace.analysis.results import GARBAGE, NATIVE, Holder, Reference
from leaktrace.analysis.settings import Installed
from leaktrace.frameworks import FRAMEWORKS, Framework, framework_of
from leaktrace.frameworks.numpy import NUMPY
from leaktrace.frameworks.record import ONEDNN


@dataclass(frozen=True)
class Evidence:
    resource: str
    device: str | None = None
    phase: str | None = None
    role: str | None = None
    code: Code = Code()
    holder: Holder | None = None
    descriptor_type: str | None = None
    idle_devices: bool = False  # the job put nothing on a device
    is_beside_pool: bool = False
    is_idle: bool = False  # no block accounts for it
    installed: Installed | None = None

    def runs_through(self, pattern: str) -> bool:
        return re.search(pattern, self.code.text) is not None

    @property
    def framework(self) -> Framework:
        """The innermost one that the stack runs through, but for NumPy, which they all call."""
        known = [one for one in map(framework_of, self.code.libraries) if one and one is not NUMPY]
        return known[-1] if known else NUMPY

    @property
    def onednn_setting(self) -> str:
        return self.installed.remedy(self.framework, ONEDNN, seen=self.code.text) if self.installed else ""

    @property
    def keeps_graph(self) -> bool:
        return self.holder is not None and self.holder.holds_graph

    @property
    def name(self) -> str:
        """Of the holder, as the user wrote it."""
        return re.sub(r" \((in .*|lru_cache)\)$", "", self.holder.path) if self.holder else ""

    @property
    def owner(self) -> str:
        """The object of which the holder is an attribute."""
        return self.name.rpartition(".")[0] or self.name

    def is_kept_by(self, kind: str) -> bool:
        return self.holder is not None and self.holder.kind == kind

    def kept_in(self, pattern: str) -> bool:
        return bool(self.name) and self.holder is not None and re.search(pattern, self.holder.type) is not None

    def before(self, field: str, pattern: str) -> bool:
        """Whether a reference from the root to the holder has such a value in a field."""
        return self.holder is not None and _has(self.holder.route, field, pattern)

    def beyond(self, field: str, pattern: str) -> bool:
        return self.holder is not None and _has(self.holder.beyond, field, pattern)

    @property
    def keeps_small_views(self) -> bool:
        way = self.holder.references if self.holder else ()
        return any(base.edge == "base" and view.length * _SMALL_VIEW < base.length for view, base in zip(way, way[1:]))


def _has(references: Iterable[Reference], field: str, pattern: str) -> bool:
    return any(re.search(pattern, getattr(one, field) or "") for one in references)


_SMALL_VIEW = 4  # times smaller than its base
_NO_PINNING = ", or ".join(f"{one.no_pinning} in {one.name}" for one in FRAMEWORKS if one.no_pinning)
_RULES: tuple[tuple[Callable[[Evidence], object], str], ...] = (
    (
        lambda e: e.is_idle and (e.device or e.resource == "pinned"),
        "The pool keeps blocks that later requests do not fit. Pad or bucket inputs to a few shapes.",
    ),
    (
        lambda e: e.is_beside_pool,
        "A library or a custom operator allocates here and never frees. Make its handle, plan or communicator once "
        "and reuse it, or destroy each. Emptying the framework's cache does not help.",
    ),
    (
        lambda e: e.resource == "fragmentation",
        "Small blocks that stay are pinning freed memory around them. Try MALLOC_MMAP_THRESHOLD_=65536, "
        "or preload jemalloc or tcmalloc.",
    ),
    (
        lambda e: e.resource == "copy-on-write",
        "Reading a Python object writes its reference count, so forked workers copy the lists and dicts that they "
        "read. Keep the dataset's index in numpy arrays.",
    ),
    (
        lambda e: e.is_kept_by(GARBAGE),
        "These objects refer to one another, so only the garbage collector can free them, and it is off or runs too "
        "seldom. Break the cycle, call gc.collect() now and then, or leave out gc.disable(). If the cycle goes "
        "through an array of objects, only breaking it helps.",
    ),
    (
        lambda e: e.before("edge", "atexit") and e.code.loader == "paddle",
        "Each loader's iterator is registered with atexit, which keeps it to the end. Paddle did that up to 2.1.1: "
        "upgrade it, or make one iterator and draw from it in every epoch.",
    ),
    (
        lambda e: e.kept_in("atexit"),
        "atexit keeps each handler, with its object and arguments, to the end. Call atexit.unregister when the "
        "object is done with.",
    ),
    (
        lambda e: e.resource in ("process", "thread") and e.code.loader,
        "A loader's iterator that is left unfinished keeps its workers and threads. Run it to its end, or make one "
        "iterator and draw from it in every epoch.",
    ),
    (
        lambda e: e.resource in ("thread", "fd") and e.runs_through("tensorboard|visualdl"),
        "Each summary writer keeps a file and a thread. Make one for the whole run, or close each.",
    ),
    (
        lambda e: e.resource == "process",
        "These processes are never ended or waited for. Close and join each pool, and wait for each child.",
    ),
    (
        lambda e: e.holder and e.holder.is_in_each_thread,
        "Each of many threads has its own {evidence.name}, and none of them ends. Tell a thread to stop when its "
        "results are no longer read.",
    ),
    (
        lambda e: e.resource == "thread",
        "These threads never end. Shut each pool or writer down when it is done, or make one and reuse it.",
    ),
    (
        lambda e: e.resource in ("shm", "fd") and e.code.loader,
        "Batches from workers live in shared memory. Keep a copy of the part that you need, not the tensor itself.",
    ),
    (
        lambda e: e.resource == "fd" and e.runs_through(r"/logging/"),
        "A new log handler is added each time, and each keeps its file. Add one, once.",
    ),
    (
        lambda e: e.resource == "fd" and e.descriptor_type in ("file", "socket", "pipe"),
        "What is opened here is never closed. Open it in a `with` block, or close it when it is done.",
    ),
    (
        lambda e: e.resource == "pinned" and e.idle_devices,
        f"Memory is being pinned though nothing is on a device. Make the loader with {_NO_PINNING}.",
    ),
    (
        lambda e: e.before("name", r"^_(forward|backward)_(pre_|post_)?hooks$"),
        "A hook is registered again and again, and none is removed. Register it once, or call remove() on the handle "
        "that registering returns.",
    ),
    (
        lambda e: e.before("module", r"^(torchmetrics|paddle\.metric|ignite\.metrics|torcheval\.metrics)\b"),
        "A metric keeps all that it is given until it is reset. Call {evidence.owner}.reset() after reading its value.",
    ),
    (
        lambda e: e.before("module", r"^asyncio\.(locks|queues)$") and e.beyond("type", "^(Future|Task)$"),
        "Tasks that wait on {evidence.owner} are never finished. Cancel those that asyncio.wait leaves pending.",
    ),
    (
        lambda e: e.keeps_small_views,
        "{evidence.name} keeps small views, and each keeps the whole array that it was cut from. Keep view.copy().",
    ),
    (
        lambda e: e.holder and e.holder.holds_views,
        "{evidence.name} keeps small views, and each keeps the whole tensor that it was cut from. Keep a copy, "
        "view.detach().clone().",
    ),
    (
        lambda e: e.keeps_graph and e.phase == "eval",
        "Evaluation runs with gradients on, so each tensor that is kept holds its whole graph. Evaluate under "
        "no_grad(), and keep float(loss), not the tensor.",
    ),
    (
        lambda e: e.keeps_graph,
        "A tensor that needs gradients holds the graph that made it, and {evidence.name} keeps such tensors. Store "
        "tensor.detach() or float(tensor) there, or compute under no_grad() if no gradient is needed.",
    ),
    (
        lambda e: e.code.library == "matplotlib",
        "pyplot keeps every figure until it is closed. Call plt.close(fig) after saving it.",
    ),
    (
        lambda e: e.framework.compiling_code and e.runs_through(e.framework.compiling_code),
        "{framework.compiling_advice}",
    ),
    (
        lambda e: not e.name and e.framework.keeps_graphs and e.runs_through("(?i)dnnl|mkldnn|onednn"),
        "oneDNN keeps primitives and buffers for each input shape. Pad inputs to a few shapes. "
        "{evidence.onednn_setting}",
    ),
    (
        lambda e: e.is_kept_by(NATIVE) and e.code.library in (None, "numpy"),
        "An extension, or a call through ctypes, takes a reference or a block and never gives it back. Look at the "
        "native code that this data is handed to.",
    ),
    (
        lambda e: e.before("type", "^traceback$") or e.beyond("type", "^traceback$"),
        "An exception keeps its traceback, and with it every variable of those calls. Keep str(error) in "
        "{evidence.name} instead, or raise a new exception each time.",
    ),
    (
        lambda e: e.before("type", "^cycle$"),
        "itertools.cycle keeps every item of its first pass. Loop over the source again instead: "
        "while True: yield from loader.",
    ),
    (
        lambda e: e.before("own_name", "^finalize$"),
        "weakref.finalize keeps its function and arguments. If they refer to the object, as a bound method does, that "
        "never dies: pass only what the clean-up needs.",
    ),
    (
        lambda e: e.holder and e.holder.is_chain and e.holder.type == "function",
        "Each function keeps the one before it in {evidence.name}, with all that it refers to. Restore or remove a "
        "handler when its work is done, and do not wrap it again.",
    ),
    (
        lambda e: e.holder and e.holder.is_chain,
        "Each {evidence.holder.type} refers to the one before it, so {evidence.name} keeps them all. Cut that link "
        "when the earlier ones are no longer needed.",
    ),
    (
        lambda e: e.kept_in("lru_cache"),
        "This cache keeps growing. Give it a maxsize that fits in memory, or remove it if its keys do not repeat.",
    ),
    (
        lambda e: e.kept_in("(?i)dict"),
        "This dict gains keys and loses none. If it is a cache, bound it, or remove it if its keys do not repeat.",
    ),
    (
        lambda e: e.kept_in("list|deque|set"),
        "It is added to and never emptied. Clear it when its items have been used, or keep only a summary of them.",
    ),
)


def advise(evidence: Evidence) -> str | None:
    return next(
        (
            text.format(framework=evidence.framework, evidence=evidence).strip()
            for fits, text in _RULES
            if fits(evidence)
        ),
        None,
    )
