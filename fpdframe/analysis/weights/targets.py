"""Finding the weight that meets a plain target, such as "off at least 60% of the time"."""

import math
from functools import partial
from typing import final

import attrs
import numpy as np

from fpdframe.analysis.measures import Measure
from fpdframe.analysis.weights.trade_offs import Family, Scale
from fpdframe.core.arrays import check_number
from fpdframe.core.attributes import Label
from fpdframe.core.errors import InputError, TargetError
from fpdframe.core.learner import Experience
from fpdframe.core.log import Log
from fpdframe.design.result import Design
from fpdframe.designer import Designer

_LIGHTEST, _HEAVIEST = 1e-9, 1e6
#: The search ends once the target is exceeded by less than this share of the measure's range.
_CLOSE = 1e-3
#: The rule's exponent ``ν + 1`` is tried at these multiples.
_EXPONENT_FACTORS = (1, 2, 6, 40)
#: The share of what the other wishes could get that may be spent on exploring.
_SPARED = 0.02
#: A rule with less entropy, in bits, hardly explores, so a larger ``ν`` would change nothing.
_SHARP = 0.05


@final
@attrs.frozen(eq=False)
class Weighting:
    """The least weight that meets a target."""

    #: The weight.
    weight: float
    #: What the strategy achieves for the wish that has the target.
    achieved: float
    #: The Designer at that weight. Its ``ν`` is raised where exploring would cost too much.
    designer: Designer = attrs.field(repr=False)
    #: Its design.
    design: Design = attrs.field(repr=False)


def find_weight(
    family: Family, target: float, *, wish: int = -1, start: Label | None = None
) -> Weighting:
    """The least weight on a wish that meets a target for it, leaving the most to the others.

    Args:
        family: Makes the Designer for a weight, such as ``lambda w: Designer(room, wishes(w))``.
        target: The least share of the time, or mean score; for a cost, the largest mean. In a
            log whose episodes end, a score or a cost is the total of an episode.
        wish: The position of the wish in the sum, from 0; the last by default.
        start: The first state, as in :func:`assess`.

    Raises:
        TargetError: The target cannot be met. Its ``best`` is the best that can be had.
    """
    check_number("target", target)
    found = _search(family, target, wish, start)
    experience = found.designer.learner.experience() if found.design.procedure else None
    if experience is None:
        return found
    procedure = partial(_search_again, family, target, wish, start, experience)
    return attrs.evolve(found, design=found.design.made_by(procedure))


def _search_again(
    family: Family, target: float, wish: int, start: Label | None, experience: Experience, log: Log
) -> Design:
    """The design that the search gives on another log, or the nearest if the target is missed."""
    learner = experience.relearn(log)
    return _search(
        lambda w: attrs.evolve(family(w), model=learner), target, wish, start, False
    ).design


def _search(
    family: Family, target: float, wish: int, start: Label | None, strict: bool = True
) -> Weighting:
    scale = Scale(family(1.0), start)
    measure = _measure_of(scale, wish)
    close = _CLOSE * float(np.ptp(measure.table))

    def surplus(achieved: float) -> float:
        return measure.sign * (achieved - target) + 1e-6 * close

    def attempt(weight: float, factor: float) -> tuple[Weighting, float]:
        """The design, and what it leaves to the other wishes."""
        designer = family(weight)
        designer = attrs.evolve(designer, nu=(designer.nu + 1) * factor - 1)
        found = scale.candidate(weight, designer)
        others = sum(
            each.sign * each.weight * found.outcomes[each.name]
            for each in scale.measures
            if each.wish not in (None, measure.wish)
        )
        return Weighting(weight, found.outcomes[measure.name], designer, found.design), others

    def lightest(factor: float) -> tuple[Weighting, float]:
        low, enough = _LIGHTEST, attempt(_HEAVIEST, factor)
        if surplus(enough[0].achieved) < 0:
            return enough
        if surplus((free := attempt(0.0, factor))[0].achieved) >= 0:
            return free
        while (high := enough[0].weight) > low * (1 + 1e-12) and (
            surplus(enough[0].achieved) > close or high > 2 * low
        ):
            middle = attempt(math.sqrt(low * high), factor)
            met = surplus(middle[0].achieved) >= 0
            low, enough = (low, middle) if met else (middle[0].weight, enough)
        return enough

    best = None if scale.log else measure.best(scale.design.environment, scale.start)
    if best is not None and surplus(best) < 0:
        raise _impossible(measure, target, best, "any strategy")
    # Exploration holds every wish back, however heavy its weight, and a larger ν explores less.
    is_sharp = scale.log and scale.candidate(1.0, family(1.0)).entropy < _SHARP
    tried = [lightest(factor) for factor in _EXPONENT_FACTORS[: 1 if is_sharp else None]]
    if not (met := [each for each in tried if surplus(each[0].achieved) >= 0]):
        nearest = max((found for found, _ in tried), key=lambda found: surplus(found.achieved))
        if strict and surplus(nearest.achieved) < -close:
            raise _impossible(measure, target, nearest.achieved, "any weight")
        return nearest
    most = max(others for _, others in met)
    return next(found for found, others in met if others >= most - _SPARED * abs(most))


def _measure_of(scale: Scale, wish: int) -> Measure:
    wishes = scale.design.wishes
    count = len(wishes.stated())
    found = [each for each in scale.measures if each.wish in (wish, wish + count)]
    if not found:
        raise InputError(
            f"Wish {wish} of {wishes.describe()} has nothing to set a target on. "
            f"Give wish= the position, from 0 to {count - 1}, of one with a score or a cost."
        )
    return found[0]


def _impossible(measure: Measure, target: float, best: float, means: str) -> TargetError:
    error = TargetError(
        f"The target {target:g} for {measure.name} cannot be met: the best that {means} gives "
        f"is {best:.4g}. Relax the target."
    )
    error.best = best
    return error
