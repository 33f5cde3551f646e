"""Checks a fresh install. Usage: check.py job PYTHON COMMAND... | demo COMMAND... | verdict TRACE COMMAND...

COMMAND starts that install's leaktrace.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = Path(__file__).resolve().with_name("leak.py")


def run(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, (command, done.returncode, done.stderr)
    return done


def verdict(trace, *leaktrace):
    """A trace of leak.py has its one leak."""
    (finding,) = json.loads(run(*leaktrace, "report", trace, "--json").stdout)["findings"]
    assert (finding["resource"], finding["line"], finding["kept_by"]) == ("heap", 10, "kept"), finding
    assert abs(finding["growth"] / (8 << 20) - 1) < 0.1, finding


def job(python, *leaktrace):
    """Traces leak.py under another environment's Python, and makes each view of the trace."""
    traced = run(*leaktrace, "-o", "leak.ltrace", "--fail-on-leak", python, PROGRAM, status=3)
    assert "leak.py:10" in traced.stderr, traced.stderr
    verdict("leak.ltrace", *leaktrace)
    run(*leaktrace, "report", "leak.ltrace", "--html", "report.html")
    run(*leaktrace, "flamegraph", "leak.ltrace", "-o", "flame.html")
    run(*leaktrace, "export", "leak.ltrace", "-o", ".", "--format", "csv")
    for name in ("report.html", "flame.html", "findings.csv"):
        assert "leak.py" in Path(name).read_text(encoding="utf-8"), name


def demo(*leaktrace):
    output = run(*leaktrace, "demo").stdout
    assert "1 leak" in output and "train.py:" in output, output
    assert "train.py" in Path("leaktrace-demo/report.html").read_text(encoding="utf-8")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        {"job": job, "demo": demo, "verdict": verdict}[sys.argv[1]](*sys.argv[2:])
