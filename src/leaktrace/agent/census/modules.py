"""The job's modules, by name: the user's own, and the libraries' by package."""

from __future__ import annotations

import sys
from itertools import islice

from .. import native
from ..places import is_users

SCRIPTS = ("__main__", "__mp_main__")
MOST_USERS = 200
MOST_GROWING = 24
LARGE_PACKAGE = 150  # modules

# Dictionaries serve as ordered sets.
users: dict[str, None] = dict.fromkeys(SCRIPTS)
growing: dict[str, None] = {}  # libraries' modules in which a wide walk has seen growth
_packages: dict[str, list[str]] = {}
_known: set[str] = set()
_count = 0


def refresh() -> None:
    """Looks only at the new ones: in a forked process, touching the others would copy their pages."""
    global _count
    if len(sys.modules) == _count:
        return
    # An import moves its module to the end when it finishes, so a few may have moved in front of the mark.
    newest = list(islice(sys.modules.items(), max(_count - 20, 0), None))
    _count = len(sys.modules)
    for name, module in newest:
        if type(name) is not str or name in _known or name in users or name.startswith("_leaktrace_"):
            continue
        _known.add(name)
        file = native.attributes(module).get("__file__")
        if type(file) is str and file.endswith(".py") and is_users(file) and len(users) < MOST_USERS:
            users[name] = None
        else:
            _packages.setdefault(name.partition(".")[0], []).append(name)


def is_users_own(name: object) -> bool:
    return type(name) is str and name in users


def packages(large: bool) -> list[list[str]]:
    return [names for names in list(_packages.values()) if (len(names) >= LARGE_PACKAGE) == large]


def note_growth_in(name: object) -> None:
    """Makes a module a root of the near walks, in place of the one that has been still the longest."""
    if type(name) is str:
        growing.pop(name, None)
        growing[name] = None
        if len(growing) > MOST_GROWING:
            del growing[next(iter(growing))]
