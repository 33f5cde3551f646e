"""PyTorch."""

from __future__ import annotations

import sys

from .. import children, native
from ..census import tensors
from ..loaders import Loaders
from ..places import type_name
from ..watching import watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class TorchTensors(tensors.Tensors):
    accumulating = ("AddBackward", "SubBackward", "MulBackward", "DivBackward", "CatBackward", "LerpBackward")

    def __init__(self, torch: Any) -> None:
        self.tensor_type = torch.Tensor
        self.parameter_type = torch.nn.Parameter
        self._tracing = torch._C._get_tracing_state
        self._methods = torch.Tensor.__base__  # the job may replace those of Tensor itself
        self._without_overrides = torch._C.DisableTorchFunction
        # data_ptr would make a lazy copy real.
        self._data = getattr(self._methods, "const_data_ptr", self._methods.data_ptr)

    def ask(self, tensor: Any, question: Callable[[tensors.Tensors, Any], int]) -> int:
        if self._tracing():
            return 0  # torch.jit.trace would record the question
        with self._without_overrides():
            return question(self, tensor)

    def address(self, tensor: Any) -> int:
        data = self._data(tensor)
        return int(data and data - self._methods.storage_offset(tensor) * self._methods.element_size(tensor))

    def elements(self, tensor: Any) -> int:
        return int(self._methods.numel(tensor))

    def node(self, tensor: Any) -> Any:
        return tensor.grad_fn

    def name(self, node: Any) -> str:
        return type_name(node)

    def inputs(self, node: Any) -> list[Any]:
        return [source for source, _ in node.next_functions]


def patch(torch: Any) -> None:
    loading = sys.modules["torch.utils.data.dataloader"]
    Loaders("torch", torch.is_grad_enabled).watch(loading.DataLoader, (loading._BaseDataLoaderIter,))
    children.roles["torch.utils.data._utils.worker", "_worker_loop"] = children.worker
    children.roles["torch.multiprocessing.spawn", "_wrap"] = _rank
    # torch.compile knows `backward` by its identity, so the engine's entry is the better place, where there is one.
    entry = "_engine_run_backward" if "_engine_run_backward" in vars(torch.autograd) else "backward"
    watch(torch.autograd, entry, native.count_backward)
    tensors.frameworks.append(TorchTensors(torch))


def _rank(arguments: dict[str, Any]) -> dict[str, object]:
    return {"role": "main", "rank": arguments["i"]}
