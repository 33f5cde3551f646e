"""What keeps a growing site's memory. A missing holder is better than a wrong one."""

from __future__ import annotations

from dataclasses import replace

from leaktrace.analysis.leaks.holders.at_peak import holder_at_peak
from leaktrace.analysis.leaks.holders.census import Censuses
from leaktrace.analysis.leaks.holders.growing import Growing
from leaktrace.analysis.leaks.holders.searches import Searches
from leaktrace.analysis.results import NATIVE, Holder
from leaktrace.trace.recording import Recording

__all__ = ["Growing", "Holders"]


class Holders:
    def __init__(self, recording: Recording) -> None:
        self._searches, self._censuses = Searches(recording), Censuses(recording)
        self._recording = recording

    def find(self, site: Growing) -> Holder | None:
        return (self._searches.find(site) or self._censuses.find(site)) if site.rate > 0 else None

    def at_peak(self, site: Growing) -> Holder | None:
        """`site` rises to its peak. Growth must be seen twice to be told, which is the surer of the two."""
        holder = self.find(site)
        if holder and holder.kind != NATIVE:
            return replace(holder, capacity=None, full_at=None, beside=())
        return holder_at_peak(site, self._recording.facts_of("search"))
