"""Traces that the views' tests share, and a way to run a command without the cost of a new interpreter."""

from __future__ import annotations

from collections import namedtuple

import pytest
from views import browsers, traces

from leaktrace.cli.main import main

Said = namedtuple("Said", "status out err")


@pytest.fixture
def cli(capsys):
    def run(*words):
        status = main([str(word) for word in words])
        return Said(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="module", params=browsers.NAMES)
def browser(request):
    with browsers.start(request.param) as driver:
        yield driver


@pytest.fixture
def open_page(browser):
    """Opens a page, or a trace's report. The test fails if a script does, or if the page asks for another file."""
    page = browsers.Page(browser)

    def open_file(path, width=1280):
        return page.open(report_of(path) if path.suffix == ".ltrace" else path, width)

    yield open_file
    page.check()


def report_of(trace):
    path = trace.with_suffix(".html")
    assert path.exists() or main(["report", str(trace), "--html", str(path)]) == 0
    return path


def _trace(name, write, **options):
    @pytest.fixture(scope="session", name=name)
    def fixture(tmp_path_factory):
        return write(tmp_path_factory.mktemp(name) / f"{name}.ltrace", **options)

    return fixture


leaky = _trace("leaky", traces.training)
healthy = _trace("healthy", traces.training, leak=0, shift=3)
killed = _trace("killed", traces.training, exit=-9, descriptors=20)
young = _trace("young", traces.training, epochs=1, finish=False)
hostile = _trace("hostile", traces.hostile, words=list(traces.HOSTILE), exit=-9)
empty = _trace("empty", traces.empty)
uneven = _trace("uneven", traces.uneven_ranks)
spiky = _trace("spiky", traces.spiky)
late_death = _trace("late_death", traces.late_death)
held = _trace("held", traces.held)
crowded = _trace("crowded", traces.crowded)
large_batch = _trace("large_batch", traces.large_batch)
full_device = _trace("full_device", traces.full_device)
