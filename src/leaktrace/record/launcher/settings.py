"""How a job is to be traced."""

from __future__ import annotations

from typing import NamedTuple

from leaktrace.errors import LeaktraceError

DEFAULT_SAMPLE_BYTES = 256 << 10
MOST_SAMPLE_BYTES = 1 << 30


class Settings(NamedTuple):
    sample_bytes: int = DEFAULT_SAMPLE_BYTES
    native: bool = True
    epoch_at: str | None = None

    def check(self) -> None:
        if not isinstance(self.sample_bytes, int) or not 1 <= self.sample_bytes <= MOST_SAMPLE_BYTES:
            raise LeaktraceError(
                f"--sample-bytes takes a whole number from 1 to {MOST_SAMPLE_BYTES}, not {self.sample_bytes!r}"
            )
        if self.epoch_at is not None:
            module, _, function = self.epoch_at.partition(":")
            if not module or not all(name.isidentifier() for name in function.split(".")):
                raise LeaktraceError(
                    f"--epoch-at takes MODULE:FUNCTION, such as engine:Trainer.train_epoch, not {self.epoch_at!r}"
                )
