"""Gives each process of one job its role and rank, from the tree, commands, rank variables and the agent's facts."""

from __future__ import annotations

import functools
import os
import re
from collections import defaultdict
from dataclasses import dataclass

from leaktrace.trace import events
from leaktrace.trace.file.parsing import RawFact
from leaktrace.trace.ranks import rank_in

ROLE_FACTS = ("script_end", "pass_start", "stage_start", "role")  # the kinds that bear on a role

_PYTHON = re.compile(r"i?python[\d.]*[a-z]?$")
_WRAPPER = re.compile(
    r"(ba|da|z|k|c|tc|a|fi)?sh$|(env|time|timeout|nohup|xargs|make|uv)$"
    r"|(srun|mpirun|mpiexec|orterun|prterun|hydra_pmi_proxy)(\.\w+)?$"
)
_LAUNCHER = re.compile(r"-m (paddle\.distributed(\.fleet)?\.launch|torch\.distributed\.(run|launch))\b|/torchrun\b")
_FORK_SERVER = re.compile(r"\bmultiprocess(ing)?\.forkserver\b")
_SPAWNED = re.compile(r"\bmultiprocess(ing)?\.spawn\b|\bloky\.backend\.popen_loky")
_HELPER = re.compile(r"(resource|semaphore)_tracker|torch_shm_manager")


@dataclass(eq=False)
class _Node:
    command: tuple[str, ...]
    variables: events.Variables
    forked: bool
    kind: str
    parent: _Node | None = None
    has_children: bool = False
    told_role: str | None = None
    rank: int | None = None
    makes_passes: bool = False
    starts_rank: bool = False
    named_anew: bool = False  # it has rank variables, and they are not its parent's
    python_below: bool = False
    main_below: bool = False
    under_main: bool = False
    role: str = "other"

    @property
    def is_python(self) -> bool:
        return self.kind in ("python", "launcher", "spawned", "forkserver")


def assign_roles(
    processes: dict[int, events.Process], facts: dict[str, list[RawFact]]
) -> dict[int, tuple[str, int | None]]:
    """The role and rank by process. A process whose parent is unknown is a root."""
    nodes = _plant(processes, facts)
    children = defaultdict(list)
    for node in nodes.values():
        children[node.parent].append(node)
    order = list(children[None])
    for node in order:
        order.extend(children.get(node, ()))
        _find_rank(node)
    for siblings in children.values():
        _find_first_rank(siblings)
    for node in reversed(order):
        _tell_parent(node)
    for node in order:
        node.under_main = node.parent is not None and (node.parent.under_main or node.parent.role == "main")
        node.role = _role(node, is_command=node is order[0])
    return {number: (node.role, None if node.role == "launcher" else node.rank) for number, node in nodes.items()}


def _plant(processes: dict[int, events.Process], facts: dict[str, list[RawFact]]) -> dict[int, _Node]:
    nodes = {}
    for number, process in processes.items():
        command = process.get("command", ())
        nodes[number] = _Node(command, process.get("environment", ()), bool(process.get("forked")), _kind_of(command))
    for number, node in nodes.items():
        parent = processes[number].get("parent")
        node.parent = None if parent is None else nodes.get(parent)
        if node.parent is not None:
            node.parent.has_children = True
    for kind in ROLE_FACTS:
        for fact in facts.get(kind, ()):
            node = nodes[fact["process"]]
            node.kind = "python" if node.kind == "program" else node.kind
            node.makes_passes |= kind in ("pass_start", "stage_start")
            if kind == "role" and node.told_role != "worker":
                node.told_role, node.rank = fact["role"], fact.get("rank")
    return nodes


def _find_rank(node: _Node) -> None:
    parent = node.parent
    inherited = parent.rank if parent else None
    if node.rank is not None:
        # A child that is spawned by a rank finds that rank's variables, and tells of them.
        node.starts_rank = node.told_role == "main" and (node.rank != inherited or not parent or not parent.told_role)
    elif parent and (node.variables in ((), parent.variables) or node.told_role == "worker"):
        node.rank = inherited
    else:
        # A script sets such variables for itself, as MPI_Init does, so a change below one need be no launcher's.
        launched = parent is not None and (parent.kind == "launcher" or not parent.is_python)
        rank = rank_in(dict(node.variables), dict(parent.variables) if parent and launched else None)
        node.named_anew = rank is not None
        node.rank = inherited if rank is None else rank
        node.starts_rank = rank is not None and (
            rank != inherited or (parent is not None and parent.kind == "launcher")
        )


def _find_first_rank(siblings: list[_Node]) -> None:
    """One rank may have the number that its launcher was given by a scheduler. It is a rank as its siblings are."""
    commands = {node.command[:1] for node in siblings if node.starts_rank and node.named_anew}
    for node in siblings:
        node.starts_rank |= node.named_anew and node.command[:1] in commands


def _tell_parent(node: _Node) -> None:
    if node.parent is not None and node.told_role != "worker":
        runs_python = node.is_python or node.python_below
        node.parent.python_below |= runs_python
        node.parent.main_below |= node.main_below or node.makes_passes or (node.starts_rank and runs_python)


def _role(node: _Node, is_command: bool) -> str:
    if node.told_role == "worker":
        return "worker"
    if node.makes_passes:
        return "main"
    if node.kind == "helper" or (node.kind == "forkserver" and not node.forked):
        return "other"
    if node.under_main:
        return "worker" if _shares_work(node) else "other"
    if node.told_role == "main":  # a rank may start the others
        return "main"
    if node.main_below or (node.kind == "launcher" and not node.forked):
        return "launcher"
    if node.python_below and not node.is_python:
        return "launcher"
    if not (is_command or _is_run_by_script(node)):
        return "main" if node.starts_rank else "other"
    return "launcher" if node.kind == "wrapper" and node.has_children else "main"


def _is_run_by_script(node: _Node) -> bool:
    """What a shell starts is the job, unless it is only a tool beside a Python. A Python launcher names its ranks."""
    parent = node.parent
    if parent is None or parent.role != "launcher" or parent.is_python:
        return False
    return node.is_python or not parent.python_below


def _shares_work(node: _Node) -> bool:
    parent = node.parent
    if parent is None or (parent.role == "other" and parent.kind != "forkserver"):
        return False
    return node.kind == "spawned" or (node.forked and node.command == parent.command)


@functools.lru_cache(maxsize=256)
def _kind_of(command: tuple[str, ...]) -> str:
    program, line = os.path.basename(command[0]) if command else "", " ".join(command[:6])
    if _WRAPPER.match(program):
        return "wrapper"
    if _FORK_SERVER.search(line):
        return "forkserver"
    if _SPAWNED.search(line):
        return "spawned"
    if _HELPER.search(line):
        return "helper"
    if _LAUNCHER.search(line):
        return "launcher"
    return "python" if _PYTHON.match(program) else "program"
