"""The shim runs this whenever `leaktrace attach` comes or goes (csrc/attach/door.c), always with the same globals.

The job may be going through `sys.modules` at that moment, so the agent's modules are kept here and not there.
"""

import _imp
import builtins
import os
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import SourceFileLoader

# The shim gives these.
FOLDER: bytes
IS_LEAVING: bool
NATIVE: object

_PACKAGE = "_leaktrace_agent"
_ModuleType = type(os)
_folder = os.fsdecode(FOLDER)  # noqa: F821
_modules = globals().setdefault("_modules", {_PACKAGE: _ModuleType(_PACKAGE), f"{_PACKAGE}.native": NATIVE})  # noqa: F821


def _load(name: str) -> object:
    """With its file's name in brackets, by which the shim knows the agent's code."""
    if name not in _modules:
        path = os.path.join(_folder, *name.split(".")[1:])
        file, package = (
            (f"{path}/__init__.py", name) if os.path.isdir(path) else (f"{path}.py", name.rpartition(".")[0])
        )
        module = _modules[name] = _ModuleType(name)
        vars(module).update(__file__=file, __package__=package, __builtins__=_builtins)
        exec(compile(SourceFileLoader(name, file).get_data(file), f"<{file}>", "exec"), vars(module))
    return _modules[name]


def _built_in(name: str) -> object:
    """One that the job has not imported. The importer is not used, since the job may be in the middle of it."""
    if name not in _modules and name == "__future__":
        _modules[name] = _ModuleType(name)
        vars(_modules[name])["annotations"] = None  # the compiler has done all that it stands for
    elif name not in _modules:
        _modules[name] = _imp.create_builtin(ModuleSpec(name, None))
        sys.modules.pop(name, None)  # one of the old kind puts itself there
        _imp.exec_builtin(_modules[name])
    return _modules[name]


def _import(name: str, caller: dict, _: object = None, wanted: tuple = (), level: int = 0) -> object:
    if not level:
        return sys.modules.get(name) or _built_in(name)
    full_name = ".".join(filter(None, (caller["__package__"].rsplit(".", level - 1)[0], name)))
    module = _load(full_name)
    for item in wanted:
        if not hasattr(module, item):
            setattr(module, item, _load(f"{full_name}.{item}"))
    return module


_builtins = {**vars(builtins), "__import__": _import}
_name = f"{_PACKAGE}.lifecycle"
_lifecycle = _modules.get(_name) or sys.modules.get(_name)  # the second in a job that was started under leaktrace
if _lifecycle is not None:
    (_lifecycle.leave if IS_LEAVING else _lifecycle.enter)()  # noqa: F821
elif not IS_LEAVING:  # noqa: F821
    _modules[f"{_PACKAGE}.native"].set_places(f"<{_folder}/", os.path.dirname(os.__file__) + os.sep)
    _load(_name)
    _modules[_name].start(is_late=True)
