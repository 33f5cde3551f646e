"""Starts the job's program as a shell would, and tells when the shim cannot enter it."""

from __future__ import annotations

import errno
import os
import stat
import struct
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

from leaktrace.errors import CommandError

NOT_FOUND, NOT_EXECUTABLE = 127, 126
ELF_MAGIC = b"\x7fELF"
PT_INTERP = 3
NOT_64_BITS, MUSL = "is not a 64-bit little-endian program", "is linked against musl"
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


class NoPreload(NamedTuple):
    warning: str
    minds_preload: bool  # its loader would complain of the shim, where others ignore it and pass it on to children


def obstacle_in(path: str) -> NoPreload | None:
    """Why the loader will not preload into this program, or None if it will."""
    for _ in range(SCRIPT_DEPTH):
        path = _script_interpreter(path) or path
    try:
        reason = _privilege(path) or _linkage(path)
    except (OSError, struct.error, ValueError, OverflowError):
        return None  # if it is broken, starting it will say so
    if reason is None:
        return None
    warning = f"{path} {reason}, so it runs untraced and only the kernel's figures for it are recorded"
    return NoPreload(warning, minds_preload=reason in (NOT_64_BITS, MUSL))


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
            return NOT_64_BITS
        loader = _loader(file, header)
    if loader is None:
        return "is statically linked"
    return MUSL if b"/ld-musl-" in loader else None


def _loader(file: BinaryIO, header: bytes) -> bytes | None:
    table, entry_size, entries = struct.unpack_from("<Q14xHH", header, 32)
    file.seek(table)
    for _ in range(entries):
        kind, offset = struct.unpack_from("<I4xQ", file.read(entry_size))
        if kind == PT_INTERP:
            file.seek(offset)
            return file.read(256).partition(b"\0")[0]
    return None
