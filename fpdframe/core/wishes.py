"""The abstract classes of wishes, and their sum."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple, final

import attrs
import numpy as np
from numpy.typing import ArrayLike

from fpdframe.core.arrays import Array, Mask, Positions
from fpdframe.core.attributes import Where
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError, PluginError
from fpdframe.core.probability import log, log_sum

_BLOCK_CELLS = 2**22
LARGEST = np.finfo(np.float64).max.item()


class Indicator(NamedTuple):
    """Something that assessments are to report: its mean over the steps."""

    #: Its name in tables.
    name: str
    #: ``(S, A)`` for each step, or ``(S,)`` for each state. A mask gives a share of the time.
    amounts: ArrayLike
    #: Whether less is better.
    is_cost: bool = False


class Schedule(NamedTuple):
    """A ``ρ`` that varies with the step."""

    #: The number of steps that have a ``ρ`` of their own.
    steps: int
    #: ``ln ρ`` at a step from 0. At ``steps`` it is the one for all later steps.
    log_desirability: Callable[[int], Array]
    #: Whether it is a rule to be followed as it is, whatever ``ν``.
    is_rule: bool = False


class WishSet(ABC):
    """What the user wants. Wishes are combined with ``+``.

    A subclass implements :meth:`desirability`; every other method is optional. Adding wishes
    adds their desirabilities and their costs, and joins what they forbid. What is added to a plan
    joins the wishes that it plans for: ``LookAhead(a) + b`` is ``LookAhead(a + b)``.
    """

    #: True if designing for this wish is slow, so that an agent plans again only now and then.
    plans_ahead: bool = False
    #: True if its plan adds the environment's ``optimism`` to the rewards.
    is_optimistic: bool = False
    #: True if it only forbids, so that it means the same beside a plan as inside it.
    is_limit: bool = False

    @abstractmethod
    def desirability(self, environment: Environment) -> ArrayLike | None:
        """``ρ`` of equation (17): how much each action is wished for in each state.

        It has shape ``(S, A)`` and is non-negative. A wish that only costs or forbids gives
        ``None``.
        """

    def log_desirability(self, environment: Environment) -> Array | None:
        """``ln ρ``, which the Designer asks for. Override it if ``ρ`` itself would underflow."""
        desirability = desirability_of(self, environment)
        return None if desirability is None else log(desirability)

    def schedule(self, environment: Environment) -> Schedule | None:
        """A ``ρ`` that varies with the step, which the Designer then takes in the other's place."""
        return None

    def cost(self, environment: Environment) -> ArrayLike | None:
        """``g`` of equation (15): a non-negative ``(S, A)`` cost of acting, or ``None``."""
        return None

    def forbidden_states(self, environment: Environment) -> Mask | None:
        """An ``(S,)`` mask of states to keep out of, or ``None``."""
        return None

    def forbidden_actions(self, environment: Environment) -> Mask | None:
        """An ``(S, A)`` mask of actions never to take, or ``None``."""
        return None

    def risk_tolerance(self) -> float:
        """Where forbidden states cannot be avoided, how much more than the least risk will do."""
        return 0.0

    def indicators(self, environment: Environment) -> Sequence[Indicator]:
        """What assessments are to measure for this wish, in place of its ``ρ`` or its target."""
        return ()

    def target(self, environment: Environment) -> Mask | None:
        """An ``(S,)`` mask of the states that this wish wants reached, for assessments."""
        return None

    def conditions(self) -> Where:
        """The conditions on named attributes that this wish has, so that a grid can follow them."""
        return {}

    def logged_column(self) -> str | None:
        """The column of the log whose mean is this wish's ``ρ`` or cost, if there is one."""
        return None

    def describe(self) -> str:
        """A few words that name this wish in tables and reports."""
        return type(self).__name__

    def stated(self) -> tuple["WishSet", ...]:
        """The single wishes inside this one, through sums and wrappers."""
        return (self,)

    def parts(self) -> tuple["WishSet", ...]:
        """The wishes that this one is made of."""
        return ()

    def split_weight(self) -> tuple[float, "WishSet"]:
        """This wish's weight, and the wish at a weight of 1. See :class:`Weighted`."""
        return 1.0, self

    def __add__(self, other: "WishSet") -> "WishSet":
        if not isinstance(other, WishSet):
            return NotImplemented
        return _added((*terms(self), *terms(other)))

    def __radd__(self, other: object) -> "WishSet":
        return self if other == 0 else NotImplemented  # so that sum(wishes) works


