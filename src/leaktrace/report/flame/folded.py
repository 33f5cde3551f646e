"""Folded stacks, as flamegraph.pl and its kin read them."""

from __future__ import annotations

from leaktrace.report.flame.profile import Profile


def folded(profile: Profile) -> str:
    # The format has no way to quote its separator, so a semicolon is spelt like any other unsafe character.
    names = {box: box.label(profile.folder).replace(";", "\\x3b") for box in profile.numbered_boxes(0)}
    return "".join(f"{';'.join(names[box] for box in path)} {amount}\n" for path, amount in profile.samples)
