"""Sparse models whose moves follow a pattern, as those of grids, queues and stocks do.

Nearly every move of such a model goes one of a few fixed distances along the list of states, or
to one of a few fixed states. A product is then a few multiplications of whole slices, which the
processor does many numbers at a time.
"""

import math
from typing import Any, Self

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Positions

_MOST_BANDS = 12
#: A distance or a destination gets a band if this share of all actions has a move there.
_COMMON = 0.04
_SAMPLED_ACTIONS = 500


class Stencil:
    """``γ P x`` in some precision, for the chain ``P`` of the latest policy."""

    def __init__(
        self, matrix: Any, discount: float, kind: type, shifts: list[int], hubs: list[int]
    ) -> None:
        pairs, count = matrix.shape
        self._actions, self._hubs = pairs // count, hubs
        self._firsts = np.arange(0, pairs, self._actions)
        #: The longest common move, or a square grid's side if that is less.
        self.width = min(max(map(abs, shifts)), math.isqrt(count))
        diagonals: Any = np.zeros((len(shifts), count), dtype=kind)
        self._shifts, self._banded = shifts, sparse.dia_array((diagonals, shifts), (count, count))

        rows = np.repeat(np.arange(pairs, dtype=np.int32), np.diff(matrix.indptr))
        strays = len(shifts) + len(hubs)
        by_shift = np.full(2 * count, strays, dtype=np.int8)
        by_shift[shifts] = range(len(shifts))
        bands = by_shift.take(matrix.indices - rows // self._actions)
        for band, hub in enumerate(hubs, len(shifts)):
            bands[matrix.indices == hub] = band
        chances = (discount * matrix.data).astype(kind)
        table: Any = np.zeros((strays + 1) * pairs, dtype=kind)
        table[bands * np.intp(pairs) + rows] = chances
        self._table = table.reshape(-1, pairs)[:strays]
        stray = np.flatnonzero(bands == strays)
        self._strays = rows[stray], matrix.indices[stray].astype(np.intp), chances[stray]

    @classmethod
    def of(cls, matrix: Any, discount: float, kind: type) -> Self | None:
        """The stencil of a CSR model, if a sample of its rows shows a pattern."""
        pairs, count = matrix.shape
        rows = (np.arange(_SAMPLED_ACTIONS) * 0.6180339887498949 % 1 * pairs).astype(np.intp)
        sample = matrix[rows]
        distances = sample.indices - np.repeat(rows // (pairs // count), np.diff(sample.indptr))
        hubs = _common(sample.indices)
        distances = distances[~np.isin(sample.indices, hubs)]
        shifts = _common(distances)
        is_regular = (~np.isin(distances, shifts)).sum() < 2 * _COMMON * len(rows)
        if (
            is_regular
            and shifts
            and len(shifts + hubs) <= min(_MOST_BANDS, 3 * sample.nnz / len(rows))
        ):
            return cls(matrix, discount, kind, shifts, hubs)
        return None

    def follow(self, policy: Positions) -> None:
        """Take up a policy."""
        pairs, count = self._firsts + policy, len(policy)
        for band, diagonal, shift in zip(
            self._table, self._banded.data, self._shifts, strict=False
        ):
            first, last = max(-shift, 0), count - max(shift, 0)
            band.take(pairs[first:last], out=diagonal[first + shift : last + shift], mode="clip")
        self._to_hubs = list(self._table[len(self._shifts) :].take(pairs, axis=1))
        rows, targets, chances = self._strays
        states, actions = np.divmod(rows, self._actions)
        used = policy[states] == actions
        self._used = states[used].astype(np.intp), targets[used], chances[used]

    def __call__(self, values: Any) -> Any:
        product = self._banded @ values
        for band, hub in zip(self._to_hubs, self._hubs, strict=True):
            product += band * values[hub]
        states, targets, chances = self._used
        if len(states):
            np.add.at(product, states, chances * values[targets])
        return product


def _common(numbers: Any) -> list[int]:
    distinct, counts = np.unique(numbers, return_counts=True)
    return [int(number) for number in distinct[counts >= _COMMON * _SAMPLED_ACTIONS]]
