"""Meeting several targets at once, with the most that is left for the other wishes.

From a log the program is solved twice. The first takes the learnt model at its word, and so tells
what can be met, and at what weights. The second pays for uncertainty as the cautious plan for those
weights does. Caution thus chooses among the strategies that meet the targets, and refuses none.
"""

import copy
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, final

import attrs
import numpy as np

from fpdframe.analysis.measures import place_of_target
from fpdframe.analysis.outcomes import Outcomes
from fpdframe.analysis.weights.mixtures import Planned, by_lot, single_rules
from fpdframe.analysis.weights.program import Aim, Program
from fpdframe.analysis.weights.targets import impossible
from fpdframe.core.arrays import Array, check_number
from fpdframe.core.attributes import Label
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError, TargetError
from fpdframe.core.learner import Experience
from fpdframe.core.log import Log
from fpdframe.core.theory import Entering, Remembering, StatedRule, found_in
from fpdframe.core.wishes import (
    Sum,
    Weighted,
    WishSet,
    Wrapper,
    ideal_in,
)
from fpdframe.design.result import Design
from fpdframe.designer import Designer
from fpdframe.mdp import Average, Criterion, FiniteHorizon, Total

#: From a log, a column must gain this share of the aim's range. Less is lost in the model's noise.
_CLOSE_ON_A_LOG = 1e-3
#: Beside the long run, what is paid before coming to rest counts a millionth, and must still tell.
_CLOSE_AT_REST = 1e-10


@final
@attrs.frozen(eq=False)
class Compromise:
    """The strategy that meets some targets. Wishes are known by their positions, from 0."""

    #: What it achieves for each wish.
    achieved: Mapping[int, float]
    #: The weights at which it is among the best strategies. Those with a target are multipliers.
    weights: Mapping[int, float]
    #: A Designer that gives the design, for closed loops in the same model.
    designer: Designer = attrs.field(repr=False)
    #: The design.
    design: Design = attrs.field(repr=False)


def meet_targets(
    designer: Designer, targets: Mapping[int, float], *, start: Label | None = None
) -> Compromise:
    """The strategy that meets every target, and has the highest weighted sum of the other wishes.

    Args:
        designer: Gives the model, the wishes and the limits.
        targets: By the wish's position in the sum, from 0: the least share of the time, chance or
            mean score, or the largest cost. For forbidden states it is the largest chance of ever
            entering them, and takes the place of the limit.
        start: The first state, as in :func:`assess`.

    Raises:
        TargetError: They cannot all be met. Its ``conflict`` is the smallest set that cannot.
        InputError: A target binds beside an objective that is no sum of the wishes, such as a
            discounted one.
    """
    found = _meet(designer, targets, start, is_strict=True)
    if found.design.procedure is None or (experience := designer.learner.experience()) is None:
        return found
    again = partial(_meet_again, designer, targets, start, experience)
    return attrs.evolve(found, design=found.design.made_by(again))


def best_possible(designer: Designer, *, start: Label | None = None) -> dict[int, float]:
    """By each wish's position, the best figure that a strategy within the limits has for it alone.

    It makes no design, so it shows quickly what a target can ask for.
    """
    outcomes = _outcomes(designer, Planned(designer.wishes), start)
    owners = [each.wish for each in outcomes.measures]
    return {x: outcomes.optimum(owners.index(x))[0] for x in dict.fromkeys(owners) if x is not None}


def _outcomes(designer: Designer, wishes: WishSet, start: Label | None) -> Outcomes:
    return Outcomes(attrs.evolve(designer, wishes=wishes).design_or_indifference(), start)


def _meet_again(
    designer: Designer,
    targets: Mapping[int, float],
    start: Label | None,
    experience: Experience,
    log: Log,
) -> Design:
    """The design on another log, or the nearest if the targets cannot be met there."""
    return _meet(
        attrs.evolve(designer, model=experience.relearn(log)), targets, start, False
    ).design


