"""Parses facts, and checks their shape once so that no later code has to."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterator
from typing import Any, Callable

RawFact = dict[str, Any]  # of any kind, as its file has it

_Check = Callable[[Any], bool]
_LONGEST_RUN = 1e10  # seconds
_SURROGATE = re.compile("[\ud800-\udfff]")


def _integer(value: Any) -> bool:
    return type(value) is int and -(1 << 62) < value < 1 << 62


def _count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 1 << 31


def _size(value: Any) -> bool:
    """A failed call may have asked for anything."""
    return type(value) is int and abs(value) <= 1 << 64


def _number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1 << 62


def _seconds(value: Any) -> bool:
    return (type(value) is float or type(value) is int) and -_LONGEST_RUN < value < _LONGEST_RUN


def _flag(value: Any) -> bool:
    return type(value) in (bool, int)


def _text(value: Any) -> bool:
    return type(value) is str


def _mapping(value: Any) -> bool:
    return type(value) is dict


class _Maybe:
    def __init__(self, check: _Check) -> None:
        self.check = check

    def __call__(self, value: Any) -> bool:
        return value is None or self.check(value)


def _list_of(check: _Check) -> _Check:
    return lambda value: type(value) is list and all(map(check, value))


def _row(*checks: _Check) -> _Check:
    def is_row(value: Any) -> bool:
        return type(value) is list and len(value) >= len(checks) and all(c(v) for c, v in zip(checks, value))

    return is_row


def _object(**checks: _Check) -> _Check:
    return lambda value: type(value) is dict and all(check(value.get(key)) for key, check in checks.items())


_INTEGER, _TEXT = _Maybe(_integer), _Maybe(_text)
_ERROR = _object(type=_TEXT, errno=_INTEGER, message=_TEXT, file=_TEXT, line=_INTEGER, function=_TEXT)
_COMMAND = {"command": _Maybe(_list_of(_text)), "environment": _Maybe(_mapping)}
_PASS: dict[str, _Check] = {"process": _integer, "pass": _integer, "label": _integer}
_PHASE: dict[str, _Check] = {"process": _integer, "phase": _text}
_LATE: dict[str, _Check] = {"idle": _Maybe(_seconds)}
_STAGE: dict[str, _Check] = {"process": _integer, "stage": _text, "label": _integer, "number": _count, **_LATE}
_HELD = _list_of(_object(branch=_count, stack=_integer, resource=_text, bytes=_size, count=_count))
_BRANCH = _object(
    **dict.fromkeys(("name", "type", "module", "own_name", "file"), _TEXT),
    **dict.fromkeys(("length", "capacity"), _Maybe(_size)),
    **{"parent": _count, "objects": _size, "edge": _text},
)

PROCESS_KEYS = frozenset({"process", "parent", "creator"})
STACK_KEYS = frozenset({"stack", "origin", "creator_stack"})
KINDS_WITH_NESTED_STACKS = ("holder", "search", "untouched")
_REFERENCES = PROCESS_KEYS | STACK_KEYS | {"snapshot"}

_SHAPES: dict[str, dict[str, _Check]] = {
    "job": {
        **_COMMAND,
        **dict.fromkeys(("host", "cwd", "version"), _TEXT),
        **dict.fromkeys(("sample_bytes", "page_size"), _INTEGER),
        **dict.fromkeys(("started", "age"), _Maybe(_seconds)),
    },
    "account": {"account": _integer, "resource": _text, "device": _TEXT, "level": _text},
    "frames": {"frames": _list_of(_row(_integer, _text, _TEXT, _INTEGER, _TEXT, _TEXT, _TEXT))},
    "process": {**_COMMAND, "process": _integer, "pid": _INTEGER, "end": _Maybe(_seconds), "exit": _INTEGER},
    "limit": {"limit": _text, "value": _Maybe(_size), "used": _Maybe(_size)},
    "oom_kill": {"source": _TEXT, "kills": _INTEGER},
    "failure": {"call": _TEXT, "resource": _TEXT, "errno": _INTEGER, "requested": _Maybe(_size), "device": _TEXT},
    "descriptor": {"number": _INTEGER, "type": _TEXT, "target": _TEXT},
    "segment": {"name": _TEXT},
    "left_behind": {"segments": _list_of(_row(_text, _integer, _INTEGER, _INTEGER))},
    "gap": {"process": _integer, "lost": _INTEGER},
    "notice": {"notice": _text, "message": _text, "times": _INTEGER},
    "end": {"exit": _INTEGER, "lost_records": _INTEGER},
    "stop": {"signal": _integer, "happened": _seconds},
    "role": {"process": _integer, "role": _text, "rank": _INTEGER},
    "heap_stats": {"process": _integer, "cpu_ms": _INTEGER},
    "script_end": {"process": _integer, "error": _Maybe(_ERROR)},
    "label": {"label": _integer, "phase": _TEXT, "stage": _TEXT},
    "pass_start": {**_PASS, **_LATE, "number": _Maybe(_count)},
    "pass_trains": _PASS,
    "pass_end": {**_PASS, **_LATE, "batches": _INTEGER},
    "epoch": {"process": _integer, "number": _count, "source": _TEXT, **_LATE},
    "stage_start": _STAGE,
    "stage_end": _STAGE,
    "count": {"process": _integer, "of": _text, "total": _integer, **_LATE},
    "phase_start": _PHASE,
    "phase_end": _PHASE,
    **dict.fromkeys(("suite_start", "tests_end", "suite_end"), {"process": _integer}),
    "test": {"process": _integer, "label": _integer, "name": _text},
    "fixture": {"process": _integer, "label": _integer, "name": _text, "scope": _text},
    "test_failed": {"process": _integer, "label": _integer},
    "control": {"lines": _list_of(_row(_text, _integer, _list_of(_text)))},
    "holder": {
        **{"process": _integer, "path": _text, "type": _text, "counts": _text, "items": _integer},
        **{"emptied": _flag, "seconds": _seconds, "gained": _number, "examined": _number},
        "blocks": _Maybe(_list_of(_object(stack=_integer, resource=_text, bytes=_number))),
        "segments": _Maybe(_list_of(_object(stack=_integer, bytes=_number, count=_number))),
        "opened": _Maybe(_list_of(_object(stack=_integer, count=_number))),
    },
    "search": {
        **{"process": _integer, "reach": _text, "graphs": _text, "branches": _list_of(_BRANCH)},
        **{"sought": _HELD, "held": _HELD, "purpose": _TEXT},
        "unseen": _list_of(_object(branch=_count, of=_text, count=_size, library=_TEXT)),
    },
    "untouched": {"process": _integer, "blocks": _list_of(_object(stack=_integer, resource=_text, bytes=_size))},
    "framework": {"name": _text, "version": _text, "settings": _mapping},
    "missed_peak": {"process": _integer, "above": _size},
    "out_of_memory": {
        **dict.fromkeys(("live", "reserved", "largest_free", "capacity", "free", "cached"), _Maybe(_size)),
        **{"process": _integer, "number": _integer, "requested": _size, "resource": _text, "call": _text},
    },
    "memory_recovered": dict.fromkeys(("process", "first", "last"), _integer),
}


def parse_facts(content: bytes) -> list[Any] | None:
    """The items of a section of facts, or None if it is no JSON list."""
    try:
        items = json.loads(content.decode())
        if b"\\ud" in content or b"\\uD" in content:
            items = _without_surrogates(items)
    except (ValueError, RecursionError):
        return None
    return items if type(items) is list else None


def is_well_formed(fact: RawFact) -> bool:
    if type(fact) is not dict or type(fact.get("kind")) is not str:
        return False
    checks = _checks(fact["kind"], tuple(fact))
    if checks is None:
        return False
    for key, check, may_be_null in checks:
        value = fact[key]
        if not (may_be_null if value is None else check(value)):
            return False
    return True


@functools.lru_cache(maxsize=1024)
def _checks(kind: str, keys: tuple[str, ...]) -> list[tuple[str, _Check, bool]] | None:
    """Each known one of `keys`, the check of its value, and whether that may be null. None if a key is missing."""
    shape: dict[str, _Check] = {"time": _seconds, **dict.fromkeys(_REFERENCES, _INTEGER), **_SHAPES.get(kind, {})}
    if any(key not in keys and not check(None) for key, check in shape.items()):
        return None
    known = ((key, check) for key, check in shape.items() if key in keys)
    return [(key, check.check, True) if isinstance(check, _Maybe) else (key, check, False) for key, check in known]


def freeze_process(fact: RawFact) -> None:
    """Turns a `process` fact's command and variables into tuples, which all processes that are alike then share."""
    if "command" in fact:
        fact["command"] = _shared(tuple(fact["command"] or ()))
    if "environment" in fact:
        variables = fact["environment"] or {}
        fact["environment"] = _shared(tuple(sorted(zip(variables, map(str, variables.values())))))


