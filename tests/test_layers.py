"""Imports and includes point one way, as docs/architecture.md says."""

import re
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[1]
PACKAGE, CSRC = CHECKOUT / "src/leaktrace", CHECKOUT / "csrc"

BASE = ("errors", "version")
RESULTS = (*BASE, "trace", "frameworks", "analysis.results", "analysis.via")
# A part of the package, and the other parts that it may import. The most specific name of a module decides.
PYTHON = {
    "agent": (),
    "trace": (*BASE, "frameworks"),
    "record": (*BASE, "trace"),
    "frameworks": (),
    "analysis.results": (),
    "analysis.schedule": RESULTS,
    "analysis.usage": (*RESULTS, "analysis.schedule"),
    "analysis.postmortem": (
        *RESULTS,
        "analysis.schedule",
        "analysis.usage",
        "analysis.sizes",
        "analysis.code",
        "analysis.pinning",
        "analysis.settings",
    ),
    "analysis.leaks": (
        *RESULTS,
        "analysis.schedule",
        "analysis.usage",
        "analysis.advice",
        "analysis.code",
        "analysis.settings",
    ),
    "analysis.peaks": (
        *(*RESULTS, "analysis.schedule", "analysis.usage", "analysis.leaks", "analysis.postmortem"),
        *("analysis.code", "analysis.sizes"),
    ),
    "analysis": (*BASE, "trace", "frameworks"),
    "report.words": (*BASE, "trace", "analysis"),
    "report": (*BASE, "trace", "analysis"),
    "notebook": (*BASE, "trace", "analysis", "report"),
    "cli": (*BASE, "trace", "record", "analysis", "report", "notebook", "front"),
}
# A folder of csrc, and the other folders or headers that it may include.
C = {
    "core": (),
    "linking": ("core",),
    "stacks": ("core",),
    "agent": ("core", "stacks", "hooks/pymalloc.h"),  # for the size of Python's arenas, which only that hook sees
    "hooks": ("core", "linking", "stacks", "agent"),
    "devices": ("core", "linking", "stacks", "agent", "hooks"),
    "attach": ("core", "linking", "stacks", "agent", "hooks", "devices"),
}
IMPORT = re.compile(r"^\s*(?:from leaktrace\.([\w.]+) c?import (\([^)]*\)|.*)|import leaktrace\.([\w.]+))", re.M)


def within(name, part, separator="."):
    return name == part or name.startswith(part + separator)


def imports(text):
    for module, names, plain in IMPORT.findall(text):
        yield from [plain] if plain else (f"{module}.{name}" for name in re.findall(r"\w+", names.partition("#")[0]))


def python_imports():
    """Pairs of a module and a name that it imports."""
    for path in sorted(PACKAGE.rglob("*")):
        if path.suffix in (".py", ".pyx", ".pxd"):
            module = ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
            yield from ((module, name) for name in imports(path.read_text()))


def part_of(module):
    return max((part for part in PYTHON if within(module, part)), key=len, default=None)


def test_python_imports_point_one_way():
    found = [(module, name, part_of(module)) for module, name in python_imports()]
    assert len(found) > 500
    wrong = [
        f"{module} imports {name}"
        for module, name, part in found
        if part and not any(within(name, allowed) for allowed in (part, *PYTHON[part]))
    ]
    assert wrong == []


def test_every_package_has_its_place():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} <= PYTHON.keys()
    assert {path.name for path in CSRC.iterdir() if path.is_dir()} == C.keys()


@pytest.mark.parametrize("folder", C)
def test_c_includes_point_one_way(folder):
    found = [
        (path.name, header)
        for path in (CSRC / folder).rglob("*.[ch]")
        for header in re.findall(r'^#include "(\w+/[^"]+)"', path.read_text(), re.M)
    ]
    assert found
    assert [pair for pair in found if not any(within(pair[1], allowed, "/") for allowed in (folder, *C[folder]))] == []
