"""From wishes that remember to plain wishes on the product of the model and their memories."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, final

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Mask, Positions
from fpdframe.core.attributes import Where
from fpdframe.core.automaton import Automaton, clock, joined
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError
from fpdframe.core.probability import log
from fpdframe.core.product import Product
from fpdframe.core.theory import Remembering, found_in
from fpdframe.core.wishes import (
    Indicator,
    Schedule,
    ScoredWish,
    Scores,
    StatedIdeal,
    Sum,
    WishSet,
    Wrapper,
    cost_of,
    desirability_of,
    ideal_in,
    log_ideal_of,
    scored_terms,
    total_scores,
)

#: For each value of the memory, the wishes that are in force.
_InForce = tuple[WishSet | None, ...]


def unfolded(model: Environment, wishes: WishSet) -> tuple[Product, WishSet]:
    """The product with all that the wishes remember, and the wishes on it."""
    remembering: list[Remembering] = found_in(wishes, Remembering)
    automata = [each.automaton(model) or clock("", [0], repeats=True) for each in remembering]
    for each in automata:
        each.check_fits(*model.shape)
    deadline = max(each.deadline for each in remembering)
    # Only a plan that works backwards from the deadline can do without the clock in its states.
    counts = bool(deadline) and not _keeps_time(wishes, model)
    memory, values = joined(
        [*automata, clock("step", range((deadline + 1) * counts + 1), repeats=False)]
    )
    steps = [values[-1]] if counts else [0 * values[-1] + t for t in range(deadline + 1)]

    def in_force(wish: Remembering, own: Positions, times: Positions) -> _InForce:
        pairs = list(zip(own.tolist(), np.minimum(times, wish.deadline).tolist(), strict=True))
        found = {pair: wish.in_force(model, *pair) for pair in dict.fromkeys(pairs)}
        return tuple(found[pair] for pair in pairs)

    forces = {
        id(wish): [in_force(wish, own, times) for times in steps[: wish.deadline + 1]]
        for wish, own in zip(remembering, values, strict=False)
    }
    goals = {
        id(x): own == len(y) - 1 for x, y, own in zip(remembering, automata, values, strict=False)
    }
    marks = [
        tuple(id(one) for each in forces.values() for one in each[min(t, len(each) - 1)])
        for t in range(len(steps) - 1)
    ]
    firsts = {mark: t for t, mark in reversed(list(enumerate(marks)))}
    product = Product.of(model, memory, tuple(firsts[mark] for mark in marks), deadline)

    def lift(wish: WishSet) -> WishSet:
        if isinstance(wish, Sum):
            return Sum(tuple(map(lift, wish.members)))
        if isinstance(wish, Wrapper) and (wish.takes_memory or found_in(wish, Remembering)):
            twin = copy.copy(wish)
            object.__setattr__(twin, "wishes", lift(wish.wishes))
            return twin
        if id(wish) in forces:
            return Lifted(wish, forces[id(wish)], goals[id(wish)], values[-1] if counts else None)
        return (
            _LiftedIdeal(wish)
            if isinstance(wish, StatedIdeal)
            else Lifted(wish, [(wish,) * len(memory)])
        )

    return product, lift(wishes)


def as_stated(ideal: StatedIdeal) -> StatedIdeal:
    """An ideal as the user gave it, for messages."""
    return ideal.wish if isinstance(ideal, _LiftedIdeal) else ideal


def memory_of(model: Environment, wishes: WishSet) -> Automaton | None:
    """All that some wishes remember, if they do."""
    return unfolded(model, wishes)[0].memory if found_in(wishes, Remembering) else None


def _keeps_time(wishes: WishSet, model: Environment, is_planned: bool = False) -> bool:
    """Whether each deadline is inside a wish that plans over time, and sets no limit."""
    if isinstance(wishes, Remembering) and wishes.deadline:
        limits = (
            x for part in wishes.parts() for x in (part.forbidden_states, part.forbidden_actions)
        )
        return is_planned and all(limit(model) is None for limit in limits)
    plans = isinstance(wishes, Wrapper) and wishes.takes_memory and wishes.plans_ahead
    return all(_keeps_time(part, model, is_planned or plans) for part in wishes.parts())


@final
@attrs.frozen(eq=False)
class Lifted(ScoredWish):
    """A wish on a product: for each value of the memory, that which is in force in the world."""

    wish: WishSet
    #: What is in force at each step. The last holds from then on.
    forces: Sequence[_InForce]
    #: For a wish that remembers, the values of the memory at which its own has its last.
    goal: Mask | None = None
    #: The step of each value, if the memory counts them.
    times: Positions | None = None

    @property
    def plans_ahead(self) -> bool:  # type: ignore[override]
        return self.wish.plans_ahead

    def in_force(self, product: Any) -> _InForce:
        """The wishes at the product's step."""
        return self.forces[-1 if product.step is None else min(product.step, len(self.forces) - 1)]

    def scores(self, environment: Any) -> Scores | None:
        world, memory = environment.world, environment.memory

        def parts(wish: WishSet) -> tuple[Array, Array] | None:
            if (whole := desirability_of(wish, world, signed=True)) is None:
                return None
            return total_scores(wish, world) if scored_terms(wish) else (0 * whole[:, 0], whole)

        found = self._ask(environment, parts)
        if not any(found):
            return None
        nothing = np.zeros(world.shape[0]), np.zeros(world.shape)
        arriving, acting = map(np.array, zip(*(each or nothing for each in found), strict=True))
        # A score stays one of arriving if the memory that is arrived with still tells it.
        places, on_arrival = (memory.follow, np.arange(world.shape[0])), np.zeros_like(arriving)
        on_arrival[places] = arriving[:, None]
        if not (on_arrival[places] == arriving[:, None]).all():
            acting += [world.expect(each) if each.any() else nothing[1] for each in arriving]
            on_arrival[:] = 0
        return Scores(on_arrival.reshape(-1), acting.reshape(environment.shape), self._weight)

    def schedule(self, environment: Any) -> Schedule | None:
        if self.goal is not None or (own := self.wish.schedule(environment.world)) is None:
            return None
        return own._replace(log_desirability=lambda t: environment.tiled(own.log_desirability(t)))

    def cost(self, environment: Any) -> Array | None:
        costs = self._joined(environment, lambda x: cost_of(x, environment.world, signed=True))
        return None if costs is None else self._weight * costs

    def forbidden_states(self, environment: Any) -> Any:
        """A state is forbidden if it was with any memory that leads there."""
        marks = self._joined(environment, lambda wish: wish.forbidden_states(environment.world))
        if marks is None or self.goal is None:
            return marks
        follow, marks = environment.memory.follow, marks.reshape(len(environment.memory), -1)
        entered = np.zeros_like(marks)
        np.logical_or.at(entered, (follow, np.arange(marks.shape[1])), marks[:, None])
        return entered.reshape(-1)

    def forbidden_actions(self, environment: Any) -> Any:
        return None if getattr(self.wish, "gives_way", False) else self.bans(environment)

    def bans(self, environment: Any) -> Any:
        """The actions that the wishes in force forbid, even if they would give way."""
        return self._joined(environment, lambda wish: wish.forbidden_actions(environment.world))

    def risk_tolerance(self) -> float:
        wishes = {id(x): x for each in self.forces for x in each if x is not None}.values()
        return max((x.risk_tolerance() for each in wishes for x in each.stated()), default=0.0)

    def indicators(self, environment: Environment) -> Sequence[Indicator]:
        return self.wish.indicators(environment)

    def target(self, environment: Any) -> Mask | None:
        marks = self.wish.target(environment.world)
        return None if marks is None else environment.tiled(marks)

    def conditions(self) -> Where:
        return self.wish.conditions()

    def logged_column(self) -> str | None:
        return self.wish.logged_column()

    def describe(self) -> str:
        return self.wish.describe()

    def stated(self) -> tuple[WishSet, ...]:
        inner, size = self.wish.stated(), len(self.forces[0])
        return (self,) if self.goal is not None else tuple(Lifted(x, [(x,) * size]) for x in inner)

    def split_weight(self) -> tuple[float, WishSet]:
        weight, plain = self.wish.split_weight()
        if self.goal is None:
            return weight, Lifted(plain, [(plain,) * len(self.forces[0])])
        # The weight of the wishes in force counts too, if they all have the same.
        splits = {id(x): x.split_weight() for each in self.forces for x in each if x is not None}
        forces, weights = self.forces, {factor for factor, _ in splits.values()}
        if len(weights) == 1:
            forces = [tuple(x and splits[id(x)][1] for x in each) for each in forces]
        plain = copy.copy(self.wish)
        object.__setattr__(plain, "weight", 1.0)
        factor = weights.pop() if len(weights) == 1 else 1.0
        return self._weight * factor, attrs.evolve(self, wish=plain, forces=forces)

    @property
    def _weight(self) -> float:
        return self.wish.weight if isinstance(self.wish, Remembering) else 1.0

    def _ask(self, product: Product, question: Callable[[WishSet], Any]) -> list[Any]:
        wishes = self.in_force(product)
        distinct = {id(each): each for each in wishes if each is not None}
        for each in distinct.values() if self.goal is not None else ():
            if ideal_in(each) or found_in(each, Remembering):
                raise InputError(
                    f"{self.describe()} takes only plain wishes, not {each.describe()}."
                )
        answers = {key: question(each) for key, each in distinct.items()}
        return [answers.get(id(each)) for each in wishes]

    def _joined(self, product: Product, question: Callable[[WishSet], Any]) -> Any:
        answers = self._ask(product, question)
        if (given := next((each for each in answers if each is not None), None)) is None:
            return None
        return np.concatenate([np.zeros_like(given) if each is None else each for each in answers])


