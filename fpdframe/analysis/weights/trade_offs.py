"""How the outcome moves with a weight or with ``ν``, by exact assessment."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, final

import attrs
import numpy as np

from fpdframe.analysis.episodes import mean_per_step
from fpdframe.analysis.measures import Measure, ending, entropies, measures, start_distribution
from fpdframe.analysis.outcomes import Outcomes, needs_course
from fpdframe.core.arrays import Array, check_count
from fpdframe.core.attributes import Label
from fpdframe.core.errors import InputError
from fpdframe.design.result import Design
from fpdframe.designer import Designer
from fpdframe.mdp import Chain

if TYPE_CHECKING:
    import pandas as pd

#: Makes the Designer for a value of a weight or of ``ν``, or for several.
Family: TypeAlias = Callable[..., Designer]

_FIRST_VALUES = (1e-4, 1e-2, 1.0, 1e2, 1e4)
#: Of several weights, so many settings are tried for each that is kept, within this factor of 1.
_TRIED, _WIDEST = 3, 100.0


@final
@attrs.frozen(eq=False)
class Candidate:
    """One strategy of a family, and what it achieves."""

    #: The value of the weight or of ``ν``; a tuple if there are several.
    value: Any
    #: The design.
    design: Design = attrs.field(repr=False)
    #: The long-run mean of each wish's measure, by name.
    outcomes: Mapping[str, float]
    #: The long-run entropy of the rule, in bits.
    entropy: float


class Scale:
    """Assesses a family's members by the measures of one of them, so that they can be compared."""

    def __init__(self, designer: Designer, start: Label | None) -> None:
        if not isinstance(designer, Designer):
            raise InputError(f"The family must return a Designer, but returned {designer!r}.")
        self.design = designer.design_or_indifference()
        self.measures, self._final = measures(self.design), ending(self.design)
        self.start = start_distribution(self.design.model, start)
        self.log, self._first = self.design.model.source_log(), start

    def candidate(self, value: Any, design: Design) -> Candidate:
        """Assess a member's design."""
        if self.log is not None or needs_course(design):
            course, rules = self.outcomes, design.unfolded.applied_rule
            figures = dict(
                zip((x.name for x in self.measures), course.figures(rules).tolist(), strict=True)
            )
            return Candidate(value, design, figures, course.entropy(rules))
        chain = Chain(design.model, design.rule())
        outcomes = {each.name: each.mean(chain, self.start) for each in self.measures}
        entropy = mean_per_step(chain, entropies(chain.rule), self.start, self._final)
        return Candidate(value, design, outcomes, float(entropy[0]))

    @cached_property
    def outcomes(self) -> Outcomes:
        """The measures under any rules."""
        return Outcomes(self.design, self._first)


@final
@attrs.frozen(eq=False, repr=False)
class TradeOff:
    """A family's candidates, in order of their value."""

    #: The candidates.
    candidates: tuple[Candidate, ...]
    #: The first state, if one was given.
    start: Label | None
    #: The design at the value nearest to 1, whose wishes say what the outcomes measure.
    reference: Design

    @property
    def measures(self) -> list[Measure]:
        """What the outcomes measure."""
        return measures(self.reference)

    @property
    def is_curve(self) -> bool:
        """Whether one value varies, and not several."""
        return not isinstance(self.candidates[0].value, tuple)

    @property
    def points(self) -> Array:
        """The outcomes that vary, each scaled by its range; entropy too, beside a single one."""
        points = np.array([list(each.outcomes.values()) for each in self.candidates])
        if points.shape[1] < 2:
            points = np.column_stack([points, [each.entropy for each in self.candidates]])
        ranges = np.ptp(points, axis=0)
        return np.asarray(points[:, ranges > 1e-9] / ranges[ranges > 1e-9])

    @property
    def positions(self) -> Array:
        """How far along the curve of the points each candidate lies, from 0 to 1."""
        steps = np.diff(self.points, axis=0)
        lengths = np.concatenate([[0.0], np.linalg.norm(steps, axis=1).cumsum()])
        return np.asarray(lengths / (lengths[-1] or 1.0))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each value, with its outcomes and entropy."""
        import pandas as pd

        rows = [{**each.outcomes, "entropy": each.entropy} for each in self.candidates]
        values = pd.Index([x.value for x in self.candidates], name="value", tupleize_cols=False)
        return pd.DataFrame(rows, values)

    def __repr__(self) -> str:
        return repr(self.to_frame().round(3))

    def _repr_html_(self) -> str:
        return str(self.to_frame().to_html(float_format="{:.3f}".format))


def trade_off(
    family: Family,
    values: Iterable[Any] | None = None,
    *,
    points: int = 25,
    weights: int = 1,
    start: Label | None = None,
) -> TradeOff:
    """Trace what a family of designs achieves.

    Args:
        family: Makes the Designer for a value, such as ``lambda w: Designer(room, wishes(w))``.
        values: The values to try. By default they go from 1e-4 to 1e4, and are placed so that
            their outcomes spread evenly along the curve.
        points: How many values to place, if none are given.
        weights: How many arguments the family takes. Several are each tried from 0.01 to 100, and
            those settings kept whose outcomes lie furthest apart. ``values`` are then tuples.
        start: The first state, as in :func:`assess`.
    """
    check_count("points", points, at_least=len(_FIRST_VALUES))
    check_count("weights", weights)
    if weights > 1:
        return _surface(family, weights, values, points, start)
    chosen = sorted(_FIRST_VALUES if values is None else values)
    if not chosen:
        raise InputError("values is empty. Give at least one.")
    scale = Scale(family(min(chosen, key=lambda value: abs(value - 1))), start)
    found = [scale.candidate(value, family(value).design_or_indifference()) for value in chosen]
    while values is None and len(found) < points:
        # An interval of nearly equal values that is still long is a jump, and has no inside.
        wide = np.diff(np.log([each.value for each in found])) > 1e-7
        gaps = np.diff(TradeOff(tuple(found), start, scale.design).positions) * wide
        if not gaps.any():
            break
        after = int(gaps.argmax())
        value = math.sqrt(found[after].value * found[after + 1].value)
        found.insert(after + 1, scale.candidate(value, family(value).design_or_indifference()))
    return TradeOff(tuple(found), start, scale.design)


def _surface(
    family: Family, weights: int, values: Iterable[Any] | None, points: int, start: Label | None
) -> TradeOff:
    from scipy.stats.qmc import Halton

    spread = _WIDEST ** (2 * Halton(weights, seed=0).random(_TRIED * points) - 1)
    settings = [tuple(map(float, each)) for each in (spread if values is None else values)]
    scale = Scale(family(*[1.0] * weights), start)
    found = [scale.candidate(each, family(*each).design_or_indifference()) for each in settings]
    places, kept = TradeOff(tuple(found), start, scale.design).points, [0]
    nearest = np.linalg.norm(places - places[0], axis=1)
    while values is None and len(kept) < points and nearest.any():  # the farthest point first
        kept.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, np.linalg.norm(places - places[kept[-1]], axis=1))
    chosen = found if values is not None else [found[each] for each in sorted(kept)]
    return TradeOff(tuple(chosen), start, scale.design)
