"""The evaluation step of modified policy iteration, which decides how far to go each time."""

import math
from typing import Any

import numpy as np

from fpdframe.core.arrays import Array, Positions
from fpdframe.mdp.bellman import ROUNDING, Bellman, size
from fpdframe.mdp.krylov import ImplicitDiscounting
from fpdframe.mdp.linear import SMALL, Discounting
from fpdframe.mdp.rules import chosen_rows, is_implicit

#: A backup and a new chain cost about so many sweeps for each action.
_SWEEPS_PER_ACTION = 4
_FEWEST_BEFORE_EXACT = 150
_MOST_REFINEMENTS = 6


class Evaluator:
    """Moves values towards those of a policy, up to a constant.

    A sweep is one product with the policy's chain. Sweeps win where the chain mixes quickly or
    the policy keeps changing; an exact solution wins where neither is so. The evaluator sweeps
    until it has spent what a solution would cost, and solves if much more seems to lie ahead.
    """

    def __init__(self, bellman: Bellman, goal: float, *, exact: bool) -> None:
        self._bellman, self._goal = bellman, goal
        self._implicit = is_implicit(bellman.environment)
        count, actions = bellman.rewards.shape
        self._always_exact = exact or count <= SMALL
        self._overhead = _SWEEPS_PER_ACTION * (1 if self._implicit else actions)
        self._cost: float = _FEWEST_BEFORE_EXACT
        self._spent, self._rate = 0, 0.0
        self._policy = np.full(count, -1)
        self._chain: Any = None
        self._equations: Discounting | ImplicitDiscounting | None = None
        self._solved: set[int] = set()
        #: How often a policy was solved for again, which only rounding can bring about.
        self.repeats = 0

    def advance(self, policy: Positions, backed_up: Array, change: Array, spread: float) -> Array:
        """Better values than ``Th``, given the policy that is greedy for ``h``, and ``Th − h``."""
        changed = np.count_nonzero(policy != self._policy)
        if changed:
            self._policy, self._equations = policy, None
            if not self._implicit:
                self._chain = chosen_rows(self._bellman.environment, policy)
        if self._always_exact or self._solving_pays(spread):
            self._spent = 0
            return self._solve()
        centred = change - (change.max() - spread / 2)
        return self._sweep(backed_up, centred, spread, changed / len(policy))

    def _sweep(self, values: Array, change: Array, spread: float, unsettled: float) -> Array:
        """Add the next terms of ``Σ (γP)ᵗ change``, while they are large, up to a limit."""
        discount = self._bellman.discount
        enough = max(self._goal / 2, spread * min(0.1, unsettled))
        left, sweeps = spread, 0
        while left > enough and sweeps < 3 * self._overhead:
            for _ in range(1 + sweeps // 4):
                change = self._product(change)
                change *= discount
                values += change
                sweeps += 1
            left = float(change.max() - change.min())
        self._spent += sweeps + self._overhead
        self._rate = math.log(spread / left) / sweeps if left > 0 and sweeps else math.inf
        return values

    def _solving_pays(self, spread: float) -> bool:
        def pays() -> bool:
            ahead = math.log(spread / self._goal) > 2 * self._cost * self._rate
            return self._spent >= self._cost and (ahead or self._spent >= 4 * self._cost)

        if pays():
            self._cost = self._factorised().cost
        return pays()

    def _solve(self) -> Array:
        """The policy's values, centred, and refined until no error could decide a tie."""
        equations, leak = self._factorised(), 1 - self._bellman.discount
        fingerprint = hash(self._policy.tobytes())
        self.repeats += fingerprint in self._solved
        self._solved.add(fingerprint)
        residual = rewards = self._bellman.chosen(self._bellman.rewards, self._policy)
        values, level = np.zeros(len(rewards)), 0.0
        for _ in range(_MOST_REFINEMENTS):
            step = equations.solve(residual)
            values += step
            middle = (values.max() + values.min()) / 2
            values -= middle
            level += leak * middle
            doubt = ROUNDING * size(step) / leak
            if doubt <= self._goal or doubt <= ROUNDING * size(values):
                break
            residual = rewards - level - equations.apply(values)
        return values

    def _factorised(self) -> Discounting | ImplicitDiscounting:
        if self._equations is None:
            discount = self._bellman.discount
            if self._implicit:
                self._equations = ImplicitDiscounting(self._product, discount)
            else:
                self._equations = Discounting(self._chain, discount)
        return self._equations

    def _product(self, values: Array) -> Array:
        if self._implicit:
            return self._bellman.chosen(self._bellman.environment.expect(values), self._policy)
        product: Array = self._chain @ values
        return product
