"""The linear equations of a Markov chain, each solved by the method that suits it.

``I − P`` is never formed by subtraction: its diagonal is the sum of what leaves each state.
Arrays, and sparse chains that are narrow, are factorised. Wide sparse chains are iterated. Where
either would lose digits, state reduction takes over.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.errors import ConvergenceError
from fpdframe.mdp.linalg.direct import Solver, Sparsity, dense_solver, sparse_solver, subtracted
from fpdframe.mdp.linalg.embedded_chain import NEVER, EmbeddedChain
from fpdframe.mdp.linalg.krylov import iterative_solver
from fpdframe.mdp.linalg.state_reduction import StateReduction, without_diagonal

#: Up to so many states, the square matrix of a chain is quickest as an array.
SMALL = 160

#: A chain that moves so often before it ends costs plain elimination half of its digits.
MOST_MOVES = 1e8
#: Where iteration fails, a chain of this width is factorised in seconds, sooner than reduced.
_WIDEST = 3_000
#: Keeps counts of visits from overflowing on their way to a result.
_SHRINK = 2.0**-70
#: Steps are counted in this unit, so that even 1e500 of them do not overflow.
TINY_STEP = 2.0**-900


def sparse_cost(width: int) -> float:
    """Roughly how many products take as long as factorising a sparse chain of this width."""
    return 150 + 3 * width


class Discounting:
    """The equations ``(I − γP) x = b`` of a chain ``P``, factorised on first use.

    ``leak`` is what each row loses at a step, where that is not ``1 − γ`` for all.
    """

    def __init__(self, chain: Any, discount: float, leak: Array | None = None) -> None:
        self._rates = without_diagonal(chain)
        self._rates *= discount
        self._leak = 1 - discount if leak is None else leak
        self._even_leak = 1 - discount if leak is None else None
        self._shape = Sparsity.of(self._rates) if sparse.issparse(chain) else None

    @property
    def cost(self) -> float:
        """Roughly how many products with the chain take as long as a first solution."""
        if self._shape is None:
            return 10 + len(self._rates) / 6
        return sparse_cost(self._shape.width) if self._shape.is_flat else 300

    def solve(self, right: Array, transposed: bool = False) -> Array:
        """Discounted sums of rewards or, with the transpose, discounted visits from a start."""
        try:
            return self._solver(right, transposed)
        except ConvergenceError:
            if self._shape and (self._shape.is_narrow or self._shape.width <= _WIDEST):
                self._solver = sparse_solver(self._matrix(), self._shape)
                return self._solver(right, transposed)
            count = len(right)
            leaks = sparse.csr_array(np.full(count, self._leak)[:, None])
            padded = sparse.hstack([self._rates, leaks], format="csr")
            padded.resize(count + 1, count + 1)
            exact = StateReduction(padded, np.arange(count + 1) == count)
            self._solver = lambda load, flip: exact.solve(np.append(load, 0.0), flip)[:-1]
            return self._solver(right, transposed)

    def apply(self, values: Array) -> Array:
        """``(I − γP) x``."""
        return self._leak * values + drops(self._rates, values)

    @cached_property
    def _solver(self) -> Solver:
        if self._shape is None:
            return dense_solver(self._matrix())
        if self._shape.is_flat or (self._even_leak is None and self._shape.is_narrow):
            return sparse_solver(self._matrix(), self._shape)
        return iterative_solver(self._matrix(), self._even_leak)

    def _matrix(self) -> Any:
        return subtracted(_outflow(self._rates) + self._leak, self._rates)


class Absorption:
    """The equations ``(I − P) x = b`` of a chain that stops at its ends, where ``x = 0``.

    Args:
        chain: The square matrix ``P``, an array or CSR.
        ends: Where the chain stops. Every state must be able to reach one.
        movable: The ends only stand for their closed classes, so others may take their place.

    Attributes:
        ends: The ends in use. A set of states that is left too rarely for floating point has
            one of its own.
    """

    def __init__(self, chain: Any, ends: Mask, *, movable: bool = False) -> None:
        self._rates = without_diagonal(chain)
        self._fixed = np.zeros_like(ends) if movable else ends
        self._inner: Any = np.flatnonzero(~ends)
        self.ends = self._given = ends
        self._solver: Solver = lambda right, _: right
        if len(self._inner) and not self._factorise():
            self._reduce()

    @property
    def traps(self) -> Mask:
        """The ends that were added to the given ones."""
        return self.ends & ~self._given

    def totals(self, rewards: Array) -> Array:
        """The expected sum of rewards until the end, from each state."""
        totals = self._solve(rewards, transposed=False)
        if not np.isfinite(totals).all():
            raise ConvergenceError(
                "The process lingers so long that its total reward overflows floating point. "
                "Use a discount."
            )
        return totals

    def refined_totals(self, rewards: Array) -> Array:
        """The same, with the digits that a long wait costs any method but state reduction."""
        totals = self.totals(rewards)
        if isinstance(self._inner, slice):
            return totals
        return totals + self.totals(rewards - drops(self._rates, totals))

    def steps(self) -> Array:
        """The expected number of steps until the end; ``inf`` if too many for floating point."""
        steps = self._solve(np.full(len(self.ends), TINY_STEP), transposed=False)
        with np.errstate(over="ignore"):
            steps = np.where(np.isnan(steps), np.inf, steps / TINY_STEP)
        if self.traps.any():
            steps[self.outcomes(self.traps.astype(float)) > 0] = np.inf
        return steps

    def visits(self, start: Array) -> Array:
        """The expected number of visits to each state before the end."""
        return np.maximum(self._solve(start, transposed=True), 0.0)

    def outcomes(self, payoffs: Array) -> Array:
        """The expected payoff of the end that is reached, from each state."""
        final = np.where(self.ends, payoffs, 0.0)
        return final + self.totals(self._rates @ final)

    def arrivals(self, start: Array) -> Array:
        """The probability of stopping at each end."""
        arriving = self.visits(start * _SHRINK) @ self._rates
        return np.where(self.ends, start + np.where(self.ends, arriving, 0.0) / _SHRINK, 0.0)

    def excursions(self) -> Array:
        """The visits to each state for each visit to an end, until the next."""
        return np.asarray(self.ends + self.visits(self.ends.astype(float) @ self._rates))

    def _solve(self, right: Array, transposed: bool) -> Array:
        result = np.zeros(len(right))
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                result[self._inner] = self._solver(right[self._inner], transposed)
        except ConvergenceError:
            self._fixed = self.ends
            self._reduce()
            return self._solve(right, transposed)
        return result

    def _factorise(self) -> bool:
        """Set up the quick method. False if it would lose too many digits."""
        outflow = _outflow(self._rates)[self._inner]
        if outflow.min() < NEVER:
            return False
        self._solver = EmbeddedChain(self._rates[self._inner][:, self._inner], outflow).solver()
        try:
            moves = self._solver(outflow, False)
        except ConvergenceError:
            return False
        return bool(moves.min() > 0.5 and moves.max() < MOST_MOVES)

    def _reduce(self) -> None:
        exact = StateReduction(self._rates, self._fixed)
        self.ends, self._solver, self._inner = exact.ends, exact.solve, slice(None)


def absorption_at(chain: Any, ends: Mask) -> Absorption:
    """The equations of a chain that stops at these ends and no others."""
    equations = Absorption(chain, ends)
    if equations.traps.any():
        raise ConvergenceError(
            "The process leaves some set of states less than once in 1e300 steps, which floating "
            "point cannot follow. Use a discount."
        )
    return equations


def drops(rates: Any, values: Array) -> Array:
    """``Σ rate · (x − x')`` for each row: from differences, so a large ``x`` costs no digits."""
    if isinstance(rates, np.ndarray):
        return np.asarray(np.einsum("ij,ij->i", rates, values[:, None] - values))
    rows = np.repeat(np.arange(len(values)), np.diff(rates.indptr))
    moved = rates.data * (values[rows] - values[rates.indices])
    return np.asarray(np.bincount(rows, moved, len(values)))


def _outflow(rates: Any) -> Array:
    return np.asarray(rates @ np.ones(rates.shape[1]))
