"""What memory was for, from the code that allocated it. docs/peaks.md has the rules."""

from __future__ import annotations

import re
from functools import cached_property

import numpy as np
import pandas as pd

from leaktrace.analysis.results import ACTIVATIONS, BATCHES, GRADIENTS, OPTIMIZER, OTHER, PARAMETERS, USES
from leaktrace.analysis.usage.beside import beside_stacks
from leaktrace.analysis.usage.levels import live_at, snapshot_of
from leaktrace.frameworks import any_of
from leaktrace.trace import events
from leaktrace.trace.frame_kinds import IMPORT
from leaktrace.trace.numbering import nearest
from leaktrace.trace.recording import NO_FRAME, Recording

# The frames that tell a use, by the field of `Framework` that matches them. Of those in a stack, the innermost decides.
_TELLING = (
    ("parameter_code", PARAMETERS),
    ("backward_code", GRADIENTS),
    ("optimizer_code", OPTIMIZER),
    ("forward_code", ACTIVATIONS),
    ("loader_files", BATCHES),
)
_NONE = -1
_MAKES_A_PARAMETER = re.compile(r"\bParameter\(")
_TO_THE_HOST = re.compile(r"\.(cpu|numpy)\(|[\"']cpu[\"']")
_REPEATED = 1.05  # times what a stack holds: it has allocated more than that, and so has run before
_SETTLED = (GRADIENTS, OPTIMIZER)  # what these still hold after an update is theirs, and the rest was work in progress


class Uses:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def table(self, held: pd.Series) -> pd.DataFrame:
        """The bytes that each stack holds at one moment, with a column for each use."""
        return pd.DataFrame(self.split(held.index.to_numpy(np.int64), held.to_numpy(float)), held.index)

    def split(self, stacks: np.ndarray, sizes: np.ndarray) -> dict[str, np.ndarray]:
        """The same as plain arrays, which is quick enough for each moment of a chart."""
        told, bare = (one[stacks] for one in self._by_stack)
        in_loop = self._labelled[stacks] | (self._churn[stacks] > _REPEATED * sizes)
        codes = np.where(told != _NONE, told, np.where(in_loop & (bare != _NONE), bare, USES.index(OTHER)))
        table = {use: sizes * (codes == code) for code, use in enumerate(USES)}
        if self._after_updates is not None:
            # That is of one process, and there may be several ranks here, each with the same parameters.
            of_one = self._after_updates[self._by_stack[0] == USES.index(PARAMETERS)].sum()
            ranks = max(round(table[PARAMETERS].sum() / of_one), 1) if of_one else 1
            # Ranks that were started from different lines have other stacks, but the same paths.
            paths, path_of = np.unique(self._recording.stacks.node.to_numpy()[stacks], return_inverse=True)
            most = ranks * self._settled_by_path[paths]
            sums = {use: np.maximum(np.bincount(path_of, table[use], len(paths)), 1) for use in _SETTLED}
            lasting = {use: table[use] * np.minimum(most / sums[use], 1)[path_of] for use in _SETTLED}
        else:  # there are no more gradients than parameters
            share = min(table[PARAMETERS].sum() / max(table[GRADIENTS].sum(), 1), 1)
            lasting = {GRADIENTS: table[GRADIENTS] * share, OPTIMIZER: table[OPTIMIZER]}
        table[ACTIVATIONS] += table[GRADIENTS] - lasting[GRADIENTS]
        table[OTHER] += table[OPTIMIZER] - lasting[OPTIMIZER]
        table |= lasting
        table[PARAMETERS] += table[OPTIMIZER] * self._rebuilt
        table[OPTIMIZER] *= 1 - self._rebuilt
        return table

    @cached_property
    def _after_updates(self) -> np.ndarray | None:
        """The most that each stack held just after the first update or the last; None if neither was seen."""
        updates = self._counts("update")
        updates = [one for one in updates if one["process"] == updates[-1]["process"]]
        return np.maximum(self._held_at(updates[0]), self._held_at(updates[-1])) if updates else None

    @cached_property
    def _settled_by_path(self) -> np.ndarray:
        return np.bincount(self._recording.stacks.node, self._after_updates, len(self._recording.nodes))

    @cached_property
    def _rebuilt(self) -> float:
        """The share of an optimizer's memory that is parameters. An update that is not in place makes them anew."""
        backwards, updates = self._counts("backward"), self._counts("update")
        if not backwards or not updates or backwards[0]["process"] != updates[0]["process"]:
            return 0.0
        before, after, told = self._held_at(backwards[0]), self._held_at(updates[0]), self._by_stack[0]
        gone, made = ((after - before)[told == USES.index(use)].sum() for use in (PARAMETERS, OPTIMIZER))
        return float(np.clip(-gone / made, 0, 1)) if made > 0 else 0.0

    def _counts(self, sign: str) -> list[events.Count]:
        """Those that have a snapshot."""
        return [
            one for one in self._recording.facts_of("count") if one["of"] == sign and one.get("snapshot") is not None
        ]

    def _held_at(self, fact: events.Count) -> np.ndarray:
        """By stack, in the process that counted."""
        recording = self._recording
        until = np.where(recording.processes.process == fact["process"], snapshot_of(recording, fact), -1)
        rows = live_at(recording, until, recording.accounts_of(("heap", "pinned", "device")))
        return np.bincount(rows["stack"], rows["bytes"], len(recording.stacks))

    @cached_property
    def _churn(self) -> np.ndarray:
        recording = self._recording
        churn = recording.churn[~recording.churn.account.isin(list(beside_stacks(recording)))]  # not a block twice
        return np.bincount(churn["stack"], churn["bytes"], len(self._recording.stacks))

    @cached_property
    def _labelled(self) -> np.ndarray:
        """Whether each stack has allocated during a pass or a phase."""
        labelled = np.zeros(len(self._recording.stacks), bool)
        for block in self._recording.blocks():
            labelled[block["stack"][block["label"] != 0]] = True
        return labelled

    @cached_property
    def _by_stack(self) -> tuple[np.ndarray, np.ndarray]:
        """Two indices into `USES` for each stack, or `_NONE`.

        The first is the use that its frames tell. The second is what the native operator that its line calls would
        make, which counts only where the frames tell nothing and the line is in a loop.
        """
        recording = self._recording
        frames, stacks = recording.frames, recording.stacks
        told, bare = _of_frames(frames)
        frame_of, parent_of = recording.nodes.frame.to_numpy(), recording.nodes.parent.to_numpy()
        leaves = stacks.node.to_numpy()

        own = told[frame_of[nearest(parent_of, told[frame_of] != _NONE)[leaves]]]
        # A pool's thread works for any line, and not for the one that started it.
        use = own[nearest(stacks.origin.to_numpy(), (own != _NONE) | stacks.pooled.to_numpy())]

        # An operator calls others, so the outermost one beneath the last Python frame is what the line asked for.
        is_python = np.append((frames.language == "python").to_numpy(), False)[frame_of]
        is_operator = bare[frame_of] != _NONE
        is_first = is_operator & ~is_operator[nearest(parent_of, is_python | is_operator)[parent_of]]
        made = bare[frame_of[nearest(parent_of, is_python | is_first)[leaves]]]
        made[_matches(stacks.source.fillna(""), _TO_THE_HOST) & (made == USES.index(BATCHES))] = _NONE
        return use, made


