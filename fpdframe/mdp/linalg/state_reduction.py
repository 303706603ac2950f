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
from fpdframe.core.probability import row_shares
from fpdframe.mdp.linalg.direct import Solver
from fpdframe.mdp.linalg.embedded_chain import NEVER, EmbeddedChain, among, without_diagonal
from fpdframe.mdp.linalg.krylov import too_slow

#: A state waits while it is entered so much faster than it is left. Traps thus go last, and no
#: ratio between two states overflows.
_CROWDED = 1e3
#: A set of states that holds the chain for about so many moves is a trap.
_TRAPPED = 1e7
#: So many eliminations are applied as one product of matrices, which BLAS does quickly.
_BLOCK = 48
#: Dense reduction of so many states is quick. Fewer need no anchors, and more anchors are no use.
_MOST_ANCHORS = 1_000
#: Rounds of removals pay while more states are left, with a smaller share of the cells filled.
_FEW, _THIN = 200, 1 / 16
#: The array of so many states takes 300 MB, and so many sparse entries 500 MB.
_MOST_DENSE, _MOST_ENTRIES = 6_000, 40_000_000


class _Round(NamedTuple):
    """States that were removed together, their own equations, and their moves out and in."""

    gone: Positions
    kept: Positions
    solve: Solver
    onward: Any
    inward: Any


class StateReduction:
    """A factorisation of ``diag(rates · 1 + leak) − rates``, where the diagonal of rates is 0.

    Its ``ends`` are one state in each set of states that is never left. Solutions are 0 there.
    """

    def __init__(self, rates: Any, leak: Array) -> None:
        given = sparse.hstack([sparse.csr_array(x) for x in (rates, leak[:, None])], "csr")
        given.resize(count := len(leak) + 1, count)  # the leak is a move to one last state
        self._rounds: list[_Round] = []
        rest, core = given, np.arange(count)
        if count > _MOST_ANCHORS and rest.nnz > 2 * count:
            try:
                rest, core = self._remove_all_but_anchors(rest, core)
            except ConvergenceError:  # in a wide chain, anchors rest on an iteration
                self._rounds.clear()
        while len(core) > _FEW and (rest.nnz < _THIN * len(core) ** 2 or len(core) > _MOST_DENSE):
            if rest.nnz > min(_MOST_ENTRIES, 8 * given.nnz + _MOST_ENTRIES // 10):
                raise too_slow(len(leak))
            rest, core = self._remove_round(rest, core)
        order, self._factors = _factorise(rest.toarray())
        self._core = core[order]
        removed = np.concatenate([self._core, *(step.gone for step in self._rounds)])
        self.ends: Mask = np.bincount(removed, minlength=count)[:-1] == 0

    def solve(self, right: Array, transposed: bool) -> Array:
        """The solution of the system, or of its transpose."""
        from scipy.linalg.lapack import dgetrs

        load = np.append(right, 0.0)
        for gone, kept, solve, onward, inward in self._rounds:
            load[kept] += (onward.T if transposed else inward) @ solve(load[gone], transposed)
        result, in_order = np.zeros(len(load)), np.arange(len(self._core), dtype=np.int32)
        if len(self._core):
            result[self._core] = dgetrs(self._factors, in_order, load[self._core], transposed)[0]
        for gone, kept, solve, onward, inward in reversed(self._rounds):
            passed = (inward.T if transposed else onward) @ result[kept]
            result[gone] = solve(load[gone] + passed, transposed)
        return result[:-1]

    def _remove_all_but_anchors(self, rates: Any, ids: Positions) -> tuple[Any, Positions]:
        """Keep one state of each trap. The others are soon left, so a plain solver is safe."""
        chosen = rates.sum(axis=1) >= NEVER
        chosen[chosen] = ~_anchors(*among(row_shares(rates), chosen))
        if not chosen.any() or (~chosen).sum() > _MOST_ANCHORS:
            return rates, ids
        solve = EmbeddedChain(*among(rates, chosen), each_digit=True).solve
        step, staying = self._remove(rates, ids, chosen, solve)
        exits = step.onward.T.tocsr()
        passed = [step.inward @ solve(column.toarray().ravel(), False) for column in exits]
        return without_diagonal(staying + sparse.csr_array(np.column_stack(passed))), step.kept

    def _remove_round(self, rates: Any, ids: Positions) -> tuple[Any, Positions]:
        """Remove states with no move between them."""
        outflow = rates.sum(axis=1)
        chosen = _independent(rates, (outflow >= NEVER) & (rates.sum(axis=0) <= _CROWDED * outflow))
        if not chosen.any():
            return sparse.csr_array((0, 0)), ids[:0]
        pivots = outflow[chosen]
        step, staying = self._remove(rates, ids, chosen, lambda right, _: right / pivots)
        passed = step.inward @ (sparse.diags_array(1 / pivots) @ step.onward)
        return without_diagonal(staying + passed), step.kept

    def _remove(self, rates: Any, ids: Positions, gone: Mask, solve: Solver) -> tuple[_Round, Any]:
        """Record a round, and return it with the moves among the states that it keeps."""
        staying = rates[~gone]
        step = _Round(ids[gone], ids[~gone], solve, rates[gone][:, ~gone], staying[:, gone])
        self._rounds.append(step)
        return step, staying[:, ~gone]


def _anchors(moves: Any, exits: Array) -> Mask:
    """The busiest state of each trap, so that the chain soon leaves or meets one."""
    solve, ones = EmbeddedChain(moves, exits + 1 / _TRAPPED).solve, np.ones(len(exits))
    crowds, held, chosen = solve(ones, True), solve(ones, False) / _TRAPPED, ones < 0
    for _ in range(_MOST_ANCHORS):
        if not (is_held := held >= 0.6).any():  # more likely than not, with a margin
            break
        chosen[anchor := np.where(is_held, crowds, -np.inf).argmax()] = True
        visits = solve((np.arange(len(ones)) == anchor).astype(float), False)
        held -= visits / visits[anchor]
    return chosen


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
            if pivot < NEVER or column.sum() > _CROWDED * pivot:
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
