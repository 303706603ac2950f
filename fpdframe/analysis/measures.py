"""What each wish asks for, as a quantity whose long-run mean can be computed."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Literal, final

import attrs
import numpy as np

from fpdframe.analysis.episodes import final_states, mean_per_step
from fpdframe.analysis.footing import Footing
from fpdframe.core.arrays import Array, Mask
from fpdframe.core.attributes import Label
from fpdframe.core.environment import Environment
from fpdframe.core.errors import ConvergenceError
from fpdframe.core.wishes import WishSet, cost_of, desirability_of, scored_terms
from fpdframe.design.result import Design
from fpdframe.mdp import MDP, Average, Chain


@final
@attrs.frozen(eq=False)
class Measure:
    """An amount per step that tells how well one wish is met."""

    #: The wish in words, distinct among a design's measures.
    name: str
    #: "time" is a share of the steps, "score" the mean of a ``ρ``, "cost" that of a ``g``, and
    #: "danger" the share of the steps in forbidden states.
    kind: Literal["time", "score", "cost", "danger"]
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

    @property
    def sign(self) -> int:
        """1 if more is better, and −1 if less is."""
        return 1 if self.kind in ("time", "score") else -1

    def mean(self, chain: Chain, start: Array) -> float:
        """The long-run mean in a closed loop."""
        return float(mean_per_step(chain, self.table, start, self.final)[0])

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


def measures(design: Design) -> list[Measure]:
    """The measures of a design's wishes, in the order in which they were stated."""
    model = design.environment
    final = ending(design)
    found = [
        attrs.evolve(
            measure, wish=position, final=final if np.ptp(measure.table, 1).any() else None
        )
        for position, wish in enumerate(design.wishes.stated())
        for measure in _of_wish(*wish.split_weight(), model)
    ]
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


def _by_state(values: Array | Mask, model: Environment) -> Array:
    return np.broadcast_to(model.per_state(values)[:, None], model.shape)
