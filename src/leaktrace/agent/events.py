"""Sends the agent's facts (docs/agent.md) to the collector."""

from __future__ import annotations

from . import native

LONGEST_TEXT = 300
_ESCAPES = {**{code: f"\\u{code:04x}" for code in range(32)}, ord('"'): '\\"', ord("\\"): "\\\\"}
_noticed: set[str] = set()


def send(kind: str, fields: dict[str, object], snapshot: bool = False) -> None:
    native.note(_json({"kind": kind, **fields}), snapshot)


def notice(kind: str, message: str) -> None:
    """Tells the user, once for each kind, what the agent could not see."""
    if kind not in _noticed:
        _noticed.add(kind)
        send("notice", {"notice": kind, "message": message})


def forget_notices() -> None:
    _noticed.clear()


def _json(value: object) -> str:
    if isinstance(value, str):
        text = str.encode(value, "utf-8", "backslashreplace").decode()
        return '"' + text[: LONGEST_TEXT * 4].translate(_ESCAPES) + '"'
    if isinstance(value, dict):
        return "{" + ",".join([f'"{key}":{_json(item)}' for key, item in value.items()]) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(_json, value)) + "]"
    if isinstance(value, float):
        return f"{value:.4f}"
    if isinstance(value, bool):
        return "true" if value else "false"
    return int.__repr__(value) if isinstance(value, int) else "null"
