"""Wishes that plan ahead: this project's extension of the paper.

The paper's rule looks one step ahead, whatever its horizon. Here ``ρ − g`` becomes the reward of a
Markov decision process, and the design is handed ``ρ' = exp(β · advantage)``. At ``ν = 1`` the rule
is then ``∝ exp(2β · advantage)``, and ``β`` is the smallest at which that rule closes the stated
share of the gap between acting at random and acting best.

From a log the advantages are those of a cautious plan.
"""

from collections.abc import Callable
from typing import Any, final

import attrs
import numpy as np

from fpdframe import (
    Array,
    Environment,
    InputError,
    Mask,
    WishSet,
    Wrapper,
    cautious_plan,
    check_number,
    cost_of,
    desirability_of,
    ideal_in,
    log_normalise,
)
from fpdframe.mdp import MDP, Chain, Criterion, Discounted, FiniteHorizon
from fpdframe_plugins.wishes.planning import Plan, plan_for
from fpdframe_plugins.wishes.temperature import find_inverse_temperature

#: A start whose gap is below this share of its value is held to that share instead.
_IMMATERIAL = 0.01
#: Advantages below this share of the largest value are rounding, and count as ties.
_NOISE = 1e-13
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

    plans_ahead = True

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
        desirability = desirability_of(self.wishes, environment, signed=True)
        cost = cost_of(self.wishes, environment, signed=True)
        rewards = np.zeros(environment.shape) + (0.0 if desirability is None else desirability)
        rewards -= 0.0 if cost is None else cost
        stake = None if desirability is None or cost is None else desirability
        if (log := environment.source_log()) is not None:
            return self._from_log(environment, ~log.is_final[:, None], rewards, stake) / 2
        if self.criterion is None:  # where a constant changes nothing, it only costs digits
            rewards -= rewards[environment.allowed].min()
        return self._exploring(environment, rewards, stake) / 2

    def cost(self, environment: Environment) -> None:
        return None  # the plan has paid it

    def describe(self) -> str:
        return f"{self.wishes.describe()}, looking ahead"

    def _exploring(self, model: Environment, rewards: Array, stake: Array | None) -> Array:
        rewards = np.where(model.allowed, rewards, 0.0)
        if not (scale := np.abs(rewards).max()):
            return rewards
        process = MDP(model, rewards / scale)
        plan = plan_for(process, self.criterion)
        return _log_odds(process, plan, None if stake is None else stake / scale, 1 - self.attain)

    def _from_log(
        self, model: Environment, going: Mask, rewards: Array, stake: Array | None
    ) -> Array:
        """The logarithm of the rule, for a strategy that will learn no more."""
        criterion, rewards = self.criterion, rewards * going
        stake = None if stake is None else stake * going
        if isinstance(criterion, FiniteHorizon):
            return self._exploring(model, rewards, stake)
        discount = criterion.discount if isinstance(criterion, Discounted) else None
        advantage, errors, values, discount, default, _ = cautious_plan(
            model, self.wishes, rewards, discount
        )
        if isinstance(self.attain, _Unstated):
            least = _NOISE * np.abs(values).max() + np.finfo(np.float64).tiny
            odds = advantage / np.maximum(_TIE * errors.min(axis=1, keepdims=True), 100 * least)
        else:
            policy, nothing = advantage.argmax(axis=1), np.zeros(model.shape, dtype=bool)
            plan = Plan(Discounted(discount), advantage, values, values, policy, 0.0, nothing)
            odds = _log_odds(MDP(model, rewards), plan, stake, 1 - self.attain)
        odds = np.where(default.any(axis=1, keepdims=True), np.log(default + 1e-300), odds)
        return np.where(odds > _NEVER, odds, -np.inf)


def _log_odds(process: MDP, plan: Plan, stake: Array | None, wanted: float) -> Array:
    """``2β · advantage``, with the ``β`` that leaves the wanted share of the gap open."""
    model, noise = process.environment, _NOISE * np.abs(plan.values).max()
    advantage = np.where(plan.advantage < -noise, plan.advantage, 0.0)
    shortfall = _shortfall(process, plan, advantage)
    gap = shortfall(model.allowed / model.allowed.sum(axis=1, keepdims=True))
    if stake is not None:
        # Shunning one very dear action would close most of the gap by itself. So the gap counts
        # for no more than all the ρ that the best strategy earns.
        earned = _earned(MDP(model, stake), plan.criterion, plan.policy)
        gap = np.minimum(gap, earned.clip(0)) if earned.mean() > noise else gap
    material = np.maximum(gap, _IMMATERIAL * np.abs(plan.worth) + 100 * (plan.error_bound + noise))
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
        regret = np.where(model.allowed, -advantage, 0.0)
        return lambda rule: Chain(model, rule).discounted_values(regret, criterion.discount)
    best = _earned(process, criterion, plan.policy)
    return lambda rule: best - _earned(process, criterion, rule)


def _earned(process: MDP, criterion: Criterion, policy: Any) -> Array:
    result = process.evaluate(policy, criterion)
    return result.values if result.gain is None else result.gain
