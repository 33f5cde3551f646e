"""A long run's totals come rarely, unless a limit fills."""

import numpy as np
import pytest
from support.running import GIB, MIB

from leaktrace.trace.file.reader import read


@pytest.mark.parametrize(("age", "rise", "pause"), [(10, MIB, 2), (7200, MIB, 16), (7200, 20 * MIB, 2)])
def test_how_often_the_use_of_a_limit_is_written(job, age, rise, pause):
    job.limits["cgroup"] = GIB
    job.sleep(age)
    for step in range(1, 41):
        job.use["cgroup"] = step * rise
        job.collector.step()
        job.sleep(2)
    recording = read(job.finish())
    rows = recording.totals[recording.totals.account.isin(recording.accounts_of("cgroup"))]
    assert np.median(np.diff(rows.time)) == pytest.approx(pause, abs=0.01)
    assert rows["bytes"].iloc[-1] == 40 * rise
