"""Limits that hold."""

from typing import final

import attrs

from fpdframe import Environment, InputError, Label, Mask, ScoredWish, Where, check_number
from fpdframe_plugins.wishes import selection


@final
@attrs.frozen
class Forbidden(ScoredWish):
    """Never enter these states, and never take these actions.

    A forbidden action has probability 0. A forbidden state is avoided for certain wherever some
    strategy can, however far ahead the danger lies. Elsewhere the least risky actions are taken,
    and :attr:`fpdframe.Design.risk` says how likely the worst is.

    Args:
        states: Labels of states.
        actions: Labels of actions.
        where: Conditions on named attributes, of states or of actions. If the wish names actions,
            here or in ``actions``, conditions on states say where those actions are forbidden.
        tolerance: Where no strategy is safe, risks within this of the least count as equal: the
            chance of ever entering or, if that is 1, the share of the time.
    """

    states: tuple[Label, ...] | None = attrs.field(
        default=None, converter=selection.optional_labels
    )
    actions: tuple[Label, ...] | None = attrs.field(
        default=None, converter=selection.optional_labels
    )
    where: Where | None = attrs.field(default=None, converter=selection.optional_where)
    tolerance: float = attrs.field(default=1e-4, kw_only=True)

    is_limit = True

    def __attrs_post_init__(self) -> None:
        check_number("tolerance", self.tolerance, at_least=0, below=1)
        if self.states is None and self.actions is None and not self.where:
            raise InputError("Forbidden names nothing. Give states, actions or where.")

    def scores(self, environment: Environment) -> None:
        return None

    def forbidden_states(self, environment: Environment) -> Mask | None:
        on_states, on_actions = self._by_side(environment)
        where = {} if self.actions or on_actions else on_states
        if not self.states and not where:
            return None
        return selection.select(environment.states, self.states or None, where)

    def forbidden_actions(self, environment: Environment) -> Mask | None:
        on_states, on_actions = self._by_side(environment)
        if not self.actions and not on_actions:
            return None
        if self.states and on_states:
            raise InputError(
                "With both states and actions, it is not clear which of them where narrows. "
                "Write one Forbidden wish for each."
            )
        chosen = selection.select(environment.actions, self.actions or None, on_actions)
        return selection.select(environment.states, None, on_states)[:, None] & chosen

    def risk_tolerance(self) -> float:
        return self.tolerance

    def conditions(self) -> Where:
        return self.where or {}

    def describe(self) -> str:
        named = (*(self.states or ()), *(self.actions or ()))
        return "never " + selection.phrase(named or None, self.where)

    def _by_side(self, environment: Environment) -> tuple[Where, Where]:
        """Those on states, and those on actions. A name that both have is the state's."""
        where = self.where or {}
        names = {part.name for part in environment.actions.attributes}
        names -= {part.name for part in environment.states.attributes}
        on_actions = {name: where[name] for name in where if name in names}
        return {name: where[name] for name in where if name not in names}, on_actions
