"""PaddlePaddle."""

from __future__ import annotations

import sys

from .. import children, native
from ..loaders import Loaders
from ..watching import watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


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


def _rank(arguments: dict[str, Any]) -> dict[str, object]:
    return {"role": "main", "rank": int(arguments["env_dict"]["PADDLE_TRAINER_ID"])}
