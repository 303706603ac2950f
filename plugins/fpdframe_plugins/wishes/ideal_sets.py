"""The paper's wishes: reach the ideal states, and take the ideal actions (equations 16 and 17)."""

from typing import final

import attrs

from fpdframe import Environment, Label, Mask, ScoredWish, Scores, Weighted, Where, check_number
from fpdframe_plugins.wishes import selection


@final
@attrs.frozen
class IdealStates(Weighted, ScoredWish):
    """Be in these states.

    It adds ``weight`` times the chance of arriving in one of them to ``ρ``.

    Args:
        states: Their labels.
        weight: How much this wish counts beside the others.
        where: Conditions on named attributes, such as ``{"Ti": {"min": 20, "max": 21}}``.
    """

    states: tuple[Label, ...] | None = attrs.field(
        default=None, converter=selection.optional_labels
    )
    weight: float = 1.0
    where: Where | None = attrs.field(default=None, converter=selection.optional_where)

    def __attrs_post_init__(self) -> None:
        selection.check_given(self, "state", self.states, self.where)
        check_number("weight", self.weight, at_least=0)

    def target(self, environment: Environment) -> Mask:
        return selection.select(environment.states, self.states, self.where)

    def scores(self, environment: Environment) -> Scores:
        return Scores(states=self.target(environment).astype(float), weight=self.weight)

    def conditions(self) -> Where:
        return self.where or {}

    def describe(self) -> str:
        prefix = "" if self.states is None else "state "
        return prefix + selection.phrase(self.states, self.where)


@final
@attrs.frozen
class IdealActions(Weighted, ScoredWish):
    """Take these actions.

    It adds ``weight``, the paper's ``w``, to their ``ρ``. No wish on actions is ``weight=0``;
    calling every action ideal only flattens the rule.

    Args:
        actions: Their labels.
        weight: How much this wish counts beside the others.
        where: Conditions on named attributes, such as ``{"Ph": ["off"]}``.
    """

    actions: tuple[Label, ...] | None = attrs.field(
        default=None, converter=selection.optional_labels
    )
    weight: float = 1.0
    where: Where | None = attrs.field(default=None, converter=selection.optional_where)

    def __attrs_post_init__(self) -> None:
        selection.check_given(self, "action", self.actions, self.where)
        check_number("weight", self.weight, at_least=0)

    def scores(self, environment: Environment) -> Scores:
        chosen = selection.select(environment.actions, self.actions, self.where)
        return Scores(actions=chosen.astype(float), weight=self.weight)

    def conditions(self) -> Where:
        return self.where or {}

    def describe(self) -> str:
        prefix = "" if self.actions is None else "action "
        return prefix + selection.phrase(self.actions, self.where)
