"""Warnings and metrics while a job runs. docs/warnings.md says what they do, and in which processes."""

from leaktrace.cli.watch.link import Watch
from leaktrace.cli.watch.options import add_options

__all__ = ["Watch", "add_options"]
