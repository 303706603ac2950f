"""Stochastic shortest paths, by policy iteration (Bertsekas and Tsitsiklis 1991).

Equation: ``v = max(payoff, max_a r + E[v])``, where each end component of free actions counts as
one state. It underlies total reward, gains and reachability.

The first policy is proper: it is sure to stop. A switch needs a true gain, so that can be lost only
to a cycle that pays, which makes the total unbounded.

Stopping rule: no switch gains more than rounding, or a policy comes up again.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask, Positions, first_best, group_peaks, over_actions
from fpdframe.core.errors import InputError
from fpdframe.core.graph import fewest_steps
from fpdframe.mdp.linalg.absorption import Absorption
from fpdframe.mdp.linalg.components import EndComponents, TransitionGraph
from fpdframe.mdp.linalg.stationary import LongRun, closed_classes
from fpdframe.mdp.linalg.storage import SMALL
from fpdframe.mdp.solvers.bellman import BACKUP_ERROR, Bellman, Method, best_of, size
from fpdframe.mdp.solvers.policy_iteration import policy_iteration

#: For each group of states, a row ``s·A + a`` or ``STOP``.
Plan: TypeAlias = Positions
STOP = -1
#: Backups between evaluations, which carry a gain further for less; and those of value iteration.
_BACKUPS_BETWEEN, _BY_VALUE_ITERATION = 100, 1_000
#: The cost of being trapped for longer than floating point can count.
_NEVER_ENDING = 1e300
#: Over so many steps a bonus adds up to more than its own rounding allows, so the search ends.
_LONGEST = 1e15


class Worth(NamedTuple):
    """A plan's expected total and steps from each group, and the equations that gave them."""

    values: Array
    steps: Array
    equations: Absorption

    def penalised(self, penalty: float) -> Array:
        """The values less a penalty on each step."""
        most = _NEVER_ENDING / max(abs(penalty), 1)
        return np.asarray(self.values - penalty * self.steps.clip(max=most))


