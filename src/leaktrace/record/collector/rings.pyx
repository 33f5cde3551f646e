"""Reads all rings in order of time. Blocks go straight into the live totals, and rarer records to a listener."""

from libc.math cimport expm1, ldexp
from libc.stdint cimport UINT64_MAX, int64_t, uint16_t, uint32_t, uint64_t
from posix.mman cimport MAP_FAILED, MAP_SHARED, PROT_READ, PROT_WRITE, mmap, munmap

from leaktrace.record.collector.live_totals cimport LARGE_BLOCK_BYTES, PARTS, ProcessTotals, LiveTotals
from leaktrace.record.collector.records cimport *

import fcntl
import os

cdef uint64_t LARGEST_RING = 64 << 20
cdef uint64_t SMALLEST_RING = 1 << 16
cdef uint64_t LARGEST_BLOCK = 1ULL << 50
cdef uint16_t HEAP = 0  # the account of its live blocks
cdef uint64_t PATIENCE = 500_000_000  # nanoseconds, with a record that is reserved and not yet written
cdef uint64_t FAR_FUTURE = 1_000_000_000  # nanoseconds

RESOURCES = ("heap", "pinned", "device")
LEVELS = ("live", "reserved")
MAPPING_KINDS = {LT_MAP_ANONYMOUS: "private", LT_MAP_SHARED_ANONYMOUS: "shared", LT_MAP_SHARED_FILE: "file"}

cdef lt_message message


cdef class Ring:
    """The ring in `memfd`, made by `pid`, or with 0 by the process that it names. Raises ValueError if it is not one."""

    cdef lt_reader reader
    cdef size_t size
    cdef ProcessTotals totals
    cdef dict accounts
    cdef int last_code, last_account  # nearly every block has the account of the one before
    cdef uint32_t generation, requests
    cdef uint64_t lost_seen, damaged_seen, idle_tail, idle_since
    cdef uint64_t next  # the time of its next record, during a drain
    cdef readonly object process
    cdef readonly int pid, own_pid, parent_pid
    cdef readonly uint64_t fork_marker, lost
    cdef readonly bint in_gap, is_late

    def __init__(self, int memfd, int pid):
        cdef uint64_t size = os.fstat(memfd).st_size, slots = size - LT_HEADER_BYTES
        if not SMALLEST_RING <= slots <= LARGEST_RING or slots & (slots - 1):
            raise ValueError("a ring of an impossible size")
        if not fcntl.fcntl(memfd, 1034) & 2:  # F_GET_SEALS, F_SEAL_SHRINK
            raise ValueError("a ring that could shrink")
        cdef void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0)
        if memory == MAP_FAILED:
            raise ValueError("a ring that cannot be mapped")
        lt_reader_open(&self.reader, memory, size)
        self.size, self.accounts, self.last_code = size, {}, -1
        cdef lt_ring_header *header = self.reader.header
        self.own_pid, self.parent_pid, self.fork_marker = header.pid, header.parent_pid, header.fork_marker
        if header.magic != LT_RING_MAGIC:
            # Scribbled on already. Its records still check themselves.
            self.own_pid, self.parent_pid, self.fork_marker = pid, 0, 0
        self.pid = pid or self.own_pid
        self.is_late = header.magic == LT_RING_MAGIC and header.is_late

    def __dealloc__(self):
        if self.size:
            munmap(self.reader.header, self.size)

    def bind(self, process, ProcessTotals totals):
        self.process, self.totals = process, totals

    def root(self, uint64_t origin, uint32_t label):
        """Gives a program that exec started the origin and label that it could not inherit."""
        self.reader.header.origin, self.reader.header.label = origin, label

    def close(self):
        """Its process stops recording."""
        self.reader.header.is_closed = 1

    def tell_handles(self, uint32_t count):
        """The agent sees only its blocks, and must know when anything else grows."""
        if self.reader.header.handles != count:  # a write would take the cache line from the job
            self.reader.header.handles = count

    @property
    def block_accounts(self):
        return set(self.accounts.values())

    @property
    def resident(self):
        """The shared memory that the ring adds to its process."""
        return min(self.size, LT_HEADER_BYTES + self.reader.tail * LT_SLOT_BYTES)

    def is_abandoned(self):
        """Whether its process died before it wrote anything."""
        return self.totals is None and not os.path.exists(f"/proc/{self.pid}")


