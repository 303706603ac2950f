"""The evaluation step of modified policy iteration, which decides how far to go each time."""

import math

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Positions
from fpdframe.core.errors import ConvergenceError
from fpdframe.core.threads import product_with_rows
from fpdframe.mdp.chain import Chain
from fpdframe.mdp.linalg.components import TransitionGraph
from fpdframe.mdp.linalg.direct import Sparsity
from fpdframe.mdp.linalg.krylov import Product
from fpdframe.mdp.linalg.storage import SMALL, working_matrix
from fpdframe.mdp.solvers.bellman import BACKUP_ERROR, Bellman, chosen, offset_of, size

#: Each refinement wins at least three digits, unless the discount is within 1e-13 of 1.
#: Values that the last still changes by more than the goal, and this share, are refused.
_MOST_REFINEMENTS, _SETTLED = 6, 1e-6
#: After so many exact steps, the policy is evidently changing slowly.
_DIRECT_ROUTE_ROUNDS = (2, 6, 18, 54)
#: In sweeps: a backup with the gathering of its policy's rows, and the cheapest sparse solution.
#: Dense solutions grow dearer with the states, and sparse ones with the width.
_OVERHEAD, _LEAST_COST = 10, 150.0
#: A better policy is worth more than sweeps once they leave this share of the change, or number
#: so many more than in the round before, or so many in all.
_ENOUGH, _MORE_SWEEPS, _MOST_SWEEPS = 0.2, 4, 25
#: With so few entries, gathering a policy's rows costs a stride of backups. So value iteration
#: comes first, for a quarter as many backups as there are states, up to so many.
_TINY, _STRIDE, _TINY_BACKUPS = 6_000, 5, 30


