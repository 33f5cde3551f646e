"""The loops and conditions that stand between the start of a function and one of its lines.

They are read from the indentation, which is quick and holds for every version of Python.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

LONGEST_HEADER = 100
MOST_HEADERS = 8  # the innermost
FARTHEST = 400  # lines above

_LOOP = re.compile(r"(async )?for\b|while\b")
_CONDITION = re.compile(r"(el)?if\b")
_OTHERWISE = re.compile(r"(elif|else|except)\b")
_DEFINITION = re.compile(r"(async )?def\b|class\b")
_RETURN = re.compile(r"(if .*: )?return\b")


def headers_of(lines: Sequence[str], number: int) -> list[str]:
    """From the outside in: the function's decorators, the loops around line `number`, and what decides if it runs.

    That is a condition around it, one whose other branch it is in, or one above it that may return.
    """
    if not 0 < number <= len(lines):
        return []
    depth, headers = _depth(lines[number - 1]), []
    is_other_branch = may_return = False
    beneath = ""
    for index in range(number - 2, max(number - 2 - FARTHEST, -1), -1):
        text, own = lines[index].strip(), _depth(lines[index])
        if not text or text[0] in "#)]}":
            continue
        may_return |= bool(_RETURN.match(text))
        if own <= depth:
            is_around, depth = own < depth, own
            if is_around and _DEFINITION.match(text):
                headers += _decorators(lines, index)
                break
            decides = is_around or is_other_branch or may_return
            if (is_around and _LOOP.match(text)) or (decides and _CONDITION.match(text)):
                headers.append(text)
            elif text == "try:" and (is_other_branch or may_return):
                headers.append(f"try: {beneath}")
            is_other_branch = decides and bool(_OTHERWISE.match(text))
            may_return = False
        beneath = text
    return [text[:LONGEST_HEADER] for text in headers[:MOST_HEADERS][::-1]]


def _decorators(lines: Sequence[str], definition: int) -> list[str]:
    found = []
    for line in reversed(lines[max(definition - MOST_HEADERS, 0) : definition]):
        if not line.lstrip().startswith("@"):
            break
        found.append(line.strip().partition("(")[0])
    return found


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
