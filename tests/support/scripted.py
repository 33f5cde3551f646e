"""A job that exists only as the records that a test writes for it, read by the real collector at the test's pace."""

from __future__ import annotations

import itertools
import os
import struct

from leaktrace.record.collector.collector import Collector
from leaktrace.record.proc import Pages, Stat
from leaktrace.trace.file.writer import TraceWriter
from support.rings import MAPPING, PYTHON, SHARED_FILE, TASK, RingWriter

FIRST_PID = 1 << 23  # above any real one, so that nothing real is looked at
SCRIPT, FILE = 1, "/job/train.py"
COMMAND = ["python", FILE]
DEVICE = 1 << 40  # of no real file system
PRIVATE, SHARED = 1, 2  # kinds of anonymous mapping
DESCRIPTOR, SEGMENT = struct.Struct("QiiI4x"), struct.Struct("4QiI")
RUNNING = Stat(ppid=0, state="R", start=1, threads=1, exit=None, image=(0, 0), forked=False, exiting=False)


class ScriptedProcess:
    """Each method writes what the shim writes for that call. A `line` is one of FILE, and stands for a stack."""

    def __init__(self, job, pid, parent=None):
        self.job, self.pid = job, pid
        self.ring = RingWriter(job.clock, pid, parent.pid if parent else 0, pid if parent else 0)
        job.stats[pid] = RUNNING
        job.collector.attach(pid, self.ring.memfd)
        os.close(self.ring.memfd)
        self.ring.start([] if parent else COMMAND, [])

    def stack(self, line):
        if line not in self.job.lines:
            self.job.lines.add(line)
            self.ring.define_stack(1000 + line, 0, [(SCRIPT, line)])
        return 1000 + line

    def open(self, number, line, copies=-1):
        self.ring.write("OPEN", DESCRIPTOR.pack(self.stack(line), number, copies, 0))

    def describe(self, number, inode, size, name=""):
        self.ring.write("SEGMENT", SEGMENT.pack(DEVICE, inode, size, size, number, bool(name)) + name.encode())

    def close(self, first, last=None):
        self.ring.write("CLOSE", DESCRIPTOR.pack(0, first, first if last is None else last, 0))

    def unlink(self, name):
        self.ring.write("UNLINK", SEGMENT.pack(0, 0, 0, 0, -1, 0) + name.encode())

    def map(self, address, size, line, kind=SHARED):
        self.ring.write("MAP", MAPPING.pack(address, size, 0, 0, self.stack(line), 0, 0, 0, 0, 0, 0, kind))

    def map_file(self, address, size, line, inode, file_size, links=0):
        file = DEVICE, inode, file_size, file_size, links
        self.ring.write("MAP", MAPPING.pack(address, size, 0, 0, self.stack(line), *file, 0, SHARED_FILE))

    def unmap(self, address, size):
        self.ring.write("UNMAP", MAPPING.pack(address, size, *[0] * 10))

    def remap(self, old_address, old_size, address, size):
        self.ring.write("REMAP", MAPPING.pack(address, size, old_address, old_size, *[0] * 8))

    def begin_fork(self, line):
        """Returns the function that starts the child, which a real parent does not wait for."""
        pid = next(self.job.pids)
        self.ring.task("FORK", self.stack(line), pid)
        self.ring.task("CHILD", 0, pid, pid)
        return lambda: ScriptedProcess(self.job, pid, self)

    def fork(self, line):
        return self.begin_fork(line)()

    def exit(self):
        self.ring.task("EXIT")
        self.die()

    def die(self):
        self.job.stats[self.pid] = RUNNING._replace(state="Z")

    def vanish(self):
        """Is reaped where no hook sees it."""
        del self.job.stats[self.pid]

    def reap(self, child, status=0):
        child.vanish()
        self.ring.write("REAPED", TASK.pack(0, 0, child.pid, status, 0))


class ScriptedJob:
    """It is the collector's kernel too, which knows only who runs and who is a zombie."""

    def __init__(self, clock, path, pid=FIRST_PID):
        self.clock, self.path, self._started = clock, path, clock.now
        self.pids, self.stats, self.lines = itertools.count(FIRST_PID + 1), {}, set()
        self.limits, self.use = {}, {}  # of the machine
        self._file = path.open("wb")
        facts = {"command": COMMAND, "cwd": "/job", "sample_bytes": 1, "clock": clock.now}
        self.collector = Collector(TraceWriter(self._file.fileno()), facts, clock, self)
        self.collector.begin(pid)
        self.main = ScriptedProcess(self, pid)
        self.main.ring.define_owner(SCRIPT, PYTHON, FILE, "main")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._file.close()

    @property
    def seconds(self):
        return (self.clock.now - self._started) / 1e9

    def sleep(self, seconds):
        self.clock.now += int(seconds * 1e9)

    def mark(self):
        """Has a snapshot taken here, and returns a time that leads to it."""
        self.sleep(0.001)
        self.main.ring.note("mark", True)
        self.sleep(0.001)
        return self.seconds - 0.0005

    def finish(self):
        self.main.exit()
        self.collector.finish(0)
        return self.path

    def KernelProbe(self, emit):
        return self

    def read_stat(self, pid):
        return self.stats.get(pid)

    def read_process(self, pid, now, ring_bytes):
        return None

    def read_machine(self, pid, now):
        return dict(self.use)

    def machine_limit(self, name):
        return self.limits.get(name)

    def descendants(self, pids):
        return {}

    Pages = Pages

    def read_command(self, pid):
        return COMMAND

    def take_moved(self):
        return {}

    def forget(self, pid):
        pass

    def shm_folder(self):
        return "/dev/shm"
