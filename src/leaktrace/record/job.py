"""What a job is, and how it is to be traced."""

from __future__ import annotations


def version() -> str:
    return "0.1.0"
