"""Array types, and the checks that numbers pass on their way in."""

import math
import numbers
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fpdframe.core.errors import InputError

Array: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Positions: TypeAlias = NDArray[np.intp]
Seed: TypeAlias = int | np.random.Generator | None

_Scalar = TypeVar("_Scalar", bound=np.generic)
_CACHED_CELLS = 2**16


def read_only(array: NDArray[_Scalar]) -> NDArray[_Scalar]:
    """Lock an array that nothing else refers to, and return it."""
    array.flags.writeable = False
    return array


def as_floats(name: str, values: ArrayLike) -> Array:
    """A fresh array of floats, or an error that names the argument."""
    try:
        return np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}") from error


def as_finite(name: str, values: ArrayLike, *, minimum: float = -math.inf) -> Array:
    """A read-only copy of numbers that are finite and at least ``minimum``."""
    array = as_floats(name, values)
    wrong = ~np.isfinite(array) | (array < minimum)
    if wrong.any():
        place = np.argwhere(wrong)[0].tolist()
        rule = "finite" if minimum == -math.inf else f"finite and at least {minimum:g}"
        raise InputError(f"{name} must be {rule}, but holds {array[tuple(place)]} at {place}.")
    return read_only(array)


def check_number(
    name: str,
    value: object,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> None:
    """Refuse anything but a finite number within the given bounds."""
    if (
        isinstance(value, numbers.Real)
        and math.isfinite(number := float(value))
        and (above is None or number > above)
        and (at_least is None or number >= at_least)
        and (below is None or number < below)
        and (at_most is None or number <= at_most)
    ):
        return
    bounds = {"above": above, "at least": at_least, "below": below, "at most": at_most}
    rule = " and".join(f" {word} {bound:g}" for word, bound in bounds.items() if bound is not None)
    raise InputError(f"{name} must be a finite number{rule}, but is {value!r}.")


def check_count(name: str, value: object, *, at_least: int = 1) -> None:
    """Refuse anything but a whole number from ``at_least`` up."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < at_least:
        raise InputError(f"{name} must be a whole number from {at_least} up, but is {value!r}.")


def generator(seed: Seed) -> np.random.Generator:
    """The random generator that a seed stands for."""
    if seed is not None and not isinstance(seed, np.random.Generator):
        check_count("seed", seed, at_least=0)
    return np.random.default_rng(seed)


def over_actions(operation: np.ufunc, table: NDArray[Any]) -> NDArray[Any]:
    """Reduce an ``(S, A)`` table to ``(S,)`` with a ufunc such as ``np.maximum``.

    NumPy reduces a short last axis one row at a time, so tall tables go column by column, in
    blocks that stay in the cache.
    """
    rows, columns = table.shape
    if rows < 32 * columns or not 1 < columns <= 16:
        return np.asarray(operation.reduce(table, axis=1))
    result, height = np.empty(rows, dtype=table.dtype), _CACHED_CELLS // columns
    for first in range(0, rows, height):
        block, reduced = table[first : first + height], result[first : first + height]
        operation(block[:, 0], block[:, 1], out=reduced)
        for column in range(2, columns):
            operation(reduced, block[:, column], out=reduced)
    return result


def group_sums(groups: Positions, table: Array | Mask, count: int) -> Array:
    """The rows of a table added up by their group: ``(count, columns)``."""
    return np.array([np.bincount(groups, column, count) for column in table.T], np.float64).T


def group_peaks(groups: Positions, scores: Array) -> Array:
    """The highest score in each group. Groups are numbered from 0 without gaps."""
    peaks = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(peaks, groups, scores)
    return peaks


def first_best(groups: Positions, scores: Array) -> Positions:
    """The position of each group's first member with its highest score."""
    is_best = scores == group_peaks(groups, scores)[groups]
    return -group_peaks(groups, np.where(is_best, -np.arange(len(groups)), -np.inf)).astype(np.intp)
