"""Calling a class or function with the keys of a TOML table, checked against its signature."""

import inspect
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import cattrs

from fpdframe.core.errors import InputError, unknown

_Result = TypeVar("_Result")

_KINDS: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((bool,), "true or false"),
    int: ((int,), "a whole number"),
    float: ((int, float), "a number"),
    str: ((str,), "text in quotes"),
}


def call_with(function: Callable[..., _Result], table: Mapping[str, Any], **given: Any) -> _Result:
    """Call a function with a table's keys as keyword arguments, beside the ``given`` ones.

    A value is checked if its parameter is annotated as a number, text or a truth value, as an
    optional one, or as a list of them. Others are passed as they are.
    """
    parameters = inspect.signature(function).parameters
    named = {
        name: each
        for name, each in parameters.items()
        if name not in given and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }
    listed = [
        x for x, each in parameters.items() if each.kind is each.VAR_POSITIONAL and x in table
    ]
    arguments = [
        item
        for name in listed
        for item in (table[name] if isinstance(table[name], list) else [table[name]])
    ]
    table = {key: value for key, value in table.items() if key not in listed}
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    for key in table:
        if key not in named and not takes_any:
            raise unknown("key", key, named)
    for name, each in named.items():
        if each.default is each.empty and name not in table:
            raise InputError(f"The key {name!r} is missing. Add it.")
    hints = _hints(function)
    values = {key: _structured(key, value, hints.get(key)) for key, value in table.items()}
    return function(*arguments, **given, **values)


def _hints(function: Callable[..., Any]) -> dict[str, Any]:
    with suppress(NameError):  # an annotation may name what is imported for type checkers only
        return typing.get_type_hints(function.__init__ if isinstance(function, type) else function)  # type: ignore[misc]
    return {}


def _structured(key: str, value: Any, annotation: Any) -> Any:
    members = set(typing.get_args(annotation)) - {type(None), Ellipsis} or {annotation}
    if len(members) > 1 or not members <= _KINDS.keys():
        return value
    try:
        return _converter().structure(value, annotation)
    except cattrs.StructureHandlerNotFoundError:
        return value
    except TypeError as error:
        wanted = _KINDS[members.pop()][1]
        if typing.get_origin(annotation) not in (None, typing.Union, type(int | None)):
            wanted = f"a list, each item {wanted}"
        raise InputError(f"{key} must be {wanted}, but is {value!r}.") from error


@cache
def _converter() -> cattrs.BaseConverter:
    """A converter that refuses what cattrs would coerce, such as ``"false"`` to true."""

    def strictly(value: Any, kind: type) -> Any:
        if type(value) not in _KINDS[kind][0]:
            raise TypeError(value)
        return kind(value)

    converter = cattrs.Converter(detailed_validation=False)
    for kind in _KINDS:
        converter.register_structure_hook(kind, strictly)
    return converter
