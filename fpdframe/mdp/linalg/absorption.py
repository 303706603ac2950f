"""The equations of a chain that stops at some states, by state reduction if digits are at risk."""

from typing import Any

import numpy as np

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.errors import ConvergenceError
from fpdframe.mdp.linalg.embedded_chain import NEVER, EmbeddedChain, among, without_diagonal
from fpdframe.mdp.linalg.state_reduction import StateReduction

#: A chain that moves so often before it ends costs plain elimination half of its digits.
MOST_MOVES = 1e8
#: Keeps counts of visits from overflowing on their way to a result.
_SHRINK = 2.0**-70
#: Steps are counted in this unit, so that even 1e500 of them do not overflow.
TINY_STEP = 2.0**-900


class Absorption:
    """The equations ``(I − P) x = b`` of a chain that stops at its ends, where ``x = 0``.

    Every state must be able to reach one of the ``ends``. If they are ``movable``, they only stand
    for their closed classes, so others may take their place. A set of states that is left too
    rarely for floating point gets an end of its own: one of the ``traps``.
    """

    def __init__(self, chain: Any, ends: Mask, *, movable: bool = False) -> None:
        self._rates, self._inner, self.ends = without_diagonal(chain), ~ends, ends
        quick = EmbeddedChain(*among(self._rates, self._inner))
        self._solver: EmbeddedChain | StateReduction = quick
        if self._inner.any() and not _keeps_digits(quick):
            self._inner = self._inner | movable
            self._solver, self.ends = StateReduction(*among(self._rates, self._inner)), ~self._inner
            self.ends[self._inner] = self._solver.ends
        self.traps: Mask = self.ends & ~ends

    def totals(self, rewards: Array) -> Array:
        """The expected sum of rewards until the end, from each state."""
        totals = self._solve(rewards, transposed=False)
        if not np.isfinite(totals).all():
            raise ConvergenceError(
                "The process lingers so long that its total reward overflows floating point. "
                "Use a discount."
            )
        return totals

    def worth(self, rewards: Array | float, payoffs: Array | Mask | float = 0.0) -> Array:
        """The same with the end's payoff, and the digits that a long wait costs a plain method."""
        totals = np.where(self.ends, payoffs, 0.0)
        for _ in range(1 if isinstance(self._solver, StateReduction) else 2):
            totals += self.totals(rewards - drops(self._rates, totals))
        return totals

    def steps(self) -> Array:
        """The expected number of steps until the end; ``inf`` if too many for floating point."""
        steps = self._solve(np.full(len(self.ends), TINY_STEP), transposed=False)
        with np.errstate(over="ignore"):
            steps = np.where(np.isnan(steps), np.inf, steps / TINY_STEP)
        return np.where(self.traps.any() and self.worth(0, self.traps) > 0, np.inf, steps)

    def visits(self, start: Array) -> Array:
        """The expected number of visits to each state before the end."""
        return np.maximum(self._solve(start, transposed=True), 0.0)

    def arrivals(self, start: Array) -> Array:
        """The probability of stopping at each end."""
        arriving = self.visits(start * _SHRINK) @ self._rates
        return np.where(self.ends, start + np.where(self.ends, arriving, 0.0) / _SHRINK, 0.0)

    def _solve(self, right: Array, transposed: bool) -> Array:
        result, load = np.zeros(len(right)), right[self._inner]
        with np.errstate(over="ignore", invalid="ignore"):
            result[self._inner] = self._solver.solve(load, transposed) if load.any() else 0.0
        return result


def _keeps_digits(chain: EmbeddedChain) -> bool:
    """Whether plain methods will do: if they find that the chain soon ends, they are right."""
    if chain.outflow.min() < NEVER:
        return False
    try:
        with np.errstate(all="ignore"):
            moves = chain.solve(chain.outflow, False)
    except ConvergenceError:
        return False
    return bool(moves.min() > 0.5 and moves.max() < MOST_MOVES)


def drops(rates: Any, values: Array) -> Array:
    """``Σ rate · (x − x')`` for each row: from differences, so a large ``x`` costs no digits."""
    if isinstance(rates, np.ndarray):
        return np.asarray(np.einsum("ij,ij->i", rates, values[:, None] - values))
    rows = np.repeat(np.arange(len(values)), np.diff(rates.indptr))
    moved = rates.data * (values[rows] - values[rates.indices])
    return np.asarray(np.bincount(rows, moved, len(values)))
