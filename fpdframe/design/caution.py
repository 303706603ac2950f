"""A plan that leaves the logged behaviour only as far as the evidence carries.

Equation: ``V = max_a r − z·e + γ E[V]``, where ``e = sd(r + γV(s')) / √n`` is the standard error of
an action's value from ``n`` observations. A rarely tried action must so be clearly better to be
taken, and the plan keeps away from the states that the log knows little of.

The errors are worked out twice: for the logged behaviour's values, then for the first plan's. Each
step is continuous in the rewards, so a weight can be tuned to meet a target.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fpdframe.core.arrays import Array, Positions, group_sums, over_actions
from fpdframe.core.environment import Detail, Environment, Estimate, loop_under
from fpdframe.core.errors import InputError
from fpdframe.core.log import Log
from fpdframe.core.wishes import WishSet, cost_of, terms, total_scores
from fpdframe.design.bins import binned_advantage
from fpdframe.design.logged import habit
from fpdframe.design.uncertainty import hazard_errors, lower_errors, variance_of
from fpdframe.mdp.linalg.embedded_chain import Discounting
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
#: Where only the end pays, it is at most so many times the longest episode.
_EPISODES = 20
#: Beyond so many states an evaluation costs more than so many backups, which spare about half.
_MANY_STATES, _BACKUPS = 1_000, 30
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
    stated = ((wish.logged_column(), wish.split_weight()[0]) for wish in wishes.stated())
    noise = noise_of(model, [(column, weight) for column, weight in stated if column is not None])
    columns = [
        (column, wish.split_weight()[0] * (1 if cost_of(wish, model, signed=True) is None else -1))
        for wish in terms(wishes)
        if (column := wish.logged_column()) is not None and not wish.parts()
    ]
    return plan_for_scores(model, rewards, total_scores(wishes, model)[0], noise, discount, columns)


def noise_of(model: Environment, columns: Sequence[tuple[str, float]]) -> Array:
    """The ``(S, A)`` variance of a weighted sum of the log's columns, taken as independent."""
    variances = (weight**2 * model.logged_amounts(name).variances for name, weight in columns)
    return sum(variances, np.zeros(model.shape))


def plan_for_scores(
    model: Environment,
    rewards: Array,
    arriving: Array,
    noise: Any = 0.0,
    discount: float | None = None,
    columns: Sequence[tuple[str, float]] = (),
) -> CautiousPlan:
    """The same, given the part of the rewards that is paid on arrival, and the rest's variance.

    ``columns`` names the log's columns that the rewards include, each with its signed weight. What
    they pay on arrival is added to ``arriving``.
    """
    if (detail := model.detail()) is not None:
        fine, bins, _ = detail
        acting = (rewards - model.expect(arriving))[bins]
        rewards, noise = (
            acting + fine.expect(arriving[bins]),
            np.broadcast_to(noise, model.shape)[bins],
        )
        rewards = rewards + within_bins(model, columns)
        return _in_bins(
            plan_for_scores(fine, rewards, arriving[bins], noise, discount, columns), detail, model
        )
    for column, weight in columns:
        arriving = arriving + weight * model.logged_amounts(column).arriving
    plain, model = model, model.smoothed_model()
    if (log := model.source_log()) is None or not isinstance(model, Estimate):
        raise InputError("A cautious plan needs the model of a design from a log.")
    counts, going = log.counts * ~log.is_final[:, None], ~log.is_final[:, None]
    weights, logged = counts / max(counts.sum(), 1), habit(counts, model.allowed)
    unknown = (model.strength * model.allowed).sum(axis=1) == 0
    rewards = rewards + model.expect(arriving) - plain.expect(arriving)
    mean = (weights * rewards).sum()
    spread = np.sqrt((weights * ((rewards - mean) ** 2 + variance_of(model, arriving))).sum())
    rewards = np.where(unknown[:, None], mean, rewards) * going
    rewards -= cost_of_leaving(model, rewards) * going

    # Where steps earn, ending is ruin. Its risk shortens life and is not paid for, or ending would
    # become a way out of paying.
    steps_earn = mean > (weights * model.expect(arriving * log.is_final)).sum() + 1e-12 * spread
    horizon = len(log)
    if log.is_final.any() and not steps_earn:  # or a trifle would be worth any delay of the end
        horizon = min(horizon, _EPISODES * int(np.diff(log.firsts, append=len(log)).max()))
    gamma = 1 - 1 / float(np.clip(horizon, *_HORIZONS)) if discount is None else discount
    solver = _Solver(model, log, gamma)
    values = solver.values(logged, rewards)
    ruin = log.is_final & (arriving < weights.sum(axis=1) @ values) & steps_earn
    if ruin.any():
        solver = _Solver(
            model,
            log,
            gamma,
            np.minimum(_CAUTION * hazard_errors(model, ruin, counts, model.concentration), 1.0),
        )
    for _ in range(2):
        outcomes = arriving + gamma * values
        outcomes[ruin] = weights.sum(axis=1) @ outcomes
        errors = lower_errors(model, outcomes, counts, model.concentration, _CAUTION)
        errors = np.sqrt(errors**2 + noise) * going
        typical = _CAUTION * (weights * errors).sum()
        carried = (
            min(1.0, _MOST_CARRIED * min(spread, mean if ruin.any() else np.inf) / typical)
            if typical
            else 0.0
        )
        least = np.where(model.allowed, errors, np.inf).min(axis=1, keepdims=True)
        paid = rewards - _CAUTION * (errors - (1 - carried) * least)
        values, table = solver.best(paid, values)
    default = np.where((unknown | log.is_final)[:, None], logged, 0.0)
    return CautiousPlan(
        table - table.max(axis=1, keepdims=True), errors, values, gamma, default, paid
    )


