"""What the tests of warnings and of metrics share."""

import contextlib
import socket
import sys
import urllib.request
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

PROGRAMS = Path(__file__).parent / "programs"
OPENS_FILES = PROGRAMS / "opens_files.py"
LEAK_LINE = 1 + next(at for at, line in enumerate(OPENS_FILES.read_text().splitlines()) if "os.open(" in line)
HOSTILE = 'a "b" \\n} $(touch run) `touch run` \x1b[2J\n训练.py'


def holds(descriptors=0, mib=0):
    return [sys.executable, PROGRAMS / "holds.py", descriptors, mib]


def stop(job):
    (job.trace.parent / "stop").touch()
    return job.wait()


def helpers(job, name):
    """The job's `watcher` or `judge`."""
    found = []
    for process in job.tree():
        with contextlib.suppress(psutil.Error):
            found += [process] * (f"leaktrace.cli.watch.{name}" in process.cmdline())
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def fetch(port, path):
    """None until the server is ready."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError), opener.open(f"http://127.0.0.1:{port}{path}", timeout=30) as answer:
        return answer.read().decode()


def samples(text, name, **labels):
    found = (sample for family in text_string_to_metric_families(text or "") for sample in family.samples)
    return [one for one in found if one.name == f"leaktrace_{name}" and labels.items() <= one.labels.items()]


def wait_for_figure(job, port, name, least, **labels):
    job.wait_until(lambda: any(one.value >= least for one in samples(fetch(port, "/metrics"), name, **labels)))