cdef class Rings:
    """`listener` is a `dispatch.Dispatcher`."""

    cdef list rings
    cdef LiveTotals live
    cdef object listener
    cdef double sample_bytes
    cdef int64_t peak_before_trough
    cdef readonly uint64_t lost

    def __init__(self, LiveTotals live, listener, uint64_t sample_bytes):
        self.rings, self.live, self.listener, self.sample_bytes = [], live, listener, sample_bytes

    def __iter__(self):
        return iter(self.rings)

    def add(self, Ring ring):
        self.rings.append(ring)

    def remove(self, Ring ring):
        """Reads what is left in a ring whose writers have all gone, and lets it go."""
        cdef uint64_t laps = 0
        if ring not in self.rings:
            return
        self.rings.remove(ring)
        while lt_reader_backlog(&ring.reader) and laps < ring.reader.capacity:
            laps += 1
            if lt_reader_next(&ring.reader, &message):
                self.deliver(ring)
            else:
                lt_reader_recover(&ring.reader, &message)
        # A record that its writer's death cut short describes nothing that the process lived to use.
        ring.damaged_seen = ring.reader.damaged if ring.reader.damaged == ring.damaged_seen + 1 else ring.damaged_seen
        self.check_losses(ring)
        ring.process = None

    def announce(self, uint32_t edition):
        """Tells every shim the edition of the definitions."""
        cdef Ring ring
        for ring in self.rings:
            if ring.reader.header.edition != edition:  # a write would take the cache line from the job
                ring.reader.header.edition = edition

    def drain(self, uint64_t until):
        """Delivers the records written before `until`. Returns how full the fullest ring was, from 0 to 1."""
        cdef Ring ring, first
        cdef uint64_t earliest, second
        cdef double fullest = 0
        cdef list busy = []
        for ring in self.rings:
            self.unblock(ring, until)
            ring.next = self.next_time(ring, until)
            if ring.next != UINT64_MAX:
                fullest = max(fullest, <double>lt_reader_backlog(&ring.reader) / ring.reader.capacity)
                busy.append(ring)
        while True:
            first, earliest, second = None, until, until
            for ring in busy:
                if ring.next <= earliest:
                    first, earliest, second = ring, ring.next, earliest
                elif ring.next < second:
                    second = ring.next
            if first is None:
                break
            if not self.read_until(first, second, until):
                busy.remove(first)
        for ring in list(self.rings):
            lt_reader_release(&ring.reader)
            self.check_losses(ring)
        self.live.time = until
        return fullest

    cdef uint64_t next_time(self, Ring ring, uint64_t until) noexcept:
        cdef uint64_t time = lt_reader_peek(&ring.reader)
        # A process in another time namespace must not be kept waiting for ever.
        return UINT64_MAX if time == 0 else until if time > until + FAR_FUTURE else time

    cdef bint read_until(self, Ring ring, uint64_t stop, uint64_t until) except -1:
        """False when the ring has had its share of this drain, or is blocked by damage."""
        cdef uint64_t time, start = ring.reader.tail
        while True:
            ring.next = time = self.next_time(ring, until)
            if time > stop:
                return time <= until
            if ring.reader.tail - start > ring.reader.capacity or not lt_reader_next(&ring.reader, &message):
                return False
            self.live.time = max(self.live.time, time)
            self.deliver(ring)
            if ring.reader.tail % 1024 == 0:
                self.check_losses(ring)  # before any record that follows a loss is read
                lt_reader_release(&ring.reader)

    cdef int unblock(self, Ring ring, uint64_t now) except -1:
        if ring.reader.tail != ring.idle_tail or not lt_reader_backlog(&ring.reader) or not ring.idle_since:
            ring.idle_tail, ring.idle_since = ring.reader.tail, now
        elif now - ring.idle_since > PATIENCE:
            lt_reader_recover(&ring.reader, &message)
            self.check_losses(ring)
        return 0

    cdef int check_losses(self, Ring ring) except -1:
        cdef uint64_t lost = ring.reader.header.lost, damaged = ring.reader.damaged
        if ring.totals is None or (lost == ring.lost_seen and damaged == ring.damaged_seen):
            return 0
        # The count is in the job's reach, so believe it only if a job could have dropped that many.
        cdef uint64_t more = (lost - ring.lost_seen if lost - ring.lost_seen < 1ULL << 40 else 1)
        more += damaged - ring.damaged_seen
        if damaged != ring.damaged_seen:
            ring.requests = ring.reader.header.resend_requests + 1
            ring.reader.header.resend_requests = ring.requests
        ring.lost_seen, ring.damaged_seen = lost, damaged
        ring.lost += more
        self.lost += more
        if not ring.in_gap:
            ring.in_gap = ring.totals.frozen = True
            self.listener.gap(ring.process, ring.lost, True)
        return 0

    cdef int deliver(self, Ring ring) except -1:
        cdef uint32_t kind = message.record.kind
        try:
            if kind == LT_START or ring.totals is None:
                self.start(ring)
            elif kind == LT_ALLOC or kind == LT_FREE:
                self.block(ring, <lt_block *>message.payload, kind == LT_ALLOC)
            elif kind == LT_RESEND or kind == LT_RESENT:
                self.resent(ring, (<lt_resend *>message.payload)[0], kind == LT_RESENT)
            else:
                forward(self.listener, ring.process, kind)
        except Exception as error:
            self.listener.skipped("a record", error)
        return 0

    cdef int start(self, Ring ring) except -1:
        if ring.totals is not None:
            return 0
        if message.record.kind != LT_START:
            self.listener.start(ring, [], [])
            ring.reader.damaged += 1
            return 0
        words = [os.fsdecode(word) for word in text_after(8).split(b"\0")[:-1]]
        count = min(message.payload[0], <uint64_t>len(words))
        self.listener.start(ring, words[:count], words[count:])
        return 0

    cdef int block(self, Ring ring, lt_block *block, bint made) except -1:
        if block.generation != ring.generation or block.size > LARGEST_BLOCK:
            return 0
        cdef int account = self.account(ring, block.account)
        cdef int64_t size = block.size, parts = PARTS
        cdef double chance
        if block.coarseness != LT_EXACT and size:
            chance = -expm1(-size / ldexp(self.sample_bytes, block.coarseness & 15))
            size, parts = <int64_t>(size / chance + 0.5), <int64_t>(PARTS / chance + 0.5)
        if made and self.live.has_fallen_far() and self.live.host.peak != self.peak_before_trough:
            self.peak_before_trough = self.live.host.peak
            self.listener.trough()
        if block.account == HEAP and block.size >= LARGE_BLOCK_BYTES and message.record.size >= sizeof(lt_block_record):
            ring.totals.note_large_block((<lt_block_record *>block).address, block.size, block.stack, made)
        row = ring.totals.row(account, block.label, block.stack)
        if not made:
            return ring.totals.change(row, -size, -parts)
        if not ring.in_gap:
            ring.totals.add_churn(account, block.stack, size, parts)
        return ring.totals.change(row, size, parts)

    cdef int account(self, Ring ring, uint16_t code) except -1:
        if code == ring.last_code:
            return ring.last_account
        number = ring.accounts.get(code)
        cdef char *name = ring.reader.header.device_names[LT_ACCOUNT_DEVICE_KIND(code)]
        if number is None:
            resource = RESOURCES[min(LT_ACCOUNT_RESOURCE(code), 2)]
            kind = name[:LT_DEVICE_NAME_BYTES].partition(b"\0")[0].decode(errors="replace") or "device"
            device = f"{kind}:{LT_ACCOUNT_DEVICE_INDEX(code)}" if resource == "device" else None
            ring.accounts[code] = number = self.listener.account(resource, LEVELS[LT_ACCOUNT_LEVEL(code)], device)
        ring.last_code, ring.last_account = code, number
        return number

    cdef int resent(self, Ring ring, lt_resend resend, bint complete) except -1:
        self.check_losses(ring)
        if not complete:
            if not ring.in_gap:
                ring.in_gap = ring.totals.frozen = True
                self.listener.gap(ring.process, ring.lost, True)
            ring.generation = resend.generation
            ring.totals.clear_blocks(ring.block_accounts)
        elif resend.generation != ring.generation:
            ring.reader.damaged += 1
        elif resend.lost == ring.lost_seen and resend.requests == ring.reader.header.resend_requests:
            self.listener.gap(ring.process, ring.lost, False)
            ring.in_gap = ring.totals.frozen = False
        return 0


