"""The `leaktrace` command: picks a verb, whose module is imported only then."""

from __future__ import annotations

import atexit
import contextlib
import gc
import importlib
import os
import signal
import sys

from leaktrace.errors import LeaktraceError
from leaktrace.version import VERSION

# Each is a module of this package with `main(argv: list[str]) -> int`.
VERBS = {
    "run": "trace a command (the default)",
    "attach": "trace a job that is already running",
    "report": "print the summary of traces, as text, JSON or a page",
    "flamegraph": "draw where memory leaks, peaks, ends or churns",
    "export": "write the frames as Parquet or CSV",
    "compare": "show what changed between two traces",
    "live": "follow a running job",
    "doctor": "check what can be traced in an environment",
    "kernel": "install a Jupyter kernel",
    "demo": "trace a small leaking job",
}
# These start no job, which would inherit the variables that `keep_libraries_small` sets.
_READERS = ("report", "flamegraph", "export", "compare", "live")


def main(argv: list[str] | None = None) -> int:
    try:
        status = dispatch(sys.argv[1:] if argv is None else argv)
        if sys.stdout:
            sys.stdout.flush()
        return status
    except LeaktraceError as error:
        say(str(error))
        return error.status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 128 + signal.SIGPIPE


def dispatch(words: list[str]) -> int:
    if not words:
        print(overview(), file=sys.stderr)
        return 2
    if words[0] in ("-h", "--help", "--version"):
        print(f"leaktrace {VERSION}" if words[0] == "--version" else overview())
        return 0
    verb, arguments = (words[0], words[1:]) if words[0] in VERBS else ("run", words)
    if verb in _READERS:
        keep_libraries_small()
    return int(importlib.import_module(f"leaktrace.cli.{verb}").main(arguments))


def keep_libraries_small() -> None:
    """Call it before pandas is imported: a trace is often read under the memory limit that ended its job.

    NumPy would start a thread and a buffer for each core, and Arrow's own allocator would reserve 1 GiB.
    """
    if "pandas" not in sys.modules:
        os.environ.update(OPENBLAS_NUM_THREADS="1", ARROW_DEFAULT_MEMORY_POOL="system")
        # Python would search all their objects for garbage again and again as they load, and once more as it exits.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)


def overview() -> str:
    verbs = "\n".join(f"  {verb:<12}{purpose}" for verb, purpose in VERBS.items())
    return (
        "usage: leaktrace [run] [OPTIONS] COMMAND...\n"
        "       leaktrace VERB ...\n\n"
        "Tells you why your training job runs out of memory. Put it in front of your command:\n\n"
        "  leaktrace python train.py\n\n"
        f"verbs:\n{verbs}\n\n"
        "`leaktrace VERB --help` lists the options of each."
    )


def say(message: str) -> None:
    """Prints one line on stderr. A broken stderr is no error."""
    if sys.stderr:
        with contextlib.suppress(OSError):
            print(as_line(message), file=sys.stderr, flush=True)


def as_line(message: str) -> str:
    """With nothing in it that a terminal would obey."""
    return "leaktrace: " + "".join(one if one.isprintable() else ascii(one)[1:-1] for one in message)
