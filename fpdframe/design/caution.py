"""A plan that leaves the logged behaviour only as far as the evidence carries.

Equation: ``V = max_a r − z·e + γ E[V]``, where ``e = sd(r + γV(s')) / √n`` is the standard error of
an action's value from ``n`` observations. A rarely tried action must so be clearly better to be
taken, and the plan keeps away from the states that the log knows little of.

The errors are worked out twice: for the logged behaviour's values, then for the first plan's. Each
step is continuous in the rewards, so a weight can be tuned to meet a target.
"""

from typing import Any, NamedTuple

import numpy as np

from fpdframe.core.arrays import Array, Positions
from fpdframe.core.environment import Detail, Environment, Estimate
from fpdframe.core.errors import InputError
from fpdframe.core.log import Log
from fpdframe.core.wishes import WishSet, total_scores
from fpdframe.design.bins import binned_advantage
from fpdframe.design.logged import habit
from fpdframe.mdp import Chain
from fpdframe.mdp.linalg.rank_one import LoopDiscounting
from fpdframe.mdp.solvers.policy_iteration import policy_iteration

#: ``z``. From 1 to 1.5 did equally well on simulated logs; less has worse worst cases.
_CAUTION = 1.2
#: The penalty that all actions of a state share is scaled down to this share of the rewards'
#: standard deviation, on average. Where a process mixes slowly it would outweigh the rewards.
_MOST_CARRIED = 0.25
#: A step beyond the model's evidence costs so many times the range of the rewards.
_WORST = 2.0
#: The effective horizon is the log's length, within these bounds.
_HORIZONS = 1e3, 1e6
#: Differences below this share of the largest value are rounding.
_ROUNDING = 1e-12


class CautiousPlan(NamedTuple):
    """How the actions compare, once each has paid for its uncertainty."""

    #: ``(S, A)``: each score less its state's best; ``−∞`` where an action is not allowed.
    advantage: Array
    #: ``(S, A)``: the standard error of each action's value.
    errors: Array
    #: ``(S,)``: the values.
    values: Array
    #: The discount.
    discount: float
    #: ``(S, A)``: the rule for the states that have no data or are final, and 0 in the others.
    default: Array
    #: ``(S, A)``: the rewards less the penalties.
    rewards: Array


def cautious_plan(
    model: Environment, wishes: WishSet, rewards: Array, discount: float | None = None
) -> CautiousPlan:
    """Plan on a model that has a :meth:`~fpdframe.Environment.source_log`.

    Args:
        model: The model.
        wishes: The wishes, which say what part of the rewards is uncertain.
        rewards: Their ``(S, A)`` table of ``ρ − g``. Nothing is paid in a final state.
        discount: By default, one whose effective horizon is the log's length.
    """
    noise = np.zeros(model.shape)
    for wish in wishes.stated():
        if (column := wish.logged_column()) is not None:
            noise += wish.split_weight()[0] ** 2 * model.logged_amounts(column).variances
    return plan_for_scores(model, rewards, total_scores(wishes, model)[0], noise, discount)


def plan_for_scores(
    model: Environment,
    rewards: Array,
    arriving: Array,
    noise: Any = 0.0,
    discount: float | None = None,
) -> CautiousPlan:
    """The same, given the part of the rewards that is paid on arrival, and the rest's variance."""
    if (detail := model.detail()) is not None:
        fine, bins, _ = detail
        acting = (rewards - model.expect(arriving))[bins]
        rewards, noise = (
            acting + fine.expect(arriving[bins]),
            np.broadcast_to(noise, model.shape)[bins],
        )
        return _in_bins(
            plan_for_scores(fine, rewards, arriving[bins], noise, discount), detail, model
        )
    plain, model = model, model.smoothed_model()
    if (log := model.source_log()) is None or not isinstance(model, Estimate):
        raise InputError("A cautious plan needs the model of a design from a log.")
    gamma = 1 - 1 / float(np.clip(len(log), *_HORIZONS)) if discount is None else discount
    states, counts = np.arange(model.shape[0]), log.counts * ~log.is_final[:, None]
    weights, logged = counts / max(counts.sum(), 1), habit(counts, model.allowed)
    unknown = (model.strength * model.allowed).sum(axis=1) == 0
    rewards = rewards + model.expect(arriving) - plain.expect(arriving)
    mean = (weights * rewards).sum()
    spread = np.sqrt((weights * (rewards - mean) ** 2 + weights * _variance(model, arriving)).sum())
    rewards = np.where(log.is_final[:, None], 0.0, np.where(unknown[:, None], mean, rewards))
    rewards -= (
        _WORST * np.ptp(rewards[model.allowed]) * model.chance_of_leaving() * ~log.is_final[:, None]
    )
    equations = _Equations(model, log, gamma)

    values = equations.values(logged, rewards)
    for _ in range(2):
        errors = np.sqrt(_lower_errors(model, arriving + gamma * values, counts) ** 2 + noise)
        errors[log.is_final] = 0.0
        typical = _CAUTION * (weights * errors).sum()
        carried = min(1.0, _MOST_CARRIED * spread / typical) if typical else 0.0
        least = np.where(model.allowed, errors, np.inf).min(axis=1, keepdims=True)
        paid = rewards - _CAUTION * (errors - (1 - carried) * least)

        def scores(values: Array, paid: Array = paid) -> Array:
            return np.where(model.allowed, paid + gamma * model.expect(values), -np.inf)

        def improve(policy: Positions, values: Array) -> list[Positions]:
            table = scores(values)
            gains = table.max(axis=1) > table[states, policy] + _ROUNDING * np.abs(values).max()
            return [np.where(gains, table.argmax(axis=1), policy)]

        def evaluate(policy: Positions, paid: Array = paid) -> Array:
            return equations.values(policy[:, None] == np.arange(model.shape[1]), paid)

        values = policy_iteration(scores(values).argmax(axis=1), evaluate, improve)[1]
    table = scores(values)
    default = np.where((unknown | log.is_final)[:, None], logged, 0.0)
    return CautiousPlan(
        table - table.max(axis=1, keepdims=True), errors, values, gamma, default, paid
    )


