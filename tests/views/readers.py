"""Reads each flame graph format back with a tool that is not ours. Each gives names, outermost first, and an amount."""

from __future__ import annotations

import json
import re
import subprocess

import jsonschema
from support.interpreters import ENVS, missing, tool

SCHEMA = ENVS / "speedscope/package/dist/release/file-format-schema.json"


def read_folded(path):
    lines = (line.rpartition(" ") for line in path.read_text(encoding="utf-8").splitlines())
    return [(names.split(";"), int(amount)) for names, _, amount in lines]


def read_speedscope(path):
    if not SCHEMA.exists():
        missing(f"{SCHEMA}, which tests/run fetches,")
    document = json.loads(path.read_bytes())
    jsonschema.validate(document, json.loads(SCHEMA.read_bytes()))
    (profile,) = document["profiles"]
    assert profile["endValue"] == sum(profile["weights"])
    names = [frame["name"] for frame in document["shared"]["frames"]]
    return [([names[n] for n in sample], weight) for sample, weight in zip(profile["samples"], profile["weights"])]


def read_pprof(path):
    raw = subprocess.run([tool("go"), "tool", "pprof", "-raw", path], capture_output=True, encoding="utf-8")
    assert (raw.returncode, raw.stderr) == (0, "")
    samples, locations = raw.stdout.split("\nLocations\n")
    names = dict(re.findall(r"^ *(\d+): 0x0 M=1 (.*?)(?::0)? s=0", locations, re.MULTILINE))
    rows = re.findall(r"^ *(\d+): ([\d ]+)$", samples, re.MULTILINE)
    return [([names[number] for number in reversed(numbers.split())], int(amount)) for amount, numbers in rows]


READERS = {"a.folded": read_folded, "a.speedscope.json": read_speedscope, "a.pb.gz": read_pprof}
