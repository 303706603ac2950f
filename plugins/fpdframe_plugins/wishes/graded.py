"""Wishes with degrees: a score for each state, or any reward as ``ρ`` (Remarks 3)."""

from collections.abc import Mapping
from typing import Any, final

import attrs
from numpy.typing import ArrayLike

from fpdframe import Environment, ScoredWish, Scores, Space, Weighted, check_number
from fpdframe_plugins.wishes.amounts import (
    Amounts,
    as_amounts,
    check_one_source,
    per_member,
    per_pair,
)


def _grades(values: ArrayLike | Mapping[Any, float]) -> Amounts:
    return as_amounts("grades", values)


def _rewards(values: ArrayLike | Mapping[Any, float] | None) -> Amounts | None:
    return None if values is None else as_amounts("rewards", values, signed=True)


@final
@attrs.frozen(eq=False)
class GradedStates(Weighted, ScoredWish):
    """Be in states with a high score.

    It adds ``weight`` times the expected grade of the next state to ``ρ``.

    Args:
        grades: Non-negative; one per state, or a mapping from labels, in which the others get 0.
        weight: How much this wish counts beside the others.
        attribute: If given, the grades are for the values of this attribute, not for whole states.
    """

    grades: Amounts = attrs.field(converter=_grades)
    weight: float = 1.0
    attribute: str | None = None

    def __attrs_post_init__(self) -> None:
        check_number("weight", self.weight, at_least=0)

    def scores(self, environment: Environment) -> Scores:
        states = environment.states
        if self.attribute is None:
            return Scores(states=per_member("grades", self.grades, states), weight=self.weight)
        values = Space.of(states.attribute(self.attribute).labels, f"value of {self.attribute}")
        grades = states.spread(self.attribute, per_member("grades", self.grades, values))
        return Scores(states=grades, weight=self.weight)

    def describe(self) -> str:
        return f"grade of {self.attribute or 'the state'}"


@final
@attrs.frozen(eq=False)
class Reward(Weighted, ScoredWish):
    """Earn a reward.

    It adds ``weight`` times the reward to ``ρ``. Only ratios within a state matter to the
    one-step rule, so there a reward must be non-negative. Inside :class:`LookAhead` it may be
    negative.

    Args:
        rewards: One per state and action, one per action, or a mapping from action labels.
        weight: How much this wish counts beside the others.
        column: In place of those numbers, the column of the log that holds each step's.
    """

    rewards: Amounts | None = attrs.field(default=None, converter=_rewards)
    weight: float = 1.0
    column: str | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        check_one_source("rewards", self.rewards, self.column)
        check_number("weight", self.weight, at_least=0)

    def scores(self, environment: Environment) -> Scores:
        return Scores(
            actions=per_pair("rewards", self.rewards, self.column, environment), weight=self.weight
        )

    def logged_column(self) -> str | None:
        return self.column

    def describe(self) -> str:
        return self.column or "reward"
