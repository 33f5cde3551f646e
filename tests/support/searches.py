"""What the agent's searches for holders saw, and what the analysis makes of it."""

from leaktrace.analysis.leaks.holders import Growing, Holders
from leaktrace.analysis.usage.levels import live_at, snapshot_of


def names_in_searches(recording):
    return {branch.get("name") for fact in recording.facts_of("search") for branch in fact["branches"]}


def holder_between(recording, file, line, marks, resource="heap"):
    """Of a line that grew in the first process between two facts; False if it did not."""
    start, end = (mark["time"] for mark in marks)
    stacks = recording.stacks
    here = stacks.index[stacks.file.fillna("").str.endswith(str(file)) & (stacks.line == line).fillna(False)]
    before, after = (amounts(recording, mark, resource, here) for mark in marks)
    rates = (after.sub(before, fill_value=0) / (end - start)).to_dict()
    site = Growing(recording, resource, rates, {0: sum(rates.values())}, start, end)
    return sum(rates.values()) > 0 and Holders(recording).find(site)


def line_with(program, text):
    (number,) = (number for number, line in enumerate(program.read_text().splitlines(), 1) if text in line)
    return number


def amounts(recording, mark, resource, stacks):
    rows = live_at(recording, snapshot_of(recording, mark), recording.accounts_of(resource))
    rows = rows[(rows.process == 0) & rows["stack"].isin(stacks)]
    return rows.groupby("stack")["bytes" if resource in ("heap", "shm") else "count"].sum()
