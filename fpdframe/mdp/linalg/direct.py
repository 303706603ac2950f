"""LU factorisation of a chain's equations, and a forecast of whether it will stay sparse."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask

#: Takes a right-hand side, and whether to use the transpose.
Solver: TypeAlias = Callable[[Array, bool], Array]

_DIAGONAL_PIVOTS = {"diag_pivot_thresh": 0.0, "options": {"SymmetricMode": True}}
#: A plane grid's width is the root of its states. These are multiples of that, squared.
_FLAT, _NARROW = 3, 40
_FILL_REDUCING = "MMD_AT_PLUS_A"
#: Loading compiled code takes half a second, which a model of fewer states would not earn back.
LARGE = 5_000
#: Components are factorised one after another if that fills in at most so many entries a state.
_MOST_FILL = 100


def is_large(matrix: Any) -> bool:
    """Whether transitions are sparse, and so many that compiled loops pay."""
    return bool(sparse.issparse(matrix) and matrix.shape[1] >= LARGE)


class Sparsity(NamedTuple):
    """What decides the fill of a sparse factorisation."""

    #: States with very many neighbours, such as a restart. They are eliminated last.
    hubs: Mask
    #: About how many states it takes to cut the chain in two.
    width: int
    #: The states by strongly connected component, if those are small. Only they then fill in.
    order: Any = None

    @classmethod
    def of(cls, rates: Any) -> "Sparsity":
        """Measure a CSR matrix by its components, its loops, or its bandwidth in the best order."""
        from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

        count = rates.shape[0]
        degrees = np.diff(rates.indptr) + np.bincount(rates.indices, minlength=count)
        hubs = degrees > 10 * degrees.mean() + 50
        if is_large(rates):
            # SciPy numbers each component after those that it leads to.
            labels = connected_components(rates, connection="strong")[1]
            if np.square(np.bincount(labels), dtype=float).sum() <= _MOST_FILL * count:
                return cls(hubs, 1, np.argsort(labels, kind="stable"))
        if np.diff(rates.indptr).max() <= 1:
            return cls(hubs, 1)
        rest = rates[~hubs][:, ~hubs] if hubs.any() else rates
        place = np.arange(rest.shape[0], dtype=np.int32)
        if (
            width := _bandwidth(rest, place)
        ) ** 2 > count and rates.nnz <= 3 * count:  # a tree has no more
            width = min(width, 1 + _loops(rest))
        if width**2 > count:
            place[reverse_cuthill_mckee(rest)] = place.copy()
            width = min(width, _bandwidth(rest, place))
        return cls(hubs, width + int(hubs.sum()))

    @property
    def is_flat(self) -> bool:
        """True for chains and plane grids, which factorise faster than they are iterated."""
        return self.width**2 <= _FLAT * len(self.hubs)

    @property
    def is_narrow(self) -> bool:
        """True for chains, grids and the like; false for random graphs."""
        return self.width**2 <= _NARROW * len(self.hubs)


def subtracted(diagonal: Array, rates: Any) -> Any:
    """``diag(diagonal) − rates``, for rates with an empty diagonal."""
    if sparse.issparse(rates):
        return sparse.diags_array(diagonal, format="csr") - rates
    matrix = np.negative(rates, order="C")
    np.fill_diagonal(matrix, diagonal)
    return matrix


def dense_solver(matrix: Array) -> Solver:
    """Factorise an array in place. A singular one gives solutions that are not finite."""
    from scipy.linalg.lapack import dgetrf, dgetrs

    # The transpose is dominant by columns, so LAPACK keeps to its diagonal.
    factors, pivots, _ = dgetrf(matrix.T, overwrite_a=True)
    return lambda right, transposed: dgetrs(factors, pivots, right, not transposed)[0]


def sparse_solver(matrix: Any, shape: Sparsity) -> Solver:
    """Factorise a CSR matrix. A singular one gives solutions that are not finite."""
    from scipy.sparse.linalg import spilu, splu

    order, hubs = shape.order, shape.hubs
    try:
        if order is None and hubs.any():
            # Minimum degree takes quadratic time on hubs. It orders the other states alone, by
            # way of an incomplete factorisation that drops everything.
            others = np.flatnonzero(~hubs)
            rest = (matrix[others][:, others] + sparse.eye_array(len(others))).T
            rough = spilu(rest, 1.0, 1, permc_spec=_FILL_REDUCING, **_DIAGONAL_PIVOTS)
            order = np.concatenate([others[np.argsort(rough.perm_c)], np.flatnonzero(hubs)])
        if order is None:
            order, ordering = slice(None), _FILL_REDUCING
        else:
            matrix, ordering = matrix[order][:, order], "NATURAL"
        factors = splu(matrix.T, ordering, relax=1, panel_size=4, **_DIAGONAL_PIVOTS)
    except RuntimeError:
        return lambda right, _: np.full(len(right), np.nan)

    def solve(right: Array, transposed: bool) -> Array:
        result = np.empty(len(right))
        result[order] = factors.solve(right[order], "N" if transposed else "T")
        return result

    return solve


def _loops(matrix: Any) -> int:
    """How many links must go to leave a forest, which factorises without fill."""
    from scipy.sparse.csgraph import connected_components

    parts = connected_components(matrix, directed=False)[0]
    return int((matrix + matrix.T).nnz // 2 - matrix.shape[0] + parts)


def _bandwidth(matrix: Any, place: Any) -> int:
    """How many states, at most, have a move across a cut in this order."""
    rows, columns = np.repeat(place, np.diff(matrix.indptr)), place[matrix.indices]
    furthest = np.arange(len(place), dtype=np.int32)
    np.maximum.at(furthest, np.minimum(rows, columns), np.maximum(rows, columns))
    closed = np.cumsum(np.bincount(furthest, minlength=len(place)))
    return int((np.arange(1, len(place) + 1) - closed).max(initial=0))