def within_bins(model: Environment, columns: Sequence[tuple[str, float]]) -> Array:
    """For each cell of a model's detail, what some weighted columns pay beyond their bin's mean.

    A prize for ending must stay in the cells from which an episode ends.
    """
    if (detail := model.detail()) is None:
        return np.zeros(model.shape)
    beyond = np.zeros(detail.model.shape)
    for column, weight in columns:
        if (coarse := model.logged_amounts(column)).arriving.any():
            fine = detail.model.logged_amounts(column)
            beyond += weight * (fine.means - coarse.means[detail.bins])
    return beyond


def caution_for(model: Environment, outcomes: Array) -> tuple[Array, Array]:
    """For one step on a model from a log: what each action pays for its uncertainty about a value
    of the next state, beyond the surest action's, and its standard error."""
    log = model.source_log()
    if log is None or not isinstance(model, Estimate):
        raise InputError("Caution needs the model of a design from a log.")
    errors = lower_errors(model, outcomes, log.counts, model.concentration, _CAUTION)
    least = np.where(model.allowed, errors, np.inf).min(axis=1, keepdims=True)
    leaving = _WORST * np.ptp(outcomes) * model.chance_of_leaving()
    return _CAUTION * (errors - least) + leaving, errors


def cost_of_leaving(model: Estimate, rewards: Array) -> Array:
    """What each action is expected to pay for a step beyond the model's evidence."""
    return np.asarray(_WORST * np.ptp(rewards[model.allowed]) * model.chance_of_leaving())


def _in_bins(plan: CautiousPlan, detail: Detail, coarse: Environment) -> CautiousPlan:
    """A fine plan, held to one action in each of the coarse states."""
    advantage = binned_advantage(
        detail, coarse.allowed, plan.rewards, plan.advantage, plan.discount
    )
    cells = np.bincount(detail.bins, minlength=len(advantage)).clip(1)

    def mean(table: Array) -> Array:
        return np.asarray(group_sums(detail.bins, table, len(cells)) / cells[:, None])

    values = mean(plan.values[:, None])[:, 0]
    return CautiousPlan(
        advantage,
        mean(plan.errors),
        values,
        plan.discount,
        0 * mean(plan.default),
        mean(plan.rewards),
    )


class _Solver:
    """Discounted values, where each step may end the process with a further ``hazard``."""

    def __init__(
        self, model: Environment, log: Log, discount: float, hazard: Array | float = 0.0
    ) -> None:
        self._model, self._discount = model, discount
        self._survival = np.ones(model.shape) * (1 - hazard) * ~log.is_final[:, None]
        self._rule: Any = None

    def best(self, rewards: Array, values: Array) -> tuple[Array, Array]:
        """The optimal values and those of each action, by policy iteration from some values."""
        model, states = self._model, np.arange(len(values))

        def scores(values: Array) -> Array:
            return np.where(
                model.allowed,
                rewards + self._discount * self._survival * model.expect(values),
                -np.inf,
            )

        def improved(policy: Positions, values: Array) -> Positions:
            table = scores(values)
            gains = table.max(axis=1) > table[states, policy] + _ROUNDING * np.abs(values).max()
            return np.where(gains, table.argmax(axis=1), policy)

        def later(values: Array) -> Array:
            for _ in range(_BACKUPS if len(values) > _MANY_STATES else 0):
                values = over_actions(np.maximum, scores(values))
            return values

        def improve(policy: Positions, values: Array) -> list[Positions]:
            better = improved(policy, values)
            return [] if (better == policy).all() else [improved(better, later(values)), better]

        def evaluate(policy: Positions) -> Array:
            return self.values(np.eye(model.shape[1])[policy], rewards)

        values = policy_iteration(scores(later(values)).argmax(axis=1), evaluate, improve)[1]
        return values, scores(values)

    def values(self, rule: Array, rewards: Array) -> Array:
        """The values under a rule. The latest rule's factorisation is kept."""
        if not np.array_equal(rule, self._rule):
            weights = rule * self._survival
            loop = loop_under(self._model, weights)
            ending = (rule - weights).sum(axis=1)
            self._rule, self._equations = rule, Discounting(loop, self._discount, ending)
        return self._equations.solve((rule * rewards).sum(axis=1))
