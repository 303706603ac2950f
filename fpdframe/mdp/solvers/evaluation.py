"""The evaluation step of modified policy iteration, which decides how far to go each time."""

import math

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Positions
from fpdframe.mdp.linalg.components import TransitionGraph
from fpdframe.mdp.linalg.krylov import ImplicitDiscounting
from fpdframe.mdp.linalg.systems import SMALL, Discounting, sparse_cost
from fpdframe.mdp.rules import working_matrix
from fpdframe.mdp.solvers.action_elimination import ActionElimination
from fpdframe.mdp.solvers.bellman import BACKUP_ERROR, offset_of, size
from fpdframe.mdp.solvers.partial_evaluation import PartialEvaluation

_MOST_REFINEMENTS = 6
#: After so many exact steps, the policy is evidently changing slowly.
_DIRECT_ROUTE_ROUNDS = (2, 6, 18, 54)
#: With so few entries, gathering a policy's rows costs several backups, and a check costs one.
_TINY = 6_000


class Evaluator:
    """Moves values towards those of a policy, up to a constant.

    A sweep is one product with the policy's chain. Sweeps win where the chain mixes quickly or
    the policy keeps changing; an exact solution wins where neither is so. The evaluator sweeps
    until it has spent what a solution would cost, and solves if much more seems to lie ahead.
    """

    def __init__(self, elimination: ActionElimination, goal: float, *, exact: bool) -> None:
        self._elimination, self._bellman, self._goal = elimination, elimination.bellman, goal
        environment = self._bellman.environment
        self._always_exact = exact or environment.shape[0] <= SMALL
        matrix = working_matrix(environment)
        is_tiny = matrix is not None and matrix.size < _TINY
        # The first greedy policy is rarely worth gathering, so value iteration comes first.
        self._plain_rounds, self._unchecked = (6, 4) if is_tiny else (1, 0)
        has_long_ways = sparse.issparse(matrix) and not self._always_exact
        self._direct_route_rounds = _DIRECT_ROUTE_ROUNDS if has_long_ways else ()
        self._cost: float | None = None
        self._partial: PartialEvaluation | None = None
        self._rough = True
        self._latest: Positions | None = None
        self._solved: set[int] = set()
        #: How often a policy was solved for again, which only rounding can bring about.
        self.repeats = 0

    def advance(self, policy: Positions, backed_up: Array, change: Array, span: float) -> Array:
        """Better values than ``Th``, given the policy that is greedy for ``h``, and ``Th − h``."""
        if self._always_exact:
            policy = self._keeping_incumbent(policy, backed_up, change)
            return self._solve(policy, self._equations(policy))
        if self._plain_rounds:
            self._plain_rounds -= 1
            for _ in range(self._unchecked):
                backed_up = self._bellman.backup(backed_up)
            return backed_up
        # Rough sweeps get a limited try. After it, nothing may undo what an exact step gained.
        self._partial = self._partial or PartialEvaluation(self._elimination, rough=self._rough)
        partial = self._partial
        if self._bellman.discount < 1 and self._solving_pays(partial, span):
            policy = self._keeping_incumbent(policy, backed_up, change)
            equations = self._equations(policy)
            self._cost = equations.cost
            if self._solving_pays(partial, span):
                partial.work = 0.0
                if self._rough:
                    self._partial, self._rough = None, False
                return self._solve(policy, equations)
        return backed_up + partial.correction(policy, change, span, self._goal / 2)

    def _solving_pays(self, partial: PartialEvaluation, span: float) -> bool:
        cost = self._cost or sparse_cost(partial.width)
        far_ahead = math.log(span / self._goal) > 2 * cost * partial.rate
        return partial.work >= cost * (1 if far_ahead else 4)

    def _keeping_incumbent(self, policy: Positions, backed_up: Array, change: Array) -> Positions:
        """Keep the action last solved for, where the greedy one leads by rounding alone.

        With a discount near 1, such a lead can hide a large loss, and the two would take turns.
        """
        bellman = self._bellman
        harmless = BACKUP_ERROR * size(backed_up) <= self._goal * (1 - bellman.discount)
        if self._latest is None or harmless:
            return policy
        values = backed_up - change
        lead = backed_up - bellman.chosen(bellman.q(values), self._latest)
        return np.where(
            lead > BACKUP_ERROR * (np.abs(values) + np.abs(backed_up)), policy, self._latest
        )

    def _equations(self, policy: Positions) -> Discounting | ImplicitDiscounting:
        return self._elimination.product.equations(policy, self._bellman.discount)

    def _solve(self, policy: Positions, equations: Discounting | ImplicitDiscounting) -> Array:
        fingerprint = hash(policy.tobytes())
        self.repeats += fingerprint in self._solved
        self._solved.add(fingerprint)
        self._latest = policy
        values, level = self._refined(
            equations, self._bellman.chosen(self._bellman.rewards, policy)
        )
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
        rival, its_level = self._refined(
            self._equations(direct), bellman.chosen(bellman.rewards, direct)
        )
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
