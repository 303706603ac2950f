"""Finding the weight that meets a plain target, such as "off at least 60% of the time"."""

import math
from typing import final

import attrs

from fpdframe.analysis.measures import Measure, measures, start_distribution
from fpdframe.analysis.trade_offs import Candidate, Family
from fpdframe.core.arrays import check_number
from fpdframe.core.attributes import Label
from fpdframe.core.errors import InputError, TargetError
from fpdframe.design.designer import Designer
from fpdframe.design.result import Design

_LIGHTEST, _HEAVIEST = 1e-9, 1e6
#: The search ends once the target is exceeded by less than this share of the measure's range.
_CLOSE = 1e-3
_SHARPENINGS = (1, 2, 4, 16, 256)


@final
@attrs.frozen(eq=False)
class Weighting:
    """The least weight that meets a target."""

    #: The weight.
    weight: float
    #: What the strategy achieves for the wish that has the target.
    achieved: float
    #: The Designer at that weight. Its ``ν`` is raised if no weight alone was enough.
    designer: Designer = attrs.field(repr=False)
    #: Its design.
    design: Design = attrs.field(repr=False)


def find_weight(
    family: Family, target: float, *, wish: int = -1, start: Label | None = None
) -> Weighting:
    """The least weight on a wish that meets a target for it, leaving the most to the others.

    Args:
        family: Makes the Designer for a weight, such as ``lambda w: Designer(room, wishes(w))``.
        target: The least share of the time, or mean score; for a cost, the largest mean.
        wish: The position of the wish among those that were added up; the last by default.
        start: The first state, as in :func:`assess`.

    Raises:
        TargetError: The target cannot be met. Its ``best`` is the best that can be had.
    """
    check_number("target", target)
    design = Candidate.of(1.0, family(1.0), start).design
    measure = _measure_of(design, wish)
    close = _CLOSE * float(measure.table.max() - measure.table.min())
    best = measure.best(design.environment, start_distribution(design.model, start))

    def attempt(weight: float, sharpening: float) -> Weighting:
        designer = family(weight)
        designer = attrs.evolve(designer, nu=(designer.nu + 1) * sharpening - 1)
        found = Candidate.of(weight, designer, start)
        return Weighting(weight, found.outcomes[measure.name], designer, found.design)

    def surplus(achieved: float) -> float:
        return measure.sign * (achieved - target) + 1e-6 * close

    if surplus(best) < 0:
        raise _impossible(measure, target, best, "any strategy")
    # However heavy its weight, a wish is held back by exploration; a larger ν explores less.
    for sharpening in _SHARPENINGS:
        enough = attempt(_HEAVIEST, sharpening)
        if surplus(enough.achieved) >= 0:
            break
    if surplus(enough.achieved) < -close:
        raise _impossible(measure, target, enough.achieved, "any weight")
    if surplus((free := attempt(0.0, sharpening)).achieved) >= 0:
        return free
    low = _LIGHTEST
    while enough.weight > low * (1 + 1e-9) and (
        surplus(enough.achieved) > close or enough.weight > 2 * low
    ):
        middle = attempt(math.sqrt(low * enough.weight), sharpening)
        low, enough = (low, middle) if surplus(middle.achieved) >= 0 else (middle.weight, enough)
    return enough


def _measure_of(design: Design, wish: int) -> Measure:
    count = len(design.wishes.stated())
    found = [each for each in measures(design) if each.wish in (wish, wish + count)]
    if not found:
        raise InputError(
            f"Wish {wish} of {design.wishes.describe()} has nothing to set a target on. "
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