class Weighted(WishSet):
    """A wish whose attribute ``weight`` multiplies its ``ρ`` and its cost.

    Assessments measure it at a weight of 1, so that a figure does not move with the weight.
    """

    weight: float

    def split_weight(self) -> tuple[float, WishSet]:
        plain = copy.copy(self)
        object.__setattr__(plain, "weight", 1.0)
        return self.weight, plain


class Wrapper(WishSet):
    """A wish that changes the wishes in its attribute ``wishes``.

    It passes on their ``ρ``, cost, limits and any stated ideal. A subclass overrides the rest.
    """

    wishes: WishSet
    #: True if it holds nothing that is sized by the states, so that it can be given the product
    #: of the model with a memory.
    takes_memory: bool = False

    @property
    def plans_ahead(self) -> bool:  # type: ignore[override]
        return self.wishes.plans_ahead

    def desirability(self, environment: Environment) -> ArrayLike | None:
        return desirability_of(self.wishes, environment, signed=True)

    def cost(self, environment: Environment) -> ArrayLike | None:
        return cost_of(self.wishes, environment, signed=True)

    def forbidden_states(self, environment: Environment) -> Mask | None:
        return self.wishes.forbidden_states(environment)

    def forbidden_actions(self, environment: Environment) -> Mask | None:
        return self.wishes.forbidden_actions(environment)

    def stated(self) -> tuple[WishSet, ...]:
        return self.wishes.stated()

    def parts(self) -> tuple[WishSet, ...]:
        return (self.wishes,)

    def planning_for(self, wishes: WishSet) -> "Wrapper | None":
        """If it makes a plan for its wishes: the same for others, so that ``+`` can put them in."""
        return None


@attrs.frozen(eq=False)
class Scores:
    """``ρ(s,a) = weight · (E[states](s,a) + actions(s,a))``, with non-negative parts.

    Args:
        states: An ``(S,)`` score for arriving in each state, or ``None``.
        actions: An ``(A,)`` or ``(S, A)`` score for taking each action, or ``None``.
        weight: The factor on both.
    """

    states: Array | None = None
    actions: Array | None = None
    weight: float = 1.0

    def unweighted(self, environment: Environment) -> Array:
        """``ρ`` at a weight of 1."""
        if self.states is None:
            total = np.zeros(environment.shape)
        else:
            total = environment.expect(self.states)
        return total if self.actions is None else total + self.actions


class ScoredWish(WishSet):
    """A wish whose scores, and any cost, do not depend on the transition probabilities.

    A learning agent then needs only the current state's rows at each step, whatever the size of
    the model.
    """

    @abstractmethod
    def scores(self, environment: Environment) -> Scores | None:
        """The scores, worked out from the environment's labels alone."""

    @final
    def desirability(self, environment: Environment) -> Array | None:
        scores = self.scores(environment)
        return None if scores is None else scores.weight * scores.unweighted(environment)


