"""Traces that the views' tests share, and a way to run a command without the cost of a new interpreter."""

from __future__ import annotations

from collections import namedtuple

import pytest
from views import traces

from leaktrace.cli.main import main

Said = namedtuple("Said", "status out err")


@pytest.fixture
def cli(capsys):
    def run(*words):
        status = main([str(word) for word in words])
        return Said(status, *capsys.readouterr())

    return run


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
