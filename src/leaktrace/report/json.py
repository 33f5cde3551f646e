"""A diagnosis as plain data, for `leaktrace report --json`. Keys may be added, and never changed or removed."""

from __future__ import annotations

import dataclasses
import json
import math
from typing import Any

from leaktrace.analysis.results import Diagnosis, Ending, Finding, Holder, Peak, PeakSite, Site
from leaktrace.report.words.text import valid_unicode

Record = dict[str, Any]

FORMAT = 1
FINDING_KEYS = (
    *("resource", "device", "growth", "per", "file", "line", "function", "kept_by", "phase", "role", "rank", "advice"),
    *("source", "low", "high", "total", "native_function", "evidence", "forecast", "parts"),
    *("via", "rates", "work_left", "fatal", "holder", "bound", "tests"),
)
PEAK_KEYS = (
    *("resource", "device", "amount", "time", "baseline", "epoch", "step", "phase", "rank"),
    *("sites", "uses", "advice", "limit", "fatal", "beside_pool"),
)


def report_json(diagnosis: Diagnosis) -> str:
    """ASCII only, so that it survives any terminal and holds no control character."""
    return json.dumps(report_record(diagnosis), indent=1, allow_nan=False).replace("\x7f", "\\u007f")


def report_record(diagnosis: Diagnosis) -> Record:
    split = diagnosis.reconciliation
    return _plain(
        {
            "format": FORMAT,
            "verdict": diagnosis.verdict,
            "findings": finding_records(diagnosis),
            "ending": ending_record(diagnosis.ending),
            "notices": notice_records(diagnosis),
            "lost_records": diagnosis.lost_records,
            "duration": diagnosis.duration,
            "epochs": diagnosis.rounds.epochs,
            "processes": diagnosis.processes,
            "per": diagnosis.rounds.per,
            "smallest_leak": diagnosis.smallest_leak,
            "more_seconds": diagnosis.more_seconds,
            "more_epochs": diagnosis.more_epochs,
            "peaks": peak_records(diagnosis),
            "reconciliation": split and {**_plain(split), "parts": dict(split.parts)},
            "work": dict(diagnosis.rounds.counts) | ({"test": diagnosis.tests} if diagnosis.tests else {}),
            "smallest_rates": dict(diagnosis.smallest_rates),
            "more_work": dict(diagnosis.more_work),
            "filling": [finding_record(finding) for finding in diagnosis.filling],
        }
    )


def finding_records(diagnosis: Diagnosis) -> list[Record]:
    return [finding_record(finding) for finding in diagnosis.findings]


def finding_record(finding: Finding) -> Record:
    parts = [
        {"resource": part.resource, "device": part.device, "growth": part.growth, **_site(part.site), "via": part.via}
        for part in finding.parts
    ]
    holder, bound = finding.holder, finding.bound
    derived = {**_site(finding.site), "kept_by": (holder.path or None) if holder else None, "parts": parts}
    derived |= {
        "holder": holder and _holder(holder),
        "bound": bound and {**vars(bound), "work_left": dict(bound.work_left)},
    }
    derived["tests"] = finding.tests and {
        "count": finding.tests.among,
        "largest": [{"name": name, "total": total} for name, total in finding.tests.largest],
    }
    derived |= {"rates": dict(finding.rates), "work_left": dict(finding.work_left)}
    return _plain({key: derived[key] if key in derived else getattr(finding, key) for key in FINDING_KEYS})


def peak_records(diagnosis: Diagnosis) -> list[Record]:
    return [_peak(peak) for peak in diagnosis.peaks]


def ending_record(ending: Ending) -> Record:
    return _with_flat_site(_plain(ending) | {"largest": [_with_flat_site(_plain(one)) for one in ending.largest]})


def notice_records(diagnosis: Diagnosis) -> list[Record]:
    return _plain(diagnosis.notices)


def _peak(peak: Peak) -> Record:
    derived = {"sites": [peak_site_record(one) for one in peak.sites], "uses": dict(peak.uses), "fatal": peak.is_fatal}
    derived["beside_pool"] = [{**_site(one.site), "via": one.via, "bytes": one.bytes} for one in peak.beside_pool]
    return _plain({key: derived[key] if key in derived else getattr(peak, key) for key in PEAK_KEYS})


def peak_site_record(one: PeakSite) -> Record:
    holder = one.holder
    kept = {"kept_by": (holder.path or None) if holder else None, "holder": holder and _holder(holder)}
    rest = {key: getattr(one, key) for key in ("bytes", "resource", "use", "role", "processes")}
    return _plain({**_site(one.site), "via": one.via, **kept, **rest})


def _holder(holder: Holder) -> Record:
    path = [reference.text for reference in holder.shown] if holder.references else [holder.path] * bool(holder.path)
    return {"kind": holder.kind, "path": path, "file": holder.file, "share": holder.share, "capacity": holder.capacity}


def _site(site: Site) -> Record:
    return {"file": site.file, "line": site.line, "function": site.function, "source": site.source}


def _with_flat_site(record: Record) -> Record:
    """The keys of its `site` stand in that one's place."""
    return dict(pair for key, value in record.items() for pair in (value.items() if key == "site" else [(key, value)]))


def _plain(value: Any) -> Any:
    """Only what strict JSON can hold: no numpy scalar, no NaN, no lone surrogate."""
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, str):
        return valid_unicode(value)
    if hasattr(value, "item"):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
