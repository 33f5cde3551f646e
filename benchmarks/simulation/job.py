"""Eight ranks, each with eight workers that are started again in every epoch; 5,000 sites, and one slow leak.

It stands in for the kernel too. Each process is at work once in 200 s, and then replaces all of its short-lived
blocks at random, so that hardly any row of one snapshot is the same in the next. More work would make the same
trace, since the collector's budget for rows is spent as it is.
"""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable

import numpy as np
from support.rings import BLOCK, NATIVE, PYTHON, Clock, RingWriter

from leaktrace.record.proc import Stat

MIB = 1 << 20
RANKS, WORKERS, SITES, WORKER_SITES = 8, 8, 5000, 500
STEP_SECONDS, STEPS_PER_TURN = 2, 100
STEPS_PER_EPOCH, STEPS_OF_TRAINING = 302, 270
SAMPLE_BYTES = 256 << 10
FIRST_PID = 1 << 23  # above any real one, so that nothing real is looked at
LEAK_FILE, LEAK_LINE, LEAK_BYTES = "/job/train.py", 41, 2 * MIB  # in each evaluation of rank 0
TRAIN, EVAL = 0x1F3A5C01, 0x2B7D9E02  # labels
SCRIPT, LIBRARY, MODELS = 1, 2, range(10, 110)  # owners of frames
LOOP, LEAK, FIRST_SITE = 1 << 40, 2 << 40, 3 << 40  # keys of stacks
COMMAND = ["python", "-m", "paddle.distributed.launch", "train.py"]
SCRIPT_COMMAND = ["python", "train.py", "-c", "configs/resnet50.yaml"]
RUNNING = Stat(ppid=0, state="R", start=1, threads=1, exit=None, image=(1, 1), forked=False, exiting=False)


