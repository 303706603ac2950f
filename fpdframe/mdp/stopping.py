"""The best way to come to a stop, which underlies total reward, gains and reachability.

A process collects rewards until it stops in a state that has a payoff. Within an end component
of free actions it can go anywhere for nothing, so each such component counts as one state.
Policy iteration starts from a policy that is sure to stop and switches only for a true gain.
It can then lose that certainty only to a cycle that pays, which makes the total unbounded.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Positions, over_actions
from fpdframe.core.errors import InputError
from fpdframe.mdp.bellman import (
    MOST_BACKUPS,
    ROUNDING,
    Bellman,
    Method,
    best_of,
    size,
)
from fpdframe.mdp.groups import first_best, group_peaks
from fpdframe.mdp.linear import SMALL, absorption_at
from fpdframe.mdp.long_run import LongRun, closed_classes
from fpdframe.mdp.structure import Components, Moves

_STOP = -1


class Stopped(NamedTuple):
    """The best values, a policy that attains them, and a bound on their error."""

    values: Array
    policy: Positions
    error: float


class Stopping:
    """A stopping problem in which every state can reach a payoff.

    Args:
        moves: The model.
        rewards: ``(S, A)``, and ``−inf`` for actions that may not be taken.
        payoffs: ``(S,)``, and ``−inf`` where the process may not stop.
        free: The end components of the actions whose reward is 0, if there are any.
    """

    def __init__(
        self, moves: Moves, rewards: Array, payoffs: Array, free: Components | None = None
    ) -> None:
        self._moves, self._usable = moves, rewards > -np.inf
        self._free = free or Components(np.arange(len(payoffs)), np.zeros_like(self._usable))
        self._groups = self._free.groups
        self._bellman = Bellman(moves.environment, np.where(self._free.inner, -np.inf, rewards), 1)
        self._payoffs = group_peaks(self._groups, payoffs)

    def solve(self, method: Method | None = None) -> Stopped:
        """Run policy iteration. A plan holds a row ``s·A + a`` for each group, or a stop."""
        distance, towards = self._moves.approach(
            self._usable, self._payoffs[self._groups] > -np.inf
        )
        plan = np.where(self._payoffs > -np.inf, _STOP, self._best_rows(-1.0 * distance, towards))
        seen = set()
        while True:
            seen.add(hash(plan.tobytes()))
            equations = absorption_at(self._chain(plan), plan == _STOP)
            values = equations.outcomes(self._payoffs) + equations.totals(self._paid(plan))
            better, gap, residual = self._improve(plan, values)
            if (better != plan).any() and method != "policy-iteration":
                further = self._improve(better, self._look_ahead(values, method))[0]
                further = self._sure_to_stop(further, plan)
                if hash(further.tobytes()) not in seen:
                    plan = further
                    continue
            better = self._sure_to_stop(better, plan)
            if hash(better.tobytes()) in seen:
                error = (gap + residual + ROUNDING * size(values)) * equations.steps().max()
                return Stopped(values[self._groups], self._policy(plan), float(error))
            plan = better

    def _improve(self, plan: Positions, values: Array) -> tuple[Positions, float, float]:
        """A better plan, the most that any switch gains, and the residual of the values."""
        q = self._bellman.q(values[self._groups])
        rows = self._best_rows(*best_of(q))
        rows[self._payoffs >= q.take(rows)] = _STOP
        current, best = (np.where(x == _STOP, self._payoffs, q.take(x)) for x in (plan, rows))
        noise = 2 * ROUNDING * group_peaks(self._groups, self._magnitudes(values, q))
        switching = best > current + noise
        return np.where(switching, rows, plan), size(best - current), size(current - values)

    def _magnitudes(self, values: Array, q: Array) -> Array:
        """For each state, the size of the terms that its best action's value was summed from."""
        sizes = self._moves.environment.expect(np.abs(values)[self._groups])
        return self._bellman.chosen(sizes, q.argmax(axis=1)) + np.abs(values)[self._groups]

    def _look_ahead(self, values: Array, method: Method | None) -> Array:
        """Backups, which carry a gain further than one step for much less than an evaluation."""
        most = MOST_BACKUPS if method else min(100, len(values) // 8)
        first = None
        for backups in range(1, most + 1):
            q = self._bellman.q(values[self._groups])
            raised = np.maximum(
                group_peaks(self._groups, over_actions(np.maximum, q)), self._payoffs
            )
            change, values = size(raised - values), raised
            first = first or change
            # Values that still rise as fast after so long may do so for ever: look at the policy.
            if change <= 8 * ROUNDING * size(values) or (
                backups > len(values) and change > first / 2
            ):
                break
        return values

    def _sure_to_stop(self, plan: Positions, previous: Positions) -> Positions:
        """Undo the switches that close a cycle, unless the cycle pays."""
        while (plan != previous).any():
            chain = self._chain(plan)
            cycling = (closed_classes(chain) >= 0) & (plan != _STOP)
            if not cycling.any():
                break
            inside, paid = np.flatnonzero(cycling), self._paid(plan)[cycling]
            gains = LongRun(chain[inside][:, inside]).average(paid)
            if gains.max() > 1e-12 * size(paid):
                row = self._moves.environment.name_row(int(plan[inside[gains.argmax()]]))
                raise InputError(
                    f"The total reward is unbounded: a cycle through {row} pays "
                    f"{gains.max():.3g} a step for ever. Use the average criterion, or a discount."
                )
            plan = np.where(cycling, previous, plan)
        return plan

    def _chain(self, plan: Positions) -> Any:
        """The chain between groups. A group that stops has an empty row."""
        count, going = len(plan), np.flatnonzero(plan != _STOP)
        rows = sparse.coo_array(self._moves.environment.matrix[plan[going]])
        places = going[rows.row].astype(np.int32), self._groups[rows.col].astype(np.int32)
        chain = sparse.coo_array((rows.data, places), shape=(count, count))
        return chain.toarray() if count <= SMALL or 4 * chain.nnz > count**2 else chain.tocsr()

    def _paid(self, plan: Positions) -> Array:
        return np.where(plan == _STOP, 0.0, self._bellman.rewards.take(plan))

    def _policy(self, plan: Positions) -> Positions:
        """In a component, head for the state where the plan leaves it, or else stay."""
        inner = self._free.inner
        states, actions = np.divmod(plan[plan != _STOP], inner.shape[1])
        policy = inner.argmax(axis=1)
        exits = np.zeros(len(policy), dtype=bool)
        exits[states] = True
        if (exits & self._free.members).any():
            distance, towards = self._moves.approach(inner, exits)
            policy = np.where(distance > 0, towards, policy)
        policy[states] = actions
        return policy

    def _best_rows(self, scores: Array, policy: Positions) -> Positions:
        states = first_best(self._groups, scores)
        return np.asarray(states * self._usable.shape[1] + policy[states])
