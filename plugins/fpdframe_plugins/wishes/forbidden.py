"""Limits that hold."""

from typing import final

import attrs
import numpy as np

from fpdframe import Environment, InputError, Label, Mask, ScoredWish, Where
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
        where: Conditions on named attributes. Those on states together pick forbidden states,
            and those on actions pick forbidden actions. One wish takes one of the two kinds.
    """

    states: tuple[Label, ...] | None = attrs.field(
        default=None, converter=selection.optional_labels
    )
    actions: tuple[Label, ...] | None = attrs.field(
        default=None, converter=selection.optional_labels
    )
    where: Where | None = attrs.field(default=None, converter=selection.optional_where)

    def __attrs_post_init__(self) -> None:
        if self.states is None and self.actions is None and not self.where:
            raise InputError("Forbidden names nothing. Give states, actions or where.")

    def scores(self, environment: Environment) -> None:
        return None

    def forbidden_states(self, environment: Environment) -> Mask | None:
        where = None if self._where_is_on_actions(environment) else self.where
        if not self.states and not where:
            return None
        return selection.select(environment.states, self.states or None, where)

    def forbidden_actions(self, environment: Environment) -> Mask | None:
        where = self.where if self._where_is_on_actions(environment) else None
        if not self.actions and not where:
            return None
        chosen = selection.select(environment.actions, self.actions or None, where)
        return np.broadcast_to(chosen, environment.shape)

    def describe(self) -> str:
        named = (*(self.states or ()), *(self.actions or ()))
        return "never " + selection.phrase(named or None, self.where)

    def _where_is_on_actions(self, environment: Environment) -> bool:
        named = set(self.where or ())
        on_states = named & {part.name for part in environment.states.attributes}
        on_actions = named & {part.name for part in environment.actions.attributes}
        if on_states and on_actions:
            raise InputError(
                f"Forbidden's where names both states ({', '.join(sorted(on_states))}) and actions "
                f"({', '.join(sorted(on_actions))}). Write one Forbidden wish for each."
            )
        return bool(on_actions)
