"""Reads trace files into a `Recording`."""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Callable, Union

from leaktrace.errors import LeaktraceError
from leaktrace.trace.file.contents import Contents
from leaktrace.trace.file.mending import mend
from leaktrace.trace.file.merge import assemble
from leaktrace.trace.file.thinning import FINAL, RUNNING, Bound, keep_small
from leaktrace.trace.pools import charge_pools
from leaktrace.trace.recording import Recording

Path = Union[str, "os.PathLike[str]"]
Paths = Union[Path, Iterable[Path]]
Progress = Callable[[int, int], None]  # bytes read, and bytes in all

LONG_TRACE = 32_000_000  # bytes. To judge a larger one whole takes over 3 s and 400 MiB.


def read(paths: Paths, progress: Progress | None = None) -> Recording:
    """Reads a trace, or merges several. A file that is cut or still grows is read as far as it is whole."""
    return Follower(paths).read(progress)


def read_for_verdict(paths: Paths) -> Recording:
    """As `read`, but thins out a long trace. That of a test suite stays whole, since each test is judged alone."""
    return Follower(paths, lambda file: FINAL if _is_long(file) else None).read()


def follow_thinned(paths: Paths) -> Follower:
    """Its recording of a week is no larger than one of an hour."""
    return Follower(paths, lambda file: RUNNING)


def _is_long(file: Contents) -> bool:
    return file.scanner.size > LONG_TRACE and "suite_start" not in file.facts


class Follower:
    """Reads growing traces again and again, decoding only what is new.

    Let go of the last recording before asking for the next, or its tables have to be copied. `bound_of` says to what
    size a file's past is thinned out.
    """

    def __init__(self, paths: Paths, bound_of: Callable[[Contents], Bound | None] = lambda file: None) -> None:
        several = [paths] if isinstance(paths, (str, bytes, os.PathLike)) else list(paths)
        if not several:
            raise LeaktraceError("no trace was given")
        self._files = [Contents(os.fsdecode(path)) for path in several]
        self._bound_of = bound_of

    def has_ended(self) -> bool:
        """Reads on, at far less cost than `read`, and says whether every job has ended."""
        with self._reading():
            self._read_on(None)
        return all("end" in file.facts for file in self._files)

    def read(self, progress: Progress | None = None) -> Recording:
        with self._reading():
            self._read_on(progress)
            return charge_pools(mend(assemble(self._distinct())))

    def _read_on(self, progress: Progress | None) -> None:
        def pause(file: Contents) -> None:
            keep_small(file, self._bound_of(file), catching_up=True)
            if progress is not None:
                scanners = [file.scanner for file in self._files]
                progress(sum(scanner.offset for scanner in scanners), sum(scanner.size for scanner in scanners))

        self._files = [Contents(file.scanner.path) if file.scanner.was_replaced() else file for file in self._files]
        for file in self._files:
            file.read_on(partial(pause, file))
            keep_small(file, self._bound_of(file))

    def _distinct(self) -> list[Contents]:
        """A trace that is named twice, or beside its copy, must not count twice."""
        return list({file.scanner.fingerprint: file for file in reversed(self._files)}.values())[::-1]

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        names = ", ".join(file.scanner.path for file in self._files)
        # Hundreds of thousands of facts would set off the cyclic collector again and again, to no purpose.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        except MemoryError:
            raise LeaktraceError(f"there is not enough memory to read {names}") from None
        except OverflowError as error:
            raise LeaktraceError(f"{names} is not a valid trace: it claims {error}") from None
        except OSError as error:
            raise LeaktraceError(f"cannot read {names}: {error.strerror}") from error
        finally:
            if was_collecting:
                gc.enable()
