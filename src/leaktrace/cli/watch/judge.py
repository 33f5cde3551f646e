"""The judge's process, which keeps the running verdict. It answers each line of its input with one line of JSON."""

from __future__ import annotations

import contextlib
import json
import sys
import time
from typing import TYPE_CHECKING, Any

from leaktrace.cli.main import keep_libraries_small
from leaktrace.errors import LeaktraceError

if TYPE_CHECKING:
    from leaktrace.trace.file.reader import Follower

FIRST_TO_BE_KILLED = "1000"


def main(order: dict[str, Any]) -> None:
    # If memory runs out after all, the kernel is to take this process and not one of the job's.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write(FIRST_TO_BE_KILLED)
    keep_libraries_small()
    from leaktrace.trace.file.reader import follow_thinned

    follower = follow_thinned(f"/proc/self/fd/{order['trace']}")
    for line in sys.stdin:
        print(json.dumps({**_answer(follower, json.loads(line)), "cpu": time.process_time()}), flush=True)


def _answer(follower: Follower, approaching: list[str]) -> dict[str, Any]:
    from leaktrace.analysis.watch.verdict import RunSoFar
    from leaktrace.report.running import running_record

    try:
        run = RunSoFar(follower.read())
        return running_record(run, run.alarms(approaching))
    except Exception as error:  # the next may succeed, with more of the trace
        return {"problem": str(error) if isinstance(error, LeaktraceError) else f"{type(error).__name__}: {error}"}
