"""No thread of the job can notice the agent's turns, however often they come."""

from pathlib import Path

import pytest
from support.environments import VERSIONS
from support.interpreters import interpreter
from support.searches import holder_between, line_with, names_in_searches

STRESSED = Path(__file__).with_name("programs") / "stressed.py"


@pytest.mark.parametrize(("seed", "version"), list(enumerate(VERSIONS)))
def test_turns_beside_threads(compare, seed, version):
    _, recording = compare([interpreter(version), STRESSED, seed], ["--sample-bytes", 16384])
    searches = recording.facts_of("search")
    line = line_with(STRESSED, "blocks.append")
    # The rise ends at one of several searches. Once its thread has ended, a list is gone or is garbage.
    ends = searches[1 :: len(searches) // 8]
    found = filter(None, (holder_between(recording, STRESSED, line, (searches[0], end)) for end in ends))
    assert {holder.path for holder in found if holder.kind != "garbage"} == {"blocks"}
    holder = holder_between(recording, STRESSED, line_with(STRESSED, "history[chance"), (searches[0], searches[-1]))
    assert not holder or holder.path == "history"
    assert "history" in names_in_searches(recording)


@pytest.mark.parametrize(("environment", "name"), [("current", "torch"), ("old-paddle", "paddle")])
def test_turns_beside_tensors(compare, environment, name):
    _, recording = compare([interpreter(environment), STRESSED, 0, name], ["--sample-bytes", 16384])
    assert any(row["of"] == "nodes" for fact in recording.facts_of("search") for row in fact["unseen"])