@final
@attrs.frozen(eq=False)
class _LiftedIdeal(StatedIdeal):
    """An ideal that leaves the memory to follow the world."""

    wish: StatedIdeal

    @property
    def steps(self) -> int | None:  # type: ignore[override]
        return self.wish.steps

    @property
    def time_invariant(self) -> bool:  # type: ignore[override]
        return self.wish.time_invariant

    def log_ideal_transitions(self, environment: Any, states: Positions, t: int) -> Array:
        count, actions = environment.world.shape
        values, own = np.divmod(states, count)
        after = environment.memory.after(values[:, None, None], *np.ogrid[:actions, :count])
        logs = log(np.zeros((len(states), actions, environment.shape[0])))
        plain = log_ideal_of(self.wish, environment.world, own, t)
        np.put_along_axis(
            logs, np.broadcast_to(after * count + np.arange(count), plain.shape), plain, 2
        )
        return logs

    def ideal_rule(self, environment: Any, t: int) -> Any:
        rule = self.wish.ideal_rule(environment.world, t)
        return None if rule is None else environment.tiled(np.asarray(rule))

    def divergence(self, environment: Any, t: int) -> Any:
        return environment.tiled(self.wish.divergence(environment.world, t))

    def target(self, environment: Any) -> Mask | None:
        marks = self.wish.target(environment.world)
        return None if marks is None else environment.tiled(marks)

    def indicators(self, environment: Environment) -> Sequence[Indicator]:
        return self.wish.indicators(environment)

    def describe(self) -> str:
        return self.wish.describe()
