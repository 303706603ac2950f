"""The embedded chain: seen only when it moves, so a state that is rarely left is like any other.

``I − P`` is never formed by subtraction: its diagonal is the sum of what leaves each state.
Arrays, and sparse chains that are thin, are factorised. The others are iterated.
"""

from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array
from fpdframe.core.errors import ConvergenceError
from fpdframe.mdp.linalg.direct import Solver, Sparsity, dense_solver, sparse_solver
from fpdframe.mdp.linalg.krylov import iterative_solver, sum_series

#: A state that is left more rarely than this is never left.
NEVER = 1e-305
#: Up to this squared width a state, factorising beats iterating. A plane grid has 1.
_THIN = 12
#: Where iteration fails, a chain is still factorised if it has this width, which takes seconds, or
#: this squared width a state.
_WIDEST, _THICKEST = 3_000, 40


class EmbeddedChain:
    """The equations ``(diag(rates · 1 + leak) − rates) x = b``, for rates with no diagonal.

    With ``each_digit``, tiny entries of a solution are right beside large ones.
    """

    def __init__(self, rates: Any, leak: Array, *, each_digit: bool = False) -> None:
        self._rates, self._each_digit = rates, each_digit
        #: What leaves each state. The equations can be solved if it is at least :data:`NEVER`.
        self.outflow: Array = rates @ np.ones(len(leak)) + leak

    def solve(self, right: Array, transposed: bool) -> Array:
        """The solution of the equations, or of their transpose."""
        if transposed:
            return self._solver(right, True) / self.outflow
        return self._solver(right / self.outflow, False)

    @cached_property
    def _solver(self) -> Solver:
        if not sparse.issparse(self._rates):
            return dense_solver(self._rates / self.outflow[:, None])
        moves, count = self._rates.copy(), len(self.outflow)
        moves.data /= np.repeat(self.outflow, np.diff(moves.indptr))
        if (shape := Sparsity.of(moves)).width ** 2 <= _THIN * count:
            return sparse_solver(moves, shape)
        iterated = partial(sum_series, moves) if self._each_digit else iterative_solver(moves)

        def solve(right: Array, transposed: bool) -> Array:
            try:
                return iterated(right, transposed)
            except ConvergenceError:
                if shape.width**2 > max(_WIDEST**2, _THICKEST * count):
                    raise
                self._solver = sparse_solver(moves, shape)
                return self._solver(right, transposed)

        return solve
