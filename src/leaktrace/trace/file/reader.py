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
from leaktrace.trace.file.thinning import Thinner
from leaktrace.trace.pools import charge_pools
from leaktrace.trace.recording import Recording

Path = Union[str, "os.PathLike[str]"]
Paths = Union[Path, Iterable[Path]]
Progress = Callable[[int, int], None]  # bytes read, and bytes in all


def read(paths: Paths, progress: Progress | None = None) -> Recording:
    """Reads a trace, or merges several. A file that is cut or still grows is read as far as it is whole."""
    return Follower(paths).read(progress)


class Follower:
    """Reads growing traces again and again, decoding only what is new.

    Let go of the last recording before asking for the next, or its tables have to be copied. If it is `bounded`, the
    past is thinned out, so that a recording of a week is no larger than one of an hour.
    """

    def __init__(self, paths: Paths, bounded: bool = False) -> None:
        several = [paths] if isinstance(paths, (str, bytes, os.PathLike)) else list(paths)
        if not several:
            raise LeaktraceError("no trace was given")
        self._files = [Contents(os.fsdecode(path)) for path in several]
        self._thinner = Thinner() if bounded else None

    @property
    def forgotten_processes(self) -> int:
        """How many that have ended the recording leaves out."""
        return sum(file.forgotten_processes for file in self._distinct())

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
            if self._thinner:
                self._thinner.keep_small(file, catching_up=True)
            if progress is not None:
                scanners = [file.scanner for file in self._files]
                progress(sum(scanner.offset for scanner in scanners), sum(scanner.size for scanner in scanners))

        self._files = [Contents(file.scanner.path) if file.scanner.was_replaced() else file for file in self._files]
        for file in self._files:
            file.read_on(partial(pause, file))
            if self._thinner:
                self._thinner.keep_small(file)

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
