"""A digest of a job or a value that is the same in every process, so that a sweep can resume."""

import functools
import hashlib
import inspect
import os
import types
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

_DEEPEST = 12


def fingerprint(value: object) -> str:
    """Digest data by content, and a function by its code and the variables that it uses.

    Functions that it calls count by their code if they are in its own module, and else by name.
    """
    digest = hashlib.sha256()
    for part in _parts(value, (), getattr(value, "func", value)):
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return digest.hexdigest()[:16]


def _parts(value: Any, path: tuple[int, ...], root: Any) -> Iterator[object]:
    if isinstance(value, str | bytes | int | float | range | np.generic | None):
        yield repr(value)
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield from (value.shape, value.dtype.str, value.tobytes())
    else:
        yield getattr(value, "__qualname__", type(value).__qualname__)
        if id(value) not in path and len(path) < _DEEPEST:
            for member in _members(value, root):
                yield from _parts(member, (*path, id(value)), root)


def _members(value: Any, root: Any) -> list[Any]:
    if isinstance(value, types.FunctionType):
        if value.__module__ != getattr(root, "__module__", None):
            return []
        used = inspect.getclosurevars(value)
        named = sorted({**used.globals, **used.nonlocals}.items())
        return [value.__code__, value.__defaults__, value.__kwdefaults__, named]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, type | types.ModuleType):
        return []
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if isinstance(value, Mapping | list | tuple):
        return list(value.items() if isinstance(value, Mapping) else value)
    if attrs.has(type(value)):
        return [getattr(value, field.name) for field in attrs.fields(type(value))]
    if isinstance(value, os.PathLike):
        return [os.fspath(value)]
    # What a cached property has stored says only whether it was used yet.
    return [
        item
        for item in getattr(value, "__dict__", {}).items()
        if not isinstance(getattr(type(value), item[0], None), functools.cached_property)
    ]
