"""The trace's stacks, as a prefix tree of frames. It only grows, so each addition says how full it may make it."""

from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport calloc, free

from leaktrace.record.collector.records cimport lt_frame, lt_mix

from array import array

UNATTRIBUTED, INHERITED = 0, 1


cdef packed struct Entry:
    uint64_t key
    uint32_t number


cdef class Numbers:
    """Numbers above 0 by well-mixed keys, in a fifth of a dictionary's memory."""

    cdef Entry *entries
    cdef size_t capacity, count

    def __cinit__(self):
        self.grow(1024)

    def __dealloc__(self):
        free(self.entries)

    cdef Entry *find(self, uint64_t key) noexcept:
        cdef size_t index = key & (self.capacity - 1)
        while self.entries[index].number and self.entries[index].key != key:
            index = (index + 1) & (self.capacity - 1)
        return &self.entries[index]

    cdef uint32_t get(self, uint64_t key) noexcept:
        return self.find(key).number

    cdef int add(self, uint64_t key, uint32_t number) except -1:
        if 4 * self.count >= 3 * self.capacity:
            self.grow(2 * self.capacity)
        self.find(key)[0] = Entry(key, number)
        self.count += 1
        return 0

    cdef int grow(self, size_t capacity) except -1:
        cdef Entry *old = self.entries
        cdef Entry *entries = <Entry *>calloc(capacity, sizeof(Entry))
        cdef size_t index, old_capacity = self.capacity
        if entries == NULL:
            raise MemoryError
        self.entries, self.capacity = entries, capacity
        for index in range(old_capacity):
            if old[index].number:
                self.find(old[index].key)[0] = old[index]
        free(old)
        return 0


cdef inline uint64_t key_of(uint64_t first, uint64_t second) noexcept:
    return lt_mix(lt_mix(lt_mix(1, first), second), 0)


cdef class StackTree:
    """The three sizes are those of a full tree. They bound the trace, and the memory of its writer and its reader."""

    cdef Numbers stack_numbers, node_numbers, frame_numbers
    cdef double most_stacks, most_nodes, most_frames
    cdef object frames, new_stacks, new_nodes
    cdef readonly uint32_t stacks

    def __init__(self, most_stacks=170_000, most_nodes=600_000, most_frames=140_000):
        self.most_stacks, self.most_nodes, self.most_frames = most_stacks, most_nodes, most_frames
        self.stack_numbers, self.node_numbers, self.frame_numbers = Numbers(), Numbers(), Numbers()
        self.frames, self.new_stacks, self.new_nodes = array("Q"), array("q"), array("q")
        self.stacks = INHERITED + 1

    cpdef double fullness(self) noexcept:
        return max(
            self.stacks / self.most_stacks,
            self.node_numbers.count / self.most_nodes,
            self.frame_numbers.count / self.most_frames,
        )

    @property
    def frame_count(self):
        return self.frame_numbers.count

    def frame(self, number):
        """Its owner and position."""
        return self.frames[2 * number], self.frames[2 * number + 1]

    def has_frame(self, uint64_t owner, uint64_t position):
        return self.frame_numbers.get(key_of(owner, position)) != 0

    def reserve(self):
        """A number for a stack whose frames are not known yet."""
        self.stacks += 1
        return self.stacks - 1

    def add(self, uint32_t origin, bytes frames, double limit, uint32_t reserved=0):
        """The stack's number, or None if it is new and the tree's fullness has reached `limit`.

        `frames` are `lt_frame`s, innermost first.
        """
        cdef lt_frame *frame = <lt_frame *><char *>frames
        cdef bint has_room = self.fullness() < limit
        cdef uint32_t node = 0, child, number
        cdef uint64_t key
        cdef Py_ssize_t index
        for index in reversed(range(len(frames) // sizeof(lt_frame))):
            key = key_of(key_of(frame[index].owner, frame[index].position), node)
            child = self.node_numbers.get(key)
            if not child:
                if not has_room:
                    return None
                child = self.node_numbers.count + 1
                self.node_numbers.add(key, child)
                self.new_nodes.extend((child, node, self.frame_number(frame[index])))
            node = child
        key = key_of(origin, node)
        number = reserved or self.stack_numbers.get(key)
        if number and not reserved:
            return number
        if not reserved:
            if not has_room:
                return None
            number = self.reserve()
            self.stack_numbers.add(key, number)
        self.new_stacks.extend((number, origin, node))
        return number

    cdef frame_number(self, lt_frame frame):
        cdef uint64_t key = key_of(frame.owner, frame.position)
        if not self.frame_numbers.get(key):
            self.frame_numbers.add(key, self.frame_numbers.count + 1)
            self.frames.extend((frame.owner, frame.position))
        return self.frame_numbers.get(key) - 1

    def take(self):
        """New rows of the `stacks` and `nodes` tables."""
        rows = self.new_stacks, self.new_nodes
        self.new_stacks, self.new_nodes = array("q"), array("q")
        return rows
