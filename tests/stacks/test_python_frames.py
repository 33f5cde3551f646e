"""Python frames, compared with what the interpreter says of itself."""

import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from stacks.probing import MARK
from support.environments import FREE_THREADED, VERSIONS
from support.interpreters import CHECKOUT, interpreter


@pytest.fixture(scope="module", params=[*VERSIONS, *FREE_THREADED])
def any_python(request):
    return interpreter(request.param)


@pytest.fixture(scope="module")
def log(any_python, probe_python):
    return probe_python(any_python, "python_stacks.py")


def disagreements(log):
    marks = {(label, key) for label, key in log.marks if label.startswith("[")}
    assert len(marks) > 300
    found = [(json.loads(label), [list(f[1:]) for f in log.frames(key) if f.python]) for label, key in marks]
    return [(expected, frames) for expected, frames in found if frames != expected]


def test_the_layout_is_that_of_the_headers(any_python):
    row = subprocess.check_output([sys.executable, CHECKOUT / "scripts/python_layouts.py", any_python], text=True)
    assert row.startswith("{.version")
    assert row in (CHECKOUT / "csrc/stacks/layouts.inc").read_text()


def test_files_functions_and_lines_are_exact(log):
    assert disagreements(log) == []
    assert log.notices == []


@pytest.mark.parametrize("version", [VERSIONS[-1], *FREE_THREADED])
def test_each_of_many_threads_has_its_own_frames(version, probe_python):
    assert disagreements(probe_python(interpreter(version), "many_threads.py")) == []


def test_native_frames_stand_between_the_right_python_frames(log):
    frames = log.stack("interleaved")
    # ctypes is part of some interpreters, and libffi has many names.
    shown = [frame.name if frame.python else Path(frame.file).name for frame in frames]
    shown = [name for name, _ in itertools.groupby(shown) if not re.match("_ctypes|libffi", name)]
    assert re.match("(lib)?python3", shown[0])
    assert shown[1:] == ["inner", "<lambda>", "middle", "libcallbacks.so", "outer", "<module>"]


def test_a_deep_stack_keeps_both_ends(log):
    # Their innermost native frames differ where the interpreter has specialised the call in between.
    for frames in map(log.frames, log.keys("deep")):
        names = [name for name, _ in itertools.groupby(frame.name for frame in frames if frame.python)]
        assert names == ["recurse", "<frames left out>", "recurse", "<module>"] and len(frames) == 257
    assert len(log.keys("deep")) == 2


def test_each_definition_is_sent_once(log):
    assert log.definitions == len(log.stacks) + len(log.owners)


def test_locals_are_read(log):
    assert log.stdout == "locals agree\n"


def test_without_native_stacks_only_python_frames_remain(probe_python):
    log = probe_python(interpreter("3.12"), "python_stacks.py", PROBE_NO_NATIVE=1)
    assert disagreements(log) == []
    assert all(python for python, _, _ in log.owners.values())


@pytest.mark.parametrize(
    ("version", "disguise", "named"),
    [
        ("3.12", {"PROBE_HIDE": "PyCode_Type"}, "3.12"),
        ("3.15", {"PROBE_VERSION": "3.99.0 (main)"}, "3.99.0 "),
        ("3.15", {"PROBE_VERSION": "3.15.0b2 (main)"}, "3.15.0b2 "),
        ("3.14t", {"PROBE_HIDE": "_Py_DecRefShared"}, "3.14"),  # a known version whose objects are of another shape
    ],
)
def test_an_interpreter_that_cannot_be_read_gets_native_frames_and_a_notice(version, disguise, named, probe_python):
    log = probe_python(interpreter(version), "python_stacks.py", "--no-locals", **disguise)
    ((kind, message),) = log.notices
    assert kind == "unknown interpreter" and f"Python {named}" in message
    frames = log.stack("interleaved")
    assert not any(frame.python for frame in frames)
    assert any(frame.file.endswith("libcallbacks.so") for frame in frames)


def test_daemon_threads_may_capture_while_their_frames_are_freed(any_python, probe_python):
    for _ in range(3):
        assert probe_python(any_python, "daemons_at_exit.py").stdout == "ending\n"


def test_a_program_may_define_functions_and_stacks_without_end(probe_python):
    log = probe_python(interpreter("3.11"), "endless_code.py", PROBE_NO_NATIVE=1)
    assert len(log.owners) > 230_000 and len(log.stacks) > 230_000
    assert [(frame.file, frame.position) for frame in log.stack("late")][0] == ("late.py", 3)
    assert log.notices == []


@pytest.mark.parametrize("capture", ["probe_mark", "probe_mark_frequent"])
def test_each_edition_gets_every_definition_that_it_uses(probe_python, capture):
    log = probe_python(interpreter("3.11"), "editions.py", capture)
    (begin,) = set(log.keys("begin"))
    editions = []
    for kind, key in log.order:
        if (kind, key) == (MARK, begin):
            editions.append(set())
        elif editions and kind == MARK and len(editions) != 3:
            assert {key, *(owner for owner, _ in log.stacks[key][1])} <= editions[-1]
        elif editions and kind != MARK:
            editions[-1].add(key)
    assert len(editions) == 4
    assert not editions[2] & set(log.keys("use")[-1:]), "an edition of 0 is no new one"
