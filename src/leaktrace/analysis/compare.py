"""Match the findings of two runs, though an edit may have moved their lines."""

from __future__ import annotations

from pathlib import PurePath

from leaktrace.analysis.peaks.movement import peak_changes
from leaktrace.analysis.results import TOO_SHORT, Change, Comparison, Diagnosis, Finding, Site

_ORDER = ("remaining", "new", "undecided", "gone")
_ALIKE = 2.0  # the `_likeness` that pairs two findings: one holder, or one line's text in the same file or function


def compare(before: Diagnosis, after: Diagnosis) -> Comparison:
    """Say of each finding whether it is gone, remaining or new."""
    pairs = _pair(before.findings, after.findings)
    # A run that was too short shows neither that a leak has gone nor that one was absent.
    only_before = "undecided" if after.verdict == TOO_SHORT else "gone"
    only_after = "undecided" if before.verdict == TOO_SHORT else "new"
    changes = [
        Change("remaining", old, after.findings[pairs[index]]) if index in pairs else Change(only_before, old, None)
        for index, old in enumerate(before.findings)
    ]
    changes += [
        Change(only_after, None, new) for index, new in enumerate(after.findings) if index not in pairs.values()
    ]
    changes.sort(key=lambda change: _ORDER.index(change.status))
    return Comparison(before, after, tuple(changes), peak_changes(before, after))


def _pair(before: tuple[Finding, ...], after: tuple[Finding, ...]) -> dict[int, int]:
    scored = [(_likeness(old, new), i, j) for i, old in enumerate(before) for j, new in enumerate(after)]
    pairs: dict[int, int] = {}
    for score, i, j in sorted(scored, key=lambda item: -item[0]):
        if score >= _ALIKE and i not in pairs and j not in pairs.values():
            pairs[i] = j
    return pairs


def _likeness(old: Finding, new: Finding) -> float:
    if not _resources(old) & _resources(new):
        return 0.0
    if old.site.file is None and new.site.file is None:
        return _ALIKE + (old.role == new.role) if old.resource == new.resource else 0.0
    same_holder = bool(old.holder and new.holder and old.holder.path and old.holder.path == new.holder.path)
    shared_site = max(_site_likeness(one, other) for one in _sites(old) for other in _sites(new))
    # The headline site counts twice, to choose between findings that have a part in common.
    return shared_site + _ALIKE * same_holder + 0.1 * _site_likeness(old.site, new.site) + _via_likeness(old, new)


def _via_likeness(old: Finding, new: Finding) -> float:
    """Chooses among the findings of one line. Different vias still pair: a cause's largest can change."""
    return 0.1 if old.via and new.via and old.via.function == new.via.function else 0.0


def _site_likeness(old: Site, new: Site) -> float:
    """Text and names decide; a line's number only helps where the text is missing."""
    if old.file is None or new.file is None:
        return 0.0
    same_file = PurePath(old.file).name == PurePath(new.file).name
    same_function = old.function == new.function
    same_line = same_function and old.line == new.line
    if not old.source or not new.source:
        return _ALIKE if same_file and same_line else 0.0
    if "".join(old.source.split()) != "".join(new.source.split()):
        return 0.0
    return 1.0 + same_file + same_function + 0.5 * same_line


def _sites(finding: Finding) -> list[Site]:
    return [finding.site, *(part.site for part in finding.parts)]


def _resources(finding: Finding) -> set[str]:
    return {finding.resource, *(part.resource for part in finding.parts)}