class Evaluator:
    """Moves values towards those of a policy, up to a constant.

    A sweep is one product with the policy's chain. Sweeps win where the chain mixes quickly or
    the policy keeps changing; an exact solution wins where neither is so. The evaluator sweeps
    until it has spent what a solution would cost, and solves if much more seems to lie ahead.

    Attributes:
        rate: How much the logarithm of the change fell at each of the latest sweeps.
        repeats: How often a policy was solved for again, which only rounding can bring about.
    """

    def __init__(self, bellman: Bellman, goal: float, *, exact: bool) -> None:
        self._bellman, self._goal, self._matrix = bellman, goal, working_matrix(bellman.environment)
        count, is_dense = len(bellman.rewards), isinstance(self._matrix, np.ndarray)
        is_tiny = not exact and self._matrix is not None and self._matrix.size < _TINY
        self._always_exact = exact or count <= SMALL
        self._backups = min(count // 4, _TINY_BACKUPS) if is_tiny else 0
        self._cost = _OVERHEAD + count / 6 if is_dense else _LEAST_COST
        self._rounds, self._work, self.rate, self.repeats = 0, 0.0, math.inf, 0
        self._swept = self._latest = np.array(-1)  # policies; none yet
        self._firsts = np.arange(count) * bellman.rewards.shape[1]  # each state's first row
        self._solved: list[int] = []

    def advance(self, policy: Positions, backed_up: Array, change: Array, span: float) -> Array:
        """Better values than ``Th``, given the policy that is greedy for ``h``, and ``Th − h``."""
        self._rounds += 1
        if self._backups >= _STRIDE:
            self._backups -= _STRIDE
            for _ in range(_STRIDE):
                backed_up = self._bellman.backup(backed_up)
            return backed_up
        if not self._solved and sparse.issparse(self._matrix) and self._solving_pays(span):
            width = Sparsity.of(self._matrix[self._firsts + policy]).width
            self._cost = _LEAST_COST + 2 * min(width, len(policy) ** 0.5)  # wider ones are iterated
        if self._always_exact or self._solving_pays(span):
            return self._solve(self._keeping_incumbent(policy, backed_up, backed_up - change))
        return self._swept_from(policy, backed_up, change, span)

    def _solving_pays(self, span: float) -> bool:
        far_ahead = math.log(span / self._goal) > 2 * self._cost * self.rate
        return self._bellman.discount < 1 and self._work >= self._cost * (1 if far_ahead else 4)

    def _swept_from(self, policy: Positions, values: Array, change: Array, span: float) -> Array:
        """Add the first terms of ``Σ (γP)ᵗ change``; few, while the policy changes widely."""
        unsettled = np.count_nonzero(policy != self._swept) / len(policy)
        enough = max(self._goal / 2, span * min(_ENOUGH, math.sqrt(unsettled)))
        if unsettled:
            self._swept, self._expect = policy, self._product(policy)
        term, left, sweeps = change - offset_of(change)[0], span, 0
        while left > enough and sweeps < min(_MORE_SWEEPS * (self._rounds + 1), _MOST_SWEEPS):
            for _ in range(1 + sweeps // 4):  # the span costs nearly a sweep
                before, term, sweeps = term, self._expect(self._bellman.discount * term), sweeps + 1
                values += term
            left = float(term.max() - term.min())
        if left > enough:
            values += _tail(before, term)
        self._work += sweeps + _OVERHEAD
        self.rate = math.log(span / left) / sweeps if left and sweeps else math.inf
        return values

    def _product(self, policy: Positions) -> Product:
        if self._matrix is None:
            return lambda values: chosen(self._bellman.environment.expect(values), policy)
        return product_with_rows(self._matrix, self._firsts + policy)

    def _keeping_incumbent(self, policy: Positions, backed_up: Array, values: Array) -> Positions:
        """Keep the action last solved for, where the greedy one leads by rounding alone.

        With a discount near 1, such a lead can hide a large loss, and the two would take turns.
        """
        bellman, noise = self._bellman, BACKUP_ERROR * (np.abs(values) + np.abs(backed_up))
        if not self._solved or noise.max() <= self._goal * (1 - bellman.discount):
            return policy
        lead = backed_up - chosen(bellman.q(values), self._latest)
        return np.where(lead > noise, policy, self._latest)

    def _solve(self, policy: Positions) -> Array:
        """A policy's values; at times the better of those and of going straight to its best state.

        Where a lesser reward is nearer, improvement would win over one state at a time.
        """
        bellman, self._latest, self._work = self._bellman, policy, 0.0
        self._solved.append(hash(policy.tobytes()))
        self.repeats = len(self._solved) - len(set(self._solved))
        values, level = self._values_of(policy)
        has_long_ways = sparse.issparse(self._matrix) and not self._always_exact
        if not (has_long_ways and len(self._solved) in _DIRECT_ROUTE_ROUNDS):
            return values
        moves = TransitionGraph(bellman.environment)
        distance, towards = moves.approach(bellman.rewards > -np.inf, values == values.max())
        rival, its_level = self._values_of(np.where(distance > 0, towards, policy))
        return np.maximum(values, rival + (its_level - level) / (1 - bellman.discount))

    def _values_of(self, policy: Positions) -> tuple[Array, float]:
        chain, rewards = Chain(self._bellman.environment, policy), self._bellman.rewards
        return refined_values(chain, chosen(rewards, policy), self._bellman.discount, self._goal)


def _tail(before: Array, term: Array) -> Array | float:
    """Aitken's sum of the terms after these two, if it leaves a smaller span than they do."""
    ratio = (span := np.ptp(term)) / max(np.ptp(before), span)
    is_better = np.ptp(term - ratio * before) < (1 - ratio) * span
    return term * ratio / (1 - ratio) if is_better else 0.0


def refined_values(chain: Chain, paid: Array, discount: float, goal: float) -> tuple[Array, float]:
    """Discounted values less a constant, and the reward per step that the constant stands for.

    A solution's error grows as ``1 / (1 − γ)²``. Solving for its residual takes that out.
    """
    values, level, residual, leak = np.zeros(len(paid)), 0.0, paid, 1 - discount
    for _ in range(_MOST_REFINEMENTS):
        if not size(step := chain.discounted_values(residual, discount)) < np.inf:
            break
        offset, extent = offset_of(values + step)
        values, level = values + step - offset, level + leak * offset
        if BACKUP_ERROR * size(step) / leak <= max(goal, BACKUP_ERROR * extent):
            return values, level
        residual = paid - level - leak * values - discount * chain.drop(values)
    if not leak * size(step) <= max(goal, _SETTLED * (leak * size(values) + abs(level))):
        raise ConvergenceError(f"A discount of {discount!r} is too near 1 for floating point.")
    return values, level
