"""Backups with temporary action elimination (Hastings 1976; Puterman 1994, section 6.7).

If the values move by ``Δ``, no action gains more than ``γ span(Δ)`` on another. An action that
trailed the best by more than the sum of those gains since it was last computed still trails it,
so the backup is exact without it. Near the limit, that holds for nearly every action.
"""

import numpy as np

from fpdframe.core.arrays import Array, Positions
from fpdframe.mdp.solvers.bellman import Bellman, best_of
from fpdframe.mdp.solvers.products import PolicyProduct

#: Computing picked rows costs as much as computing all, at about this share of them.
_MOST_RIVALS = 0.12
_FEWEST_ENTRIES = 200_000
_SAMPLED_STATES = 200


class ActionElimination:
    """The backups of one run, each of which builds on those before it."""

    def __init__(self, bellman: Bellman) -> None:
        self.bellman = bellman
        self.product = PolicyProduct(bellman.environment)
        matrix = bellman.environment.explicit_matrix()
        self._pays = matrix is not None and matrix.size >= _FEWEST_ENTRIES
        self._values: Array | None = None
        # Each action's value less the best one's is at most ``_leads + _drift``. Until a backup
        # eliminates any, ``_leads`` holds the values themselves, and ``_best`` the best of them.
        self._leads, self._drift = bellman.rewards, 0.0
        self._best: Array | None = None
        self._policy = self.product.policy

    def greedy(self, values: Array) -> tuple[Array, Positions]:
        """``Tv``, and actions that attain it."""
        if not self._pays:
            return self.bellman.greedy(values)
        previous, self._values = self._values, values
        if previous is not None:
            self._drift += self.bellman.discount * float(np.ptp(values - previous))
            if self._few_rivals():
                return self._eliminating(values)
        self._leads, self._drift = self.bellman.q(values), 0.0
        self._best, self._policy = best_of(self._leads)
        return self._best.copy(), self._policy

    def _few_rivals(self) -> bool:
        some = slice(None, None, len(self._leads) // _SAMPLED_STATES + 1)
        leads = self._leads[some]
        if self._best is None:
            return bool((leads >= -self._drift).mean() < _MOST_RIVALS)
        near = leads >= self._best[some, None] - self._drift
        return bool(near.mean() - 1 / near.shape[1] < _MOST_RIVALS)

    def _eliminating(self, values: Array) -> tuple[Array, Positions]:
        bellman, leads, holders = self.bellman, self._leads, self._policy
        if self._best is not None:
            leads -= self._best[:, None]
            leads[np.arange(len(leads)), holders], self._best = -np.inf, None
        rivals = np.flatnonzero(leads >= -self._drift)
        states, actions = np.divmod(rivals, leads.shape[1])
        scaled = bellman.discount * values
        self.product.follow(holders)
        best = self.product(scaled) + bellman.chosen(bellman.rewards, holders)
        held = best[states]
        offered = bellman.environment.checked_matrix[rivals] @ scaled + bellman.rewards.take(rivals)
        np.maximum.at(best, states, offered)

        leads[states, actions] = offered - best[states] - self._drift
        won = (offered > held) & (offered == best[states])
        states, self._policy = states[won], holders.copy()
        self._policy[states] = actions[won]
        leads[states, holders[states]] = held[won] - best[states] - self._drift
        leads[states, self._policy[states]] = -np.inf
        return best, self._policy
