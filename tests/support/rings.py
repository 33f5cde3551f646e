"""The writing end of a ring. The layouts are those of csrc/records.h."""

from __future__ import annotations

import ctypes
import fcntl
import json
import mmap
import os
import re
import struct
import subprocess
from pathlib import Path

import numpy as np

CSRC = Path(__file__).resolve().parents[2] / "csrc"
MAGIC, HEADER_BYTES, SLOT_BYTES, SLOTS = 0x31676E6972746C, 4096, 64, 16384
_KIND_LIST = re.search(r"enum lt_kind \{(.*?)\};", re.sub(r"/\*.*?\*/", "", (CSRC / "records.h").read_text()), re.S)
KINDS = {name: number for number, name in enumerate(re.findall(r"LT_(\w+)", _KIND_LIST.group(1)), 1)}

BLOCK = np.dtype(
    [("size", "u8"), ("stack", "u8"), ("label", "u4"), ("sampling", "u2"), ("account", "u2"), ("place", "u8")]
)
TASK = struct.Struct("QQiiI4x")
MAPPING = struct.Struct("10QII")
SHARED_FILE = 3
PYTHON, NATIVE = 1, 2


class Clock:
    """Also builds and holds the function that writes records."""

    def __init__(self, folder: str) -> None:
        self.started = self.now = 10**9
        library = f"{folder}/put.so"
        source = Path(__file__).with_name("put.c")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", f"-I{CSRC}", source, "-o", library], check=True)
        self.put = ctypes.CDLL(library).put
        word = ctypes.c_uint64
        self.put.argtypes = [ctypes.c_void_p, word, ctypes.c_uint32, word, ctypes.c_char_p, word, word]

    def __call__(self) -> int:
        return self.now


class RingWriter:
    def __init__(self, clock: Clock, pid: int, parent_pid: int, fork_marker: int) -> None:
        self._clock = clock
        self.memfd = os.memfd_create("ring", os.MFD_ALLOW_SEALING)
        os.ftruncate(self.memfd, HEADER_BYTES + SLOTS * SLOT_BYTES)
        fcntl.fcntl(self.memfd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        self._memory = mmap.mmap(self.memfd, 0)
        struct.pack_into("QQQii", self._memory, 0, MAGIC, clock.now, fork_marker, pid, parent_pid)
        self._address = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))

    def write(self, kind: str, payload: bytes, count: int = 1) -> None:
        clock = self._clock
        clock.now += 1000
        if not clock.put(
            self._address, SLOTS, KINDS[kind], clock.now, payload + bytes(7), len(payload) // count, count
        ):
            raise RuntimeError("the simulated job filled its ring")

    def start(self, command: list[str], variables: list[str]) -> None:
        self.write(
            "START", struct.pack("Q", len(command)) + "".join(f"{word}\0" for word in command + variables).encode()
        )

    def blocks(self, kind: str, blocks: np.ndarray) -> None:
        self.write(kind, blocks.tobytes(), len(blocks))

    def task(self, kind: str, stack: int = 0, marker: int = 0, id: int = 0, label: int = 0) -> None:
        self.write(kind, TASK.pack(stack, marker, id, 0, label))

    def segment(self, kind: str, inode: int, size: int, stack: int, label: int) -> None:
        """Maps or unmaps a segment that has no name."""
        self.write(kind, MAPPING.pack(inode << 24, size, 0, 0, stack, 1, inode, size, size, 0, label, SHARED_FILE))

    def note(self, kind: str, snapshot: bool = False, **fields: object) -> None:
        self.write(
            "NOTE", struct.pack("QQ", 0, snapshot) + json.dumps({"kind": kind, **fields}, separators=",:").encode()
        )

    def define_owner(self, key: int, language: int, path: str, name: str) -> None:
        self.write("OWNER", struct.pack("QQ", key, language) + f"{path}\0{name}\0".encode())

    def define_stack(self, key: int, origin: int, frames: list[tuple[int, int]]) -> None:
        words = [key, origin, *(word for frame in frames for word in frame)]
        self.write("STACK", struct.pack(f"{len(words)}Q", *words))
