"""Finds the line of a test's program that a report must name."""

from pathlib import Path


def line_with(program: Path, comment: str) -> int:
    """The number of the one line that ends in this comment."""
    lines = program.read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}")]
    return number
