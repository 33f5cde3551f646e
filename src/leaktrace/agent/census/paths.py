"""Turns a chain of references into a path that a user can search the code for."""

from __future__ import annotations

import sys
from _collections import deque
from itertools import islice

from .. import native
from ..places import class_attribute, is_users, type_name
from .modules import SCRIPTS, is_users_own

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

MOST_ENTRIES = 4096
LONGEST_KEY = 40
_SEQUENCES: tuple[Any, ...] = (list, tuple, deque)
# Where frameworks keep what the user's code reads as attributes.
_ATTRIBUTE_TABLES = ("._modules", "._buffers", "._sub_layers")
_FunctionType = type(type_name)
_FrameType = type(sys._getframe())
_GeneratorType = type(_ for _ in ())


class Unnameable(Exception):
    pass


def path_of(chain: list[Any], function: CodeType | None) -> str | None:
    """`chain` leads from a namespace, of `function`'s locals or else of a module, to a holder.

    None if the last object is only an instance's own dictionary, or there is no name for it.
    """
    users = is_users(function.co_filename) if function else is_users_own(chain[0].get("__name__"))
    path: str | None = ""
    if function is None and chain[0].get("__name__") not in SCRIPTS:
        path = f"{chain[0].get('__name__')}"
    is_namespace = True
    for parent, child in zip(chain, chain[1:]):
        # `self`, or a way through a library's insides, means less to the user than the name of their own class.
        own_class = is_users_own(class_attribute(type(parent), "__module__"))
        if path == "self" or (own_class and (not users or path is None or "._" in path)):
            path, users = type_name(parent), own_class
        elif not users and function is None and issubclass(type(parent), type):
            path = _defined_as(parent) or path
        try:
            path = _extend(path, parent, child, is_namespace)
        except Unnameable:
            if users and path is not None and "._" in path:
                return path.partition("._")[0]  # the insides of a library's object, such as a DataFrame's columns
            path = None
        is_namespace = _is_dictionary_of(parent, child)
    if path is None or is_namespace or type(path) is _Variables:
        return None
    return path if users or function is None or "." in path else f"{path} (in {function.co_name})"


def _defined_as(kind: type) -> str | None:
    """Many modules import a class, and one defines it."""
    module = class_attribute(kind, "__module__")
    return f"{module}.{class_attribute(kind, '__qualname__')}" if type(module) is str else None


def _is_dictionary_of(parent: Any, child: object) -> bool:
    if type(child) is not dict or native.length(parent) or type_name(parent) in ("cell", "_lru_cache_wrapper"):
        return False
    return issubclass(type(parent), type) or native.attributes(parent) is child


def _extend(path: str | None, parent: Any, child: object, is_namespace: bool) -> str | None:
    kind = type(parent)
    if type_name(parent) == "_lru_cache_wrapper":
        return f"{native.attributes(parent).get('__qualname__', path)} (lru_cache)"
    if kind in (_FrameType, _GeneratorType) and type(child) is not _FrameType:
        frame = parent if kind is _FrameType else parent.gi_frame
        return None if frame is None else str(_key_of(native.frame_locals(frame), child))
    if kind is _FunctionType and not _is_dictionary_of(parent, child):
        return _part_of_function(parent, child)
    if path is None:
        return None
    if type_name(parent) == "cell" or _is_dictionary_of(parent, child) or type(child) is _FrameType:
        return path
    if type(path) is _Variables:
        return f"{path.names[_index_of(parent, child)]} (in {path})"
    if issubclass(kind, dict):
        key = _key_of(parent, child)
        if type(key) is str and (is_namespace or path.endswith(_ATTRIBUTE_TABLES)):
            return _dotted(path if is_namespace else path.rpartition(".")[0], key)
        return f"{path}[{_shown(key)}]"
    if issubclass(kind, _SEQUENCES):
        return f"{path}[{_index_of(parent, child)}]"
    return _dotted(path, _attribute_of(parent, child))


class _Variables(str):
    """A function's name, on the way through its tuple of cells or of default arguments."""

    names: tuple[str, ...]


def _part_of_function(function: Any, child: object) -> str:
    code = function.__code__
    part = _Variables(code.co_name)
    if child is function.__closure__:
        part.names = code.co_freevars
    elif child is function.__defaults__:
        part.names = code.co_varnames[: code.co_argcount][-native.length(child) :]
    elif child is not function.__kwdefaults__:
        raise Unnameable
    else:
        return str(code.co_name)
    return part


def _dotted(path: str, name: str) -> str:
    head, bracket, tail = path.partition(" (in ")
    return f"{head}.{name}{bracket}{tail}" if path else name


def _shown(key: object) -> str:
    simple = type(key) is str and len(key) <= LONGEST_KEY or type(key) is int and key.bit_length() < 64
    return repr(key) if simple else "..."


def _key_of(mapping: dict[Any, Any], value: object) -> Any:
    for key, item in list(islice(dict.items(mapping), MOST_ENTRIES)):
        if item is value:
            return key
    raise Unnameable


def _index_of(sequence: Any, value: object) -> int:
    base = next(base for base in _SEQUENCES if issubclass(type(sequence), base))
    for index, item in enumerate(list(islice(base.__iter__(sequence), 256))):
        if item is value:
            return index
    raise Unnameable


def _attribute_of(instance: object, value: object) -> str:
    for base in class_attribute(type(instance), "__mro__") or ():
        for name, member in class_attribute(base, "__dict__").items():
            if type_name(member) == "member_descriptor" and _slot(member, instance) is value:
                return str(name)
    return str(_key_of(native.attributes(instance), value))


def _slot(member: Any, instance: object) -> object:
    try:
        return member.__get__(instance)
    except (AttributeError, TypeError):
        return None