def _meet(
    designer: Designer, targets: Mapping[int, float], start: Label | None, is_strict: bool
) -> Compromise:
    stated, model = designer.wishes.stated(), designer.learner.offline_model()
    for position, target in targets.items():
        check_number("Each target", target)
        if position not in range(len(stated)):
            raise InputError(
                f"A target is for a wish from 0 to {len(stated) - 1}, not {position!r}."
            )
    tightest_first = (stated[each] for each in sorted(targets, key=targets.__getitem__))
    limits = tuple(each for each in tightest_first if _only_forbids(each, model))
    risks = {id(each): Entering(each) for each in limits}
    found = Planned(_replaced(designer.wishes, risks), limits)
    outcomes = _outcomes(designer, found, start)
    place = partial(place_of_target, outcomes.design, outcomes.measures)
    aims = {place(position): float(target) for position, target in targets.items()}
    program = Program(outcomes)
    if is_strict and not program.meets(aims):
        raise _conflict(outcomes, aims, program.conflict(aims))
    weights = np.array([x.weight * (x.wish not in targets) for x in outcomes.measures])
    if (objective := own_objective(designer.wishes, targets)) is not None:
        free = _reweighted(found.wishes, dict.fromkeys(targets, 0.0))
        design = (designer := attrs.evolve(designer, wishes=free)).design_or_indifference()
        figures = Outcomes(design, start).figures(design.unfolded.applied_rule)
        if is_strict and program.shortfall(aims, figures).any():
            raise InputError(
                "A target binds, and targets can be traded only against a plain sum of the wishes, "
                f"not against {objective}. Drop that; or, for one target, use find_weight."
            )
        return Compromise(
            _by_wish(outcomes, figures), _by_wish(outcomes, weights), designer, design
        )
    return _traded(designer, found, outcomes, program, aims, weights)


def _traded(
    designer: Designer,
    found: Planned,
    outcomes: Outcomes,
    program: Program,
    aims: Mapping[int, float],
    weights: Array,
) -> Compromise:
    """The strategy that meets the aims, and has the most of the measures that have a weight."""
    targeted = tuple(int(outcomes.measures[place].wish or 0) for place in aims if weights.any())
    rates = program.signs * outcomes.rates(program.sizes)
    if targeted:
        aim = _sum_of(designer.wishes, outcomes, program, weights)
    else:  # then the targets are passed by as much as can be
        aim = Aim(program.surpluses(aims).sum(axis=0))
        weights = aim.weights[:, 0] / rates
    if outcomes.log is not None:
        aim = aim._replace(close=_CLOSE_ON_A_LOG)
        bold = program.solve(aims, aim)
        paid = outcomes.cautious_advantage(aim.weights + bold.multipliers, aim.paid)
        aim = aim._replace(weights=-bold.multipliers, paid=paid)
    best = program.solve(aims, aim)
    multipliers = _by_wish(outcomes, weights + best.multipliers[:, 0] / rates)
    if not outcomes.steps:  # after a deadline the wishes go on by the weights that they were given
        stated = found.wishes.stated()
        shown = {
            x: max(multipliers[x], 0.0) for x in targeted if not isinstance(stated[x], Entering)
        }
        found = attrs.evolve(found, wishes=_reweighted(found.wishes, shown))
    found = attrs.evolve(found, targeted=targeted)
    planned = next(single_rules(outcomes, program, aims, aim, best), None)
    found = (
        attrs.evolve(found, rules=planned)
        if planned is not None
        else by_lot(found, outcomes, program, best)
    )
    designer = attrs.evolve(designer, wishes=found)
    figures = best.figures if planned is None else outcomes.figures(planned.__getitem__)
    return Compromise(
        _by_wish(outcomes, figures), multipliers, designer, designer.design_or_indifference()
    )


