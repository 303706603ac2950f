"""Meeting several targets at once, with the most that is left for the other wishes.

From a log the program is solved twice. The first takes the learnt model at its word, and so tells
what can be met, and at what weights. The second pays for uncertainty as the cautious plan for those
weights does. Caution thus chooses among the strategies that meet the targets, and refuses none.
"""

import copy
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any, final

import attrs
import numpy as np

from fpdframe.analysis.measures import place_of_target
from fpdframe.analysis.outcomes import Outcomes, ratios
from fpdframe.analysis.weights.program import CLOSE, Aim, Mixture, Program
from fpdframe.analysis.weights.targets import impossible
from fpdframe.core.arrays import Array, check_number
from fpdframe.core.attributes import Label
from fpdframe.core.automaton import Automaton
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError, TargetError
from fpdframe.core.learner import Experience
from fpdframe.core.log import Log
from fpdframe.core.probability import log
from fpdframe.core.product import Product, world_of
from fpdframe.core.theory import Entering, Remembering, StatedRule, found_in
from fpdframe.core.wishes import (
    Schedule,
    Sum,
    Weighted,
    WishSet,
    Wrapper,
    cost_of,
    desirability_of,
    ideal_in,
)
from fpdframe.design.lifting import Lifted
from fpdframe.design.result import Design
from fpdframe.design.safety import narrow, preferring
from fpdframe.designer import Designer
from fpdframe.mdp import Average, Criterion, FiniteHorizon, Total

#: One rule may fall short of the program's optimum by this share, before plans are drawn by lot.
_SPARED = 0.01
#: The shares of even choices that are tried, to join the places where the policies stay.
_EVENLY = (0.0, 1e-3, 1e-5)
#: On a log's span a rule only approximates its mixture, so the aim is corrected so many times.
_CORRECTIONS = 6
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
    outcomes = _outcomes(designer, _Planned(designer.wishes), start)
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
    found = _Planned(_replaced(designer.wishes, risks), limits)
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
    found: "_Planned",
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
    planned = next(_single_rules(outcomes, program, aims, aim, best), None)
    found = (
        attrs.evolve(found, rules=planned)
        if planned is not None
        else _by_lot(found, outcomes, program, best)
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


def _single_rules(
    outcomes: Outcomes, program: Program, aims: Mapping[int, float], aim: Aim, best: Mixture
) -> Iterator[Array]:
    """The rules, one for each step, that come up to a mixture."""
    wanted = aims if best.miss <= CLOSE else {place: best.figures[place] for place in aims}
    enough = best.value - _SPARED * abs(best.value) - aim.close * aim.scale
    for evenly in _EVENLY:
        aimed = np.array([*wanted.values()])
        for _ in range(_CORRECTIONS if outcomes.log else 1):
            mixture = program.solve(dict(zip(aims, aimed.tolist(), strict=True)), aim, evenly)
            rules = _merged(outcomes, program, mixture)
            totals = outcomes.totals(rules.__getitem__)
            if not (short := program.shortfall(wanted, ratios(totals))).any():
                if outcomes.log or program.value(aim, rules.__getitem__, totals) >= enough:
                    yield rules
                break
            aimed += 1.5 * program.signs[list(aims)] * short


def _merged(outcomes: Outcomes, program: Program, mixture: Mixture) -> Array:
    """The rules that take each action as often as a mixture of policies does."""
    used = np.flatnonzero(mixture.shares)
    stages = zip(*(outcomes.occupancy(program.columns[each]) for each in used), strict=True)
    taken = [np.tensordot(mixture.shares[used], each, 1) for each in stages]
    usual, rules = program.columns[int(mixture.shares.argmax())], []
    for t in range(outcomes.steps or 1):
        rule = usual(t)
        for steps in (
            taken[t : t + 1] if outcomes.steps else taken[::-1]
        ):  # the long run comes first
            visits = steps.sum(axis=1, keepdims=True)
            rule = np.where(visits > 1e-300, steps / visits.clip(1e-300), rule)
        rules.append(rule)
    return np.array(rules)


def _by_lot(plan: "_Planned", outcomes: Outcomes, program: Program, mixture: Mixture) -> "_Planned":
    """The mixture itself: a policy is drawn at the start, and kept."""
    used, steps = np.flatnonzero(mixture.shares), range(outcomes.steps or 1)
    shape = len(steps), len(used), -1, *world_of(outcomes.model).shape
    rules = np.reshape([[program.columns[each](t) for each in used] for t in steps], shape)
    lottery = _Lottery(tuple(mixture.shares[used].tolist()))
    by_state = rules.swapaxes(1, 2).reshape(len(steps), -1, shape[-1])
    return attrs.evolve(plan, wishes=plan.wishes + lottery, rules=by_state)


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


@final
@attrs.frozen(eq=False)
class _Planned(StatedRule):
    """The rules that were found, one for each step; before that, even ones."""

    wishes: WishSet
    #: The limits that have a target in their place, the tightest first.
    limits: tuple[WishSet, ...] = ()
    rules: Array | None = None
    targeted: tuple[int, ...] = ()

    takes_memory = True

    def rule(self, environment: Environment) -> Any:
        return environment.allowed[None] if self.rules is None else self.rules

    def schedule(self, environment: Environment) -> Schedule:
        rules, own = (
            log(self.rule(environment) * environment.allowed),
            self.wishes.schedule(environment),
        )
        deadline = environment.deadline if isinstance(environment, Product) else 0
        steps = max(len(rules) * (len(rules) > 1), deadline, own.steps if own else 0)
        late = self._afterwards(environment, own) if steps else rules[0]
        return Schedule(
            steps, lambda t: late if t >= steps else rules[min(t, len(rules) - 1)], True
        )

    def _afterwards(self, environment: Environment, own: Schedule | None) -> Array:
        """After a deadline the limits hold again, and the wishes go on by their weights."""
        safe, size = environment, environment.shape[0] // world_of(environment).shape[0]
        for limit in self.limits:
            safe = narrow(safe, Lifted(limit, [(limit,) * size]), False)[0]
        if (own := self.wishes.schedule(safe) if self.limits else own) is not None:
            logs = 2 * own.log_desirability(own.steps)  # as they would at ν = 1
            return log(1.0 * preferring(safe.allowed, logs > -np.inf)) + np.nan_to_num(
                logs, neginf=0
            )
        rewards = log(1.0 * safe.allowed)
        for sign, ask in ((1, desirability_of), (-1, cost_of)):
            table = ask(self.wishes, safe, signed=True)
            rewards += 0.0 if table is None else sign * table
        return log(1.0 * (rewards == rewards.max(axis=1, keepdims=True)))

    def describe(self) -> str:
        return self.wishes.describe()


@final
@attrs.frozen
class _Lottery(Remembering):
    chances: tuple[float, ...]

    weight = 0.0

    def automaton(self, environment: Environment) -> Automaton:
        plans = np.arange(len(self.chances))
        return Automaton("plan", plans + 1, plans[:, None, None], chances=self.chances)

    def in_force(self, environment: Environment, value: int, t: int) -> None:
        return None

    def describe(self) -> str:
        return "a plan drawn by lot for each run, so that targets hold on average over runs"