@functools.lru_cache(maxsize=1024)
def _shared(value: tuple[Any, ...]) -> tuple[Any, ...]:
    return value


def nested_stacks(value: Any) -> Iterator[int]:
    """The values of `stack` keys at any depth."""
    if type(value) is dict:
        if _integer(value.get("stack")):
            yield value["stack"]
        value = list(value.values())
    if type(value) is list:
        for item in value:
            if type(item) in (dict, list):
                yield from nested_stacks(item)


def with_nested_stacks(value: Any, renumber: Callable[[int], Any]) -> Any:
    if type(value) is list:
        return [with_nested_stacks(item, renumber) for item in value]
    if type(value) is not dict:
        return value
    return {
        key: renumber(item) if key == "stack" and _integer(item) else with_nested_stacks(item, renumber)
        for key, item in value.items()
    }


def _without_surrogates(value: Any) -> Any:
    """Arrow, and so pandas, refuses the surrogates that stand for undecodable bytes. They become `\\xNN`."""
    if type(value) is str:
        return _SURROGATE.sub(_escape, value)
    if type(value) is list:
        return [_without_surrogates(item) for item in value]
    if type(value) is dict:
        return {_without_surrogates(key): _without_surrogates(item) for key, item in value.items()}
    return value


def _escape(match: re.Match[str]) -> str:
    code = ord(match.group())
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"
