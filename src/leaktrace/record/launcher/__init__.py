"""Starts a job under the shim, and a collector beside it."""

from leaktrace.record.launcher.job import Launch, Outcome, record
from leaktrace.record.launcher.settings import DEFAULT_SAMPLE_BYTES, Settings

__all__ = ["DEFAULT_SAMPLE_BYTES", "Launch", "Outcome", "Settings", "record"]
