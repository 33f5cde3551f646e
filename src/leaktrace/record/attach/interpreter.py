"""The Python in a running process: whether it can be entered, and where its functions lie."""

from __future__ import annotations

import os
import re
from collections import defaultdict

from leaktrace.record import proc
from leaktrace.record.attach import stopped
from leaktrace.record.attach.image import Image
from leaktrace.record.attach.obstacles import NotPython, Obstacle, shim_for

NEWEST_PYTHON = (3, 15)  # as in the agent
GLIBC = re.compile(r"lib(c|dl|pthread)(\.so|-2\.)")
LOADER = re.compile(r"ld-(linux|2\.)")
CHECKER = re.compile(r"lib[altm]san\.so|libclang_rt\.|vgpreload_")
# Only these take the lock of the queue of pending calls, or are called with it held.
NEAR_THE_QUEUE = re.compile("Pending|Thread|Mutex|Signal")
CALLERS_WORDS = 40  # of the stack: more than the C library's frames of a wait take


class Interpreter:
    """`memory` was opened before anything else was read, so that it is of no later program. Raises Obstacle."""

    def __init__(self, pid: int, memory: int) -> None:
        self.program = os.readlink(f"/proc/{pid}/exe")
        self._memory, self._files = memory, defaultdict(list)
        regions = proc.regions(pid)
        for region in regions:
            self._files[region.path].append(region)
        candidates = [*self._images("libpython"), Image(memory, self._files[self.program])]
        python = next((image for image in candidates if "Py_AddPendingCall" in image.exports), None)
        if python is None:
            raise NotPython("it does not run CPython. Start the job under leaktrace")
        self._python, self._glibc, self._loaders = python, self._images(GLIBC), self._images(LOADER)
        self._shim = shim_for(regions)
        self._check()

    @property
    def version(self) -> tuple[int, ...] | None:
        """Known from 3.11."""
        place = self._python.exports.get("Py_Version")
        return tuple(self._python.read(place.start + 2, 2)[::-1]) if place else None

    def detour(self) -> tuple[int, bytes]:
        """Where to write it, and the code."""
        exports = {name: place for image in (*self._glibc, self._python) for name, place in image.exports.items()}
        functions = [exports[name].start for name in ("Py_IsInitialized", "Py_AddPendingCall", "dlopen", "dlsym")]
        code = stopped.detour(*functions, os.fsencode(self._shim))
        for image in (self._python, *self._glibc, *self._loaders):
            spare = image.spare_code()
            present = image.read(spare.start, len(spare))
            # Another install's may still be waiting to run.
            if len(code) <= len(spare) and (present.startswith(code) or stopped.DOOR not in present):
                return spare.start, code
        raise Obstacle("its libraries have no spare room for leaktrace's code. Start the job under leaktrace")

    def may_queue_from(self, thread: stopped.StoppedThread) -> bool:
        """Whether a thread that stands there surely does not hold the lock of the queue, nor is still being loaded."""
        address = thread.next_instruction
        if any(image.holds(address) for image in self._loaders):
            return False
        if thread.is_at_system_call():
            return True
        if self._python.holds(address):
            names = [name for name, place in self._python.exports.items() if address in place]
            return bool(names) and not any(map(NEAR_THE_QUEUE.search, names))
        return stopped.SAVES_WIDE_VECTORS and not any(image.holds(address) for image in self._glibc)

    def is_calling(self, thread: stopped.StoppedThread) -> bool:
        """Whether it is the interpreter that has called the C library, and no extension, which may mind an EINTR."""
        code = [region for regions in self._files.values() for region in regions if region.is_code]
        returns = [
            word for word in thread.top_of_stack(CALLERS_WORDS) if any(one.start <= word < one.end for one in code)
        ]
        callers = [word for word in returns if not any(image.holds(word) for image in (*self._glibc, *self._loaders))]
        return bool(callers) and all(map(self._python.holds, callers))

    def _images(self, pattern: str | re.Pattern[str]) -> list[Image]:
        named = (regions for path, regions in self._files.items() if re.match(pattern, os.path.basename(path)))
        return [Image(self._memory, regions) for regions in named if any(region.is_code for region in regions)]

    def _check(self) -> None:
        exports = self._python.exports
        with open("/proc/self/mem", "rb", buffering=0) as own:
            program = os.readlink("/proc/self/exe")
            kind = Image(own.fileno(), [one for one in proc.regions(os.getpid()) if one.path == program]).kind
        has_loader = any("dlopen" in image.exports for image in self._glibc)
        if self._python.kind != kind or not has_loader or not stopped.CAN_DIVERT:
            raise Obstacle("it is not built for this processor and glibc")
        # Free-threaded, or with traced references.
        is_unusual = "_Py_DecRefShared" in exports or "_Py_PrintReferences" in exports
        if "PyContext_New" not in exports or (self.version or ()) > NEWEST_PYTHON or is_unusual:
            raise Obstacle("leaktrace enters only CPython 3.7 to {}.{} with the GIL".format(*NEWEST_PYTHON))
        if any(CHECKER.match(os.path.basename(path)) for path in self._files):
            raise Obstacle("it runs under a sanitizer or Valgrind")
