"""The embedded chain: seen only when it moves, so a state that is rarely left is like any other."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask
from fpdframe.mdp.linalg.direct import Solver, Sparsity, dense_solver, sparse_solver, subtracted
from fpdframe.mdp.linalg.krylov import iterative_solver, sum_series

#: A state that is left more rarely than this is never left.
NEVER = 1e-305

#: A set of states that holds the chain for about so many moves is a trap.
_TRAPPED = 1e7
#: Each trap takes a solution, and the anchors of so many still make a small dense chain.
_MOST_TRAPS = 600


class EmbeddedChain:
    """The equations ``(diag(outflow) − rates) x = b`` among some of a chain's states.

    Args:
        rates: The moves among those states, with an empty diagonal. They are overwritten.
        outflow: What leaves each of them, for any state; at least :data:`NEVER`.
    """

    def __init__(self, rates: Any, outflow: Array) -> None:
        self._moves, self._outflow, self._shape = rates, outflow, None
        if sparse.issparse(rates):
            rates.data /= np.repeat(outflow, np.diff(rates.indptr))
            self._shape = Sparsity.of(rates)
        else:
            rates /= outflow[:, None]

    def solver(self, *, each_digit: bool = False) -> Solver:
        """A solver; with ``each_digit``, one that gets tiny entries right beside large ones."""
        outflow = self._outflow
        if each_digit and self._shape and not self._shape.is_narrow:
            solve: Solver = partial(sum_series, self._moves)
        else:
            solve = self._factorised(0.0)
        return lambda right, transposed: (
            solve(right, True) / outflow if transposed else solve(right / outflow, False)
        )

    def anchors(self) -> Mask | None:
        """The busiest state of each trap, such that the chain soon leaves or meets one.

        ``None`` if there are too many traps.
        """
        solve, ones = self._factorised(1 / _TRAPPED), np.ones(len(self._outflow))
        crowds, held = solve(ones, True), solve(ones, False) / _TRAPPED
        chosen = np.zeros(len(ones), dtype=bool)
        for _ in range(_MOST_TRAPS):
            if held.max() < 0.6:
                return chosen
            anchor = np.where(held < 0.6, -np.inf, crowds).argmax()
            chosen[anchor] = True
            visits = solve((np.arange(len(ones)) == anchor).astype(float), False)
            held -= visits / visits[anchor]
        return None

    def _factorised(self, leak: float) -> Solver:
        matrix = subtracted(np.full(len(self._outflow), 1 + leak), self._moves)
        if self._shape is None:
            return dense_solver(matrix)
        if self._shape.is_narrow:
            return sparse_solver(matrix, self._shape)
        return iterative_solver(matrix)
