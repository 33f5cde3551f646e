"""The main thread of another process, held still with ptrace (csrc/attach/detour.h)."""

from libc.errno cimport errno
from libc.stdint cimport uint32_t, uint64_t
from posix.uio cimport iovec

import os
import re
import struct

cdef extern from "<sys/ptrace.h>":
    long ptrace(int request, int pid, void *address, void *data)

cdef extern from "attach/detour.h":
    ctypedef struct lt_stopped_thread:
        char general[1]  # opaque: Cython leaves `sizeof` to the C compiler
        char vectors[1]
        uint32_t code[2]
        bint may_be_woken
        char pushed[1]

    const char *lt_detour_code
    const char *lt_detour_end
    bint LT_SAVES_WIDE_VECTORS
    bint lt_can_divert()
    bint lt_is_at_system_call(const lt_stopped_thread *)
    uint64_t lt_next_instruction(const lt_stopped_thread *)
    uint64_t lt_stack_pointer(const lt_stopped_thread *)
    size_t lt_divert(lt_stopped_thread *, uint64_t)

cdef enum:
    DETACH = 17, GETREGSET = 0x4204, SETREGSET = 0x4205, SEIZE = 0x4206, INTERRUPT = 0x4207
    GENERAL = 1, VECTORS = 2
    EVENT_STOP = 128, SIGTRAP = 5, ANY_CHILD = 0x40000000

CAN_DIVERT = lt_can_divert()
SAVES_WIDE_VECTORS = LT_SAVES_WIDE_VECTORS
DOOR = b"lt_answer_door"
SIGNAL_MASK = re.compile(rb"^(SigPnd|ShdPnd|SigBlk):\s+(\w+)", re.M)


def detour(is_initialized, add_pending_call, dlopen, dlsym, shim):
    """The code, with its table."""
    table = struct.pack("4Q16s", is_initialized, add_pending_call, dlopen, dlsym, DOOR)
    return lt_detour_code[: lt_detour_end - lt_detour_code] + table + shim + b"\0"


cdef class StoppedThread:
    """A context manager. The kernel lets the thread go on if this process dies within it. Raises OSError.

    Unless `is_ours`, the thread has stopped for a signal, and is to be left alone.
    """

    cdef lt_stopped_thread state
    cdef int pid, memory
    cdef long signal
    cdef readonly bint is_ours

    def __init__(self, int pid, int memory):
        self.pid, self.memory = pid, memory

    def __enter__(self):
        self.request(SEIZE, NULL, NULL)
        self.request(INTERRUPT, NULL, NULL)
        # To consume the report would drop a signal that it holds, should this process die.
        stop = os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT | ANY_CHILD)
        if stop.si_code != os.CLD_TRAPPED:
            raise ProcessLookupError("it has ended")
        self.is_ours = stop.si_status == EVENT_STOP << 8 | SIGTRAP
        self.signal = 0 if stop.si_status >> 8 else stop.si_status
        self.exchange(GETREGSET, GENERAL, &self.state.general, sizeof(self.state.general))
        self.exchange(GETREGSET, VECTORS, &self.state.vectors, sizeof(self.state.vectors))
        return self

    def __exit__(self, *_):
        self.request(DETACH, NULL, <void *>self.signal)

    @property
    def next_instruction(self):
        return lt_next_instruction(&self.state)

    def is_at_system_call(self):
        code = os.pread(self.memory, 8, self.next_instruction - 4)
        self.state.code[0], self.state.code[1] = struct.unpack("2I", code.ljust(8, b"\0"))
        return lt_is_at_system_call(&self.state)

    def top_of_stack(self, words):
        data = os.pread(self.memory, 8 * words, lt_stack_pointer(&self.state))
        return struct.unpack(f"{len(data) // 8}Q", data)

    def divert(self, uint64_t address, bytes code, bint may_be_woken):
        """Until the last step, nothing that the thread uses has changed. False if it did not take that step."""
        self.is_at_system_call()
        self.state.may_be_woken = may_be_woken
        cdef size_t size = lt_divert(&self.state, address)
        self.write(address, code)
        self.write(lt_stack_pointer(&self.state), (<char *>self.state.pushed)[:size])
        if self.has_a_signal_waiting():  # it must interrupt the thread's own call, which the detour would restart
            return False
        self.exchange(SETREGSET, GENERAL, &self.state.general, sizeof(self.state.general))
        return True

    cdef has_a_signal_waiting(self):
        with open(f"/proc/{self.pid}/status", "rb") as status:
            masks = {name: int(mask, 16) for name, mask in SIGNAL_MASK.findall(status.read())}
        return (masks.get(b"SigPnd", 0) | masks.get(b"ShdPnd", 0)) & ~masks.get(b"SigBlk", 0)

    cdef write(self, address, bytes data):
        # After an exec the descriptor still stands for the old memory, and takes nothing.
        if os.pwrite(self.memory, data, address) != len(data):
            raise ProcessLookupError("its memory has gone")

    cdef exchange(self, int request, long kind, void *registers, size_t size):
        cdef iovec span = iovec(registers, size)
        self.request(request, <void *>kind, &span)

    cdef request(self, int request, void *address, void *data):
        if ptrace(request, self.pid, address, data) != 0:
            raise OSError(errno, os.strerror(errno))
