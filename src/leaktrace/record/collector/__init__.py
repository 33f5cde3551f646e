"""The collector: reads every process's ring and /proc, and writes the trace. It imports neither numpy nor pandas."""

from leaktrace.record.collector.service import collect

__all__ = ["collect"]
