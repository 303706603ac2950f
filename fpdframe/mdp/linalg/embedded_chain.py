"""The embedded chain: seen only when it moves, so a state that is rarely left is like any other.

``I − P`` is never formed by subtraction: its diagonal is the sum of what leaves each state.
Arrays, and sparse chains that are thin, are factorised. The others are iterated.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.errors import ConvergenceError
from fpdframe.mdp.linalg.direct import Solver, Sparsity, dense_solver, sparse_solver
from fpdframe.mdp.linalg.krylov import iterative_solver, sum_series

#: A state that is left more rarely than this is never left.
NEVER = 1e-305
#: The squared width, a state, up to which a factorisation beats one iteration (a plane grid has
#: 1), and up to which it beats many, or a slow one.
FLAT, NARROW = 3, 40
#: Where iteration fails, a chain of this width is still factorised in seconds.
_WIDEST = 3_000
#: A set of states that holds the chain for about so many moves is a trap.
_TRAPPED = 1e7
#: Each trap takes a solution, and the anchors of so many still make a small dense chain.
_MOST_TRAPS = 600


class EmbeddedChain:
    """The equations ``(diag(rates · 1 + leak) − rates) x = b``, for rates with no diagonal."""

    def __init__(self, rates: Any, leak: Array, thickest: float = NARROW) -> None:
        self._rates, self._leak, self._thickest = rates, leak, thickest
        #: What leaves each state. The equations can be solved if it is at least :data:`NEVER`.
        self.outflow: Array = rates @ np.ones(len(leak)) + leak

    def solve(self, right: Array, transposed: bool, *, each_digit: bool = False) -> Array:
        """The solution; with ``each_digit``, tiny entries are right beside large ones."""
        load = right if transposed else right / self.outflow
        if each_digit and not self._is_within(self._thickest):
            result = sum_series(self._moves, load, transposed)
        else:
            try:
                result = self._solver(load, transposed)
            except ConvergenceError:
                if self._shape.width > _WIDEST and not self._is_within(NARROW):
                    raise
                self._solver = self._factorised(0.0, np.inf)
                result = self._solver(load, transposed)
        return result / self.outflow if transposed else result

    def anchors(self) -> Mask | None:
        """The busiest state of each trap, so that the chain soon leaves or meets one; if few."""
        solve, ones = self._factorised(1 / _TRAPPED, self._thickest), np.ones(len(self._leak))
        crowds, held = solve(ones, True), solve(ones, False) / _TRAPPED
        chosen = np.zeros(len(ones), dtype=bool)
        for _ in range(_MOST_TRAPS):
            if not (is_held := held >= 0.6).any():  # more likely than not, with a margin
                return chosen
            anchor = np.where(is_held, crowds, -np.inf).argmax()
            chosen[anchor] = True
            visits = solve((np.arange(len(ones)) == anchor).astype(float), False)
            held -= visits / visits[anchor]
        return None

    @cached_property
    def _moves(self) -> Any:
        moves = self._rates.copy()
        moves.data /= np.repeat(self.outflow, np.diff(moves.indptr))
        return moves

    @cached_property
    def _shape(self) -> Sparsity:
        return Sparsity.of(self._rates)

    @cached_property
    def _solver(self) -> Solver:
        return self._factorised(0.0, self._thickest)

    def _is_within(self, thickness: float) -> bool:
        return self._shape.width**2 <= thickness * len(self._leak)

    def _factorised(self, loss: float, thickest: float) -> Solver:
        """A solver for ``(1 + loss) I − moves``."""
        if not sparse.issparse(self._rates):
            return dense_solver(self._rates / self.outflow[:, None], loss)
        if self._is_within(thickest):
            return sparse_solver(self._moves, loss, self._shape)
        return iterative_solver(self._moves, loss)
