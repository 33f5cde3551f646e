"""From the blocks that grow in a real program to the holder of a site."""

import json
import re

import pytest
from support.searches import amounts, holder_between, line_with, names_in_searches

ANSWER = re.compile(r"# (shm |descriptor |graph |thread |child )?kept by (.*)")
RESOURCES = {"shm ": "shm", "descriptor ": "fd", "thread ": "thread", "child ": "process"}


def holder_at(recording, file, line, first, last, resource="heap"):
    """Of a line that grew between two epoch marks; False if it did not."""
    marks = [recording.facts_of("epoch")[number] for number in (first, last)]
    return holder_between(recording, file, line, marks, resource)


def holders_by_line(recording, program, first, last):
    """For each line that says what keeps it and grew: the right answer, and the holder."""
    found = {}
    for number, text in enumerate(program.read_text().splitlines(), 1):
        if match := ANSWER.search(text):
            found[match[2]] = holder_at(recording, program, number, first, last, RESOURCES.get(match[1], "heap"))
    return {answer: holder for answer, holder in found.items() if holder is not False}


def test_every_kind_of_container(any_python, record, programs):
    program = programs / "containers.py"
    _, recording = record(any_python, program, options=["--sample-bytes", "16384"])
    found = holders_by_line(recording, program, 0, 8)
    answers = [match[2] for match in ANSWER.finditer(program.read_text())]
    assert {answer: holder and holder.path for answer, holder in found.items()} == dict(zip(answers, answers))
    assert found["decode (lru_cache)"].type == "lru_cache"
    assert found["rows"].items_per_second == pytest.approx(1500 * found["arrays"].items_per_second, rel=0.5)
    assert found["grown"].items_per_second is None
    capacities = {answer: holder.capacity for answer, holder in found.items() if holder.capacity}
    assert capacities == {"decode_bounded (lru_cache)": 100000, "replay": 5000, "backlog.queue": 700}
    assert [one.text for one in found["views"].references] == ["__main__", "views", "[...]", ".base"]
    assert [answer for answer, holder in found.items() if holder.is_chain] == ["newest"]


@pytest.mark.parametrize("seed", [0, 1])
def test_a_planted_holder_in_random_graphs(any_python, record, seed):
    result, recording = record(any_python, "planted.py", seed, options=["--sample-bytes", "16384"])
    planted = json.loads(result.stdout)
    found = {line: holder_at(recording, "made.py", int(line), 0, 6) for line in planted}
    named = {line: holder.path for line, holder in found.items() if holder}
    assert named == {line: planted[line] for line in named}
    assert len(named) >= 0.95 * len(planted)


def test_what_no_variable_keeps(any_python, record, programs):
    program = programs / "strays.py"
    _, recording = record(any_python, program)
    found = holders_by_line(recording, program, 0, 6)
    assert {answer: (holder.kind, holder.path or holder.type) for answer, holder in found.items()} == {
        "a cycle": ("garbage", "Batch"),
        "a lost object": ("native", "Sample"),
        "a lost array": ("native", ""),
        "a loop's generator": ("variable", "seen"),
    }


def test_threads_and_children(any_python, record, programs):
    program = programs / "tasks.py"
    result, recording = record(any_python, program)
    found = {answer: holder and holder.path for answer, holder in holders_by_line(recording, program, 0, 6).items()}
    has_ids = result.stdout == "True\n"  # from Python 3.8
    assert found == {"writers": "writers" if has_ids else None, "nothing": None, "jobs": "jobs", "pipes": "pipes"}


@pytest.mark.parametrize("name", ["paddle", "old paddle", "torch"])
def test_tensors_and_graphs(record, framework_python, programs, name):
    program = programs / "tensors.py"
    ways = ["freed_graph", "data", "running_sum", "kept_losses"]
    _, recording = record(framework_python[name], program, name.split()[-1], *ways)
    found = {}
    for number in range(1, len(ways)):
        # A line's own stretch comes first: a dropped loader may still receive a batch in the next.
        for answer, holder in holders_by_line(recording, program, 8 * number, 8 * number + 7).items():
            found.setdefault(answer, holder)
    paths = {answer: (holder and holder.path) or "nothing" for answer, holder in found.items()}
    answers = ["outputs", "copies", "joined", "previews", "cuts", "boxes", "total", "history", "nothing"]
    assert paths == dict(zip(answers, answers))
    assert [answer for answer, holder in found.items() if holder and holder.holds_graph] == ["total", "history"]
    assert [answer for answer, holder in found.items() if holder and holder.holds_views] == ["cuts"]

    looked_at = [fact for fact in recording.facts_of("search") if fact["time"] < recording.facts_of("epoch")[8]["time"]]
    assert any(row["of"] == "nodes" for fact in looked_at for row in fact["unseen"])
    stacks = recording.stacks.index[recording.stacks.source.fillna("").str.endswith("# freed")]
    full, emptied = (amounts(recording, recording.facts_of("epoch")[mark], "heap", stacks).sum() for mark in (7, 15))
    assert full > 50 << 20
    assert emptied < 3 << 20


def test_a_search_leaves_the_job_alone(any_python, record, programs):
    result, recording = record(any_python, "undisturbed.py")
    assert (result.stdout, result.stderr) == ("freed True\ntouched []\n", "")
    program = programs / "undisturbed.py"
    assert holder_at(recording, program, line_with(program, "nest.values()"), 0, 5).path == "nest[...]"


def test_a_search_while_a_function_returns(any_python, record, programs):
    program = programs / "returning.py"
    _, recording = record(any_python, program)
    assert holder_at(recording, program, line_with(program, "kept.append"), 0, 5).path == "kept"


def test_a_search_through_odd_objects(any_python, record):
    _, recording = record(any_python, "oddities.py")
    assert {"kept", "block"} <= names_in_searches(recording)