def _in_bins(plan: CautiousPlan, detail: Detail, coarse: Environment) -> CautiousPlan:
    """A fine plan, held to one action in each of the coarse states."""
    advantage = binned_advantage(
        detail, coarse.allowed, plan.rewards, plan.advantage, plan.discount
    )
    cells = np.bincount(detail.bins, minlength=len(advantage)).clip(1)

    def mean(table: Array) -> Array:
        return np.array(
            [np.bincount(detail.bins, column, len(cells)) / cells for column in table.T]
        ).T

    values = mean(plan.values[:, None])[:, 0]
    return CautiousPlan(
        advantage,
        mean(plan.errors),
        values,
        plan.discount,
        0 * mean(plan.default),
        mean(plan.rewards),
    )


def _variance(model: Environment, values: Array) -> Array:
    centred = values - np.median(values)
    return np.maximum(model.expect(centred**2) - model.expect(centred) ** 2, 0.0)


def _lower_errors(model: Estimate, outcomes: Array, counts: Any) -> Array:
    """The standard errors, widened for a rare bad outcome as the empirical-likelihood bound is."""
    sizes, centred = np.maximum(model.concentration, 1.0), outcomes - np.median(outcomes)
    squares = squared_errors(model, outcomes, counts, sizes)
    first, second, third = (model.expect(centred**power) for power in (1, 2, 3))
    errors, third = np.sqrt(squares), (third - 3 * first * second + 2 * first**3) / sizes**2
    skewness = third / np.where(errors**3 > 1e-200, errors**3, np.inf)
    return np.asarray(errors * np.exp(np.clip(-_CAUTION * skewness / 3, 0, 1)))


def squared_errors(model: Environment, outcomes: Array, counts: Any, sizes: Any) -> Array:
    """The variance of the mean of a value of the next state, from samples of these sizes.

    A row that was seen a few times can look certain, so each gets one more observation, which
    varies as much as those of its state and of its action together. An action that ended
    episodes badly in some states is taken to be as uncertain in the others.
    """
    variance, means = _variance(model, outcomes), model.expect(outcomes)
    logged = habit(counts, model.allowed)
    between = (means - (logged * means).sum(axis=1, keepdims=True)) ** 2
    of_state = (logged * (variance + between)).sum(axis=1, keepdims=True)
    of_log = (counts * of_state).sum() / max(counts.sum(), 1)
    of_action = ((counts * variance).sum(axis=0) + of_log) / (counts.sum(axis=0) + 1)
    if (log := model.source_log()) is not None and log.is_final.any():
        ends, paid = (
            (counts * model.expect(log.is_final * each)).sum(axis=0) for each in (1, outcomes)
        )
        loss = np.maximum(means - paid / np.maximum(ends, 1e-300), 0.0)
        variance = np.maximum(variance, ends / np.maximum(counts.sum(axis=0), 1) * loss**2)
    size = np.maximum(sizes, 1.0)
    return np.asarray((size * variance + of_state + of_action) / (size + 1) / size)


class _Equations:
    """Discounted values under a rule. The latest rule's factorisation is kept."""

    def __init__(self, model: Environment, log: Log, discount: float) -> None:
        self._model, self._final, self._discount = model, log.is_final, discount
        self._rule: Any = None

    def values(self, rule: Any, rewards: Array) -> Array:
        if not np.array_equal(rule, self._rule):
            loop = self._model.closed_loop(1.0 * rule * ~self._final[:, None])
            if loop is None:
                return Chain(self._model, rule).discounted_values(rewards, self._discount)
            self._rule, self._solver = rule, LoopDiscounting(loop, self._discount, self._final)
        return self._solver.solve((rule * rewards).sum(axis=1))