def _of_frames(frames: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each has one more item at its end, for `NO_FRAME`."""
    names, is_python = _names(frames), (frames.language == "python").to_numpy()
    told, bare = np.full((2, len(frames) + 1), _NONE)
    for field, use in reversed(_TELLING):
        told[:NO_FRAME][_matches(names, any_of(field))] = USES.index(use)
    # What a dataset makes is no batch yet, and it may keep that, as a cache does.
    is_datasets = frames.function.isin(("__getitem__", "__getitems__")) & ~_matches(names, any_of("operator_files"))
    told[:NO_FRAME][is_datasets.to_numpy()] = USES.index(OTHER)
    told[:NO_FRAME][_matches(frames.source.fillna(""), _MAKES_A_PARAMETER)] = USES.index(PARAMETERS)
    told[:NO_FRAME][(frames.kind == IMPORT).to_numpy()] = USES.index(OTHER)
    for field, use in (
        ("operator_functions", ACTIVATIONS),
        ("joining_functions", OTHER),
        ("input_functions", BATCHES),
    ):
        bare[:NO_FRAME][~is_python & _matches(names, any_of(field))] = USES.index(use)
    return told, bare


def _names(frames: pd.DataFrame) -> pd.Series:
    return frames.file.fillna("") + " " + frames.function.fillna("")


def _matches(texts: pd.Series, pattern: re.Pattern[str]) -> np.ndarray:
    codes, distinct = pd.factorize(texts.to_numpy(object))
    return np.array([pattern.search(text) is not None for text in distinct], bool)[codes]
