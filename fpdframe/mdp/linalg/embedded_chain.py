"""The embedded chain: seen only when it moves, so a state that is rarely left is like any other.

``I − P`` is never formed by subtraction: its diagonal is the sum of what leaves each state.
Arrays, and sparse chains that are thin, are factorised. The others are iterated.
"""

from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.closed_loop import ClosedLoop
from fpdframe.core.environment import Matrix
from fpdframe.core.errors import ConvergenceError
from fpdframe.mdp.linalg.direct import Solver, Sparsity, dense_solver, sparse_solver
from fpdframe.mdp.linalg.krylov import iterative_solver, sum_series

#: A state that is left more rarely than this is never left.
NEVER = 1e-305
#: Up to this squared width a state, factorising beats iterating. A plane grid has 1.
_THIN = 12
#: Where iteration fails, factorising takes seconds up to this width, or this squared width a state.
_WIDEST, _THICKEST = 3_000, 40
#: Up to so many states, or with this share of the cells filled, a loop is quickest as an array.
_FEW_STATES, _FILLED = 300, 0.15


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


class Discounting:
    """``(I − γP) x = b`` for a matrix or a closed loop ``P``, whose rows lack the shares ``stops``.

    The fallback of a large loop becomes one more state, which is passed through in no time.
    """

    def __init__(
        self, chain: Matrix | ClosedLoop, discount: float, stops: Mask | Array | float = 0.0
    ) -> None:
        moves = chain.moves if isinstance(chain, ClosedLoop) else chain
        self._count = moves.shape[0]
        leak = np.full(self._count, 1 - discount) + discount * stops
        if isinstance(chain, ClosedLoop):
            if self._count <= _FEW_STATES or moves.size > _FILLED * self._count**2:
                moves = moves + np.outer(chain.rest, chain.fallback)
            elif discount and chain.rest.any():
                blocks = [[moves, chain.rest[:, None]], [chain.fallback[None], None]]
                moves, leak = sparse.block_array(blocks), np.append(leak, 0.0)
        self._chain = EmbeddedChain(discount * without_diagonal(moves), leak)

    def solve(self, right: Array, transposed: bool = False) -> Array:
        """Discounted sums of rewards or, with the transpose, discounted visits from a start."""
        load = np.append(right, np.zeros(len(self._chain.outflow) - self._count))
        return self._chain.solve(load, transposed)[: self._count] if right.any() else right


def among(rates: Any, states: Mask) -> tuple[Any, Array]:
    """The rates among some states, and what each of them leaks to the others."""
    rows = rates[states]
    return rows[:, states], rows @ (~states).astype(float)


def without_diagonal(matrix: Any) -> Any:
    """A copy of a square matrix, as an array or CSR, without the moves from a state to itself."""
    if sparse.issparse(matrix):
        return sparse.csr_array(matrix - sparse.diags_array(matrix.diagonal(), format="csr"))
    np.fill_diagonal(result := np.array(matrix), 0.0)
    return result
