"""Design for a wish that states its ideal transitions (Propositions 1 to 3)."""

from functools import cached_property
from typing import final

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Mask, Positions, as_floats
from fpdframe.core.errors import InputError, PluginError
from fpdframe.core.probability import ROW_SUM_TOLERANCE, log
from fpdframe.core.product import lifted, world_of
from fpdframe.core.theory import Backup
from fpdframe.core.wishes import LARGEST, StatedIdeal, checked_table, log_ideal_of
from fpdframe.design import propositions
from fpdframe.design.lifting import as_stated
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
    _theory: Backup

    def __attrs_post_init__(self) -> None:
        _, rule = self._first_ideal
        if rule is not None and self._cost is not None:
            raise InputError(
                f"{type(as_stated(self._ideal)).__name__} fixes the ideal rule, and an action cost "
                "acts only on a rule that is still to be chosen. Put the cost into the ideal rule "
                "instead."
            )

    @cached_property
    def steps(self) -> int:
        ideal = self._ideal
        if ideal.steps is not None or self._theory.terminal_value(world_of(self.model)) is not None:
            return self.horizon
        later = () if ideal.time_invariant else map(self._ask, range(self.horizon - 1, 0, -1))
        is_same = (all(map(np.array_equal, each, self._first_ideal)) for each in later)  # type: ignore[arg-type]
        return 0 if all(is_same) else self.horizon

    def _terminal_value(self) -> Array:
        given = self._theory.terminal_value(world := world_of(self.model))
        values = np.zeros(world.shape[0]) if given is None else as_floats("terminal_value", given)
        if values.shape != world.shape[:1] or not (values > -np.inf).all():
            raise PluginError(
                f"{type(self._theory).__name__}.terminal_value must give a number above -inf for "
                f"each of the {world.shape[0]:,} states."
            )
        return lifted(self.model, values)

    @property
    def _completed(self) -> Mask:
        return np.zeros(len(self.states), dtype=bool)

    @property
    def _hopeless(self) -> Mask:
        is_finite = self._ideal.time_invariant and np.isfinite(self._first_ideal[0]).all()
        if is_finite and self._first_ideal[1] is None and np.isfinite(self._terminal_value()).all():
            return self._completed
        return np.isinf(self._value(0))

    def _to_go(self, divergence: Array, next_value: Array) -> Array:
        given = self._theory.to_go(self.environment, divergence, next_value)
        return np.array(
            checked_table(self._theory, "to_go", given, self.environment, -LARGEST, np.inf)
        )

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
                f"{type(as_stated(wish)).__name__} must give a divergence, and an ideal rule whose "
                "rows sum to 1 or None."
            )
        return divergence, None if rule is None else log(rule / rule.sum(1, keepdims=True))

    @cached_property
    def _first_ideal(self) -> tuple[Array, Array | None]:
        return self._ask(0)

    def _terms(self, t: int, next_value: Array) -> tuple[Array, Array]:
        """``ln rⁱ`` and ``d°`` at step ``t``."""
        one_step, ideal_rule = self._first_ideal if self._ideal.time_invariant else self._ask(t)
        divergence = propositions.divergence_to_go(
            self.environment, one_step, next_value, self._to_go
        )
        if ideal_rule is None:
            ideal_rule = propositions.best_ideal_rule(self._escape(divergence), self._cost, self.nu)
        return ideal_rule, divergence

    def _escape(self, divergence: Array) -> Array:
        """The divergence, with the allowed actions of an all-infinite row set to 0."""
        stuck = np.isinf(divergence).all(axis=1, keepdims=True)
        return np.where(stuck & self.environment.allowed, 0.0, divergence)

    def _chosen(self, t: int, next_value: Array) -> tuple[Array, Array]:
        """``V`` and ``ln r°``."""
        ideal_rule, divergence = self._terms(t, next_value)
        stuck = np.isinf((divergence - ideal_rule).min(axis=1))
        evenly = stuck[:, None] & self.environment.allowed
        value, logs = self._theory.choose(
            *(np.where(evenly, 0.0, x) for x in (ideal_rule, divergence))
        )
        value, rule = np.where(stuck, np.inf, value), np.exp(logs)
        is_sound = (abs(rule.sum(axis=1) - 1) <= ROW_SUM_TOLERANCE) & (value > -np.inf)
        if not is_sound.all() or rule[~self.environment.allowed].any():
            raise PluginError(
                f"{type(self._theory).__name__}.choose must give a value for each state, and the "
                "logarithm of a distribution over its allowed actions."
            )
        return value, np.asarray(logs)

    def _backup(self, t: int, next_value: Array) -> Array:
        return self._chosen(t, next_value)[0]

    def _divergence(self, t: int, next_value: Array) -> Array:
        return self._terms(t, next_value)[1]

    def _log_ideal_rule(self, t: int) -> Array:
        return self._terms(t, self._value(t + 1))[0]

    def _log_rule(self, t: int) -> Array:
        return self._chosen(t, self._value(t + 1))[1]

    def _log_ideal_transitions(self, t: int, states: Positions) -> Array:
        return log_ideal_of(self._ideal, self.environment, states, t + self._start)
