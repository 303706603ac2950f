"""What each wish asks for, as a quantity whose long-run mean can be computed."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal, final

import attrs
import numpy as np

from fpdframe.analysis.episodes import final_states, mean_per_step
from fpdframe.analysis.footing import Footing
from fpdframe.core.arrays import Array, Mask
from fpdframe.core.attributes import Label
from fpdframe.core.environment import Environment
from fpdframe.core.errors import ConvergenceError, InputError, PluginError
from fpdframe.core.product import Product, in_time, lifted, world_of
from fpdframe.core.theory import Entering, StatedRule, found_in
from fpdframe.core.wishes import WishSet, Wrapper, cost_of, desirability_of, scored_terms, terms
from fpdframe.design.lifting import Lifted
from fpdframe.design.result import Design
from fpdframe.mdp import MDP, Average, Chain


@final
@attrs.frozen(eq=False)
class Measure:
    """An amount per step that tells how well one wish is met."""

    #: The wish in words, distinct among a design's measures.
    name: str
    #: "time" is a share of the steps, "score" the mean of a ``ρ``, "cost" that of a ``g``, and
    #: "danger" the share of the steps in forbidden states. A "chance" or a "risk" is that of coming
    #: to states that are never left.
    kind: Literal["time", "score", "cost", "danger", "chance", "risk"]
    #: The amount for each state and action.
    table: Array = attrs.field(repr=False)
    #: The states to reach or to keep out of, if the wish has any.
    states: Mask | None = attrs.field(default=None, repr=False)
    #: The wish's position among those that the user stated; ``None`` for forbidden states.
    wish: int | None = None
    #: For a measure on actions in a model whose episodes end: the states that are not counted.
    final: Mask | None = attrs.field(default=None, repr=False)
    #: What one unit counts for among the wishes.
    weight: float = 1.0
    #: The part of the table that is a score of the state, which a log pays on arrival.
    arriving: Array | None = attrs.field(default=None, repr=False)
    #: The column of the log that holds the amounts themselves.
    column: str | None = None
    #: For a table that depends on the transition probabilities: its value on another model.
    on_model: Callable[[Environment], Array | None] | None = attrs.field(default=None, repr=False)
    #: For a wish that remembers: the states in which it is in force, whose steps alone count.
    counted: Mask | None = attrs.field(default=None, repr=False)
    #: For one with a deadline: its table and those states, at each step from 0.
    at: Callable[[int], tuple[Array, Mask]] | None = attrs.field(default=None, repr=False)
    #: For a chance: the steps within which it counts, or 0.
    within: int = 0
    #: For a wish that remembers and wants some states: those, in which a run counts its arrivals.
    reached: Mask | None = attrs.field(default=None, repr=False)

    @property
    def is_once(self) -> bool:
        """Whether it is about something that happens once."""
        return self.kind in ("chance", "risk")

    @property
    def skipped(self) -> Mask | None:
        """The states whose steps do not count."""
        if self.counted is None:
            return self.final
        return ~self.counted if self.final is None else ~self.counted | self.final

    @property
    def sign(self) -> int:
        """1 if more is better, and −1 if less is."""
        return 1 if self.kind in ("time", "score", "chance") else -1

    def mean(self, chain: Chain, start: Array) -> float:
        """The long-run mean in a closed loop."""
        return float(mean_per_step(chain, self.table, start, self.skipped)[0])

    def best(self, environment: Environment, start: Array) -> float | None:
        """The best long-run mean of any strategy, heeding no other wish.

        It is ``None`` for a measure within episodes, and where floating point cannot certify it.
        """
        if self.final is None:
            with suppress(ConvergenceError):
                return self.mean(best_chain(environment, self.sign * self.table), start)
        return None


def best_chain(environment: Environment, rewards: Array) -> Chain:
    """The closed loop of a policy that has the highest long-run mean of the rewards."""
    scaled = rewards / (np.abs(rewards).max() or 1.0)
    return Chain(environment, MDP(environment, scaled).solve(Average()).policy)


def measures(
    design: Design, model: Environment | None = None, *, weighs_targets: bool = False
) -> list[Measure]:
    """The measures of a design's wishes, in the order in which they were stated.

    They are for the states of its ``unfolded`` form, on its own model or on another. A wish that is
    held to a target has a weight only if that is asked for.
    """
    design = design.unfolded
    model = design.environment if model is None else model
    final = ending(design)
    targeted = {x for each in found_in(design.wishes, StatedRule) for x in each.targeted}
    found = [
        attrs.evolve(
            measure,
            wish=position,
            final=final if np.ptp(measure.table, 1).any() else None,
            weight=0.0 if position in targeted and not weighs_targets else measure.weight,
        )
        for position, wish in enumerate(design.wishes.stated())
        for measure in _of_wish(*wish.split_weight(), model)
    ]
    for wrapper in found_in(design.wishes, Wrapper):
        found += _declared(wrapper, 0.0, model)
    if (forbidden := design.wishes.forbidden_states(model)) is not None:
        table, arriving = _by_state(forbidden, model), forbidden.astype(float)
        found.append(
            Measure("forbidden states", "danger", table, forbidden, weight=0.0, arriving=arriving)
        )
    seen: Counter[str] = Counter()
    for position, measure in enumerate(found):
        seen[measure.name] += 1
        if seen[measure.name] > 1:
            found[position] = attrs.evolve(measure, name=f"{measure.name} ({seen[measure.name]})")
    return found


def place_of_target(design: Design, listed: Sequence[Measure], position: int) -> int:
    """The place of the measure that a target on a wish is for; of declared ones, the first."""
    wish, world = design.unfolded.wishes.stated()[position], world_of(design.model)
    places = [place for place, each in enumerate(listed) if each.wish == position]
    if not places and wish.forbidden_states(design.unfolded.model) is not None:
        raise InputError(
            f"{wish.describe()} is a limit, and takes a target only in meet_targets and only if it "
            "holds at every step. Drop the target, or forbid the states throughout."
        )
    if not places:
        raise InputError(
            f"{wish.describe()} has nothing to set a target on. Choose a wish with a score or a "
            "cost."
        )
    if len(places) > 1 and not wish.indicators(world):
        raise InputError(
            f"{wish.describe()} has several figures, and a target is for one: "
            f"{'; '.join(listed[each].name for each in places)}. State each as a wish of its own."
        )
    return places[0]


def wished_states(design: Design) -> Mask:
    """The states that any of a design's wishes wants reached."""
    wished = np.zeros(len(design.states), dtype=bool)
    for wish in design.wishes.stated():
        if (target := wish.target(design.environment)) is not None:
            wished |= target
    return wished


