"""Stochastic shortest paths, by policy iteration (Bertsekas and Tsitsiklis 1991).

Equation: ``v = max(payoff, max_a r + E[v])``, where each end component of free actions counts as
one state. It underlies total reward, gains and reachability.

The first policy is proper: it is sure to stop. A switch needs a true gain, so that can be lost only
to a cycle that pays, which makes the total unbounded. Where waiting is free, the best policy may
wait too long to be evaluated; a tiny penalty on each step prevents that, and is then lowered.

Stopping rule: no switch gains more than rounding, or a policy comes up again; and heading for the
gains that are smaller still, by actions that tie, proves no better.

Guarantee: the values are those of the policy, and the stated error is the largest gain of a switch
times the expected steps, or the distance to values that no backup raises.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask, Positions, over_actions
from fpdframe.core.errors import InputError
from fpdframe.core.graph import fewest_steps
from fpdframe.mdp.linalg.absorption import MOST_MOVES, Absorption
from fpdframe.mdp.linalg.components import EndComponents, TransitionGraph
from fpdframe.mdp.linalg.groups import first_best, group_peaks
from fpdframe.mdp.linalg.stationary import LongRun, closed_classes
from fpdframe.mdp.linalg.storage import SMALL
from fpdframe.mdp.solvers.bellman import BACKUP_ERROR, Bellman, Method, best_of, size
from fpdframe.mdp.solvers.policy_iteration import policy_iteration

_Evaluated = tuple[Array, Array, Absorption]

_STOP = -1
#: Backups between two evaluations. They carry a gain further for much less.
_BACKUPS_BETWEEN = 100
#: The same where value iteration is asked for, so that backups do nearly all the work.
_BY_VALUE_ITERATION = 1_000
#: The first penalty on a step, as a share of the tolerance: plans of 10,000 steps meet it.
_TIE_PENALTY = 1e-4
#: Actions tie if they differ by so many roundings, as an evaluation rounds more than a backup.
_TIE = 16
#: A gain is real if it is this share of the differences that it is the sum of.
_SIGNIFICANT = 1e-3
#: The cost of being trapped for longer than floating point can count.
_NEVER_ENDING = 1e300


class ShortestPathSolution(NamedTuple):
    """The best values, a policy that attains them, and a bound on their error."""

    values: Array
    policy: Positions
    error: float
    #: The expected steps until the policy stops, less those within free components.
    steps: Array


class ShortestPath:
    """A stopping problem in which every state can reach a payoff.

    Args:
        moves: The model.
        rewards: ``(S, A)``, and ``−inf`` for actions that may not be taken.
        payoffs: ``(S,)``, and ``−inf`` where the process may not stop.
        free: The end components of the actions whose reward is 0, if there are any.
    """

    def __init__(
        self,
        moves: TransitionGraph,
        rewards: Array,
        payoffs: Array,
        free: EndComponents | None = None,
    ) -> None:
        self._moves, self._usable = moves, rewards > -np.inf
        self._free = free or EndComponents(np.arange(len(payoffs)), np.zeros_like(self._usable))
        self._groups = self._free.groups
        self._bellman = Bellman(moves.environment, np.where(self._free.inner, -np.inf, rewards), 1)
        self._payoffs = group_peaks(self._groups, payoffs)

    def solve(self, tolerance: float, method: Method | None = None) -> ShortestPathSolution:
        """The best values; their error is within the tolerance unless rounding prevents it."""
        plan = self._first_plan()
        delay_is_dear = self._bellman.rewards.max() < -tolerance
        for penalty in (
            *(() if delay_is_dear else (_TIE_PENALTY * tolerance, 1e-3 * _TIE_PENALTY * tolerance)),
            0.0,
        ):
            plan, (values, steps, equations) = self._iterate(plan, penalty, method)
            if (patient := self._patient(plan, values, tolerance)) is not None:
                plan, penalty = patient, 0.0
                while patient is not None:
                    plan, (values, steps, equations) = self._iterate(patient, 0.0, method)
                    patient = self._patient(plan, values, tolerance)
            _, gap, residual = self._improve(plan, values, 0.0)
            longest = min(float(steps.max()), _NEVER_ENDING)
            error = (residual + BACKUP_ERROR * size(values)) * longest
            if penalty and gap > 4 * BACKUP_ERROR * size(values):
                error += self._shortfall(plan, values, tolerance)
            else:
                error += gap * longest
                if error > tolerance and longest < _NEVER_ENDING:
                    error = min(error, self._error_from_ties(plan, values, equations, residual))
            if error <= tolerance or not penalty:
                break
        return ShortestPathSolution(
            values[self._groups], self._policy(plan), error, steps[self._groups]
        )

    def _first_plan(self) -> Positions:
        """Head for a stop; and from there, for any reward or payoff that is reached at no cost."""
        may_stop, rewards = self._payoffs > -np.inf, self._bellman.rewards
        plan = np.where(may_stop, _STOP, self._heading(self._usable, may_stop[self._groups]))
        best = self._best_rows(*best_of(rewards))
        prizes = (over_actions(np.maximum, rewards) > 0) | (self._payoffs[self._groups] > 0)
        onwards = self._heading((rewards >= 0) | self._free.inner, prizes)
        onwards = np.where(rewards.take(best) > 0, best, onwards)
        return self._kept_proper(np.where(may_stop, onwards, plan), plan)

    def _heading(self, usable: Mask, targets: Mask) -> Positions:
        """Each group's way towards some states; a stop where it has arrived, or has no way."""
        distance, towards = self._moves.approach(usable, targets)
        rows = self._best_rows(np.where(distance < 0, -np.inf, -distance), towards)
        return np.where(distance[rows // usable.shape[1]] > 0, rows, _STOP)

    def _iterate(
        self, plan: Positions, penalty: float, method: Method | None
    ) -> tuple[Positions, _Evaluated]:
        """The best plan if each step costs a penalty; its values without that, steps and equations.

        A plan holds, for each group, a row ``s·A + a`` or a stop.
        """

        def improve(plan: Positions, evaluated: _Evaluated) -> Iterator[Positions]:
            values, steps, _ = evaluated
            penalised = values - np.minimum(penalty * steps, _NEVER_ENDING) if penalty else values
            better, gap, _ = self._improve(plan, penalised, penalty)
            if gap <= penalty / 8:
                return
            if (better != plan).any() and method != "policy-iteration":
                backups = _BY_VALUE_ITERATION if method else min(_BACKUPS_BETWEEN, len(plan) // 8)
                raised = self._raised(penalised, penalty, backups)[0]
                yield self._kept_proper(self._improve(better, raised, penalty)[0], plan)
            yield self._kept_proper(better, plan)

        return policy_iteration(plan, self._evaluate, improve)

    def _evaluate(self, plan: Positions) -> _Evaluated:
        equations = Absorption(self._chain(plan), plan == _STOP)
        payoffs = np.where(equations.traps, -_NEVER_ENDING, self._payoffs)
        values = equations.outcomes(payoffs) + equations.totals(self._paid(plan))
        return values, equations.steps(), equations

    def _patient(self, plan: Positions, values: Array, tolerance: float) -> Positions | None:
        """A plan that is better by gains too small to show in one step, if there is one.

        Such a gain shows in differences of values, beside which it is not small. The tied actions
        that best lead to it are then evaluated, which is accurate however long they take.
        """
        environment, own, rewards = (
            self._moves.environment,
            values[self._groups],
            self._bellman.rewards,
        )
        noise = _TIE * BACKUP_ERROR * np.abs(own)[:, None] + _TIE_PENALTY * tolerance
        tied = self._bellman.q(own) >= own[:, None] - noise
        rivals = tied & ((own < own.max() - tolerance)[:, None] | (rewards > 0))
        rivals.put(plan[plan != _STOP], False)
        rows, seeds = np.flatnonzero(rivals), np.full(rewards.shape, -np.inf)
        cells = sparse.coo_array(environment.checked_matrix[rows])
        rises = cells.data * (own[cells.col] - own[rows // rewards.shape[1]][cells.row])
        gains, terms = (
            np.bincount(cells.row, f(rises), len(rows)) + f(rewards.take(rows))
            for f in (np.positive, np.abs)
        )
        seeds.put(rows[gains > _SIGNIFICANT * terms], 1.0)
        is_seed = over_actions(np.maximum, seeds) > 0
        if not is_seed.any():
            return None
        ways = np.where(tied & ~is_seed[:, None], 0.0, -np.inf)
        search = ShortestPath(self._moves, ways, is_seed.astype(float), self._free)
        route = search._iterate(self._heading((ways == 0) | self._free.inner, is_seed), 0.0, None)[
            0
        ]
        probe = np.where(
            search._payoffs > 0,
            self._best_rows(*best_of(seeds)),
            np.where(route == _STOP, plan, route),
        )
        reached = self._evaluate(probe := self._kept_proper(probe, plan))[0]
        if not (reached > values + tolerance / 2 + _TIE * BACKUP_ERROR * size(values)).any():
            return None
        return self._kept_proper(np.where(reached > values, probe, plan), plan)

    def _improve(
        self, plan: Positions, values: Array, penalty: float
    ) -> tuple[Positions, float, float]:
        """A better plan, the most that any switch gains, and the residual of the values."""
        q = self._bellman.q(values[self._groups]) - penalty
        rows = self._best_rows(*best_of(q))
        sizes = self._moves.environment.expect(np.abs(values)[self._groups]).take(rows)
        rows[self._payoffs >= q.take(rows)] = _STOP
        current, best = (np.where(x == _STOP, self._payoffs, q.take(x)) for x in (plan, rows))
        switching = best > current + 2 * BACKUP_ERROR * (sizes + np.abs(values))
        return np.where(switching, rows, plan), size(best - current), size(current - values)

    def _raised(self, values: Array, penalty: float, backups: int) -> tuple[Array, bool]:
        """Raise values by backups, and say whether they have stopped rising."""
        noise = 4 * BACKUP_ERROR * size(values)
        for _ in range(backups):
            best = self._bellman.backup(values[self._groups]) - penalty
            raised = np.maximum(group_peaks(self._groups, best), np.maximum(values, self._payoffs))
            change, values = (raised - values).max(), raised
            if change <= noise:
                return values, True
        return values, False

    def _shortfall(self, plan: Positions, values: Array, tolerance: float) -> float:
        """How far a plan's values can be below the best: values that no backup raises are above."""
        above = values + np.where(plan == _STOP, 0.0, tolerance / 2)
        for _ in range(10 + math.isqrt(len(plan)) // 8):
            above, settled = self._raised(above, 0.0, _BACKUPS_BETWEEN)
            if settled or size(above - values) > tolerance:
                return size(above - values)
        return math.inf

    def _error_from_ties(
        self, plan: Positions, values: Array, equations: Absorption, residual: float
    ) -> float:
        """The error of a slow plan, in which rounding adds up only where actions nearly tie."""
        q = self._bellman.q(values[self._groups])
        q.put(plan[plan != _STOP], -np.inf)
        rivals = group_peaks(self._groups, over_actions(np.maximum, q))
        rivals = np.where(plan == _STOP, rivals, np.maximum(rivals, self._payoffs))
        noise = residual + BACKUP_ERROR * size(
            np.abs(values) + equations.totals(abs(self._paid(plan)))
        )
        return size(equations.totals((rivals - values + noise).clip(0))) + noise * MOST_MOVES

    def _kept_proper(self, plan: Positions, previous: Positions) -> Positions:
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
        rows = sparse.coo_array(self._moves.environment.checked_matrix[plan[going]])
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
