"""A running verdict as plain data: the report, what grows, and the warnings that are due."""

from __future__ import annotations

from leaktrace.analysis.results import Finding, Site
from leaktrace.analysis.run import Run
from leaktrace.analysis.watch.results import Growth
from leaktrace.report.json import Record, finding_record, report_record
from leaktrace.report.words.alarm import alarm_words
from leaktrace.report.words.text import short_path


def running_record(run: Run, alarms: list[Finding]) -> Record:
    findings = run.diagnosis.findings
    causes = {cause for one in findings for cause in _causes(one)}
    late = [one for one in alarms if causes.isdisjoint(_causes(one))]
    return {
        "report": report_record(run.diagnosis),
        "growth": [_growth(one, run.folder) for one in (*findings, *late)],
        "alarms": [{"causes": _causes(one), "warning": _warning(one, run)} for one in alarms],
    }


def _warning(finding: Finding, run: Run) -> Record:
    record = finding_record(finding)
    ahead = {key: record["forecast"][key] for key in ("limit", "value", "used", "seconds")}
    return {"message": alarm_words(finding, run.diagnosis, run.folder), **ahead, "finding": record}


def _causes(finding: Finding) -> list[str]:
    """What tells it in a later verdict, where another of its sites or resources may lead."""
    sites = (finding.site, *(part.site for part in finding.parts))
    named = [f"{site.file}:{site.line} {site.function}" for site in sites if site != Site()]
    return named or [f"{finding.resource} {finding.device}"]


def _growth(finding: Finding, folder: str) -> Growth:
    site, ahead = finding.site, finding.forecast
    place = f"{short_path(site.file, folder)}:{site.line or 0}" if site.file else site.function or ""
    rate = float(dict(finding.rates)["second"])
    limit, seconds = (ahead.limit, float(ahead.seconds)) if ahead else (None, None)
    return Growth(finding.resource, finding.device, finding.rank, finding.role, place, rate, limit, seconds)
