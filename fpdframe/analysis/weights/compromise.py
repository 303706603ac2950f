"""Meeting several targets at once, with the most that is left for the other wishes."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, final

import attrs
import numpy as np

from fpdframe.analysis.outcomes import Outcomes
from fpdframe.analysis.weights.program import CLOSE, Mixture, Program
from fpdframe.core.arrays import Array, check_number
from fpdframe.core.attributes import Label
from fpdframe.core.automaton import Automaton
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError, TargetError
from fpdframe.core.learner import Experience
from fpdframe.core.log import Log
from fpdframe.core.probability import log
from fpdframe.core.product import in_time, world_of
from fpdframe.core.theory import Entering, Remembering, StatedRule
from fpdframe.core.wishes import Schedule, Sum, WishSet, Wrapper
from fpdframe.design.result import Design
from fpdframe.designer import Designer

#: One rule may fall short of the program's optimum by this share, before plans are drawn by lot.
_SPARED = 0.01
#: The shares of even choices that are tried, to join the places where the policies stay.
_EVENLY = (0.0, 1e-3, 1e-5)
#: On a log's span a rule only approximates its mixture, so the aim is corrected so many times.
_CORRECTIONS = 6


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
    outcomes = _outcomes(designer, designer.wishes, start)
    return {
        x.wish: outcomes.optimum(at) for at, x in enumerate(outcomes.measures) if x.wish is not None
    }


def _outcomes(designer: Designer, wishes: WishSet, start: Label | None) -> Outcomes:
    return Outcomes(attrs.evolve(designer, wishes=_Planned(wishes)).design_or_indifference(), start)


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
    limits = [stated[each] for each in targets if _only_forbids(stated[each], model)]
    wishes = _with_risks(designer.wishes, limits)
    outcomes = _outcomes(designer, wishes, start)
    owners = [each.wish for each in outcomes.measures]
    for position in targets.keys() - set(owners):
        raise InputError(f"{stated[position].describe()} has nothing to set a target on.")
    aims = {owners.index(position): target for position, target in targets.items()}
    objective = np.array([x.weight * (x.wish not in targets) for x in outcomes.measures])
    program = Program(outcomes)
    if not program.meets(aims) and is_strict:
        raise _conflict(outcomes, aims, program.conflict(aims))
    if not objective.any():  # then the targets are passed by as much as can be
        objective[list(aims)] = 1 / program.ranges[list(aims)]
    best = program.solve(aims, objective)
    planned = next(_single_rules(outcomes, program, aims, objective, best), None)
    found = (
        _Planned(wishes, planned)
        if planned is not None
        else _by_lot(wishes, outcomes, program, best)
    )
    designer = attrs.evolve(designer, wishes=found)
    figures = best.figures if planned is None else outcomes.figures(planned.__getitem__)
    achieved, weights = (
        {x: float(y[owners.index(x)]) for x in owners if x is not None}
        for y in (figures, best.weights)
    )
    return Compromise(achieved, weights, designer, designer.design_or_indifference())


def _only_forbids(wish: WishSet, model: Environment) -> bool:
    if wish.forbidden_states(model) is None:
        return False
    if wish.forbidden_actions(model) is not None:
        raise InputError(f"{wish.describe()} has a target, so it may forbid only states. Split it.")
    return True


def _with_risks(wishes: WishSet, limits: Sequence[WishSet]) -> WishSet:
    """The wishes, in which some limits are only watched."""
    if any(wishes is each for each in limits):
        return Entering(wishes)
    if isinstance(wishes, Sum):
        return Sum(tuple(_with_risks(each, limits) for each in wishes.members))
    if isinstance(wishes, Wrapper):
        wishes = copy.copy(wishes)
        object.__setattr__(wishes, "wishes", _with_risks(wishes.parts()[0], limits))
    return wishes


def _single_rules(
    outcomes: Outcomes, program: Program, aims: Mapping[int, float], objective: Array, best: Mixture
) -> Iterator[Array]:
    """The rules, one for each step, that come up to a mixture."""
    places, signs = list(aims), program.signs
    wanted, goal = np.array([*aims.values()]), (signs * objective) @ best.figures
    wanted = wanted if best.miss <= CLOSE else best.figures[places]
    for evenly in _EVENLY:
        aimed = wanted.copy()
        for _ in range(_CORRECTIONS if outcomes.log else 1):
            mixture = program.solve(
                dict(zip(places, aimed.tolist(), strict=True)), objective, evenly
            )
            figures = outcomes.figures((rules := _merged(outcomes, program, mixture)).__getitem__)
            short = (signs[places] * (wanted - figures[places])).clip(0)
            if (short <= CLOSE * program.ranges[places]).all():
                if (
                    outcomes.log
                    or (signs * objective) @ figures >= goal - _SPARED * abs(goal) - CLOSE
                ):
                    yield rules
                break
            aimed += 1.5 * signs[places] * short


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


def _by_lot(wishes: WishSet, outcomes: Outcomes, program: Program, mixture: Mixture) -> WishSet:
    """The mixture itself: a policy is drawn at the start, and kept."""
    used, steps = np.flatnonzero(mixture.shares), range(outcomes.steps or 1)
    shape = len(steps), len(used), -1, *world_of(outcomes.model).shape
    rules = np.reshape([[program.columns[each](t) for each in used] for t in steps], shape)
    lottery = _Lottery(tuple(mixture.shares[used].tolist()))
    return _Planned(wishes + lottery, rules.swapaxes(1, 2).reshape(len(steps), -1, shape[-1]))


def _conflict(
    outcomes: Outcomes, aims: Mapping[int, float], most: Mapping[int, float]
) -> TargetError:
    named = {place: f"{aims[place]:g} for {outcomes.measures[place].name}" for place in most}
    bests = "; ".join(f"{most[x]:.4g} for {outcomes.measures[x].name}" for x in most)
    error = TargetError(
        f"The targets {' and '.join(named.values())} cannot be met together. With the others of "
        f"these met, the best that can be had is {bests}. Relax one."
        if len(most) > 1
        else f"The target {''.join(named.values())} cannot be met: the best that any strategy "
        f"gives is {min(most.values()):.4g}. Relax the target."
    )
    error.best = [*most.values()][-1]
    error.conflict = {int(outcomes.measures[x].wish or 0): best for x, best in most.items()}
    return error


@final
@attrs.frozen(eq=False)
class _Planned(StatedRule):
    """The rules that were found, one for each step; before that, even ones."""

    wishes: WishSet
    rules: Array | None = None

    takes_memory = True

    def rule(self, environment: Environment) -> Any:
        return environment.allowed[None] if self.rules is None else self.rules

    def schedule(self, environment: Environment) -> Schedule:
        rules, own = (
            log(self.rule(environment) * environment.allowed),
            self.wishes.schedule(environment),
        )
        steps = max(len(rules) * (len(rules) > 1), in_time(environment)[0], own.steps if own else 0)
        # After a deadline the wishes go on by their weights, as they would at ν = 1.
        late = rules[-1] if own is None else 2 * own.log_desirability(own.steps)
        return Schedule(
            steps, lambda t: late if t >= max(steps, 1) else rules[min(t, len(rules) - 1)], True
        )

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
