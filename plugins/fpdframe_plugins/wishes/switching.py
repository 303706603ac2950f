"""Wishes about changing the action."""

from typing import final

import attrs
import numpy as np

from fpdframe import (
    Automaton,
    Environment,
    Label,
    Remembering,
    WishSet,
    check_count,
    check_number,
    label_text,
)
from fpdframe_plugins.wishes import selection
from fpdframe_plugins.wishes.cost import ActionCost
from fpdframe_plugins.wishes.forbidden import Forbidden


@final
@attrs.frozen
class SwitchingCost(Remembering):
    """Pay for each action that differs from the one before. The first is free.

    Args:
        weight: The cost of one switch.
    """

    weight: float = 1.0

    def __attrs_post_init__(self) -> None:
        check_number("weight", self.weight, at_least=0)

    def automaton(self, environment: Environment) -> Automaton:
        count = len(environment.actions)
        follow = np.tile(np.arange(1, count + 1)[:, None], (count + 1, 1, 1))
        labels = ["not yet", *map(label_text, environment.actions)]
        return Automaton("last action", labels, follow)

    def in_force(self, environment: Environment, value: int, t: int) -> WishSet:
        return ActionCost((np.arange(1, len(environment.actions) + 1) != value) * min(value, 1.0))

    def describe(self) -> str:
        return "switches"


@final
@attrs.frozen
class MinimumHold(Remembering):
    """Keep an action for some steps once it is taken.

    It gives way in a state where that action is forbidden or not allowed, or would add to the risk
    of entering a forbidden state.

    Args:
        steps: The least number of steps in a row.
        actions: The labels of the actions that it applies to; all by default.
    """

    steps: int
    actions: tuple[Label, ...] | None = attrs.field(
        default=None, converter=selection.optional_labels
    )

    gives_way = True

    def __attrs_post_init__(self) -> None:
        check_count("steps", self.steps)

    def automaton(self, environment: Environment) -> Automaton:
        """Value ``1 + a·steps + n`` says that action ``a`` has been taken ``n + 1`` times."""
        actions, steps = environment.actions, self.steps
        begun = 1 + np.arange(len(actions)) * steps + (steps - 1) * ~actions.mask(self.actions)
        last, held = np.divmod(np.arange(-1, len(actions) * steps)[:, None], steps)
        kept = 1 + last * steps + np.minimum(held + 1, steps - 1)
        follow = np.where(last == np.arange(len(actions)), kept, begun)
        times = [*map(str, range(1, steps)), f"{steps} or more"]
        labels = [f"{label_text(action)} for {n}" for action in actions for n in times]
        return Automaton("held", ["not yet", *labels], follow[..., None])

    def in_force(self, environment: Environment, value: int, t: int) -> WishSet | None:
        last, held = divmod(value - 1, self.steps)
        others = [each for place, each in enumerate(environment.actions) if place != last]
        return Forbidden(actions=others) if others and held < self.steps - 1 else None

    def describe(self) -> str:
        return (
            f"hold {selection.phrase(self.actions, None) or 'each action'} for {self.steps} steps"
        )