class Process:
    def __init__(self, job: Job, parent: Process | None, forked: bool, sites: range, passing: int) -> None:
        self.pid, self._job, self._sites, self._passing = next(job.pids), job, sites, passing
        if parent and forked:
            parent.ring.task("FORK", LOOP, self.pid, label=TRAIN)
        if parent:
            parent.ring.task("CHILD", LOOP, self.pid * forked, self.pid, TRAIN * forked)
        self.ring = RingWriter(job.clock, self.pid, parent.pid if parent else 0, self.pid * forked)
        self.label, self.kept, self.is_polled = TRAIN * forked, 20 * MIB, False
        self._held: list[np.ndarray] = []
        self._held_bytes = 0
        job.running[self.pid] = self
        job.attach(self.pid, self.ring.memfd)
        os.close(self.ring.memfd)

    def allocate(self, sites: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        blocks = np.zeros(len(sites), BLOCK)
        blocks["size"], blocks["stack"], blocks["label"] = sizes, sites, self.label
        self.ring.blocks("ALLOC", blocks)
        return blocks

    def work(self) -> None:
        count, random = self._passing, self._job.random
        sites = FIRST_SITE + random.integers(self._sites.start, self._sites.stop, count)
        self._held.append(self.allocate(sites, 2 ** random.uniform(8, 21, count)))
        if len(self._held) > 1:
            self.ring.blocks("FREE", self._held.pop(0))
        self._held_bytes = count * SAMPLE_BYTES + int(random.integers(MIB))
        self.is_polled = True
        free = 8 * MIB + int(random.integers(MIB))
        self.ring.note("heap_stats", allocator="glibc", used=self.kept + self._held_bytes, free=free, arenas=MIB)

    def figures(self, jitter: int) -> dict[str, int]:
        own = (self.kept + self._held_bytes + jitter) & ~4095
        shared = 16 * MIB + (jitter & ~4095)
        figures = {"anonymous": own, "shared": shared, "anonymous-rss": own + 300 * MIB, "private": own - MIB}
        return figures | {"file-backed": 200 * MIB, "locked": 0, "swapped": 0, "maps": 2000 + jitter % 7}


class Rank(Process):
    def __init__(self, job: Job, launcher: Process, rank: int) -> None:
        super().__init__(job, launcher, False, range(WORKER_SITES, SITES), passing=150)
        self._rank, self._workers, self._batches = rank, [], []
        self.ring.start(SCRIPT_COMMAND, [f"PADDLE_TRAINER_ID={rank}"])
        self.kept += int(self.allocate(FIRST_SITE + np.arange(WORKER_SITES, SITES, 3), MIB)["size"].sum())
        for label in (TRAIN, EVAL):
            self.ring.note("label", **loader(label))

    def work(self) -> None:
        super().work()
        self._batches.append((next(self._job.pids), 4 * MIB, LOOP, self.label))
        self.ring.segment("MAP", *self._batches[-1])
        if len(self._batches) > 3:
            self.ring.segment("UNMAP", *self._batches.pop(0))

    def train(self, epoch: int) -> None:
        self._begin_pass(TRAIN, epoch)
        self.ring.note("pass_trains", label=TRAIN, **{"pass": 2 * epoch})
        for number in range(WORKERS):
            worker = Process(self._job, self, True, range(WORKER_SITES), passing=30)
            worker.ring.start([], [f"PADDLE_TRAINER_ID={self._rank}"])
            worker.ring.note("role", role="worker", worker=number)
            self._workers.append(worker)

    def evaluate(self, epoch: int) -> None:
        for worker in self._workers:
            self._job.end(worker, self)
        self._workers.clear()
        self.end_pass(epoch)
        self._begin_pass(EVAL, epoch)
        if self._rank == 0:
            self.allocate(np.array([LEAK]), LEAK_BYTES)
            self.kept += LEAK_BYTES
            if epoch & (epoch + 1) == 0:  # the agent searches ever more rarely
                self._search(epoch + 1)

    def _search(self, items: int) -> None:
        path = [("module", "__main__", None), ("variable", "metric", "Metric"), ("attribute", "outputs", "list")]
        branches = [
            {"parent": parent, "edge": edge, "name": name, "type": kind, "objects": 1, "length": items}
            for parent, (edge, name, kind) in enumerate(path)
        ]
        held = [{"branch": len(path), "resource": "heap", "stack": f"{LEAK:x}", "bytes": self.kept, "count": items}]
        self.ring.note("search part", part=0, branches=branches, held=held, sought=held)
        self.ring.note("search", parts=1, reach="variables", graphs="skipped")

    def end_pass(self, epoch: int) -> None:
        trained = self.label == TRAIN
        fields = {"pass": 2 * epoch + (not trained), "how": "exhausted", "batches": 5000, "idle": 0}
        self.ring.note("pass_end", True, label=self.label, trained=trained, **fields)

    def _begin_pass(self, label: int, epoch: int) -> None:
        self.label = label
        fields = {"pass": 2 * epoch + (label == EVAL), "number": epoch, "epoch": None, "evaluating": label == EVAL}
        self.ring.note("pass_start", True, label=label, **fields)


def loader(label: int) -> dict[str, object]:
    place = [LEAK_FILE, 20, "main"]
    return {"label": label, "framework": "paddle", "made": place, "iterated": place, "workers": WORKERS}


class Job:
    """`attach` hands a ring to the collector, and `step` lets it read."""

    def __init__(self, clock: Clock) -> None:
        self.clock, self.random = clock, np.random.default_rng(7)
        self.pids = itertools.count(FIRST_PID)
        self.running: dict[int, Process] = {}
        self.attach: Callable[[int, int], None] = lambda pid, memfd: None
        self._steps = 0

    def begin(self, step: Callable[[], object]) -> None:
        self._launcher = Process(self, None, False, range(1), 0)
        self._launcher.ring.start(COMMAND, [])
        self._define_stacks(self._launcher.ring, step)
        self._ranks = [Rank(self, self._launcher, rank) for rank in range(RANKS)]

    def run_epoch(self, epoch: int, step: Callable[[], object]) -> None:
        for tick in range(STEPS_PER_EPOCH):
            if tick in (0, STEPS_OF_TRAINING):
                for rank in self._ranks:
                    rank.evaluate(epoch) if tick else rank.train(epoch)
            self._steps += 1
            for process in list(self.running.values())[1 + self._steps % STEPS_PER_TURN :: STEPS_PER_TURN]:
                process.work()
            self.clock.now += STEP_SECONDS * 10**9
            step()
        for rank in self._ranks:
            rank.end_pass(epoch)

    def finish(self) -> None:
        for rank in self._ranks:
            rank.ring.note("script_end", True, error=None)
            self.end(rank, self._launcher)

    def end(self, process: Process, parent: Process) -> None:
        process.ring.task("EXIT")
        parent.ring.task("REAPED", id=process.pid)
        del self.running[process.pid]

    def _define_stacks(self, ring: RingWriter, step: Callable[[], object]) -> None:
        ring.define_owner(SCRIPT, PYTHON, LEAK_FILE, "main")
        ring.define_owner(LIBRARY, NATIVE, "/job/libphi.so", "00")
        for owner in MODELS:
            ring.define_owner(owner, PYTHON, f"/job/models/layer_{owner}.py", "forward")
        ring.define_stack(LOOP, 0, [(SCRIPT, 20)])
        ring.define_stack(LEAK, 0, [(LIBRARY, 4096), (SCRIPT, LEAK_LINE)])
        for site in range(SITES):
            native = [(LIBRARY, 4096 + (site * 7 + depth) % 3000) for depth in range(25)]
            line = (MODELS[site % len(MODELS)], 1 + site // len(MODELS))
            ring.define_stack(FIRST_SITE + site, LOOP * (site < WORKER_SITES), [*native, line, (SCRIPT, 22)])
            if site % 1000 == 999:
                step()


class Kernel:
    """Stands in for `leaktrace.record.proc`, and for its `KernelProbe`.

    To save time it reports on a process only after it has been at work, and on one rank always.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._jitter = itertools.cycle(job.random.integers(MIB, size=100_003).tolist())
        self._limits = {"host": 512 << 30, "dev-shm": 64 << 30, "cgroup": 32 << 30, "maps": 65530}

    def KernelProbe(self, emit: Callable[..., object]) -> Kernel:
        emit("kernel", shares=True)
        for name, value in self._limits.items():
            emit("limit", limit=name, value=value)
        return self

    def read_stat(self, pid: int) -> Stat | None:
        return RUNNING if pid in self._job.running else None

    def read_process(self, pid: int, now: float, ring_bytes: int) -> dict[str, int] | None:
        process = self._job.running[pid]
        if not process.is_polled and pid != FIRST_PID + 1:
            return None
        process.is_polled = False
        return process.figures(next(self._jitter))

    def read_machine(self, pid: int, now: float) -> dict[str, int]:
        used = sum(process.kept for process in itertools.islice(self._job.running.values(), RANKS + 1))
        return {
            name: base + (next(self._jitter) << 4) for name, base in (("host", used), ("cgroup", used), ("dev-shm", 0))
        }

    def machine_limit(self, name: str) -> int:
        return self._limits[name]

    def process_limits(self, pid: int) -> dict[str, int]:
        return {"fd": 1024}

    def open_descriptors(self, pid: int) -> set[int]:
        return {0, 1, 2}

    def descendants(self, pids: list[int]) -> dict[int, int]:
        return {}

    def read_command(self, pid: int) -> list[str]:
        return []

    def lacks_ring(self, pid: int) -> bool:
        return False

    def take_moved(self) -> dict[int, dict[str, int]]:
        return {}

    def forget(self, pid: int) -> None:
        pass
