"""PaddlePaddle."""

from __future__ import annotations

import sys

from .. import children, native
from ..census import tensors
from ..loaders import Loaders
from ..watching import watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class PaddleTensors(tensors.Tensors):
    accumulating = ("AddGrad", "SubtractGrad", "MultiplyGrad", "DivideGrad", "ScaleGrad", "ConcatGrad")

    def __init__(self, paddle: Any) -> None:
        self.tensor_type = paddle.framework.core.eager.Tensor
        self.parameter_type = (vars(paddle).get("base") or paddle.fluid).framework.EagerParamBase

    def address(self, tensor: Any) -> int:
        data = tensor.data_ptr() if tensor.is_dense() and tensor._is_initialized() else 0
        return int(data - tensor._offset()) if data else 0

    def elements(self, tensor: Any) -> int:
        count = 1
        for extent in tensor.shape if tensor.is_dense() else ():
            count *= extent
        return count

    def node(self, tensor: Any) -> Any:
        if tensor.stop_gradient or tensor.is_leaf:
            return None
        # Each read of grad_fn leaks a reference to the node (2.6 to 3.3), which would keep the whole graph for ever.
        # A second read shows whether this version does so.
        node = tensor.grad_fn
        if node is not None:
            before = sys.getrefcount(node)
            same = tensor.grad_fn is node
            if same and sys.getrefcount(node) == before + 1:
                native.release(node)
                native.release(node)
        return node

    def name(self, node: Any) -> str:
        return str(node.name())

    def inputs(self, node: Any) -> list[Any]:
        return list(node.next_functions)


def patch(paddle: Any) -> None:
    loader = paddle.io.DataLoader
    single = loader.__iter__.__globals__["_DataLoaderIterSingleProcess"]
    iterators = sys.modules[single.__module__]
    core = paddle.framework.core
    Loaders("paddle", paddle.is_grad_enabled).watch(loader, (single, iterators._DataLoaderIterMultiProcess))
    children.roles[iterators._worker_loop.__module__, "_worker_loop"] = children.worker
    children.roles["paddle.distributed.spawn", "_func_wrapper"] = _rank
    # Every way to train a dynamic graph comes through here, whichever optimizer follows.
    watch(core.eager, "run_backward", native.count_backward)
    tensors.frameworks.append(PaddleTensors(paddle))


def _rank(arguments: dict[str, Any]) -> dict[str, object]:
    return {"role": "main", "rank": int(arguments["env_dict"]["PADDLE_TRAINER_ID"])}
