"""Run by a fresh install's Python: traces leak.py under the interpreter given, and makes each view of the trace."""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

LEAKTRACE = Path(sys.executable).with_name("leaktrace")
PROGRAM = Path(__file__).with_name("leak.py")


def leaktrace(*arguments, status=0):
    done = subprocess.run([LEAKTRACE, *arguments], capture_output=True, text=True, timeout=120)
    assert done.returncode == status, (arguments, done.returncode, done.stderr)
    return done


def check(python, folder):
    trace = folder / "leak.ltrace"
    run = leaktrace("-o", trace, "--fail-on-leak", python, PROGRAM, status=3)
    assert "leak.py:10" in run.stderr, run.stderr

    (finding,) = json.loads(leaktrace("report", trace, "--json").stdout)["findings"]
    assert (finding["resource"], finding["line"], finding["kept_by"]) == ("heap", 10, "kept"), finding
    assert abs(finding["growth"] / (8 << 20) - 1) < 0.1, finding

    leaktrace("report", trace, "--html", folder / "report.html")
    leaktrace("flamegraph", trace, "-o", folder / "flame.html")
    leaktrace("export", trace, "-o", folder, "--format", "csv")
    for name in ("report.html", "flame.html", "findings.csv"):
        assert "leak.py" in (folder / name).read_text(encoding="utf-8"), name


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))
    with tempfile.TemporaryDirectory() as scratch:
        check(sys.argv[1], Path(scratch))