cdef bytes text_after(size_t fixed):
    return (<char *>message.payload)[fixed : max(fixed, message.record.size)]


cdef int forward(listener, process, uint32_t kind) except -1:
    cdef lt_descriptor *descriptor = <lt_descriptor *>message.payload
    cdef lt_mapping *mapping = <lt_mapping *>message.payload
    cdef lt_segment *segment = <lt_segment *>message.payload
    cdef lt_task *task = <lt_task *>message.payload
    cdef lt_note_record *note = <lt_note_record *>message.payload
    if kind == LT_OPEN:
        process.descriptors.open(descriptor.number, descriptor.other, descriptor.stack, descriptor.label)
    elif kind == LT_CLOSE:
        process.descriptors.close(descriptor.number, descriptor.other)
    elif kind == LT_MAP:
        file = (mapping.device, mapping.inode), mapping.allocated, mapping.file_size, mapping.links
        what = MAPPING_KINDS.get(mapping.kind)
        process.mappings.map(mapping.address, mapping.size, what, mapping.stack, mapping.label, file, mapping.offset)
    elif kind == LT_UNMAP:
        process.mappings.unmap(mapping.address, mapping.size, mapping.kind == LT_MAP_ANONYMOUS)
    elif kind == LT_REMAP:
        process.mappings.remap(mapping.old_address, mapping.old_size, mapping.address, mapping.size)
    elif kind == LT_SEGMENT:
        file = (segment.device, segment.inode), segment.allocated, segment.size, segment.links
        process.descriptors.describe(segment.number, file, os.fsdecode(text_after(sizeof(lt_segment))))
    elif kind == LT_UNLINK:
        listener.unlink(os.fsdecode(text_after(sizeof(lt_segment))))
    elif kind == LT_STACK:
        listener.define_stack(message.payload[0], message.payload[1], text_after(sizeof(lt_stack_definition)))
    elif kind == LT_OWNER:
        words = [os.fsdecode(word) for word in (text_after(sizeof(lt_owner_definition)) + b"\0").split(b"\0")[:2]]
        listener.define_owner(process, message.payload[0], message.payload[1] == LT_PYTHON, *words)
    elif kind == LT_THREAD:
        process.threads.start(task.id, task.stack, task.label)
    elif kind == LT_THREAD_END:
        process.threads.end(task.id)
    elif kind == LT_FORK:
        listener.fork(process, task.marker, task.stack, task.label)
    elif kind == LT_CHILD:
        listener.child(process, task.id, task.marker, task.stack, task.label)
    elif kind == LT_REAPED:
        listener.reaped(process, task.id, task.status)
    elif kind == LT_EXIT:
        listener.exit(process, task.status)
    elif kind == LT_NOTE:
        snapshot, urgent = bool(note.flags & LT_NOTE_SNAPSHOT), bool(note.flags & LT_NOTE_URGENT)
        listener.note(process, note.stack, snapshot, urgent, text_after(sizeof(lt_note_record)))
    return 0
