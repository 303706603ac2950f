"""Design for a wish that states its ideal transitions (Propositions 1 to 3)."""

from functools import cached_property
from typing import final

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Mask, Positions
from fpdframe.core.errors import InputError, PluginError
from fpdframe.core.probability import ROW_SUM_TOLERANCE, log
from fpdframe.core.wishes import StatedIdeal, checked_table, ideal_transitions_of
from fpdframe.design import propositions
from fpdframe.design.result import Design


@final
@attrs.frozen(slots=False, eq=False, repr=False, kw_only=True)
class StatedDesign(Design):
    """The design for a stated ideal, from step ``start`` of that ideal on.

    A state whose every action has an infinite divergence has ``V = ∞``. All strategies are
    equally bad there, so its allowed actions are treated alike.
    """

    _ideal: StatedIdeal
    _cost: Array | None
    _start: int

    def __attrs_post_init__(self) -> None:
        _, rule = self._first_ideal
        if rule is not None and self._cost is not None:
            raise InputError(
                f"{type(self._ideal).__name__} fixes the ideal rule, and an action cost acts only "
                "on a rule that is still to be chosen. Put the cost into the ideal rule instead."
            )

    @property
    def _completed(self) -> Mask:
        return np.zeros(len(self.states), dtype=bool)

    @property
    def _hopeless(self) -> Mask:
        return np.isinf(self._value(0))

    def _ask(self, t: int) -> tuple[Array, Array | None]:
        """``KL(m ‖ mⁱ)`` at step ``t``, and ``ln rⁱ`` if the wish fixes it."""
        wish, model, t = self._ideal, self.environment, t + self._start
        divergence = checked_table(
            wish, "divergence", wish.divergence(model, t), model, highest=np.inf
        )
        rule = checked_table(wish, "ideal_rule", wish.ideal_rule(model, t), model)
        if divergence is None or (
            rule is not None and np.abs(rule.sum(1) - 1).max() > ROW_SUM_TOLERANCE
        ):
            raise PluginError(
                f"{type(wish).__name__} must give a divergence, and an ideal rule whose rows sum "
                "to 1 or None."
            )
        return divergence, None if rule is None else log(rule / rule.sum(1, keepdims=True))

    @cached_property
    def _first_ideal(self) -> tuple[Array, Array | None]:
        return self._ask(0)

    def _terms(self, t: int, next_value: Array) -> tuple[Array, Array]:
        """``ln rⁱ`` and ``d°`` at step ``t``."""
        one_step, ideal_rule = self._first_ideal if self._ideal.time_invariant else self._ask(t)
        divergence = propositions.divergence_to_go(self.environment, one_step, next_value)
        if ideal_rule is None:
            ideal_rule = propositions.best_ideal_rule(self._escape(divergence), self._cost, self.nu)
        return ideal_rule, divergence

    def _escape(self, divergence: Array) -> Array:
        """The divergence, with the allowed actions of an all-infinite row set to 0."""
        stuck = np.isinf(divergence).all(axis=1, keepdims=True)
        return np.where(stuck & self.environment.allowed, 0.0, divergence)

    def _backup(self, t: int, next_value: Array) -> Array:
        return propositions.least_divergence(*self._terms(t, next_value))

    def _divergence(self, t: int, next_value: Array) -> Array:
        return self._terms(t, next_value)[1]

    def _log_ideal_rule(self, t: int) -> Array:
        return self._terms(t, self._value(t + 1))[0]

    def _log_rule(self, t: int) -> Array:
        ideal_rule, divergence = self._terms(t, self._value(t + 1))
        stuck = np.isinf(divergence - ideal_rule).all(axis=1, keepdims=True)
        evenly = stuck & self.environment.allowed
        return propositions.optimal_rule(
            np.where(evenly, 0.0, ideal_rule), np.where(evenly, 0.0, divergence)
        )

    def _log_ideal_transitions(self, t: int, states: Positions) -> Array:
        return log(ideal_transitions_of(self._ideal, self.environment, states, t + self._start))
