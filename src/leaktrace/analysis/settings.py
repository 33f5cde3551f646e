"""Which of a framework's settings can be advised: those that its version has, and that are not on already."""

from __future__ import annotations

import re

from leaktrace.frameworks import Framework
from leaktrace.trace.recording import Recording

_NEWEST = (1 << 30,)


class Installed:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def remedy(self, framework: Framework | None, trouble: str, device: str | None = None, seen: str = "") -> str:
        """A sentence, or nothing. `seen` names calls that the job made."""
        if framework is None:
            return ""
        version, variables = self._of(framework)
        state = "\n".join([*(f"{name}={value}" for name, value in variables.items()), seen])
        kind = device and device.partition(":")[0]
        for one in framework.settings:
            exists = one.trouble == trouble and one.device in (None, kind) and version >= one.since
            is_needless = one.unless and re.search(one.unless, state, re.MULTILINE)
            if exists and not is_needless and re.search(one.needs, state, re.MULTILINE):
                return one.sentence
        return ""

    def variable(self, framework: Framework, name: str) -> str | None:
        return self._of(framework)[1].get(name)

    def _of(self, framework: Framework) -> tuple[tuple[int, ...], dict[str, str]]:
        """Release 0.1.0 recorded no version, and only the command's variables. A build from source is 0.0.0."""
        facts = [fact for fact in self._recording.facts_of("framework") if fact["name"] == framework.name]
        if not facts:
            return _NEWEST, self._recording.jobs[0].environment
        version = tuple(map(int, re.findall(r"\d{1,9}", facts[-1]["version"])[:2]))
        return version if any(version) else _NEWEST, facts[-1]["settings"]