def own_objective(wishes: WishSet, targets: Collection[int]) -> str | None:
    """In words, what the wishes pursue that is not the sum of those without a target."""
    for criterion in _criteria(wishes):
        if isinstance(criterion, FiniteHorizon) and np.any(criterion.terminal):
            return f"a terminal value, which can be a wish, During(..., [{criterion.steps}])"
        if getattr(criterion, "discount", 1) < 1:
            return "a discounted one"
        if not isinstance(criterion, Average | FiniteHorizon | Total):
            return type(criterion).__name__
    rest = (each for place, each in enumerate(wishes.stated()) if place not in targets)
    theories = (*found_in(wishes, StatedRule), *filter(None, map(ideal_in, rest)))
    return next((type(each).__name__ for each in theories), None)


def _criteria(wishes: WishSet) -> list[Criterion]:
    given = (getattr(each, "criterion", None) for each in found_in(wishes, Wrapper))
    return [each for each in given if isinstance(each, Criterion)]


def _sum_of(wishes: WishSet, outcomes: Outcomes, program: Program, weights: Array) -> Aim:
    """The weighted wishes, added up as look-ahead adds their rewards."""
    rates, signed = outcomes.rates(program.sizes), program.signs * weights
    if outcomes.comes_to_rest:
        nothing, rewards = np.zeros((len(weights), 2)), outcomes.lasting(signed)
        return Aim(nothing, lambda stage: rewards, weights @ program.ranges, _CLOSE_AT_REST)
    stops = any(isinstance(each, FiniteHorizon) for each in _criteria(wishes))
    goes_on = outcomes.steps and wishes.plans_ahead and not stops
    return Aim(
        np.outer(signed * rates, [1, 0]),
        outcomes.afterwards(signed) if goes_on else None,
        (weights * rates * program.sizes) @ program.ranges,
    )


def _by_wish(outcomes: Outcomes, values: Array) -> dict[int, float]:
    owners = [each.wish for each in outcomes.measures]
    return {x: float(values[owners.index(x)]) for x in owners if x is not None}


def _only_forbids(wish: WishSet, model: Environment) -> bool:
    if wish.forbidden_states(model) is None:
        return False
    if wish.forbidden_actions(model) is not None:
        raise InputError(f"{wish.describe()} has a target, so it may forbid only states. Split it.")
    return True


def _replaced(wishes: WishSet, others: Mapping[int, WishSet]) -> WishSet:
    """The wishes, with others in the place of some, which are known by their ``id``."""
    if id(wishes) in others:
        return others[id(wishes)]
    if isinstance(wishes, Sum):
        return Sum(tuple(_replaced(each, others) for each in wishes.members))
    if isinstance(wishes, Wrapper):
        return _with(wishes, "wishes", _replaced(wishes.wishes, others))
    return wishes


def _reweighted(wishes: WishSet, weights: Mapping[int, float]) -> WishSet:
    """The wishes with other weights at some positions, where those have one."""
    pairs = ((wishes.stated()[position], weight) for position, weight in weights.items())
    return _replaced(
        wishes,
        {id(x): _with(x, "weight", y) for x, y in pairs if isinstance(x, Weighted | Remembering)},
    )


def _with(wish: WishSet, name: str, value: Any) -> WishSet:
    object.__setattr__(twin := copy.copy(wish), name, value)
    return twin


def _conflict(
    outcomes: Outcomes, aims: Mapping[int, float], most: Mapping[int, float]
) -> TargetError:
    named = {place: f"{aims[place]:g} for {outcomes.measures[place].name}" for place in most}
    if len(most) == 1:
        ((place, best),) = most.items()
        error = impossible(outcomes.measures[place], aims[place], best, outcomes.log)
    else:
        bests = "; ".join(f"{most[x]:.4g} for {outcomes.measures[x].name}" for x in most)
        error = TargetError(
            f"The targets {' and '.join(named.values())} cannot be met together. With the others "
            f"of these met, the best that can be had is {bests}. Relax one."
        )
    error.best = [*most.values()][-1]
    error.conflict = {int(outcomes.measures[x].wish or 0): best for x, best in most.items()}
    return error
