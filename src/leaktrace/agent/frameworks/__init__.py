"""One adapter for each framework, trainer, server or test runner. Each patches a module once it is imported."""

from __future__ import annotations

import sys
from _functools import partial

from .. import events, native
from ..patching import when_imported
from . import asgi, keras, lightning, paddle, pytest, settings, torch, transformers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

PATCHES: dict[str, Callable[[Any], None]] = {
    "paddle": paddle.patch,
    "torch": torch.patch,
    "transformers.trainer": transformers.patch,
    "lightning.pytorch.trainer.trainer": lightning.patch,
    "pytorch_lightning.trainer.trainer": lightning.patch,
    "keras": keras.patch,
    "tf_keras": keras.patch,
    "starlette.applications": asgi.patch_starlette,
    "uvicorn.server": asgi.patch_uvicorn,
    "pytest": pytest.patch,
}


def watch_imports() -> None:
    for name in PATCHES:
        when_imported(name, partial(_patch, name))


def tell_settings() -> None:
    for name in settings.VARIABLES.keys() & sys.modules.keys():
        settings.tell(name, sys.modules[name])


def _patch(name: str, module: Any) -> None:
    if name in settings.VARIABLES:
        settings.tell(name, module)
    try:
        PATCHES[name](module)
    except (AttributeError, KeyError, TypeError):
        package = name.partition(".")[0]
        version = native.attributes(sys.modules.get(package)).get("__version__")
        if version is not None:  # else it is a module of the job's own with that name
            problem = f"{package} {version} is not laid out as expected, so steps, epochs or holders may be missing."
            events.notice(package, f"{problem} Try --epoch-at or leaktrace.step().")
