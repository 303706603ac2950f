"""A digest of a job or a value that is the same in every process, so that a sweep can resume."""

import copyreg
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

from fpdframe.core.errors import InputError
from fpdframe.core.labelled import Converted

#: How deep each version of the journal looks. The third refuses what lies deeper.
_DEEPEST = {1: 12, 2: 12, 3: 60}


@runtime_checkable
class _Tabular(Protocol):
    def __array__(self) -> Any: ...


_DATA = _Tabular, numbers.Number, datetime.date, datetime.time, datetime.timedelta


def fingerprint(value: object, version: int) -> str:
    """Digest data by content, and a function by its code and the variables that it uses.

    Functions that it calls count by their code if they are in its own module, and else by name.
    ``version`` is the journal's. Version 1 saw no difference between two tables or two dates, and
    version 2 none within an object that has no attributes.

    Raises:
        InputError: If some part cannot be looked into.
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
            if version > 2 and len(path) == _DEEPEST[version]:
                raise _opaque(value)
            if id(value) not in path and len(path) < _DEEPEST[version]:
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
        inner = _names_in(value.__code__) & value.__globals__.keys() if version > 2 else ()
        variables = {name: value.__globals__[name] for name in inner}
        named = sorted({**variables, **used.globals, **used.nonlocals}.items())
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
    kind: Any = type(value)
    is_plain = (kind.__reduce__, kind.__reduce_ex__) == (object.__reduce__, object.__reduce_ex__)
    has_slots = bool(getattr(kind, "__slots__", ()))
    if version > 2 and (has_slots or not is_plain or not hasattr(value, "__dict__")):
        try:
            reduced = copyreg.dispatch_table.get(kind, lambda x: x.__reduce_ex__(4))(value)
        except Exception as error:
            raise _opaque(value) from error
        return [list(each) if isinstance(each, Iterator) else each for each in reduced]
    # What a cached property has stored says only whether it was used yet.
    cached = functools.cached_property, Converted
    held = getattr(value, "__dict__", {}).items()
    return [item for item in held if not isinstance(getattr(type(value), item[0], None), cached)]


def _names_in(code: types.CodeType) -> set[str]:
    """The names that code uses, with those in its generator expressions and inner functions."""
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*inner)


def _opaque(value: object) -> InputError:
    return InputError(
        f"The sweep uses a {type(value).__name__}, in which a change could not be seen, so its "
        "output could not be resumed safely. Pass identity= to name the job yourself, and give "
        "parameters as plain data."
    )
