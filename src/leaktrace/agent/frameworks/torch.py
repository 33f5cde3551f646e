"""PyTorch."""

from __future__ import annotations

import sys

from .. import children, native
from ..loaders import Loaders
from ..watching import watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def patch(torch: Any) -> None:
    loading = sys.modules["torch.utils.data.dataloader"]
    Loaders("torch", torch.is_grad_enabled).watch(loading.DataLoader, (loading._BaseDataLoaderIter,))
    children.roles["torch.utils.data._utils.worker", "_worker_loop"] = children.worker
    children.roles["torch.multiprocessing.spawn", "_wrap"] = _rank
    # torch.compile knows `backward` by its identity, so the engine's entry is the better place, where there is one.
    entry = "_engine_run_backward" if "_engine_run_backward" in vars(torch.autograd) else "backward"
    watch(torch.autograd, entry, native.count_backward)


def _rank(arguments: dict[str, Any]) -> dict[str, object]:
    return {"role": "main", "rank": arguments["i"]}
