"""A digest of a job or a value that is the same in every process, so that a sweep can resume."""

import datetime
import functools
import hashlib
import inspect
import numbers
import os
import types
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, runtime_checkable

import attrs
import numpy as np

from fpdframe.core.labelled import Converted

_DEEPEST = 12


@runtime_checkable
class _Tabular(Protocol):
    def __array__(self) -> Any: ...


_DATA = _Tabular, numbers.Number, datetime.date, datetime.time, datetime.timedelta


def fingerprint(value: object, version: int) -> str:
    """Digest data by content, and a function by its code and the variables that it uses.

    Functions that it calls count by their code if they are in its own module, and else by name.
    ``version`` is the journal's. Version 1 saw no difference between two tables or two dates.
    """
    import joblib

    def parts(value: Any, path: tuple[int, ...]) -> Iterator[bytes]:
        if isinstance(value, str | bytes | int | float | range | np.generic | None):
            yield repr(repr(value)).encode()
        elif version > 1 and isinstance(value, _DATA):
            yield joblib.hash(value).encode()
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield from (f"{value.shape}{value.dtype.str!r}".encode(), value.tobytes())
        else:
            yield repr(getattr(value, "__qualname__", type(value).__qualname__)).encode()
            if id(value) not in path and len(path) < _DEEPEST:
                for member in _members(value, root, version):
                    yield from parts(member, (*path, id(value)))

    root = getattr(value, "func", value)
    whole = b"".join(parts(value, ()))
    return str(joblib.hash(whole) if version > 1 else hashlib.sha256(whole).hexdigest()[:16])


def _members(value: Any, root: Any, version: int) -> list[Any]:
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
        return sorted(fingerprint(member, version) for member in value)
    if isinstance(value, Mapping | list | tuple):
        return list(value.items() if isinstance(value, Mapping) else value)
    if attrs.has(type(value)):
        # Fields that came after version 1 are passed by keyword only.
        fields = attrs.fields(type(value))
        is_own = version == 1 and type(value).__module__.startswith("fpdframe")
        return [getattr(value, each.name) for each in fields if not (is_own and each.kw_only)]
    if isinstance(value, os.PathLike):
        return [os.fspath(value)]
    # What a cached property has stored says only whether it was used yet.
    cached = functools.cached_property, Converted
    held = getattr(value, "__dict__", {}).items()
    return [item for item in held if not isinstance(getattr(type(value), item[0], None), cached)]
