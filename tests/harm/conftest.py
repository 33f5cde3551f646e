import pytest
from support.running import run_bounded

import leaktrace


@pytest.fixture(scope="session")
def assert_unharmed(run_traced, tmp_path_factory):
    """Runs a command untraced and traced, and compares all that it shows. Returns the opened trace."""

    def check(command, *, sample_bytes, **running):
        limits = {"timeout": 120, "memory": 2 << 30, **running}
        alone = run_bounded(command, cwd=tmp_path_factory.mktemp("untraced"), **limits)
        assert alone.status == 0 and "done\n" in alone.stdout, alone.stderr
        traced = run_traced(command, options=["--sample-bytes", sample_bytes], **limits)
        assert (traced.status, traced.stderr, traced.stdout) == (alone.status, alone.stderr, alone.stdout)
        trace = leaktrace.open(traced.trace)
        assert len(trace.stacks), "it was not traced at all"
        return trace

    return check
