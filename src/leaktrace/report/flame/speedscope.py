"""The file format of speedscope."""

from __future__ import annotations

import json

from leaktrace.report.flame.profile import Profile
from leaktrace.report.flame.tree import Box


def speedscope(profile: Profile) -> str:
    numbers = profile.numbered_boxes(0)
    sampled = {
        "type": "sampled",
        "name": profile.title,
        "unit": "bytes" if profile.in_bytes else "none",
        "startValue": 0,
        "endValue": profile.total,
        "samples": [[numbers[box] for box in path] for path, _ in profile.samples],
        "weights": [amount for _, amount in profile.samples],
    }
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "leaktrace",
        "name": profile.title,
        "shared": {"frames": [_frame(box, profile.folder) for box in numbers]},
        "profiles": [sampled],
    }
    return json.dumps(document, separators=(",", ":"))


def _frame(box: Box, folder: str) -> dict[str, str | int]:
    fields: dict[str, str | int] = {"name": box.label(folder), "file": box.file, "line": box.line}
    return {key: value for key, value in fields.items() if value}
