"""Wishes and costs against a reference rule, at a fixed temperature."""

from typing import Any, final

import attrs
import numpy as np

from fpdframe import (
    Array,
    Environment,
    InputError,
    Log,
    Recursion,
    Schedule,
    SoftPlan,
    StatedRule,
    WishSet,
    as_distributions,
    check_count,
    check_number,
    ideal_in,
    in_time,
    lifted,
    rewards_of,
    soft_backup,
    soft_plan,
    world_of,
)
from fpdframe_plugins.wishes.planning import bonus_for


def _reference(given: Any) -> Array | Log | str | None:
    if isinstance(given, str) and given != "logged":
        raise InputError(f'reference must be a rule, a Log or "logged", but is {given!r}.')
    return given if isinstance(given, Log | str | None) else as_distributions("reference", given)


@final
@attrs.frozen(eq=False)
class KLControl(StatedRule):
    """Earn ``ρ − g``, and pay ``temperature`` for each nat of divergence from a reference rule.

    Args:
        wishes: Any wishes that have a ``ρ`` or a cost. What they forbid stays forbidden.
        temperature: The higher, the nearer the rule stays to the reference.
        reference: A rule, ``(A,)`` or ``(S, A)``; a :class:`~fpdframe.Log`, or ``"logged"`` for the
            design's own, to stay near its behaviour; by default, even. An action that it never
            takes in a state is never taken there.
        discount: What a reward is worth if it comes one step later. It may be 1 with a horizon.
        horizon: The number of steps, if they end. Each then has its own rule.
    """

    wishes: WishSet
    temperature: float = 1.0
    reference: Array | Log | str | None = attrs.field(default=None, converter=_reference)
    discount: float = 0.99
    horizon: int | None = None

    takes_memory = is_optimistic = True

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.wishes, WishSet) or ideal_in(self.wishes):
            raise InputError(f"KLControl needs wishes that have a ρ or a cost: {self.wishes!r}.")
        check_number("temperature", self.temperature, above=0)
        check_number("discount", self.discount, at_least=0, at_most=1)
        if self.horizon is not None:
            check_count("horizon", self.horizon)
        elif self.discount == 1:
            raise InputError("A discount of 1 needs a horizon.")

    def rule(self, environment: Environment) -> Array:
        return np.asarray(np.exp(self.schedule(environment).log_desirability(0)))

    def values(self, environment: Environment) -> Array:
        """What can be had from each state: the rewards, less the price of the divergence."""
        return np.asarray(self._plans(environment)[1](0).values)

    def schedule(self, environment: Environment) -> Schedule:
        steps, plan = self._plans(environment)
        return Schedule(steps, lambda t: plan(t).log_rule, True)

    def planning_for(self, wishes: WishSet) -> "KLControl":
        return attrs.evolve(self, wishes=wishes)

    def describe(self) -> str:
        near = "" if self.reference is None else ", near a reference"
        return f"{self.wishes.describe()}{near}, at temperature {self.temperature:g}"

    def _plans(self, model: Environment) -> tuple[int, Any]:
        """The number of steps that have a plan of their own, and the plan of each step."""
        (deadline, at), logs = in_time(model), self._log_reference(model)
        log, bonus = model.source_log(), bonus_for(self.wishes, model)
        late = rewards_of(self.wishes, model)[0]
        unpaid = 0.0 if log is None else late * log.is_final[:, None]  # a final state pays once
        if self.horizon is not None and deadline > self.horizon:
            raise InputError(f"The deadline, {deadline}, is past the horizon, {self.horizon}.")
        steps, last = self.horizon or deadline, None
        if self.horizon is None:
            last = soft_plan(model, late + bonus - unpaid, logs, self.temperature, self.discount)
        recursion = Recursion(np.zeros(model.shape[0]) if last is None else last.values, steps)

        def backed_up(t: int, later: Array) -> SoftPlan:
            rewards = late if at(t) is model else rewards_of(self.wishes, at(t))[0]
            scores = rewards + bonus - unpaid + self.discount * model.expect(later)
            return soft_backup(scores, logs, self.temperature)

        def plan(t: int) -> SoftPlan:
            if t >= steps:
                return plan(0) if last is None else last
            return backed_up(t, recursion.value(t + 1, lambda *each: backed_up(*each).values))

        return steps, plan

    def _log_reference(self, model: Environment) -> Array:
        world, given = world_of(model), self.reference
        if isinstance(given, Log | str):
            given = _behaviour(world, given)
        elif given is not None and given.shape not in (world.shape, world.shape[1:]):
            raise InputError(f"reference must have shape {world.shape}, but has {given.shape}.")
        rule = lifted(model, np.broadcast_to(1.0 if given is None else given, world.shape))
        rule = rule * model.allowed
        rule = np.where(rule.any(axis=1, keepdims=True), rule, model.allowed)  # limits come first
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(rule / rule.sum(axis=1, keepdims=True)))


def _behaviour(model: Environment, log: Log | str) -> Array:
    """A log's counts in a model's states; where it has none, its counts over all states."""
    own = model.source_log()
    if own is not None and (isinstance(log, str) or log.readings is not None):
        log = own  # its measurements are cut as the model's are
    if isinstance(log, str):
        raise InputError('reference = "logged" needs a design from a log. Give the Log itself.')
    counts = np.zeros(model.shape)
    counts[np.ix_(model.states.positions(log.states), model.actions.positions(log.actions))] = (
        log.counts
    )
    return np.where(counts.any(axis=1, keepdims=True), counts, counts.sum(axis=0))
