"""The evaluation step of modified policy iteration, which decides how far to go each time."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Positions
from fpdframe.mdp.linalg.components import TransitionGraph
from fpdframe.mdp.linalg.krylov import ImplicitDiscounting
from fpdframe.mdp.linalg.systems import SMALL, Discounting, sparse_cost
from fpdframe.mdp.rules import chosen_rows, working_matrix
from fpdframe.mdp.solvers.bellman import BACKUP_ERROR, Bellman, chosen, offset_of, size

#: Each refinement wins at least three digits, unless the discount is within 1e-13 of 1.
_MOST_REFINEMENTS = 6
#: After so many exact steps, the policy is evidently changing slowly.
_DIRECT_ROUTE_ROUNDS = (2, 6, 18, 54)
#: A backup and gathering a policy's rows cost about so many sweeps.
_OVERHEAD = 10
#: Past so many sweeps a round, a better policy is worth more than better values.
_MOST_SWEEPS = 25
#: With so few entries, gathering a policy's rows costs about so many backups, so the first rounds
#: spend those on value iteration.
_TINY, _TINY_BACKUPS, _TINY_ROUNDS = 6_000, 5, 6


class Evaluator:
    """Moves values towards those of a policy, up to a constant.

    A sweep is one product with the policy's chain. Sweeps win where the chain mixes quickly or
    the policy keeps changing; an exact solution wins where neither is so. The evaluator sweeps
    until it has spent what a solution would cost, and solves if much more seems to lie ahead.
    """

    def __init__(self, bellman: Bellman, goal: float, *, exact: bool) -> None:
        self._bellman, self._goal = bellman, goal
        self._always_exact = exact or bellman.environment.shape[0] <= SMALL
        self._matrix = working_matrix(bellman.environment)
        has_long_ways = sparse.issparse(self._matrix) and not self._always_exact
        self._direct_route_rounds = _DIRECT_ROUTE_ROUNDS if has_long_ways else ()
        # In sweeps: what a solution costs, and what was spent since the last. Then how fast the
        # logarithm of the change fell in the latest round.
        self._cost, self._work, self._rate = sparse_cost(0), 0.0, 0.0
        self._rounds, self._swept = 0, np.array(-1)
        self._sweep: Callable[[Array], Array] = np.asarray
        self._latest: Positions | None = None
        self._solved: set[int] = set()
        #: How often a policy was solved for again, which only rounding can bring about.
        self.repeats = 0

    def advance(self, policy: Positions, backed_up: Array, change: Array, span: float) -> Array:
        """Better values than ``Th``, given the policy that is greedy for ``h``, and ``Th − h``."""
        self._rounds += 1
        if self._always_exact or self._solving_pays(span):
            policy = self._keeping_incumbent(policy, backed_up, change)
            equations = self._equations(policy)
            self._cost = equations.cost
            if self._always_exact or self._solving_pays(span):
                self._work = 0.0
                return self._solve(policy, equations)
        is_tiny = self._matrix is not None and self._matrix.size < _TINY
        if self._rounds <= (_TINY_ROUNDS if is_tiny else 1):  # too early to gather a policy
            for _ in range(_TINY_BACKUPS if is_tiny else 0):
                backed_up = self._bellman.backup(backed_up)
            return backed_up
        return self._swept_from(policy, backed_up, change, span)

    def _solving_pays(self, span: float) -> bool:
        far_ahead = math.log(span / self._goal) > 2 * self._cost * self._rate
        return self._bellman.discount < 1 and self._work >= self._cost * (1 if far_ahead else 4)

    def _swept_from(self, policy: Positions, values: Array, change: Array, span: float) -> Array:
        """Add the first terms of ``Σ (γP)ᵗ change``; few, while the policy changes widely."""
        unsettled = np.count_nonzero(policy != self._swept) / len(policy)
        enough = max(self._goal / 2, span * min(0.1 / math.sqrt(self._rounds), unsettled))
        if unsettled:
            self._swept, self._sweep = policy, self._product(policy, self._bellman.discount)
        term, left, sweeps = change - offset_of(change)[0], span, 0
        while left > enough and sweeps < _MOST_SWEEPS:
            for _ in range(1 + sweeps // 4):
                term = self._sweep(term)
                values += term
                sweeps += 1
            left = float(term.max() - term.min())
        self._work += sweeps + _OVERHEAD
        self._rate = math.log(span / left) / sweeps if left and sweeps else math.inf
        return values

    def _product(self, policy: Positions, factor: float) -> Callable[[Array], Array]:
        """The product with a multiple of a policy's chain."""
        bellman = self._bellman
        if self._matrix is None:
            return lambda x: chosen(bellman.environment.expect(factor * x), policy)
        rows = chosen_rows(bellman.environment, policy)
        rows *= factor
        return lambda x: rows @ x

    def _keeping_incumbent(self, policy: Positions, backed_up: Array, change: Array) -> Positions:
        """Keep the action last solved for, where the greedy one leads by rounding alone.

        With a discount near 1, such a lead can hide a large loss, and the two would take turns.
        """
        bellman = self._bellman
        harmless = BACKUP_ERROR * size(backed_up) <= self._goal * (1 - bellman.discount)
        if self._latest is None or harmless:
            return policy
        values = backed_up - change
        lead = backed_up - chosen(bellman.q(values), self._latest)
        return np.where(
            lead > BACKUP_ERROR * (np.abs(values) + np.abs(backed_up)), policy, self._latest
        )

    def _equations(self, policy: Positions) -> Discounting | ImplicitDiscounting:
        if self._matrix is None:
            return ImplicitDiscounting(self._product(policy, 1.0), self._bellman.discount)
        return Discounting(chosen_rows(self._bellman.environment, policy), self._bellman.discount)

    def _solve(self, policy: Positions, equations: Discounting | ImplicitDiscounting) -> Array:
        fingerprint = hash(policy.tobytes())
        self.repeats += fingerprint in self._solved
        self._solved.add(fingerprint)
        self._latest = policy
        values, level = self._refined(equations, chosen(self._bellman.rewards, policy))
        if len(self._solved) in self._direct_route_rounds:
            return self._try_direct_route(policy, values, level)
        return values

    def _try_direct_route(self, policy: Positions, values: Array, level: float) -> Array:
        """The better of a policy's values and those of going straight to its best state.

        Where a lesser reward is nearer, improvement wins over one state at a time.
        """
        bellman = self._bellman
        distance, towards = TransitionGraph(bellman.environment).approach(
            bellman.rewards > -np.inf, values == values.max()
        )
        direct = np.where(distance > 0, towards, policy)
        rival, its_level = self._refined(self._equations(direct), chosen(bellman.rewards, direct))
        return np.maximum(values, rival + (its_level - level) / (1 - bellman.discount))

    def _refined(
        self, equations: Discounting | ImplicitDiscounting, rewards: Array
    ) -> tuple[Array, float]:
        """Values less a constant, and the reward per step that the constant stands for.

        They are refined until their error cannot decide between two actions.
        """
        leak = 1 - self._bellman.discount
        values, level, residual = np.zeros(len(rewards)), 0.0, rewards
        for _ in range(_MOST_REFINEMENTS):
            step = equations.solve(residual)
            values += step
            offset, extent = offset_of(values)
            values -= offset
            level += leak * offset
            if BACKUP_ERROR * size(step) / leak <= max(self._goal, BACKUP_ERROR * extent):
                break
            residual = rewards - level - equations.apply(values)
        return values, level
