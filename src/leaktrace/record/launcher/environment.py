"""The variables that put the shim and the agent into a job, and those that a trace keeps."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Mapping

from leaktrace.errors import LeaktraceError
from leaktrace.record.launcher.output import temporary_folders
from leaktrace.record.launcher.settings import Settings
from leaktrace.trace.ranks import NODE_VARIABLES, PROCESS_VARIABLES

PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
SHIM_NAME = "libleaktrace.so"
SHIM = f"record/{SHIM_NAME}"
BOOT = "agent/boot"
OWN_VARIABLES = (
    "LEAKTRACE_SOCKET",
    "LEAKTRACE_SAMPLE_BYTES",
    "LEAKTRACE_NATIVE",
    "LEAKTRACE_EPOCH_AT",
    "LEAKTRACE_VARIABLES",
)
NEEDED_TO_START = ("PYTHONHOME", "PYTHONUSERBASE", "PYTHONUTF8", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX")

# An environment holds secrets and a trace gets passed around, so this names what to keep and not what to drop.
KEPT = r"""
    LD_PRELOAD | GLIBC_TUNABLES | MALLOC_[A-Z_]+ | (TCMALLOC|MIMALLOC)_[A-Z_]+ | PYTHONMALLOC
  | ARROW_DEFAULT_MEMORY_POOL | (OMP|MKL|OPENBLAS)_NUM_THREADS | ONEDNN_PRIMITIVE_CACHE_CAPACITY
  | FLAGS_\w*(alloc|memory|pinned|dataloader|shm|chunk|eager_delete|selected_)\w*
  | PYTORCH_\w*(ALLOC_CONF|MEMORY_CACHING) | \w+_VISIBLE_DEVICES
"""


def untraced(environment: Mapping[str, str]) -> dict[str, str]:
    """`environment` without what an outer leaktrace has put into it."""
    result = {name: value for name, value in environment.items() if name not in OWN_VARIABLES}
    for name, separators, ours in (("LD_PRELOAD", "[: ]", SHIM_NAME), ("PYTHONPATH", ":", f"leaktrace/{BOOT}")):
        entries = re.split(separators, result.get(name, ""))
        others = [entry for entry in entries if not entry.endswith(f"/{ours}")]
        if not others:
            del result[name]
        elif others != entries:
            result[name] = ":".join(others)
    return result


def traced(environment: Mapping[str, str], settings: Settings, package: str, socket_name: str) -> dict[str, str]:
    result = dict(environment)
    for name, ours in (("LD_PRELOAD", _debug_shim() or SHIM), ("PYTHONPATH", BOOT)):
        # An empty entry in PYTHONPATH would put the working directory on the job's path.
        result[name] = ":".join(filter(None, [os.path.join(package, ours), environment.get(name)]))
    return {**result, **for_shim(settings, socket_name)}


def for_shim(settings: Settings, socket_name: str) -> dict[str, str]:
    result = {
        "LEAKTRACE_SOCKET": socket_name,
        "LEAKTRACE_SAMPLE_BYTES": str(settings.sample_bytes),
        "LEAKTRACE_NATIVE": "1" if settings.native else "0",
        "LEAKTRACE_VARIABLES": ",".join(PROCESS_VARIABLES),
    }
    return {**result, "LEAKTRACE_EPOCH_AT": settings.epoch_at} if settings.epoch_at else result


def own_shims() -> list[str]:
    """The one to load comes first."""
    return list(filter(None, [_debug_shim(), os.path.join(PACKAGE, SHIM)]))


def for_helpers() -> dict[str, str]:
    """For leaktrace's own Pythons: without PYTHONTRACEMALLOC, PYTHONINSPECT and the like, which are for the job."""
    variables = untraced(os.environ).items()
    return {name: value for name, value in variables if not name.startswith("PYTHON") or name in NEEDED_TO_START}


def worth_keeping(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that affect memory or rank."""
    kept = re.compile("|".join([KEPT, *PROCESS_VARIABLES, *NODE_VARIABLES]), re.VERBOSE)
    return {name: value for name, value in sorted(environment.items()) if kept.fullmatch(name)}


@contextlib.contextmanager
def preloadable_package() -> Iterator[str]:
    """This package's folder, by a path that LD_PRELOAD and PYTHONPATH can hold: they have no escapes."""
    if not os.path.exists(os.path.join(PACKAGE, SHIM)):
        raise LeaktraceError(f"{os.path.join(PACKAGE, SHIM)} is missing: install leaktrace again, with pip")
    if _is_plain(PACKAGE):
        yield PACKAGE
        return
    folder = _private_folder()
    link = os.path.join(folder, "leaktrace")
    os.symlink(PACKAGE, link)
    try:
        yield link
    finally:
        with contextlib.suppress(OSError):
            os.unlink(link)
            os.rmdir(folder)


def _debug_shim() -> str | None:
    """A build with assertions, which the tests use in place of the installed shim."""
    path = os.environ.get("LEAKTRACE_DEBUG_SHIM")
    if not path:
        return None
    if not (os.path.isabs(path) and os.path.basename(path) == SHIM_NAME and _is_plain(path) and os.path.isfile(path)):
        raise LeaktraceError(
            f"LEAKTRACE_DEBUG_SHIM must be the full path of a {SHIM_NAME}, with no space, : or $. It is {path}"
        )
    return path


def _is_plain(path: str) -> bool:
    return not re.search(r"[\s:$]", path)


def _private_folder() -> str:
    import tempfile  # slow to import, and few installs need it

    for parent in temporary_folders():
        if _is_plain(parent):
            with contextlib.suppress(OSError):
                folder = tempfile.mkdtemp(prefix="leaktrace-", dir=parent)
                os.chmod(folder, 0o711)  # a job that changes its user must still find the library
                return folder
    raise LeaktraceError(f"LD_PRELOAD cannot hold the path {PACKAGE}, and there is no folder for a link: set TMPDIR")
