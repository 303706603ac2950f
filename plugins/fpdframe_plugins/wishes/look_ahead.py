"""Wishes that plan ahead: this project's extension of the paper.

The paper's rule looks one step ahead, whatever its horizon. Here ``ρ − g`` becomes the reward of a
Markov decision process, and the design is handed ``ρ' = exp(β · advantage)``. At ``ν = 1`` the rule
is then ``∝ exp(2β · advantage)``, and ``β`` is the smallest at which that rule closes the stated
share of the gap between acting at random and acting best.

From a log the advantages are those of a cautious plan. Under a deadline or a finite horizon each
step has its own, and they share one ``β``.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, final

import attrs
import numpy as np

from fpdframe import (
    Array,
    Environment,
    InputError,
    Mask,
    Schedule,
    WishSet,
    Wrapper,
    cautious_plan,
    check_number,
    ideal_in,
    in_time,
    lifted,
    log_normalise,
    rewards_of,
    total_scores,
    world_of,
)
from fpdframe.mdp import MDP, Chain, Criterion, Discounted, FiniteHorizon
from fpdframe_plugins.wishes.planning import Plan, bonus_for, plan_for
from fpdframe_plugins.wishes.stages import Stages
from fpdframe_plugins.wishes.temperature import IMMATERIAL, NOISE, find_inverse_temperature

#: From a log, actions whose scores differ by this share of a standard error are mixed. That costs
#: next to nothing, and lets the rule move continuously with a weight.
_TIE = 1e-3
#: From a log, an action with lower log-odds is never taken.
_NEVER = -30.0


class _Unstated(float):
    """The default ``attain``, which a strategy from a log does without."""


@final
@attrs.frozen
class LookAhead(Wrapper):
    """Pursue the wishes over the long run, and explore as much as that allows.

    Args:
        wishes: Any wishes that have a ``ρ`` or a cost. What they forbid stays forbidden.
        attain: The share of the gap between a random strategy and the best one to close at
            ``ν = 1``, above 0 and below 1. That holds on average over the starting states, and no
            start is left with more than twice as much open. A strategy from a log learns no more,
            so it explores only if this is given.
        criterion: How rewards add up. By default they are discounted, with an effective horizon
            of 1,000 to 1,000,000 steps that is chosen from the model.
    """

    wishes: WishSet
    attain: float = attrs.field(default=_Unstated(0.95), eq=lambda x: (x, type(x) is _Unstated))
    criterion: Criterion | None = None

    plans_ahead = takes_memory = is_optimistic = True

    def __attrs_post_init__(self) -> None:
        check_number("attain", self.attain, above=0, below=1)
        if not isinstance(self.wishes, WishSet):
            raise InputError(f"LookAhead needs a WishSet, but got {self.wishes!r}.")
        if not isinstance(self.criterion, Criterion | None):
            raise InputError(f"criterion must come from fpdframe.mdp, but is {self.criterion!r}.")
        if (ideal := ideal_in(self.wishes)) is not None:
            raise InputError(
                f"{type(ideal).__name__} states the ideal transitions, so it has no ρ for "
                "LookAhead to plan with. Use it alone: it plans over the horizon itself."
            )

    def desirability(self, environment: Environment) -> Array:
        return np.exp(self.log_desirability(environment))

    def log_desirability(self, environment: Environment) -> Array:
        if (schedule := self.schedule(environment)) is not None:
            return schedule.log_desirability(0)
        return self._for_ever(environment)[0] / 2

    def schedule(self, environment: Environment) -> Schedule | None:
        (deadline, at), criterion = in_time(environment), self.criterion
        if isinstance(criterion, FiniteHorizon):
            if deadline > criterion.steps:
                raise InputError(
                    f"The deadline, {deadline}, is past the horizon, {criterion.steps}."
                )
            given = (
                np.zeros(world_of(environment).shape[0])
                if criterion.terminal is None
                else criterion.terminal
            )
            terminal = lifted(environment, world_of(environment).per_state(given, "terminal"))
            steps, afterwards, discount = criterion.steps, None, criterion.discount
        elif deadline:
            steps, (afterwards, terminal) = deadline, self._for_ever(environment)
            discount = criterion.discount if isinstance(criterion, Discounted) else 1.0
        else:
            return None
        log = environment.source_log()
        # A final state pays once, on arrival, but it still counts at a deadline.
        unpaid = (
            0.0 if log is None else rewards_of(self.wishes, environment)[0] * log.is_final[:, None]
        )
        bonus = bonus_for(self.wishes, environment)

        @lru_cache(4)
        def rewards(model: Environment) -> tuple[Array, Array]:
            paid = np.where(
                model.allowed, rewards_of(self.wishes, model)[0] + bonus - unpaid, -np.inf
            )
            return paid, total_scores(self.wishes, model)[0]

        stages = Stages(
            environment, lambda t: rewards(at(t)), steps, terminal, discount, 1 - self.attain
        )

        def logs(t: int) -> Array:
            if t == steps:
                return logs(0) if afterwards is None else afterwards / 2
            if log is not None and isinstance(self.attain, _Unstated):
                return _sharp(*stages.advantage(t), stages.value(t)) / 2
            return stages.log_odds(t) / 2

        return Schedule(steps, logs)

    def cost(self, environment: Environment) -> None:
        return None  # the plan has paid it

    def planning_for(self, wishes: WishSet) -> "LookAhead":
        return attrs.evolve(self, wishes=wishes)

    def describe(self) -> str:
        return f"{self.wishes.describe()}, looking ahead"

    def _for_ever(self, model: Environment) -> tuple[Array, Array]:
        """The logarithm of the rule that does not vary, and the best values."""
        rewards, stake = rewards_of(self.wishes, model)
        rewards += bonus_for(self.wishes, model)
        if (log := model.source_log()) is not None:
            return self._from_log(model, ~log.is_final[:, None], rewards, stake)
        if self.criterion is None:  # where a constant changes nothing, it only costs digits
            rewards -= rewards[model.allowed].min()
        rewards = np.where(model.allowed, rewards, 0.0)
        if not (scale := np.abs(rewards).max()):
            return rewards, rewards[:, 0]
        process = MDP(model, rewards / scale)
        plan = plan_for(process, self.criterion)
        odds = _log_odds(process, plan, None if stake is None else stake / scale, 1 - self.attain)
        return odds, scale * plan.values

    def _from_log(
        self, model: Environment, going: Mask, rewards: Array, stake: Array | None
    ) -> tuple[Array, Array]:
        """The same for a strategy that will learn no more."""
        criterion, rewards = self.criterion, rewards * going
        stake = None if stake is None else stake * going
        discount = criterion.discount if isinstance(criterion, Discounted) else None
        advantage, errors, values, discount, default, _ = cautious_plan(
            model, self.wishes, rewards, discount
        )
        if isinstance(self.attain, _Unstated):
            odds = _sharp(advantage, errors, values)
        else:
            policy, nothing = advantage.argmax(axis=1), np.zeros(model.shape, dtype=bool)
            plan = Plan(Discounted(discount), advantage, values, values, policy, 0.0, nothing)
            odds = _log_odds(MDP(model, rewards), plan, stake, 1 - self.attain)
        odds = np.where(default.any(axis=1, keepdims=True), np.log(default + 1e-300), odds)
        return np.where(odds > _NEVER, odds, -np.inf), values


def _sharp(advantage: Array, errors: Array, values: Array) -> Array:
    """The logarithm of a rule that does not explore."""
    least = NOISE * np.abs(values).max() + np.finfo(np.float64).tiny
    with np.errstate(over="ignore"):
        odds = advantage / np.maximum(_TIE * errors.min(axis=1, keepdims=True), 100 * least)
    return np.where(odds > _NEVER, odds, -np.inf)


def _log_odds(process: MDP, plan: Plan, stake: Array | None, wanted: float) -> Array:
    """``2β · advantage``, with the ``β`` that leaves the wanted share of the gap open."""
    model, noise = process.environment, NOISE * np.abs(plan.values).max()
    advantage = np.where(plan.advantage < -noise, plan.advantage, 0.0)
    shortfall = _shortfall(process, plan, advantage)
    gap = shortfall(model.allowed / model.allowed.sum(axis=1, keepdims=True))
    if stake is not None:
        # Shunning one very dear action would close most of the gap by itself. So the gap counts
        # for no more than all the ρ that the best strategy earns.
        earned = _earned(MDP(model, stake), plan.criterion, plan.policy)
        gap = np.minimum(gap, earned.clip(0)) if earned.mean() > noise else gap
    material = np.maximum(gap, IMMATERIAL * np.abs(plan.worth) + 100 * (plan.error_bound + noise))
    advantage[plan.ruinous] = -np.inf
    if gap.mean() <= noise:
        return advantage

    def loss(beta: float) -> float:
        lost = shortfall(np.exp(log_normalise(beta * advantage)))
        return float(max(lost.mean() / gap.mean(), (lost / material).max() / 2))

    return find_inverse_temperature(loss, advantage, wanted) * advantage


def _shortfall(process: MDP, plan: Plan, advantage: Array) -> Callable[[Array], Array]:
    """A function that gives how much less a rule earns than the best, from each state."""
    criterion, model = plan.criterion, process.environment
    if isinstance(criterion, Discounted):
        # What a rule loses is the discounted sum of its advantages, with nothing to cancel.
        exact = (
            process.rewards + criterion.discount * model.expect(plan.values) - plan.values[:, None]
        )
        regret = -np.where(np.isfinite(advantage), advantage, exact) * model.allowed
        return lambda rule: Chain(model, rule).discounted_values(regret, criterion.discount)
    best = _earned(process, criterion, plan.policy)
    return lambda rule: best - _earned(process, criterion, rule)


def _earned(process: MDP, criterion: Criterion, policy: Any) -> Array:
    if isinstance(criterion, Discounted):  # the last digits are not worth a second solution
        chain = Chain(process.environment, policy)
        return chain.discounted_values(process.rewards, criterion.discount)
    result = process.evaluate(policy, criterion)
    return result.values if result.gain is None else result.gain
