"""Peaks that come and go between two snapshots."""

import numpy as np
from support.rings import BLOCK
from support.running import MIB

from leaktrace.analysis.usage.levels import level_by_snapshot
from leaktrace.trace.file.reader import read


def test_a_lower_peak_after_a_higher_one_has_its_snapshot_too(job):
    for line, count in ((5, 96), (9, 64)):
        blocks = np.zeros(count, BLOCK)
        blocks["size"], blocks["stack"] = MIB, job.main.stack(line)
        for kind in ("ALLOC", "FREE"):
            job.sleep(0.001)
            job.main.ring.blocks(kind, blocks)
    job.sleep(0.001)
    recording = read(job.finish())
    levels = level_by_snapshot(recording, recording.accounts_of("heap"))
    assert levels[recording.snapshots.reason == "peak"].tolist() == [96 * MIB, 64 * MIB]
