"""The best way to come to a stop, which underlies total reward, gains and reachability.

A process collects rewards until it stops in a state that has a payoff. Within an end component
of free actions it can go anywhere for nothing, so each such component counts as one state.
Policy iteration starts from a policy that is sure to stop and switches only for a true gain.
It can then lose that certainty only to a cycle that pays, which makes the total unbounded.

Where waiting is free, the very best policy may wait for ages to gain next to nothing. A tiny toll
on each step keeps the search to policies that can be evaluated, and is lowered until the answer
is shown to be within the tolerance.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Positions, over_actions
from fpdframe.core.errors import ConvergenceError, InputError
from fpdframe.core.graph import fewest_steps
from fpdframe.mdp.linalg.components import EndComponents, Moves
from fpdframe.mdp.linalg.groups import first_best, group_peaks
from fpdframe.mdp.linalg.stationary import LongRun, closed_classes
from fpdframe.mdp.linalg.systems import MOST_MOVES, SMALL, Absorption
from fpdframe.mdp.solvers.bellman import (
    ROUNDING,
    Bellman,
    Method,
    best_of,
    size,
)

_STOP = -1
#: Backups between two evaluations. They carry a gain further for much less.
_LOOK_AHEAD = 100
_BY_VALUE_ITERATION = 1_000
#: The cost of being trapped for longer than floating point can count.
_AGES = 1e300


class Stopped(NamedTuple):
    """The best values, a policy that attains them, and a bound on their error."""

    values: Array
    policy: Positions
    error: float
    #: The expected steps until the policy stops, less those within free components.
    steps: Array

    def checked(self, tolerance: float) -> "Stopped":
        """The same, unless the process takes so long that the values mean nothing."""
        if not self.error <= tolerance and self.steps.max() * ROUNDING > 1e-3:
            raise ConvergenceError(
                "The process lingers for more than 1e12 steps before it settles, which is too "
                "long to compare its actions in floating point. Use a discount."
            )
        return self


class Stopping:
    """A stopping problem in which every state can reach a payoff.

    Args:
        moves: The model.
        rewards: ``(S, A)``, and ``−inf`` for actions that may not be taken.
        payoffs: ``(S,)``, and ``−inf`` where the process may not stop.
        free: The end components of the actions whose reward is 0, if there are any.
    """

    def __init__(
        self, moves: Moves, rewards: Array, payoffs: Array, free: EndComponents | None = None
    ) -> None:
        self._moves, self._usable = moves, rewards > -np.inf
        self._free = free or EndComponents(np.arange(len(payoffs)), np.zeros_like(self._usable))
        self._groups = self._free.groups
        self._bellman = Bellman(moves.environment, np.where(self._free.inner, -np.inf, rewards), 1)
        self._payoffs = group_peaks(self._groups, payoffs)

    def solve(self, tolerance: float, method: Method | None = None) -> Stopped:
        """The best values; their error is within the tolerance unless rounding prevents it."""
        distance, towards = self._moves.approach(
            self._usable, self._payoffs[self._groups] > -np.inf
        )
        plan = np.where(
            self._payoffs > -np.inf, _STOP, self._best_rows(-distance.astype(float), towards)
        )
        delay_is_dear = self._bellman.rewards.max() < -tolerance
        for toll in (*(() if delay_is_dear else (1e-4 * tolerance, 1e-7 * tolerance)), 0.0):
            plan, values, steps, equations = self._iterate(plan, toll, method)
            _, gap, residual = self._improve(plan, values, 0.0)
            longest = min(float(steps.max()), _AGES)
            error = (residual + ROUNDING * size(values)) * longest
            if toll and gap > 4 * ROUNDING * size(values):
                error += self._shortfall(plan, values, tolerance)
            else:
                error += gap * longest
                if error > tolerance and longest < _AGES:
                    error = min(error, self._doubt(plan, values, equations, residual))
            if error <= tolerance:
                break
        return Stopped(values[self._groups], self._policy(plan), error, steps[self._groups])

    def _iterate(
        self, plan: Positions, toll: float, method: Method | None
    ) -> tuple[Positions, Array, Array, Absorption]:
        """The best plan if each step costs a toll; its values without that, steps and equations.

        A plan holds, for each group, a row ``s·A + a`` or a stop.
        """
        seen = set()
        while True:
            seen.add(hash(plan.tobytes()))
            equations = Absorption(self._chain(plan), plan == _STOP)
            payoffs = np.where(equations.traps, -_AGES, self._payoffs)
            values = equations.outcomes(payoffs) + equations.totals(self._paid(plan))
            steps = equations.steps()
            tolled = values - np.minimum(toll * steps, _AGES) if toll else values
            better, gap, _ = self._improve(plan, tolled, toll)
            if gap <= toll / 8:
                return plan, values, steps, equations
            candidates = [better]
            if (better != plan).any() and method != "policy-iteration":
                backups = _BY_VALUE_ITERATION if method else min(_LOOK_AHEAD, len(plan) // 8)
                candidates.insert(
                    0, self._improve(better, self._rise(tolled, toll, backups)[0], toll)[0]
                )
            for candidate in candidates:
                if hash((following := self._sure_to_stop(candidate, plan)).tobytes()) not in seen:
                    plan = following
                    break
            else:
                return plan, values, steps, equations

    def _improve(
        self, plan: Positions, values: Array, toll: float
    ) -> tuple[Positions, float, float]:
        """A better plan, the most that any switch gains, and the residual of the values."""
        q = self._bellman.q(values[self._groups]) - toll
        rows = self._best_rows(*best_of(q))
        sizes = self._moves.environment.expect(np.abs(values)[self._groups]).take(rows)
        rows[self._payoffs >= q.take(rows)] = _STOP
        current, best = (np.where(x == _STOP, self._payoffs, q.take(x)) for x in (plan, rows))
        switching = best > current + 2 * ROUNDING * (sizes + np.abs(values))
        return np.where(switching, rows, plan), size(best - current), size(current - values)

    def _rise(self, values: Array, toll: float, backups: int) -> tuple[Array, bool]:
        """Raise values by backups, and say whether they have stopped rising."""
        noise = 4 * ROUNDING * size(values)
        for _ in range(backups):
            best = over_actions(np.maximum, self._bellman.q(values[self._groups])) - toll
            raised = np.maximum(group_peaks(self._groups, best), np.maximum(values, self._payoffs))
            change, values = (raised - values).max(), raised
            if change <= noise:
                return values, True
        return values, False

    def _shortfall(self, plan: Positions, values: Array, tolerance: float) -> float:
        """How far a plan's values can be below the best: values that no backup raises are above."""
        above = values + np.where(plan == _STOP, 0.0, tolerance / 2)
        for _ in range(10 + math.isqrt(len(plan)) // 8):
            above, settled = self._rise(above, 0.0, _LOOK_AHEAD)
            if settled or size(above - values) > tolerance:
                return size(above - values)
        return math.inf

    def _doubt(
        self, plan: Positions, values: Array, equations: Absorption, residual: float
    ) -> float:
        """The error of a slow plan, in which rounding adds up only where actions nearly tie."""
        q = self._bellman.q(values[self._groups])
        q.put(plan[plan != _STOP], -np.inf)
        rivals = group_peaks(self._groups, over_actions(np.maximum, q))
        rivals = np.where(plan == _STOP, rivals, np.maximum(rivals, self._payoffs))
        noise = residual + ROUNDING * size(np.abs(values) + equations.totals(abs(self._paid(plan))))
        return size(equations.totals((rivals - values + noise).clip(0))) + noise * MOST_MOVES

    def _sure_to_stop(self, plan: Positions, previous: Positions) -> Positions:
        """Undo the switches that close a cycle, unless the cycle pays."""
        for undone in itertools.count():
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
            if undone > 2:  # each may uncover another, so undo all that leads only to cycles
                cycling = fewest_steps(sparse.csr_array(chain), plan == _STOP) < 0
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
        policy: Positions = inner.argmax(axis=1)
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
