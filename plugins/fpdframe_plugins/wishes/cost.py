"""The cost of acting (equation 15)."""

from collections.abc import Mapping
from typing import Any, final

import attrs
from numpy.typing import ArrayLike

from fpdframe import Array, Environment, ScoredWish, Weighted, check_number
from fpdframe_plugins.wishes.amounts import Amounts, as_amounts, check_one_source, per_pair


def _costs(values: ArrayLike | Mapping[Any, float] | None) -> Amounts | None:
    return None if values is None else as_amounts("costs", values)


@final
@attrs.frozen(eq=False)
class ActionCost(Weighted, ScoredWish):
    """Prefer cheap actions.

    The cost ``g`` multiplies an action's probability by ``exp(−(ν+1) g)``. Inside
    :class:`LookAhead` it is subtracted from ``ρ``.

    Args:
        costs: Non-negative; one per action, one per state and action, or a mapping from action
            labels, in which the others cost nothing.
        weight: The factor that turns these costs into ``g``.
        column: In place of those numbers, the column of the log that holds each step's.
    """

    costs: Amounts | None = attrs.field(default=None, converter=_costs)
    weight: float = 1.0
    column: str | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        check_one_source("costs", self.costs, self.column)
        check_number("weight", self.weight, at_least=0)

    def scores(self, environment: Environment) -> None:
        return None

    def cost(self, environment: Environment) -> Array:
        return self.weight * per_pair("costs", self.costs, self.column, environment)

    def logged_column(self) -> str | None:
        return self.column

    def describe(self) -> str:
        return self.column or "cost"