class StatedIdeal(WishSet):
    """A wish that states the ideal transitions ``mⁱ`` itself (Propositions 1 to 3).

    For a set of acceptable ideals, give the member that is nearest to the model in
    Kullback-Leibler divergence (Proposition 2). Such a wish has no ``ρ``: it combines with costs
    and with what is forbidden, and with nothing else. A subclass implements
    :meth:`ideal_transitions` or :meth:`log_ideal_transitions`.
    """

    #: The number of steps that the ideal covers, if it ends.
    steps: int | None = None
    #: True promises that the ideal ignores ``t``, so that it is asked for only once.
    time_invariant: bool = False

    def ideal_transitions(self, environment: Environment, states: Positions, t: int) -> ArrayLike:
        """``mⁱ`` at step ``t`` from the states at these positions: ``(len(states), A, S)``."""
        if type(self).log_ideal_transitions is StatedIdeal.log_ideal_transitions:
            raise PluginError(
                f"{type(self).__name__} must implement ideal_transitions or log_ideal_transitions."
            )
        return np.exp(log_ideal_of(self, environment, states, t))

    def log_ideal_transitions(
        self, environment: Environment, states: Positions, t: int
    ) -> ArrayLike:
        """``ln mⁱ``, up to a constant in each row. Implement this if ``mⁱ`` would underflow."""
        return log(ideal_transitions_of(self, environment, states, t))

    def ideal_rule(self, environment: Environment, t: int) -> ArrayLike | None:
        """``rⁱ`` at step ``t`` as ``(S, A)``; ``None`` leaves it to Proposition 3."""
        return None

    def divergence(self, environment: Environment, t: int) -> Array:
        """``KL(m ‖ mⁱ)`` as ``(S, A)``. Override it where it has a closed form."""
        states, actions = environment.shape
        size = max(1, _BLOCK_CELLS // (states * actions))
        blocks = []
        for first in range(0, states, size):
            block = np.arange(first, min(first + size, states))
            ideal, rows = log_ideal_of(self, environment, block, t), environment.rows(block)
            ratios = np.subtract(log(rows), ideal, out=np.zeros_like(rows), where=rows > 0)
            blocks.append((rows * ratios).sum(axis=2))
        return np.asarray(np.maximum(np.concatenate(blocks), 0.0))

    @final
    def desirability(self, environment: Environment) -> None:
        return None


@final
@attrs.frozen
class Sum(WishSet):
    """Several wishes at once: what ``+`` makes."""

    members: tuple[WishSet, ...]

    def __attrs_post_init__(self) -> None:
        ideal_in(self)

    @property
    def plans_ahead(self) -> bool:  # type: ignore[override]
        return any(member.plans_ahead for member in self.members)

    def desirability(self, environment: Environment) -> Array | None:
        return desirability_of(self, environment)

    def log_desirability(self, environment: Environment) -> Array | None:
        if scored_terms(self):  # plain numbers are quicker to add, and these cannot underflow
            return super().log_desirability(environment)
        logs = (log_desirability_of(each, environment) for each in self.members)
        return _join(np.logaddexp, logs)

    def cost(self, environment: Environment) -> Array | None:
        return cost_of(self, environment)

    def forbidden_states(self, environment: Environment) -> Any:
        return _join(np.logical_or, (each.forbidden_states(environment) for each in self.members))

    def forbidden_actions(self, environment: Environment) -> Any:
        return _join(np.logical_or, (each.forbidden_actions(environment) for each in self.members))

    def schedule(self, environment: Environment) -> Schedule | None:
        schedules = [(each, each.schedule(environment)) for each in self.members]
        if not (timed := [schedule for _, schedule in schedules if schedule]):
            return None
        others = (log_desirability_of(x, environment) for x, schedule in schedules if not schedule)
        rest = _join(np.logaddexp, others)
        if rest is None and len(timed) == 1:
            return timed[0]
        if any(each.is_rule for each in timed):
            raise InputError(
                f"In {self.describe()}, a rule is given outright. Add only limits to it."
            )

        def logs(t: int) -> Any:
            return _join(
                np.logaddexp, [rest, *(x.log_desirability(min(t, x.steps)) for x in timed)]
            )

        return Schedule(max(each.steps for each in timed), logs)

    def parts(self) -> tuple[WishSet, ...]:
        return self.members

    def describe(self) -> str:
        return " + ".join(member.describe() for member in self.members)

    def stated(self) -> tuple[WishSet, ...]:
        return tuple(wish for member in self.members for wish in member.stated())


def _added(members: tuple[WishSet, ...]) -> WishSet:
    """The sum; or, if a member is a plan, that plan for all of them, in their order.

    A plan's ``ρ`` has a scale of its own, and is 0 for what would be ruinous. Anything added to it
    would outweigh the plan, and bring those actions back.
    """
    plans = [each for each in members if isinstance(each, Wrapper) and each.plans_ahead]
    if not plans or sum(not each.is_limit for each in members) < 2:
        return Sum(members)
    opened = (x.wishes if isinstance(x, Wrapper) and x.plans_ahead else x for x in members)
    inner = Sum(tuple(term for each in opened for term in terms(each)))
    joint = [each.planning_for(inner) for each in plans]
    if not any(joint):
        return Sum(members)
    if joint[0] is None or any(each != joint[0] for each in joint[1:]):
        raise InputError(
            f"{' and '.join(type(each).__name__ for each in plans)} each make a plan in their own "
            "way, and plans cannot be added. Put all the wishes inside one, as in LookAhead(a + b)."
        )
    return joint[0]


def terms(wishes: WishSet) -> tuple[WishSet, ...]:
    """The members of a sum, or the one wish."""
    return wishes.members if isinstance(wishes, Sum) else (wishes,)


def within(wishes: WishSet) -> Iterator[WishSet]:
    """A wish and all that it is made of, from the outside in."""
    yield wishes
    for part in wishes.parts():
        yield from within(part)


def scored_terms(wishes: WishSet) -> list[ScoredWish]:
    """The terms if all of them are scored wishes, and else none."""
    scored = [wish for wish in terms(wishes) if isinstance(wish, ScoredWish)]
    return scored if len(scored) == len(terms(wishes)) else []


def ideal_in(wishes: WishSet) -> StatedIdeal | None:
    """The wish that states the ideal transitions, through sums and wrappers, if there is one."""
    ideals = [wish for wish in wishes.stated() if isinstance(wish, StatedIdeal)]
    if len(ideals) > 1:
        raise InputError(
            f"{type(ideals[0]).__name__} and {type(ideals[1]).__name__} each state the ideal "
            "transitions, so their sum has no meaning. Keep one of them."
        )
    return ideals[0] if ideals else None


def total_scores(wishes: WishSet, environment: Environment) -> tuple[Array, Array]:
    """The weighted scores of the scored terms: ``(S,)`` for arriving, and ``(S, A)`` for acting."""
    arriving, acting = np.zeros(environment.shape[0]), np.zeros(environment.shape)
    for wish in terms(wishes):
        if isinstance(wish, ScoredWish) and (scores := wish.scores(environment)) is not None:
            arriving += 0.0 if scores.states is None else scores.weight * scores.states
            acting += 0.0 if scores.actions is None else scores.weight * scores.actions
    return arriving, acting


def desirability_of(
    wish: WishSet, environment: Environment, *, signed: bool = False
) -> Array | None:
    """A wish's ``ρ``, checked; negative only if ``signed``. A wrapper asks through this."""
    return _total(wish, "desirability", environment, signed)


def cost_of(wish: WishSet, environment: Environment, *, signed: bool = False) -> Array | None:
    """A wish's ``g``, checked; negative only if ``signed``. A wrapper asks through this."""
    return _total(wish, "cost", environment, signed)


def rewards_of(wish: WishSet, environment: Environment) -> tuple[Array, Array | None]:
    """``ρ − g``, as a plan takes it; and ``ρ``, if there is a cost too."""
    desirability = desirability_of(wish, environment, signed=True)
    cost = cost_of(wish, environment, signed=True)
    rewards = np.zeros(environment.shape) + (0.0 if desirability is None else desirability)
    rewards -= 0.0 if cost is None else cost
    return rewards, None if cost is None else desirability


def _total(wishes: WishSet, method: str, environment: Environment, signed: bool) -> Array | None:
    lowest = -LARGEST if signed else 0.0
    tables = (
        checked_table(wish, method, getattr(wish, method)(environment), environment, lowest)
        for wish in terms(wishes)
    )
    return _join(np.add, tables)


def log_desirability_of(wish: WishSet, environment: Environment) -> Array | None:
    """A wish's ``ln ρ``, checked."""
    logs = wish.log_desirability(environment)
    return checked_table(wish, "log_desirability", logs, environment, lowest=-np.inf)


def ideal_transitions_of(
    wish: StatedIdeal, environment: Environment, states: Positions, t: int
) -> Array:
    """A wish's ``mⁱ``, checked."""
    ideal = np.asarray(wish.ideal_transitions(environment, states, t), dtype=np.float64)
    source = f"{type(wish).__name__}.ideal_transitions"
    wanted = (len(states), *environment.shape[::-1])
    if ideal.shape != wanted:
        raise PluginError(f"{source} must return shape {wanted}, but returned {ideal.shape}.")
    valid = (ideal >= 0).all(axis=2) & (np.abs(ideal.sum(axis=2) - 1) < 1e-6)
    if (wrong := ~valid & environment.allowed[states]).any():
        state, action = np.argwhere(wrong)[0]
        row = environment.name_row(int(states[state] * environment.shape[1] + action))
        raise PluginError(f"{source} must return distributions, but the row for {row} is not one.")
    return ideal


def log_ideal_of(wish: StatedIdeal, environment: Environment, states: Positions, t: int) -> Array:
    """A wish's ``ln mⁱ``, checked and normalised."""
    logs = np.asarray(wish.log_ideal_transitions(environment, states, t), dtype=np.float64)
    wanted = (len(states), *environment.shape[::-1])
    if logs.shape != wanted or not (logs < np.inf).all():
        raise PluginError(
            f"{type(wish).__name__}.log_ideal_transitions must return shape {wanted} with no NaN "
            f"or +inf, but returned shape {logs.shape}."
        )
    totals = log_sum(logs.reshape(-1, wanted[2])).reshape(*wanted[:2], 1)
    return np.asarray(logs - np.where(np.isfinite(totals), totals, 0.0))


def checked_table(
    wish: WishSet,
    method: str,
    result: ArrayLike | None,
    environment: Environment,
    lowest: float = 0.0,
    highest: float = LARGEST,
) -> Array | None:
    """What a wish's method returned, as an ``(S, A)`` array within bounds."""
    if result is None:
        return None
    source = f"{type(wish).__name__}.{method}"
    table = np.asarray(result, dtype=np.float64)
    if table.shape != environment.shape:
        raise PluginError(
            f"{source} must return shape (S, A) = {environment.shape}, but returned shape "
            f"{table.shape}. environment.expect(scores) turns a score per state into that shape."
        )
    if not (table.min() >= lowest and table.max() <= highest):
        row = int(np.argmin((table >= lowest) & (table <= highest)))
        is_negative = bool(-np.inf < table.flat[row] < 0)
        if is_negative and isinstance(wish, ScoredWish):
            raise InputError(
                f"“{wish.describe()}” comes to {table.flat[row]:.3g} for "
                f"{environment.name_row(row)}. Amounts must be non-negative unless the design "
                "looks ahead. Put the wishes inside LookAhead, or set look_ahead = true in a file."
            )
        rule = "finite and non-negative" if lowest == 0 else "a number below infinity"
        rule += ", unless the design looks ahead" * is_negative
        raise PluginError(
            f"{source} returned {table.flat[row]} for {environment.name_row(row)}. "
            f"Every entry must be {rule}."
        )
    return table


def _join(operation: np.ufunc, parts: Iterable[Any]) -> Array | None:
    given = (part for part in parts if part is not None)
    first = next(given, None)
    return None if first is None else np.asarray(reduce(operation, given, first))
