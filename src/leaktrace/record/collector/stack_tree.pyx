"""Stacks as they arrive, and the prefix tree of those that the trace uses."""

from libc.stdint cimport uint32_t, uint64_t

from leaktrace.record.collector.records cimport lt_frame, lt_mix

from array import array

UNATTRIBUTED, INHERITED = 0, 1

# These bound the collector's memory, to about 90 MiB, under a job that makes new stacks for ever.
cdef Py_ssize_t MOST_STACKS = 120_000, MOST_NODES = 400_000, MOST_FRAMES = 100_000


cdef class StackTree:
    """A stack gets its number when a row first uses it, which may be before or after it is defined."""

    cdef dict numbers, unused, frame_numbers, nodes
    cdef set defined
    cdef list ready
    cdef readonly list frames
    cdef readonly bint full

    def __init__(self):
        self.numbers = {UNATTRIBUTED: UNATTRIBUTED, INHERITED: INHERITED}
        self.unused, self.frame_numbers, self.nodes = {}, {}, {}
        self.defined, self.ready, self.frames = set(), [], []

    def define(self, key, origin, bytes frames):
        """`frames` are `lt_frame`s, innermost first."""
        if key in self.defined:
            return
        if len(self.defined) >= MOST_STACKS or len(self.nodes) >= MOST_NODES or len(self.frames) >= MOST_FRAMES:
            self.full = True
            return
        cdef lt_frame *frame = <lt_frame *><char *>frames
        cdef Py_ssize_t index
        path = array("I")
        for index in reversed(range(len(frames) // sizeof(lt_frame))):
            path.append(self.frame_number(frame[index]))
        self.defined.add(key)
        self.unused[key] = (origin, path.tobytes())
        if key in self.numbers:
            self.ready.append(key)

    cdef frame_number(self, lt_frame frame):
        key = lt_mix(lt_mix(0, frame.owner), frame.position)
        number = self.frame_numbers.get(key)
        if number is None:
            self.frame_numbers[key] = number = len(self.frames)
            self.frames.append((frame.owner, frame.position))
        return number

    def number(self, key):
        number = self.numbers.get(key)
        if number is None:
            if self.full and key not in self.defined:
                return UNATTRIBUTED
            self.numbers[key] = number = len(self.numbers)
            if key in self.unused:
                self.ready.append(key)
        return number

    def take(self):
        """New rows of the `stacks` and `nodes` tables."""
        cdef uint64_t node
        cdef uint32_t *path
        cdef bytes packed
        cdef Py_ssize_t index
        stacks, nodes = array("q"), array("q")
        while self.ready:
            key = self.ready.pop()
            origin, packed = self.unused.pop(key)
            path, node = <uint32_t *><char *>packed, 0
            for index in range(len(packed) // 4):
                edge = node << 32 | path[index]
                child = self.nodes.get(edge)
                if child is None:
                    self.nodes[edge] = child = len(self.nodes) + 1
                    nodes.extend((child, node, path[index]))
                node = child
            stacks.extend((self.numbers[key], self.number(origin), node))
        return stacks, nodes
