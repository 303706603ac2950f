"""Rows of probabilities: the check that they pass on their way in, and arithmetic in logs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fpdframe.core.arrays import Array, Mask, as_floats, over_actions, read_only
from fpdframe.core.errors import InputError
from fpdframe.core.long_rows import for_products

#: A row whose sum is this near to 1 was rounded, and is normalised.
ROW_SUM_TOLERANCE = 1e-4


def normalise_rows(rows: Any, name_row: Callable[[int], str], needed: Mask | None = None) -> None:
    """Check that each row is a distribution, remove its rounding and stored zeros, and lock it.

    Args:
        rows: A two-dimensional array or a CSR matrix that the caller owns.
        name_row: Names a row for a message, as in "state 'cold' and action 'on'".
        needed: The rows that must be distributions; the others may also be all zero.
    """
    is_sparse = not isinstance(rows, np.ndarray)
    cells: Array = rows.data if is_sparse else rows.reshape(-1)
    with np.errstate(invalid="ignore", over="ignore"):
        totals = for_products(rows) @ np.ones(rows.shape[1])
    least = cells.min(initial=1.0)
    if cells.size and not (least >= 0 and (totals.max() < np.inf or cells.max() < np.inf)):
        cell = int(np.argmin((cells >= 0) & (cells < np.inf)))
        row = rows.indptr.searchsorted(cell, "right") - 1 if is_sparse else cell // rows.shape[1]
        raise InputError(
            f"The probabilities for {name_row(int(row))} include {cells[cell]}. "
            "Each must be a number from 0 to 1."
        )
    if needed is not None and not needed.all():
        totals += ~needed & (totals == 0)
    worst = max(totals.max(initial=1.0) - 1, 1 - totals.min(initial=1.0))
    if worst > (slack := ROW_SUM_TOLERANCE * (1 + 1e-9)):
        row = int(np.argmax(np.abs(totals - 1) > slack))
        is_empty = needed is not None and not totals[row]
        hint = " If that action cannot be taken there, say so in allowed." if is_empty else ""
        raise InputError(
            f"The probabilities for {name_row(row)} sum to {totals[row]:.6g}. "
            f"They must sum to 1, within {ROW_SUM_TOLERANCE:g}.{hint}"
        )
    if worst > 1e-15:
        if is_sparse:
            cells /= np.repeat(totals, np.diff(rows.indptr))
        else:
            rows /= totals[:, None]
    if is_sparse and not least:
        rows.eliminate_zeros()
    for array in (rows.data, rows.indices, rows.indptr) if is_sparse else (rows,):
        read_only(array)


def as_distributions(name: str, values: ArrayLike) -> Array:
    """A checked, read-only copy of an array whose last axis holds distributions."""
    array = as_floats(name, values)
    if not array.ndim or not array.size:
        raise InputError(f"{name} must be an array of probabilities, but is {values!r}.")

    def name_row(row: int) -> str:
        place = [int(each) for each in np.unravel_index(row, array.shape[:-1] or (1,))]
        return f"{name} at {place}" if array.ndim > 1 else name

    normalise_rows(array.reshape(-1, array.shape[-1]), name_row)
    return read_only(array)


def log(values: ArrayLike) -> Array:
    """The natural logarithm, with ``ln 0 = −∞`` and no warning."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(values))


def log_sum(logs: Array) -> Array:
    """``ln Σ exp`` along each row; ``−∞`` for a row that is all ``−∞``."""
    peak = over_actions(np.maximum, logs)
    peak[np.isneginf(peak)] = 0.0
    shifted = logs - peak[:, None]
    return np.asarray(peak + log(over_actions(np.add, np.exp(shifted, out=shifted))))


def log_normalise(logs: Array) -> Array:
    """The logarithm of the distribution ``∝ exp(logs)`` in each row, which needs a finite cell."""
    shifted: Array = logs - over_actions(np.maximum, logs)[:, None]
    shifted -= np.log(over_actions(np.add, np.exp(shifted)))[:, None]
    return shifted


def row_shares(counts: Any) -> Any:
    """A sparse matrix's rows, each divided by its sum. An empty row stays empty."""
    matrix = sparse.csr_array(counts, dtype=np.float64, copy=True)
    matrix.eliminate_zeros()
    matrix.data /= np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
    return matrix
