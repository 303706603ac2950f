"""Numbers that are given in order, by label or by a column of the log, as costs and scores are."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fpdframe import Array, Environment, InputError, Space, as_finite

Amounts: TypeAlias = Array | Mapping[Any, float]


def as_amounts(name: str, values: ArrayLike | Mapping[Any, float], signed: bool = False) -> Amounts:
    """A checked copy."""
    numbers = as_finite(name, list(values.values()) if isinstance(values, Mapping) else values)
    if not signed and (lowest := numbers.min(initial=0)) < 0:
        raise InputError(
            f"{name} must be at least 0, but include {lowest:g}. Add {-lowest:g} to every one."
        )
    return (
        dict(zip(values, numbers.tolist(), strict=True)) if isinstance(values, Mapping) else numbers
    )


def per_member(name: str, values: Amounts, space: Space) -> Array:
    """One number for each member of a space; a mapping gives 0 to the labels that it omits."""
    if isinstance(values, Mapping):
        return space.vector(values)
    if values.shape != (len(space),):
        raise InputError(
            f"{name} must hold one number per {space.kind}, {len(space)} in all, "
            f"but has shape {values.shape}."
        )
    return values


def check_one_source(name: str, values: Amounts | None, column: object) -> None:
    """Refuse a wish that has both numbers and a column, or neither."""
    if (values is None) == (column is None) or not isinstance(column, str | None):
        raise InputError(f"Give either {name}, or the name of the log's column that holds them.")


def per_pair(
    name: str, values: Amounts | None, column: str | None, environment: Environment
) -> Array:
    """An ``(S, A)`` table, from one number per action or per state and action, or from the log."""
    if values is None:
        return environment.logged_amounts(str(column)).means
    table = environment.actions.vector(values) if isinstance(values, Mapping) else values
    if table.shape not in (environment.shape, environment.shape[1:]):
        raise InputError(
            f"{name} must hold one number per action, shape {environment.shape[1:]}, or per state "
            f"and action, shape {environment.shape}, but has shape {table.shape}."
        )
    return np.broadcast_to(table, environment.shape)
