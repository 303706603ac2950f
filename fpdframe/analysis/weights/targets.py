"""Finding the weight that meets a plain target, such as "off at least 60% of the time"."""

import math
from functools import partial
from typing import NamedTuple, final

import attrs
import numpy as np

from fpdframe.analysis.measures import Measure, place_of_target
from fpdframe.analysis.outcomes import needs_course
from fpdframe.analysis.weights.trade_offs import Family, Scale
from fpdframe.core.arrays import Array, check_number
from fpdframe.core.attributes import Label
from fpdframe.core.errors import InputError, TargetError
from fpdframe.core.learner import Experience
from fpdframe.core.log import Log
from fpdframe.core.theory import StatedRule, found_in
from fpdframe.design.quantified import following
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
#: A fold's weight is first looked for within this factor of the whole log's.
_NEAR = 2.0
#: Designs on a grid are slow, so their search ends at this ratio of weights, and mixes the two.
_ROUGH = 1.1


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
    #: Its design. Where no weight just meets the target, its rule is mixed with another.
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
    found = _Search(family, target, wish, start).run()
    experience = found.designer.learner.experience() if found.design.procedure else None
    if experience is None:
        return found
    procedure = partial(_search_again, family, target, wish, start, found.weight, experience)
    return attrs.evolve(found, design=found.design.made_by(procedure))


def _search_again(
    family: Family,
    target: float,
    wish: int,
    start: Label | None,
    near: float,
    experience: Experience,
    log: Log,
) -> Design:
    """The design that the search gives on another log, or the nearest if the target is missed."""
    learner = experience.relearn(log)
    search = _Search(
        lambda weight: attrs.evolve(family(weight), model=learner), target, wish, start, near
    )
    return search.run(strict=False).design


class _Attempt(NamedTuple):
    found: Weighting
    #: By how much it exceeds the target, and what it leaves to the other wishes.
    surplus: float
    others: float