def ending(design: Design) -> Mask | None:
    """The final states of a design's model, if it has any."""
    final = final_states(design.model)
    return final if final.any() else None


def start_distribution(model: Environment, start: Label | None) -> Array:
    """One state; by default where the data was or its episodes began, or else any state."""
    if isinstance(model, Product):
        return model.begun(start_distribution(model.world, start))
    if (log := model.source_log()) is not None:
        return Footing.of(log, start).start
    if start is not None:
        weights = model.states.mask([start]).astype(np.float64)
    elif (counts := model.observation_counts()) is not None and counts.any():
        weights = counts.sum(axis=1)
    else:
        weights = np.ones(model.shape[0])
    return np.asarray(weights / weights.sum())


def entropies(rule: Array) -> Array:
    """The entropy of each state's rule, in bits."""
    return np.asarray(-(rule * np.log2(np.where(rule > 0, rule, 1.0))).sum(axis=1) + 0.0)


def _of_wish(weight: float, wish: WishSet, model: Environment) -> Iterator[Measure]:
    if declared := _declared(wish, weight, model):
        yield from declared
        return
    if isinstance(wish, Lifted) and wish.goal is not None:
        yield from _of_memory(weight, wish, model)
        return
    target, scored = wish.target(model), scored_terms(wish)
    scores = scored[0].scores(model) if scored else None
    measure = partial(Measure, wish.describe(), weight=weight, column=wish.logged_column())
    if scores is not None:
        measure = partial(measure, weight=weight * scores.weight)
    if target is not None:
        yield measure("time", _by_state(target, model), target, arriving=target.astype(float))
    elif scores is not None:
        # In the long run, scoring the state arrived in is the same as scoring the state left.
        table = np.zeros(model.shape) if scores.states is None else _by_state(scores.states, model)
        table = table if scores.actions is None else table + scores.actions
        is_share = np.isin(table, (0, 1)).all() and wish.logged_column() is None
        yield measure("time" if is_share else "score", table, arriving=scores.states)
    elif (desirability := desirability_of(wish, model, signed=True)) is not None:
        yield measure("score", desirability, on_model=partial(desirability_of, wish, signed=True))
    if (cost := cost_of(wish, model, signed=True)) is not None:
        on_model = None if scored else partial(cost_of, wish, signed=True)
        yield measure("cost", cost, weight=weight, on_model=on_model)


