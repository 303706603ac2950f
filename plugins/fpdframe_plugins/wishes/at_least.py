"""A wish that states a set of ideal transitions (Propositions 2 and 3)."""

from typing import final

import attrs
import numpy as np

from fpdframe import Array, Environment, Label, Mask, Positions, StatedIdeal, Where, check_number
from fpdframe_plugins.wishes import selection


@final
@attrs.frozen
class AtLeast(StatedIdeal):
    """Put at least a given probability on these states, at every step.

    This constrains the ideal and not the outcome, which may fall short of it. To have a share of
    the time met, :doc:`set a target </weights>`.

    Of the ideals that do, the nearest to the model (Proposition 2) is the model itself where
    that already does. Elsewhere it is the model rescaled inside and outside the set.

    Args:
        probability: The least probability, above 0 and at most 1.
        states: The labels of the states.
        where: Conditions on named attributes.
    """

    probability: float
    states: tuple[Label, ...] | None = attrs.field(
        default=None, converter=selection.optional_labels
    )
    where: Where | None = attrs.field(default=None, converter=selection.optional_where)

    time_invariant = True

    def __attrs_post_init__(self) -> None:
        check_number("probability", self.probability, above=0, at_most=1)
        selection.check_given(self, "state", self.states, self.where)

    def target(self, environment: Environment) -> Mask:
        return selection.select(environment.states, self.states, self.where)

    def ideal_transitions(self, environment: Environment, states: Positions, t: int) -> Array:
        wished, rows, least = self.target(environment), environment.rows(states), self.probability
        short = rows @ ~wished > 1 - least
        inside, outside = rows[short] * wished, rows[short] * ~wished
        inside[~inside.any(axis=1)] = wished
        ideal = rows.copy()
        ideal[short] = least * inside / inside.sum(axis=1, keepdims=True)
        ideal[short] += (1 - least) * outside / outside.sum(axis=1, keepdims=True)
        return ideal

    def divergence(self, environment: Environment, t: int) -> Array:
        """The divergence between two coins: the model's mass on the set, and the wished one."""
        from scipy.special import rel_entr

        wished, least = self.target(environment), self.probability
        inside, outside = environment.expect(wished), environment.expect(~wished)
        coins = rel_entr(inside, least) + rel_entr(outside, 1 - least)
        return np.where(outside > 1 - least, np.maximum(coins, 0.0), 0.0)

    def conditions(self) -> Where:
        return self.where or {}

    def describe(self) -> str:
        return f"at least {self.probability:g} on {selection.phrase(self.states, self.where)}"
