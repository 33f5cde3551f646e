"""The warning that a finding will soon reach a limit."""

from __future__ import annotations

from leaktrace.analysis.results import Diagnosis, Finding
from leaktrace.report.words.finding import finding_card


def alarm_words(finding: Finding, diagnosis: Diagnosis, folder: str) -> str:
    """One line, so that it stays whole among the job's own output."""
    card = finding_card(finding, diagnosis, folder)
    culprits = [
        f"{row.label}{'' if row.label == 'kept by' else ' at'} {row.text}" for row in card.rows if row.is_culprit
    ]
    cause = ", ".join(filter(None, [f"{card.title} {card.figure}", card.context, *culprits]))
    return f"{cause}. {card.forecast}"
