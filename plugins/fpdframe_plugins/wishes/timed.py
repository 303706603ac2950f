"""Wishes about time and order."""

from collections.abc import Iterable
from functools import cached_property
from typing import final

import attrs
import numpy as np

from fpdframe import (
    Automaton,
    Environment,
    InputError,
    Mask,
    Remembering,
    WishSet,
    check_count,
    check_number,
    clock,
    label_text,
)


def _steps(steps: Iterable[int] | int) -> tuple[int, ...]:
    listed = list(steps) if isinstance(steps, Iterable) else [steps]
    for step in listed:
        check_count("Each step", step, at_least=0)
    return tuple(sorted(set(map(int, listed))))


@final
@attrs.frozen(slots=False)
class During(Remembering):
    """Pursue some wishes at some steps only: for a deadline, or by a schedule.

    Step ``n`` is the ``n``-th action and the state that it leads to, so ``steps=[20]`` counts the
    state after 20 steps.

    Args:
        wishes: Any plain wishes, or limits.
        steps: The steps at which they count, from 1.
        period: The steps repeat after so many, and 0 stands for the last.
        weight: How much this wish counts beside the others.
    """

    wishes: WishSet
    steps: tuple[int, ...] = attrs.field(converter=_steps)
    period: int | None = None
    weight: float = 1.0

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.wishes, WishSet):
            raise InputError(f"During needs a WishSet, but got {self.wishes!r}.")
        check_number("weight", self.weight, at_least=0)
        if self.period is not None:
            check_count("period", self.period)
        if not self.steps or (self.steps[-1] > self.period if self.period else not self.steps[0]):
            last = (
                f"to the period, {self.period}"
                if self.period
                else "up; no action can change the start"
            )
            raise InputError(f"steps must list some steps from 1 {last}.")

    @property
    def deadline(self) -> int:  # type: ignore[override]
        return 0 if self.period else self.steps[-1]

    def automaton(self, environment: Environment) -> Automaton | None:
        return (
            clock(f"step of {self.period}", range(self.period), repeats=True)
            if self.period
            else None
        )

    def in_force(self, environment: Environment, value: int, t: int) -> WishSet | None:
        step = (value + 1) % self.period if self.period else t + 1
        return self.wishes if step in self._counted else None

    def target(self, environment: Environment) -> Mask | None:
        return self.wishes.target(environment)

    def logged_column(self) -> str | None:
        return self.wishes.logged_column()

    def parts(self) -> tuple[WishSet, ...]:
        return (self.wishes,)

    def describe(self) -> str:
        first, last = self.steps[0], self.steps[-1]
        listed = label_text(self.steps[:4]) + ", …" * (len(self.steps) > 4)
        steps = f"{first} to {last}" if last - first + 1 == len(self.steps) > 2 else listed
        period = f" of every {self.period}" if self.period else ""
        return f"{self.wishes.describe()} at step{'s' * (last > first)} {steps}{period}"

    @cached_property
    def _counted(self) -> set[int]:
        return {step % self.period if self.period else step for step in self.steps}


@final
@attrs.frozen(slots=False, init=False)
class InOrder(Remembering):
    """Reach some sets of states one after the other. That pays once, on reaching the last.

    The first state counts towards the first of several sets, and one step reaches at most one set.

    Args:
        wishes: Wishes for states, such as :class:`IdealStates`.
        within: The most steps that it may take.
        weight: How much this wish counts beside the others.
    """

    wishes: tuple[WishSet, ...]
    within: int | None
    weight: float

    is_goal = True

    def __init__(self, *wishes: WishSet, within: int | None = None, weight: float = 1.0) -> None:
        if not wishes or not all(isinstance(each, WishSet) for each in wishes):
            raise InputError(f"InOrder needs wishes for states, but got {wishes!r}.")
        check_number("weight", weight, at_least=0)
        if within is not None:
            check_count("within", within)
        self.__attrs_init__(wishes, within, weight)

    @property
    def deadline(self) -> int:  # type: ignore[override]
        return self.within or 0

    def automaton(self, environment: Environment) -> Automaton:
        targets = [each.target(environment) for each in self.wishes]
        for wish in (x for x, target in zip(self.wishes, targets, strict=True) if target is None):
            raise InputError(f"InOrder needs wishes for states, and {wish.describe()} is none.")
        reached = np.array([*targets, np.zeros(environment.shape[0], dtype=bool)])
        follow = np.arange(len(reached))[:, None] + reached
        first = follow[0] * (len(self.wishes) > 1)
        return Automaton("reached", range(len(reached)), follow[:, None], first)

    def in_force(self, environment: Environment, value: int, t: int) -> WishSet | None:
        is_open = self.within is None or t < self.within
        return self.wishes[-1] if is_open and value == len(self.wishes) - 1 else None

    def target(self, environment: Environment) -> Mask | None:
        return self.wishes[-1].target(environment)

    def parts(self) -> tuple[WishSet, ...]:
        return self.wishes

    def describe(self) -> str:
        within = f", within {self.within} steps" if self.within else ""
        return ", then ".join(each.describe() for each in self.wishes) + within
