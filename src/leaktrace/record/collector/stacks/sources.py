"""The source text of a frame: its line or, in the user's own code, the whole statement that the line is part of."""

from __future__ import annotations

import os
import re
import tokenize
from bisect import bisect_right

from leaktrace.record.collector.stacks.control import headers_of

LONGEST_TEXT = 240
LONGEST_ENDING = 120  # the lines after the frame's own are added while the text stays within this
LARGEST_SOURCE = 16 << 20
LARGEST_SCANNED = 1 << 20  # characters; the rings wait meanwhile, for some 50 ms
CUT = "..."

# Enough of Python's grammar to see where statements end, in any version. `tokenize` takes twenty times as long.
_TOKEN = re.compile(
    r"""
    "{3}(?:[^"\\]+|\\.|"(?!""))*(?:"{3})? | '{3}(?:[^'\\]+|\\.|'(?!''))*(?:'{3})?
    | "(?:[^"\\\n]+|\\.)*"? | '(?:[^'\\\n]+|\\.)*'?
    | \\\n | \#[^\n]* | [][(){}\n]
    """,
    re.VERBOSE | re.DOTALL,
)


class Source:
    def __init__(self, path: str, whole_statements: bool) -> None:
        self.path = path
        self._lines = _read_lines(path)
        text = "".join(self._lines) if whole_statements else ""
        self._starts, self._comments = _scan(text) if len(text) <= LARGEST_SCANNED else ([], {})

    def text_at(self, number: int) -> str | None:
        """On one line. The text of line `number` is always in it, and `...` stands for what did not fit."""
        if not 0 < number <= len(self._lines):
            return None
        index = number - 1
        own = self._lines[index].strip()[:LONGEST_TEXT]
        following = bisect_right(self._starts, index)
        if not 0 < following < len(self._starts):  # not scanned, or in a statement that never ends
            return own
        first, end = self._starts[following - 1], self._starts[following]
        text = _join([*map(self._code, range(first, index)), own])
        if len(text) > LONGEST_TEXT:
            start = self._code(first)[: max(0, LONGEST_TEXT - len(own) - len(CUT) - 2)]
            text = f"{start} {CUT} {own}" if start else own
        if index in self._comments or own.endswith("\\"):  # nothing can follow these
            return text
        for later in range(index + 1, end):
            longer = _join([text, self._code(later)])
            if len(longer) > LONGEST_ENDING:
                return f"{text} {CUT}"
            text = longer
        return text

    def headers_at(self, number: int) -> list[str]:
        return headers_of(self._lines, number)

    def _code(self, index: int) -> str:
        return self._lines[index][: self._comments.get(index)].strip()


def _scan(text: str) -> tuple[list[int], dict[int, int]]:
    """The lines at which a statement can start, from 0, and by line the column at which its comment does."""
    starts, comments = [0] if text else [], {}
    depth = line = 0
    for token in _TOKEN.finditer(text if text.endswith("\n") or not text else text + "\n"):
        word = token[0]
        if word == "\n":
            line += 1
            if not depth:
                starts.append(line)
        elif word[0] == "#":
            comments[line] = token.start() - text.rfind("\n", 0, token.start()) - 1
        elif word in "([{":
            depth += 1
        elif word in ")]}":
            depth = max(0, depth - 1)
        else:
            line += word.count("\n")
    return starts, comments


def _join(lines: list[str]) -> str:
    text = ""
    for line in filter(None, lines):
        text = text.removesuffix("\\").rstrip()
        is_tight = not text or text[-1] in "([{" or line[0] in ")]}."
        text += line if is_tight else f" {line}"
    return text


def _read_lines(path: str) -> list[str]:
    try:
        # Only a regular file: reading a script that came through a pipe would block, or take the job's input.
        if not os.path.isfile(path) or os.path.getsize(path) > LARGEST_SOURCE:
            return []
        with tokenize.open(path) as source:
            source.reconfigure(errors="replace")  # type: ignore[attr-defined, unused-ignore]
            return list(source)
    except (OSError, SyntaxError, ValueError):
        return []
