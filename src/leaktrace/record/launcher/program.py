"""Starts the job's program as a shell would, and tells when the shim cannot enter it."""

from __future__ import annotations

import errno
import os
import stat
import struct
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

from leaktrace.errors import CommandError

NOT_FOUND, NOT_EXECUTABLE = 127, 126
ELF_MAGIC = b"\x7fELF"
PT_INTERP = 3
SCRIPT_DEPTH = 5  # the kernel follows no more `#!` lines than this


def find(name: str, environment: Mapping[str, str], cwd: str) -> str:
    folders = [""] if "/" in name else os.get_exec_path(environment)
    present = [path for path in (os.path.join(cwd, folder, name) for folder in folders) if os.path.isfile(path)]
    for path in present:
        if os.access(path, os.X_OK):
            return path
    hint = f". Try: leaktrace python {name}" if name.endswith(".py") and os.path.isfile(os.path.join(cwd, name)) else ""
    if present:
        raise CommandError(f"{name}: permission denied, it is not executable{hint}", NOT_EXECUTABLE)
    if "/" in name and os.path.isdir(os.path.join(cwd, name)):
        raise CommandError(f"{name}: is a directory", NOT_EXECUTABLE)
    raise CommandError(f"{name}: command not found{hint}", NOT_FOUND)


def start(path: str, command: Sequence[str], **popen: Any) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, executable=path, **popen)
    except OSError as error:
        if error.errno == errno.ENOEXEC and b"\0" not in _first_line(path):
            return start("/bin/sh", ["/bin/sh", path, *command[1:]], **popen)
        if error.errno == errno.ENOENT:
            interpreter = _script_interpreter(path) or "that it names"
            raise CommandError(f"{command[0]}: the interpreter {interpreter} was not found", NOT_FOUND) from None
        raise CommandError(f"{command[0]}: {error.strerror}", NOT_EXECUTABLE) from None


def why_untraceable(path: str) -> str | None:
    """One line on why the loader will not preload into this program, or None if it will."""
    for _ in range(SCRIPT_DEPTH):
        path = _script_interpreter(path) or path
    try:
        reason = _privilege(path) or _linkage(path)
    except (OSError, struct.error, ValueError, OverflowError):
        return None  # if it is broken, starting it will say so
    return reason and f"{path} {reason}, so it runs untraced and only the kernel's figures for it are recorded"


def _first_line(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.readline(256)
    except (OSError, ValueError):
        return b"\0"


def _script_interpreter(path: str) -> str | None:
    line = _first_line(path)
    if not line.startswith(b"#!"):
        return None
    # A carriage return stays in the name, as it does for the kernel.
    return os.fsdecode(line[2:].replace(b"\t", b" ").strip(b" \n").partition(b" ")[0])


def _privilege(path: str) -> str | None:
    found = os.stat(path)
    if os.statvfs(path).f_flag & os.ST_NOSUID:
        return None
    if found.st_mode & stat.S_ISUID and found.st_uid != os.getuid():
        return "is setuid"
    if found.st_mode & stat.S_ISGID and found.st_gid != os.getgid():
        return "is setgid"
    return None


def _linkage(path: str) -> str | None:
    with open(path, "rb") as file:
        header = file.read(64)
        if not header.startswith(ELF_MAGIC) or os.path.basename(path).startswith(("ld-", "ld.so")):
            return None
        if header[4:6] != b"\x02\x01":
            return "is not a 64-bit little-endian program"
        return None if _names_a_loader(file, header) else "is statically linked"


def _names_a_loader(file: BinaryIO, header: bytes) -> bool:
    table, entry_size, entries = struct.unpack_from("<Q14xHH", header, 32)
    file.seek(table)
    return any(struct.unpack_from("<I", file.read(entry_size)) == (PT_INTERP,) for _ in range(entries))