class _Search:
    """Bisection on the logarithm of the weight, which may be known to be ``near`` some value."""

    def __init__(
        self, family: Family, target: float, wish: int, start: Label | None, near: float = 0.0
    ) -> None:
        self._family, self._target, self._near = family, target, near
        self._scale = Scale(family(1.0), start)
        self._place = _place_of(self._scale, wish)
        self._measure = self._scale.measures[self._place]
        self._close = _CLOSE * (float(np.ptp(self._measure.table)) or 1.0)

    def run(self, strict: bool = True) -> Weighting:
        scale, measure = self._scale, self._measure
        is_plain = not (scale.log or needs_course(scale.design))
        best = None if not is_plain else measure.best(scale.design.environment, scale.start)
        if best is not None and self._surplus(best) < 0:
            raise impossible(measure, self._target, best, None)
        # Exploration holds every wish back, however heavy its weight, and a larger ν explores less.
        is_sharp = scale.log and scale.candidate(1.0, scale.design).entropy < _SHARP
        tried = [self._lightest(factor) for factor in _EXPONENT_FACTORS[: 1 if is_sharp else None]]
        if not (met := [each for each in tried if each.surplus >= 0]):
            nearest = max(tried, key=lambda each: each.surplus)
            return (
                self._beyond(nearest, strict) if nearest.surplus < -self._close else nearest
            ).found
        most = max(each.others for each in met)
        return next(each.found for each in met if each.others >= most - _SPARED * abs(most))

    def _beyond(self, nearest: _Attempt, strict: bool) -> _Attempt:
        """Caution or a discount can hold every weight back. Then the best rule is mixed in."""
        weight, _, designer, design = attrs.astuple(nearest.found, recurse=False)
        best, rules = self._scale.outcomes.optimum(self._place)
        is_possible = self._surplus(best) >= 0
        if is_possible and not (needs_course(design) or found_in(design.wishes, StatedRule)):
            return self._mixed(nearest, self._judged(weight, designer, _ruled(design, rules(0))))
        if not strict:
            return nearest
        if not is_possible:
            raise impossible(self._measure, self._target, best, self._scale.log)
        error = TargetError(
            f"No weight meets the target {self._target:g} for {self._measure.name}: the best that "
            f"one gives is {nearest.found.achieved:.4g}, though a strategy can have {best:.4g}. "
            "Use meet_targets, without a discount or a temperature."
        )
        error.best = nearest.found.achieved
        raise error

    def _lightest(self, factor: float) -> _Attempt:
        attempt = partial(self._attempt, factor=factor)
        ends = [attempt(self._near * each) for each in (1 / _NEAR, _NEAR)] if self._near else []
        short = ends[0] if ends and ends[0].surplus < 0 else attempt(0.0)
        enough = ends[1] if ends and ends[1].surplus >= 0 else attempt(_HEAVIEST)
        if enough.surplus < 0 or short.surplus >= 0:
            return enough if enough.surplus < 0 else short
        finest = _ROUGH if self._scale.design.model.rests_on_readings() else 1 + 1e-12
        while (high := enough.found.weight) > finest * (
            low := max(short.found.weight, _LIGHTEST)
        ) and (enough.surplus > self._close or high > 2 * low):
            middle = attempt(math.sqrt(low * high))
            short, enough = (short, middle) if middle.surplus >= 0 else (middle, enough)
        return (
            self._mixed(short, enough)
            if self._scale.log and not needs_course(self._scale.design)
            else enough
        )

    def _mixed(self, short: _Attempt, enough: _Attempt) -> _Attempt:
        """Where the outcome jumps past the target, the mixture of both rules that meets it."""
        found, low, high = enough.found, 0.0, 1.0
        first, second = short.found.design.rule(), found.design.rule()
        while enough.surplus > self._close and high - low > 1e-6:
            share = (low + high) / 2
            design = _ruled(found.design, first + share * (second - first))
            middle = self._judged(found.weight, found.designer, design)
            low, high, enough = (
                (low, share, middle) if middle.surplus >= 0 else (share, high, enough)
            )
        return enough

    def _attempt(self, weight: float, factor: float) -> _Attempt:
        designer = self._family(weight)
        designer = attrs.evolve(designer, nu=(designer.nu + 1) * factor - 1)
        return self._judged(weight, designer, designer.design_or_indifference())

    def _judged(self, weight: float, designer: Designer, design: Design) -> _Attempt:
        outcomes, own = self._scale.candidate(weight, design).outcomes, self._measure
        others = [each for each in self._scale.measures if each.wish not in (None, own.wish)]
        left = sum(each.sign * each.weight * outcomes[each.name] for each in others)
        return _Attempt(
            Weighting(weight, outcomes[own.name], designer, design),
            self._surplus(outcomes[own.name]),
            left,
        )

    def _surplus(self, achieved: float) -> float:
        return self._measure.sign * (achieved - self._target) + 1e-6 * self._close


def _ruled(design: Design, rule: Array) -> Design:
    return following(design, rule, design.environment.allowed).made_by(design.procedure)


def _place_of(scale: Scale, wish: int) -> int:
    wishes = scale.design.wishes
    count = len(wishes.stated())
    found = [each for each in scale.measures if each.wish in (wish, wish + count)]
    if not found:
        raise InputError(
            f"Wish {wish} of {wishes.describe()} has nothing to set a target on. "
            f"Give wish= the position, from 0 to {count - 1}, of one with a score or a cost."
        )
    return place_of_target(scale.design, scale.measures, found[0].wish or 0)


def impossible(measure: Measure, target: float, best: float, log: Log | None) -> TargetError:
    """The error for a target that no strategy meets."""
    where = "" if log is None else " on the learnt model"
    error = TargetError(
        f"The target {target:g} for {measure.name} cannot be met: the best that any strategy "
        f"gives{where} is {best:.4g}. Relax the target."
    )
    error.best = best
    return error
