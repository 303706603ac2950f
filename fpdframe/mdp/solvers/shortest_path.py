"""Stochastic shortest paths, by policy iteration (Bertsekas and Tsitsiklis 1991).

Equation: ``v = max(payoff, max_a r + E[v])``, where each end component of free actions counts as
one state. It underlies total reward, gains and reachability.

The first policy is proper: it is sure to stop. A switch needs a true gain, so that can be lost only
to a cycle that pays, which makes the total unbounded. Where waiting is free, the best policy may
wait too long to be evaluated; a tiny penalty on each step prevents that, and is lowered if need be.

Stopping rule: no switch gains more than rounding, or a policy comes up again; and two searches for
the gains that are smaller still, in the states that are far below a ceiling, prove no better.

Guarantee: the values are those of the policy, and the stated error is the largest gain of a switch
times the expected steps, with rounding and whatever a value near the ceiling could still gain.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask, Positions, over_actions
from fpdframe.core.errors import ConvergenceError, InputError
from fpdframe.core.graph import fewest_steps
from fpdframe.mdp.linalg.absorption import MOST_MOVES, Absorption
from fpdframe.mdp.linalg.components import EndComponents, TransitionGraph, first_best, group_peaks
from fpdframe.mdp.linalg.stationary import LongRun, closed_classes
from fpdframe.mdp.linalg.storage import SMALL
from fpdframe.mdp.solvers.bellman import BACKUP_ERROR, Bellman, Method, best_of, size
from fpdframe.mdp.solvers.policy_iteration import policy_iteration

#: For each group of states, a row ``s·A + a`` or ``_STOP``.
Plan: TypeAlias = Positions
_STOP = -1
#: Backups between evaluations, which carry a gain further for less; and those of value iteration.
_BACKUPS_BETWEEN, _BY_VALUE_ITERATION = 100, 1_000
#: The first penalty on a step and the least, as shares of the tolerance: one over the steps.
_FIRST_PENALTY, _PENALTY = 1e-4, 1e-7
#: Actions tie if they differ by so many roundings, as an evaluation rounds more than a backup.
_TIE = 16 * BACKUP_ERROR
#: A gain is real if it is this share of the differences that it is the sum of. With so few states
#: in doubt, even a plan that dawdles is quick to evaluate, so refinement needs no penalty.
_SIGNIFICANT, _FEW = 1e-3, 200
#: The cost of being trapped for longer than floating point can count.
_NEVER_ENDING = 1e300
#: After so many steps rounding may have taken all digits, so an error past this share is refused.
_LINGERING, _SOUND = 1e12, 1e-6
_Worth = tuple[Array, Array, Absorption]


class ShortestPath:
    """A stopping problem in which every state can reach a payoff.

    ``(S, A)`` rewards and ``(S,)`` payoffs are ``−inf`` where an action or a stop is not allowed.
    ``free`` holds the end components of the actions whose reward is 0, if there are any.
    """

    def __init__(
        self, moves: TransitionGraph, rewards: Array, payoffs: Array, free: EndComponents | None
    ) -> None:
        self._moves, self._model, self._usable = moves, moves.environment, rewards > -np.inf
        self._free = free or EndComponents(np.arange(len(payoffs)), np.zeros_like(self._usable))
        self._rewards = np.where(self._free.inner, -np.inf, rewards)
        self._bellman, self._groups = Bellman(self._model, self._rewards, 1), self._free.groups
        self._payoffs = group_peaks(self._groups, payoffs)

    def solve(
        self, tolerance: float, method: Method | None = None, *, checked: bool = True
    ) -> tuple[Array, Positions, float, Array]:
        """The best values, their policy and error, and its steps outside the free components."""
        plan, highest, seen = self._first_plan(), self._rewards.max(), set[bytes]()
        tie = np.clip(_TIE * max(highest, self._payoffs.max()), _PENALTY * tolerance, tolerance)
        penalty = 0.0 if highest < -tolerance else max(_FIRST_PENALTY * tolerance, tie)
        while True:
            plan, (values, steps, equations) = self._iterate(plan, penalty, method)
            better, gap, residual = self._improve(plan, values, 0.0)
            longest, rounding = min(float(steps.max()), _NEVER_ENDING), BACKUP_ERROR * size(values)
            error = (gap + residual + rounding) * longest
            if error > tolerance and longest < _NEVER_ENDING:
                error = min(error, self._tie_error(plan, values, equations, residual))
            room = self._ceiling(own := values[self._groups]) - own
            patient, gain = self._patient(plan, values, far := room > tolerance / 4, tie, error)
            is_worth_it = gain > min(error, tolerance / 2) + _TIE * size(values)
            if is_worth_it and bytes(patient) not in seen:  # rounding may undo it each time
                plan, penalty, seen = patient, 0.0, seen | {bytes(patient)}
                continue
            error += room[~far].max(initial=gain)
            is_hopeless = rounding * longest > tolerance and longest < MOST_MOVES
            is_masking = penalty > tie and (better != plan)[self._groups][far].any()
            if not penalty or ((error <= tolerance or is_hopeless) and not is_masking):
                break
            penalty = tie if penalty > tie else 0.0
        if checked and longest > _LINGERING and not error <= max(tolerance, _SOUND * size(values)):
            raise ConvergenceError(
                "The process lingers for more than 1e12 steps before it settles, which is too "
                "long to compare its actions in floating point. Use a discount."
            )
        return own, self._policy(plan), error, steps[self._groups]

    def _first_plan(self) -> Plan:
        """Head for a stop; and from there, for any reward or payoff that is reached at no cost."""
        may_stop, rewards = self._payoffs > -np.inf, self._rewards
        plan = np.where(may_stop, _STOP, self._heading(self._usable, may_stop[self._groups]))
        best, poorest = self._best_rows(*best_of(rewards)), self._payoffs[may_stop].min()
        prizes = (over_actions(np.maximum, rewards) > 0) | (self._payoffs > poorest)[self._groups]
        onwards = self._heading((rewards >= 0) | self._free.inner, prizes)
        onwards = np.where(rewards.take(best) > 0, best, onwards)
        return self._kept_proper(np.where(may_stop, onwards, plan), plan)

    def _heading(self, usable: Mask, targets: Mask) -> Plan:
        """Each group's way towards some states; a stop where it has arrived, or has no way."""
        distance, towards = self._moves.approach(usable, targets)
        rows = self._best_rows(np.where(distance < 0, -np.inf, -distance), towards)
        return np.where(distance[rows // usable.shape[1]] > 0, rows, _STOP)

    def _iterate(self, plan: Plan, penalty: float, method: Method | None) -> tuple[Plan, _Worth]:
        """The best plan under a penalty a step; its values without that, steps and equations."""

        def improve(plan: Plan, evaluated: _Worth) -> Iterator[Plan]:
            values, steps, _ = evaluated
            penalised = values - np.minimum(penalty * steps, _NEVER_ENDING) if penalty else values
            better, gap, _ = self._improve(plan, penalised, penalty)
            if gap <= penalty / 8:
                return
            if (better != plan).any() and method != "policy-iteration":
                backups = _BY_VALUE_ITERATION if method else min(_BACKUPS_BETWEEN, len(plan) // 8)
                raised = self._raised(penalised, penalty, backups)
                yield self._kept_proper(self._improve(better, raised, penalty)[0], plan)
            yield self._kept_proper(better, plan)

        return policy_iteration(plan, self._evaluate, improve)

    def _evaluate(self, plan: Plan) -> _Worth:
        equations = Absorption(self._chain(plan), plan == _STOP)
        payoffs = np.where(equations.traps, -_NEVER_ENDING, self._payoffs)
        values = equations.outcomes(payoffs) + equations.totals(self._paid(plan))
        return values, equations.steps(), equations

    def _patient(self, plan: Plan, values: Array, far: Mask, tie: float, error: float) -> Any:
        """A plan that is better by gains too small to show in one step, and by how much."""
        probes, best = [self._towards_gains(plan, values[self._groups], far, tie)], (plan, 0.0)
        with suppress(InputError, ConvergenceError):  # rounding made a cycle pay
            probes += [self._reshaped(plan, values, far)] if 0 < far.sum() <= _FEW else []
        for probe, least in zip(probes, (0.0, error), strict=False):
            reached = self._evaluate(probe)[0] if (probe != plan).any() else values
            if (gain := (reached - values).max()) > max(best[1], least):
                best = self._kept_proper(np.where(reached > values, probe, plan), plan), gain
        return best

    def _towards_gains(self, plan: Plan, own: Array, far: Mask, tie: float) -> Plan:
        """Head by tied actions for gains that are large beside the differences that they sum."""
        tied = self._bellman.q(own) >= (own - _TIE * np.abs(own) - tie)[:, None]
        (rivals := tied & far[:, None]).put(plan[plan != _STOP], False)
        gains, sizes = self._advantages(own, rows := np.flatnonzero(rivals), BACKUP_ERROR)
        (seeds := np.zeros_like(tied)).put(rows, gains > _SIGNIFICANT * sizes)
        if not (is_seed := over_actions(np.logical_or, seeds)).any():
            return plan
        ways = np.where(tied & ~is_seed[:, None], 0.0, -np.inf)
        search = ShortestPath(self._moves, ways, 1.0 * is_seed, self._free)
        route, _ = search._iterate(self._heading((ways == 0) | self._free.inner, is_seed), 0, None)
        taking = self._best_rows(is_seed.astype(float), seeds.argmax(axis=1))
        probe = np.where(search._payoffs > 0, taking, np.where(route == _STOP, plan, route))
        return self._kept_proper(probe, plan)

    def _reshaped(self, plan: Plan, values: Array, far: Mask) -> Plan:
        """Iterative refinement: paid their advantages, actions compare to twice the digits."""
        (usable := (self._rewards > -np.inf) & far[:, None]).put(plan[plan != _STOP], True)
        rewards = np.full(usable.shape, -np.inf)
        rewards[usable] = self._advantages(values[self._groups], np.flatnonzero(usable), 0.0)[0]
        payoffs = (self._payoffs - values)[self._groups]
        return ShortestPath(self._moves, rewards, payoffs, self._free)._iterate(plan, 0, None)[0]

    def _advantages(self, own: Array, rows: Positions, noise: float) -> tuple[Array, Array]:
        """``r + E[v'] − v`` from the differences above a relative noise, and their total size."""
        cells, paid = sparse.coo_array(self._model.checked_matrix[rows]), self._rewards.take(rows)
        rises = own[cells.col] - own[rows // self._rewards.shape[1]][cells.row]
        rises *= cells.data * (np.abs(rises) > noise * np.abs(own[cells.col]))
        total = partial(np.bincount, cells.row, minlength=len(rows))
        return paid + total(rises), np.abs(paid) + total(np.abs(rises))

    def _ceiling(self, own: Array) -> float:
        """No value exceeds the most that an action pays for each time that it ends the process."""
        is_end = group_peaks(self._groups, self._rewards.max(axis=1))[self._groups] == -np.inf
        paid, ending = self._bellman.q(own * is_end), self._model.expect(is_end)
        with np.errstate(all="ignore"):
            return float(np.nanmax(paid / ending, initial=self._payoffs.max()))

    def _improve(self, plan: Plan, values: Array, penalty: float) -> tuple[Plan, float, float]:
        """A better plan, the most that any switch gains, and the residual of the values."""
        q = self._bellman.q(values[self._groups]) - penalty
        rows = self._best_rows(*best_of(q))
        sizes = self._model.expect(np.abs(values)[self._groups]).take(rows)
        rows[self._payoffs >= q.take(rows)] = _STOP
        current, best = (np.where(x == _STOP, self._payoffs, q.take(x)) for x in (plan, rows))
        switching = best > current + 2 * BACKUP_ERROR * (sizes + np.abs(values))
        return np.where(switching, rows, plan), size(best - current), size(current - values)

    def _raised(self, values: Array, penalty: float, backups: int) -> Array:
        """Raise values by so many backups, or until they stop rising."""
        for _ in range(backups):
            best = group_peaks(self._groups, self._bellman.backup(values[self._groups])) - penalty
            before, values = values, np.maximum(best, np.maximum(values, self._payoffs))
            if (values - before).max() <= 4 * BACKUP_ERROR * size(values):
                break
        return values

    def _tie_error(self, plan: Plan, values: Array, chain: Absorption, residual: float) -> float:
        """The error of a slow plan, in which rounding adds up only where actions nearly tie."""
        q = self._bellman.q(values[self._groups])
        q.put(plan[plan != _STOP], -np.inf)
        rivals = group_peaks(self._groups, over_actions(np.maximum, q))
        rivals = np.where(plan == _STOP, rivals, np.maximum(rivals, self._payoffs))
        sizes = np.abs(values) + chain.totals(np.abs(self._paid(plan)))
        noise = residual + BACKUP_ERROR * size(sizes)
        return size(chain.totals((rivals - values + noise).clip(0))) + noise * MOST_MOVES

    def _kept_proper(self, plan: Plan, previous: Plan) -> Plan:
        """Undo the switches that lead only to cycles, unless a cycle pays."""
        chain = self._chain(plan)
        if (stuck := fewest_steps(sparse.csr_array(chain), plan == _STOP) < 0).any():
            paid = self._paid(plan)[stuck]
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
        count, going = len(plan), np.flatnonzero(plan != _STOP)
        rows = sparse.coo_array(self._model.checked_matrix[plan[going]])
        places = going[rows.row].astype(np.int32), self._groups[rows.col].astype(np.int32)
        chain = sparse.coo_array((rows.data, places), shape=(count, count))
        return chain.toarray() if count <= SMALL or 4 * chain.nnz > count**2 else chain.tocsr()

    def _paid(self, plan: Plan) -> Array:
        return np.where(plan == _STOP, 0.0, self._rewards.take(plan))

    def _policy(self, plan: Plan) -> Positions:
        """In a component, head for the state where the plan leaves it, or else stay."""
        inner = self._free.inner
        states, actions = np.divmod(plan[plan != _STOP], inner.shape[1])
        policy: Positions = inner.argmax(axis=1)
        if ((exits := np.isin(np.arange(len(policy)), states)) & self._free.members).any():
            distance, towards = self._moves.approach(inner, exits)
            policy = np.where(distance > 0, towards, policy)
        policy[states] = actions
        return policy

    def _best_rows(self, scores: Array, policy: Positions) -> Plan:
        """The row that the first best state of each group takes."""
        states = first_best(self._groups, scores)
        return np.asarray(states * self._usable.shape[1] + policy[states])
