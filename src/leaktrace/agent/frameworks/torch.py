"""PyTorch."""

from __future__ import annotations

import os
import sys

from .. import children, events, native
from ..holders.tensors import Tensors, accessor
from ..loop import progress, steps
from ..loop.loaders import Loaders
from ..patching import always, guarded, watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class TorchTensors(Tensors):
    dispatch_name = "__torch_dispatch__"

    def __init__(self, torch: Any) -> None:
        self.tensor_type = torch.Tensor
        self.is_recording = torch._C._get_tracing_state
        self.without_overrides = torch._C.DisableTorchFunction
        kind = torch.Tensor.__base__  # the job may replace the methods of Tensor itself
        if "_has_storage" in vars(torch._C):  # asking a sparse tensor for its data throws, which may print a stack
            self.has_data = (torch._C._has_storage,)
        self.data = accessor(kind, "const_data_ptr", "data_ptr")  # the second would make a lazy copy real
        self.offset = accessor(kind, "storage_offset")
        self.offset_unit = self.element_size = accessor(kind, "element_size")
        self.shape = accessor(kind, "numel")
        self.is_view = accessor(kind, "_is_view")
        self.requires_grad = accessor(kind, "requires_grad")
        self.node = accessor(kind, "grad_fn")


def patch(torch: Any) -> None:
    loading = sys.modules["torch.utils.data.dataloader"]
    if "_dynamo" in vars(torch._C):
        native.add_compiler(torch._C._dynamo.eval_frame.set_eval_frame)
    is_compiling = native.attributes(sys.modules.get("torch.compiler")).get("is_dynamo_compiling")
    if is_compiling is not None:
        progress.is_compiled_away = lambda: is_compiling() and _mark_lost()
    Loaders("torch", torch.is_grad_enabled).watch(loading.DataLoader, (loading._BaseDataLoaderIter,))
    children.roles["torch.utils.data._utils.worker", "_worker_loop"] = children.worker
    children.roles["torch.multiprocessing.spawn", "_wrap"] = _rank
    distributed = sys.modules.get("torch.distributed")
    if "init_process_group" in native.attributes(distributed):
        watch(distributed, "init_process_group", always, _joined_group)
    # torch.compile knows `backward` by its identity, so the engine's entry is the better place, where there is one.
    entry = "_engine_run_backward" if "_engine_run_backward" in vars(torch.autograd) else "backward"
    steps.watch_backward(torch.autograd, entry)
    # Each optimizer has a `step` of its own, and from 1.13 this empty method is called after any of them.
    if "_optimizer_step_code" in vars(torch.optim.Optimizer):
        steps.watch_updates(torch.optim.Optimizer, "_optimizer_step_code")
    native.add_tensors(TorchTensors(torch))


def _mark_lost() -> bool:
    message = (
        "A leaktrace.epoch(), step() or phase() is in code that torch.compile compiles, and does nothing. "
        "Move it outside."
    )
    guarded(events.notice)("compiled marks", message)
    return True


# As torch.compiler.assume_constant_result does: the compiler calls it once, and leaves it out of the graph.
vars(_mark_lost)["_dynamo_marked_constant"] = True


def _joined_group(watched: object, result: object, error: object, traceback: object) -> None:
    """Lightning starts its own ranks, and gives them only a local rank."""
    distributed = sys.modules["torch.distributed"]
    if error is None and "RANK" not in os.environ and distributed.get_world_size() > 1:
        events.send("role", {"role": "main", "rank": distributed.get_rank()})


def _rank(arguments: dict[str, Any]) -> dict[str, object]:
    return {"role": "main", "rank": arguments["i"]}