class ShortestPath:
    """A stopping problem in which every state can reach a payoff.

    ``(S, A)`` rewards and ``(S,)`` payoffs are ``−inf`` where an action or a stop is not allowed.
    ``free`` holds the end components of the actions whose reward is 0, if there are any.
    """

    def __init__(
        self, moves: TransitionGraph, rewards: Array, payoffs: Array, free: EndComponents | None
    ) -> None:
        self.moves, self._model, self._usable = moves, moves.environment, rewards > -np.inf
        self.free = free or EndComponents(np.arange(len(payoffs)), np.zeros_like(self._usable))
        self.rewards = np.where(self.free.inner, -np.inf, rewards)
        self.bellman, self.groups = Bellman(self._model, self.rewards, 1), self.free.groups
        self.payoffs = group_peaks(self.groups, payoffs)

    def optimise(
        self, plan: Plan | None = None, penalty: float = 0.0, method: Method | None = None
    ) -> tuple[Plan, Worth]:
        """The best plan under a penalty on each step, a bonus if negative; and its plain worth."""

        def improve(plan: Plan, evaluated: Worth) -> Iterator[Plan]:
            better, gap = self._improve(plan, penalised := evaluated.penalised(penalty), penalty)
            if gap <= abs(penalty) / 8 or (penalty < 0 and evaluated.steps.max() > _LONGEST):
                return
            if (better != plan).any() and method != "policy-iteration":
                backups = _BY_VALUE_ITERATION if method else min(_BACKUPS_BETWEEN, len(plan) // 8)
                raised = self._raised(penalised, penalty, backups)
                yield self.kept_proper(self._improve(better, raised, penalty)[0], plan)
            yield self.kept_proper(better, plan)

        start = self._first_plan() if plan is None else plan
        return policy_iteration(start, self._evaluate, improve)

    def _first_plan(self) -> Plan:
        """Head for a stop; and from there, for any reward or payoff that is reached at no cost."""
        may_stop, rewards = self.payoffs > -np.inf, self.rewards
        plan = np.where(may_stop, STOP, self._heading(self._usable, may_stop[self.groups]))
        best, poorest = self._best_rows(*best_of(rewards)), self.payoffs[may_stop].min()
        prizes = (over_actions(np.maximum, rewards) > 0) | (self.payoffs > poorest)[self.groups]
        onwards = self._heading((rewards >= 0) | self.free.inner, prizes)
        onwards = np.where(rewards.take(best) > 0, best, onwards)
        return self.kept_proper(np.where(may_stop, onwards, plan), plan)

    def _heading(self, usable: Mask, targets: Mask) -> Plan:
        """Each group's way towards some states; a stop where it has arrived, or has no way."""
        distance, towards = self.moves.approach(usable, targets)
        rows = self._best_rows(np.where(distance < 0, -np.inf, -distance), towards)
        return np.where(distance[rows // usable.shape[1]] > 0, rows, STOP)

    def _evaluate(self, plan: Plan) -> Worth:
        equations = Absorption(self._chain(plan), plan == STOP)
        payoffs = np.where(equations.traps, -_NEVER_ENDING, self.payoffs)
        values = equations.worth(self.paid(plan), payoffs)
        return Worth(values, equations.steps(), equations)

    def _improve(self, plan: Plan, values: Array, penalty: float) -> tuple[Plan, float]:
        """A better plan, and the most that any switch gains."""
        q = self.bellman.q(values[self.groups]) - penalty
        rows = self._best_rows(*best_of(q))
        sizes = self._model.expect(np.abs(values)[self.groups]).take(rows)
        rows[self.payoffs >= q.take(rows)] = STOP
        current, best = (np.where(x == STOP, self.payoffs, q.take(x)) for x in (plan, rows))
        switching = best > current + 2 * BACKUP_ERROR * (sizes + np.abs(values))
        return np.where(switching, rows, plan), size(best - current)

    def _raised(self, values: Array, penalty: float, backups: int) -> Array:
        """Raise values by so many backups, or until they stop rising."""
        for _ in range(backups):
            best = group_peaks(self.groups, self.bellman.backup(values[self.groups])) - penalty
            before, values = values, np.maximum(best, np.maximum(values, self.payoffs))
            if (values - before).max() <= 4 * BACKUP_ERROR * size(values):
                break
        return values

    def kept_proper(self, plan: Plan, previous: Plan) -> Plan:
        """Undo the switches that lead only to cycles, unless a cycle pays."""
        chain = self._chain(plan)
        if (stuck := fewest_steps(sparse.csr_array(chain), plan == STOP) < 0).any():
            paid = self.paid(plan)[stuck]
            gains = LongRun(inside := chain[stuck][:, stuck]).average(paid)
            gains[closed_classes(inside) < 0] = 0.0
            if gains.max() > 1e-12 * size(paid):
                row = self._model.name_row(int(plan[stuck][gains.argmax()]))
                raise InputError(
                    f"The total reward is unbounded: a cycle through {row} pays "
                    f"{gains.max():.3g} a step for ever. Use the average criterion, or a discount."
                )
        return np.where(stuck, previous, plan)

    def _chain(self, plan: Plan) -> Any:
        """The chain between groups. A group that stops has an empty row."""
        count, going = len(plan), np.flatnonzero(plan != STOP)
        rows = sparse.coo_array(self._model.checked_matrix[plan[going]])
        places = going[rows.row].astype(np.int32), self.groups[rows.col].astype(np.int32)
        chain = sparse.coo_array((rows.data, places), shape=(count, count))
        return chain.toarray() if count <= SMALL or 4 * chain.nnz > count**2 else chain.tocsr()

    def paid(self, plan: Plan) -> Array:
        """Each group's reward for a step."""
        return np.where(plan == STOP, 0.0, self.rewards.take(plan))

    def policy(self, plan: Plan) -> Positions:
        """In a component, head for the state where the plan leaves it, or else stay."""
        inner = self.free.inner
        states, actions = np.divmod(plan[plan != STOP], inner.shape[1])
        policy: Positions = inner.argmax(axis=1)
        if ((exits := np.isin(np.arange(len(policy)), states)) & self.free.members).any():
            distance, towards = self.moves.approach(inner, exits)
            policy = np.where(distance > 0, towards, policy)
        policy[states] = actions
        return policy

    def _best_rows(self, scores: Array, policy: Positions) -> Plan:
        """The row that the first best state of each group takes."""
        states = first_best(self.groups, scores)
        return np.asarray(states * self._usable.shape[1] + policy[states])