def _declared(wish: WishSet, weight: float, model: Environment) -> list[Measure]:
    """The measures that a wish declares. The first has its weight."""
    found: list[Measure] = []
    world = world_of(model)
    for name, given, is_cost in wish.indicators(world):
        amounts = np.asarray(given)
        if amounts.shape not in (world.shape, world.shape[:1]) or not np.isfinite(amounts).all():
            raise PluginError(
                f"The indicator {name!r} of {wish.describe()} must hold a finite number for each "
                f"state, or each state and action, but has shape {amounts.shape}."
            )
        amounts, is_share = lifted(model, amounts), amounts.dtype == bool and not is_cost
        kind: Any = "time" if is_share else "cost" if is_cost else "score"
        measure = Measure(name, kind, 1.0 * amounts, weight=0.0 if found else weight)
        if amounts.ndim == 1:
            table, states = _by_state(amounts, model), amounts if is_share else None
            measure = attrs.evolve(measure, table=table, states=states, arriving=1.0 * amounts)
        found.append(measure)
    return found


@attrs.define(eq=False)
class _InForce:
    """The ``ρ`` or the cost of a wish that remembers at each step, and where it is in force."""

    wish: Lifted
    ask: Callable[..., Array | None]
    moments: list[Any]
    _latest: tuple[Any, Array, Mask] | None = None

    def __call__(self, t: int) -> tuple[Array, Mask]:
        moment = self.moments[min(t, len(self.moments) - 1)]
        if self._latest is None or self._latest[0] is not moment:
            table, wishes = self.ask(self.wish, moment, signed=True), self.wish.in_force(moment)
            counted = np.repeat([each is not None for each in wishes], moment.world.shape[0])
            self._latest = moment, np.zeros(moment.shape) if table is None else table, counted
        return self._latest[1:]


def _of_memory(weight: float, wish: Lifted, model: Any) -> Iterator[Measure]:
    """The chance of a goal; or the mean of the wishes in force, while they are."""
    own: Any = wish.wish
    measure = partial(Measure, weight=weight, column=wish.logged_column())
    if own.is_goal:
        met = np.repeat(np.asarray(wish.goal), model.world.shape[0])
        kind: Any = "risk" if isinstance(own, Entering) else "chance"
        if kind == "risk" and met.all():  # it needs no memory
            met = model.tiled(own.limit.forbidden_states(model.world))
        states = met if kind == "chance" and not own.deadline else None
        name, amounts = own.place if kind == "risk" else wish.describe(), _by_state(met, model)
        yield measure(name, kind, amounts, states, arriving=1.0 * met, within=own.deadline)
        return
    steps, at = in_time(model)
    for kind, ask in (("score", desirability_of), ("cost", cost_of)):
        table = _InForce(wish, ask, [at(t) for t in range(steps + 1)])
        tables = (ask(wish, moment, signed=True) for moment in dict.fromkeys(table.moments))
        if (given := next((each for each in tables if each is not None), None)) is not None:
            is_share = wish.target(model) is not None or np.isin(given, (0, 1)).all()
            kind = "time" if kind == "score" and is_share and not wish.logged_column() else kind
            late, counted = table(steps)
            yield measure(
                _name_of_part(own, partial(ask, environment=model.world, signed=True)),
                kind,
                late,
                counted=counted,
                at=table if own.deadline else None,
                reached=wish.target(model) if kind == "time" else None,
            )


def _name_of_part(wish: WishSet, ask: Callable[[WishSet], Array | None]) -> str:
    """A wish in words, leaving out the terms of a sum inside it that add nothing to a measure."""
    name = wish.describe()
    for part in (each for each in wish.parts() if len(terms(each)) > 1):
        if kept := [each.describe() for each in terms(part) if ask(each) is not None]:
            name = name.replace(part.describe(), " + ".join(kept))
    return name


def _by_state(values: Array | Mask, model: Environment) -> Array:
    return np.broadcast_to(model.per_state(values)[:, None], model.shape)
