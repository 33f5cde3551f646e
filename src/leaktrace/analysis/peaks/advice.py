"""A sentence or two on what would lower a peak, and by about how much. Where no rule fits there is none."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from leaktrace.analysis.code import Code
from leaktrace.analysis.results import ACTIVATIONS, BATCHES, GRADIENTS, OPTIMIZER, OTHER, PARAMETERS, Peak, PeakSite
from leaktrace.analysis.schedule.passes import EVAL
from leaktrace.analysis.sizes import size
from leaktrace.frameworks import Framework

_MUCH = 0.3  # of the rise or of the peak: less is not worth a change
_MANY_BLOCKS = 8  # more than an operator has in hand when it keeps nothing for a backward pass
_ODD_STEP = 2.0  # times the rise of the steps before
_TWO_MOMENTS = 1.5  # times the parameters: an optimizer with this much keeps two values for each


@dataclass(frozen=True)
class Evidence:
    peak: Peak
    code: Code  # of its first site
    framework: Framework | None  # that made its parameters or activations
    gradients_off: bool  # when its pass began
    trains: bool  # the job ran a backward pass, at any time
    earlier_steps: float | None  # the most that the steps before it took, if there were several
    highs: int  # how often its first site reached a new high on the way
    workers: int  # that were alive
    rise_by_use: dict[str, float]

    @property
    def rise(self) -> float:
        return self.peak.amount - (self.peak.baseline or 0)

    @property
    def first(self) -> PeakSite | None:
        """The largest site, if it has much of the rise."""
        return next((one for one in self.peak.sites[:1] if one.bytes >= _MUCH * self.rise), None)

    @property
    def kept_by(self) -> str:
        return self.first.holder.path if self.first and self.first.holder else ""

    def use(self, name: str) -> float:
        return dict(self.peak.uses)[name]

    def rose_with(self, *names: str) -> float:
        """What these uses added, if that is much of the rise."""
        gain = sum(self.rise_by_use[name] for name in names)
        return gain if gain >= _MUCH * self.rise else 0.0


def advise(evidence: Evidence) -> str | None:
    """A job that rose little above its usual level is large because of what it always holds."""
    if not evidence.peak.amount:
        return None
    of_the_rise = _RISE_RULES if evidence.rise >= _MUCH * evidence.peak.amount / 2 else ()
    found = [next(filter(None, (rule(evidence) for rule in rules)), None) for rules in (of_the_rise, _LEVEL_RULES)]
    return " ".join(filter(None, found)) or None


def _buffer(e: Evidence) -> str | None:
    if not e.first or e.first.untouched < _MUCH * e.first.bytes or e.first.blocks:
        return None
    return (
        f"This buffer takes memory as it is written, and {size(e.first.untouched)} of it is still to come. "
        "Give it a smaller capacity or type."
    )


def _backlog(e: Evidence) -> str | None:
    holder = e.first and e.first.holder
    queues = ("queue", "_queue", "concurrent", "multiprocessing", "asyncio")
    if (
        not e.first
        or not holder
        or not any((one.module or "").partition(".")[0] in queues for one in holder.references)
    ):
        return None
    return (
        f"Work waits in {holder.path}, since it is handed over faster than it is done. Keep only a few items "
        f"in flight, which would save most of {size(e.first.bytes)}."
    )


def _in_workers(e: Evidence) -> str | None:
    if not e.first or e.first.role != "worker" or e.first.use != OTHER:
        return None
    each = size(e.first.bytes / e.first.processes)
    what = f"keeps its own {e.kept_by}" if e.kept_by else "keeps its own copy of this"
    return f"Each worker {what}, about {each}. Bound or remove it, or use fewer workers."


def _without_no_grad(e: Evidence) -> str | None:
    gain, is_evaluating = e.rose_with(ACTIVATIONS), e.peak.phase == EVAL or not e.trains
    blocks = sum(one.blocks for one in e.peak.sites if one.use == ACTIVATIONS)
    has_graph = any(one.holder and one.holder.holds_graph for one in e.peak.sites)
    is_kept = e.first and e.first.holder and not has_graph
    if not gain or not is_evaluating or e.gradients_off or blocks < _MANY_BLOCKS or is_kept:
        return None
    no_grad = f"{e.framework.name}.no_grad()" if e.framework else "no_grad()"
    return (
        f"Activations pile up here though no backward pass follows. Run it under {no_grad}, if it is not, "
        f"which would save most of {size(gain)}."
    )


def _kept_outputs(e: Evidence) -> str | None:
    if not e.first or e.peak.phase != EVAL or e.first.use == BATCHES:
        return None
    if (e.first.use == ACTIVATIONS and not e.kept_by) or max(e.first.blocks, e.highs) < _MANY_BLOCKS:
        return None
    text = "Evaluation keeps the outputs of all its batches" + (f" in {e.kept_by}" if e.kept_by else "")
    how = ", or move them to the host" if e.peak.device else ""
    if e.code.library == "transformers":
        moving = ", or eval_accumulation_steps" if e.peak.device else ""
        how = f" (preprocess_logits_for_metrics or batch_eval_metrics{moving})"
    return f"{text}. Keep only what the metric needs{how}, which would save most of {size(e.first.bytes)}."


def _odd_step(e: Evidence) -> str | None:
    if not e.rose_with(ACTIVATIONS, BATCHES) or e.earlier_steps is None or e.peak.phase == EVAL:
        return None
    if e.rise < _ODD_STEP * (e.earlier_steps - (e.peak.baseline or 0)):
        return None
    return (
        "This step took far more than those before it, so its batch was probably larger or longer. Cap the size "
        f"of a batch, which would save about {size(e.peak.amount - e.earlier_steps)}."
    )


def _activations(e: Evidence) -> str | None:
    piles_up = e.kept_by and e.first and e.first.use == ACTIVATIONS and e.first.blocks >= _MANY_BLOCKS
    if not e.rose_with(ACTIVATIONS) or piles_up:
        return None
    half = size((e.use(ACTIVATIONS) + e.use(BATCHES)) / 2)
    if e.peak.phase == EVAL or not e.trains:
        return f"Half the batch would save about {half}."
    recompute = f" ({e.framework.recompute})" if e.framework and e.framework.recompute else ""
    if e.code.library == "transformers":
        recompute = " (gradient_checkpointing)"
    return (
        f"Half the batch, with gradients accumulated over two, would save about {half}. Recomputation{recompute} "
        "trades time for most of the activations."
    )


def _waiting_batches(e: Evidence) -> str | None:
    gain = e.rose_with(BATCHES)
    if not gain or not e.workers:
        return None
    return (
        f"Batches wait in the loader. Half the workers, or half the prefetch_factor, would save about {size(gain / 2)}."
    )


def _all_at_once(e: Evidence) -> str | None:
    if not e.first or e.first.is_import or e.first.use in (PARAMETERS, GRADIENTS, OPTIMIZER):
        return None
    who = f"{e.kept_by} holds" if e.kept_by else "The first site has"
    return f"{who} {size(e.first.bytes)} at once. Keeping half of it at a time would save {size(e.first.bytes / 2)}."


def _optimizer(e: Evidence) -> str | None:
    state = e.use(OPTIMIZER)
    if state < _MUCH * e.peak.amount or not 0 < _TWO_MOMENTS * e.use(PARAMETERS) <= state:
        return None
    saved = size(state / 2)
    return f"An optimizer with one value for each parameter, such as SGD with momentum, would save about {saved}."


def _model(e: Evidence) -> str | None:
    model = e.use(PARAMETERS) + e.use(GRADIENTS) + e.use(OPTIMIZER)
    if model < (1 - _MUCH) * e.peak.amount:
        return None
    return (
        f"The model itself takes {size(model)}, whatever the batch. Use a smaller type for its parameters, "
        "train fewer of them, or shard them."
    )


_Rule = Callable[[Evidence], "str | None"]
_RISE_RULES: tuple[_Rule, ...] = (
    *(_buffer, _backlog, _in_workers, _without_no_grad, _kept_outputs),
    *(_odd_step, _activations, _waiting_batches, _all_at_once),
)
_LEVEL_RULES: tuple[_Rule, ...] = (_optimizer, _model)
