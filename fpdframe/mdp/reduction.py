"""Gaussian elimination without subtraction, for chains that almost fall apart.

Removing a state ``k`` and passing its traffic on gives the others the rates
``w(i,j) + w(i,k) w(k,j) / d(k)``. The pivot ``d(k)`` is taken as the sum of what leaves ``k``
(the rule of Grassmann, Taksar and Heyman), so rates of 1e-300 keep all their digits.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask, Positions
from fpdframe.core.errors import ConvergenceError

#: A state that is left more rarely than this is never left.
_NEVER = 1e-305
#: A state waits while it is entered so much faster than it is left. Traps thus go last, and no
#: ratio between two states overflows.
_TRAP = 1e3
_BLOCK = 48
_MOST_DENSE = 6_000
_MOST_ENTRIES = 40_000_000


class _Round(NamedTuple):
    """States with no move between them, which were removed together."""

    gone: Positions
    kept: Positions
    pivots: Array
    onward: Any
    inward: Any


class Reduction:
    """A factorisation of ``diag(rates · 1) − rates``, where ``rates`` has an empty diagonal.

    Attributes:
        ends: The states that could not be removed, at which solutions are 0: the given ones,
            and one in each set of states that is never left.
    """

    def __init__(self, rates: Any, ends: Mask) -> None:
        self._rounds: list[_Round] = []
        # The given ends act as one last state, so that their number costs nothing.
        self._inner = np.flatnonzero(~ends)
        rows = sparse.csr_array(rates)[self._inner]
        leaving = sparse.csr_array((rows @ ends.astype(float))[:, None])
        rest = sparse.hstack([rows[:, self._inner], leaving], format="csr")
        rest.resize(rest.shape[1], rest.shape[1])
        self._inner = np.append(self._inner, len(ends))

        core = self._inner
        while len(core) > 200 and (rest.nnz < len(core) ** 2 / 16 or len(core) > _MOST_DENSE):
            if rest.nnz > min(_MOST_ENTRIES, 8 * rows.nnz + _MOST_ENTRIES // 10):
                raise ConvergenceError(
                    f"This chain of {len(ends):,} states mixes too slowly for iteration and is too "
                    "interwoven for elimination. Use a discount further from 1, or fewer states."
                )
            rest, core = self._remove_round(rest, core)
        order, self._factors = _factorise(rest.toarray())
        self._core = core[order]
        remaining = np.ones(len(ends) + 1, dtype=bool)
        for removed in (self._core, *(step.gone for step in self._rounds)):
            remaining[removed] = False
        self.ends: Mask = remaining[:-1]

    def solve(self, right: Array, transposed: bool) -> Array:
        """The solution of the system, or of its transpose."""
        from scipy.linalg.lapack import dgetrs

        load = np.append(right, 0.0)
        for gone, kept, pivots, onward, inward in self._rounds:
            load[kept] += (onward.T if transposed else inward) @ (load[gone] / pivots)
        result = np.zeros(len(load))
        if len(self._core):
            in_order = np.arange(len(self._core), dtype=np.int32)
            result[self._core] = dgetrs(self._factors, in_order, load[self._core], transposed)[0]
        for gone, kept, pivots, onward, inward in reversed(self._rounds):
            passed = (inward.T if transposed else onward) @ result[kept]
            result[gone] = (load[gone] + passed) / pivots
        return result[:-1]

    def _remove_round(self, rates: Any, names: Positions) -> tuple[Any, Positions]:
        outflow = rates.sum(axis=1)
        stuck = outflow < _NEVER
        chosen = _independent(rates, ~stuck & (rates.sum(axis=0) <= _TRAP * outflow))
        gone, kept = np.flatnonzero(chosen), np.flatnonzero(~chosen)
        if not len(gone):
            return sparse.csr_array((0, 0)), gone
        onward, staying = rates[gone][:, kept], rates[kept]
        inward = staying[:, gone]
        self._rounds.append(_Round(names[gone], names[kept], outflow[gone], onward, inward))
        rest = staying[:, kept] + inward @ (sparse.diags_array(1 / outflow[gone]) @ onward)
        return without_diagonal(rest), names[kept]


def without_diagonal(matrix: Any) -> Any:
    """A copy of a square array or CSR matrix, without the moves from a state to itself."""
    result = matrix.copy()
    if isinstance(result, np.ndarray):
        np.fill_diagonal(result, 0.0)
    else:
        rows = np.repeat(np.arange(result.shape[0], dtype=np.int32), np.diff(result.indptr))
        result.data[rows == result.indices] = 0.0
        result.eliminate_zeros()
    return result


def _independent(rates: Any, eligible: Mask) -> Mask:
    """Eligible states that are not neighbours, preferring those whose removal adds few moves."""
    count = len(eligible)
    outgoing = np.diff(rates.indptr)
    sources, targets = np.repeat(np.arange(count), outgoing), rates.indices
    golden_ratio_ties = np.arange(count) * 0.6180339887498949 % 1
    fill = outgoing * np.bincount(targets, minlength=count) + golden_ratio_ties
    if eligible.any():
        eligible = eligible & (fill <= 2 * np.median(fill[eligible]))
    chosen = np.zeros(count, dtype=bool)
    for _ in range(3):
        contested = eligible[sources] & eligible[targets]
        sources, targets = sources[contested], targets[contested]
        winners = eligible.copy()
        winners[np.where(fill[sources] > fill[targets], sources, targets)] = False
        chosen |= winners
        eligible = eligible & ~winners
        eligible[sources[winners[targets]]] = eligible[targets[winners[sources]]] = False
    return chosen


def _factorise(rates: Array) -> tuple[Positions, Array]:
    """The states that can be removed, in order, and their LU factors as LAPACK stores them."""
    count = len(rates)
    onward, inward = np.zeros((2, count, count))
    pivots: list[float] = []
    order: list[int] = []
    present = np.ones(count)
    applied, before = 0, -1
    while len(order) > before:
        before = len(order)
        for state in np.flatnonzero(present).tolist():
            # Removals reach the whole matrix a block at a time, and this state's line at once.
            pending = slice(applied, len(order))
            present[state] = 0.0
            row = (rates[state] + inward[pending, state] @ onward[pending]) * present
            column = (rates[:, state] + onward[pending, state] @ inward[pending]) * present
            pivot = row.sum()
            if pivot < _NEVER or column.sum() > _TRAP * pivot:
                present[state] = 1.0
                continue
            onward[len(order)], inward[len(order)] = row, column / pivot
            order.append(state)
            pivots.append(pivot)
            if len(order) - applied == _BLOCK:
                rates += inward[applied : len(order)].T @ onward[applied : len(order)]
                applied = len(order)
    removed = np.array(order, dtype=np.intp)
    factors = np.diag(pivots) - onward[: len(order), removed] - inward[: len(order), removed].T
    return removed, np.asfortranarray(factors)
