"""LU factorisation of ``I − moves``, and a forecast of whether it will stay sparse."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask

#: Takes a right-hand side, and whether to use the transpose.
Solver: TypeAlias = Callable[[Array, bool], Array]

_DIAGONAL_PIVOTS = {"diag_pivot_thresh": 0.0, "options": {"SymmetricMode": True}}
#: Components are factorised one after another if that fills in at most so many entries a state.
_MOST_FILL = 100


class Sparsity(NamedTuple):
    """What decides the fill of a sparse factorisation."""

    #: States with ten times the usual neighbours, such as a restart. They are eliminated last.
    hubs: Mask
    #: About how many states it takes to cut the chain in two.
    width: int
    #: The states by strongly connected component, if those are small. Only they then fill in.
    order: Any = None

    @classmethod
    def of(cls, rates: Any) -> "Sparsity":
        """Measure a CSR matrix by its components, its loops, or its bandwidth in the best order."""
        count = rates.shape[0]
        degrees = np.diff(rates.indptr) + np.bincount(rates.indices, minlength=count)
        hubs = degrees > 10 * degrees.mean() + 50
        labels = sparse.csgraph.connected_components(rates, True, "strong")[1]  # successors first
        if np.square(np.bincount(labels), dtype=float).sum() <= _MOST_FILL * count:
            return cls(hubs, 1, np.argsort(labels, kind="stable"))
        rest = rates[~hubs][:, ~hubs] if hubs.any() else rates
        width = _bandwidth(rest, np.arange(rest.shape[0], dtype=np.int32))
        if width**2 > count and rates.nnz <= 3 * count:  # it may be a forest but for a few links
            trees = sparse.csgraph.connected_components(rest, directed=False)[0]
            width = min(width, 1 + (rest + rest.T).nnz // 2 - rest.shape[0] + trees)
        if width**2 > count:
            width = min(width, _bandwidth(rest, sparse.csgraph.reverse_cuthill_mckee(rest)))
        return cls(hubs, width + int(hubs.sum()))


def dense_solver(moves: Array) -> Solver:
    """Factorise in the place of an array of moves. If it is singular, solutions are not finite."""
    from scipy.linalg.lapack import dgetrf, dgetrs

    np.fill_diagonal(moves, -1.0)
    # The transpose is dominant by columns, so LAPACK keeps to its diagonal.
    factors, pivots, _ = dgetrf(moves.T, overwrite_a=True)
    return lambda right, transposed: dgetrs(factors, pivots, -right, not transposed)[0]


def sparse_solver(moves: Any, shape: Sparsity) -> Solver:
    """The same for a CSR matrix of moves."""
    matrix = sparse.eye_array(moves.shape[0], format="csr") - moves
    order, hubs, ordering = shape.order, shape.hubs, "MMD_AT_PLUS_A"
    try:
        if order is None and hubs.any():
            # Minimum degree takes quadratic time on hubs. It orders the other states alone, by
            # way of an incomplete factorisation that drops everything.
            others = np.flatnonzero(~hubs)
            rest = (matrix[others][:, others] + sparse.eye_array(len(others))).T
            rough = sparse.linalg.spilu(rest, 1.0, 1, permc_spec=ordering, **_DIAGONAL_PIVOTS)
            order = np.concatenate([others[np.argsort(rough.perm_c)], np.flatnonzero(hubs)])
        if order is not None:
            matrix, ordering = matrix[order][:, order], "NATURAL"
        factors = sparse.linalg.splu(matrix.T, ordering, relax=1, panel_size=4, **_DIAGONAL_PIVOTS)
    except RuntimeError:
        return lambda right, _: np.full(len(right), np.nan)
    order, back = (slice(None),) * 2 if order is None else (order, np.argsort(order))
    return lambda right, transposed: factors.solve(right[order], "N" if transposed else "T")[back]


def _bandwidth(matrix: Any, order: Any) -> int:
    """How many states, at most, have a move across a cut in this order."""
    place, furthest = np.empty_like(order), np.arange(len(order), dtype=order.dtype)
    place[order] = furthest
    rows, columns = np.repeat(place, np.diff(matrix.indptr)), place[matrix.indices]
    np.maximum.at(furthest, np.minimum(rows, columns), np.maximum(rows, columns))
    closed = np.cumsum(np.bincount(furthest, minlength=len(place)))
    return int((np.arange(1, len(place) + 1) - closed).max(initial=0))
