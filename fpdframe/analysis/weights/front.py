"""The Pareto front between two wishes, and the conflicts that it shows.

The long-run frequencies of states and actions that strategies can have form a polytope: the
feasible set of the occupancy linear program. The front is the edge of its image under two measures.
Each corner maximises a weighted sum of them, and that program is the dual of an average-reward
problem, which is solved far faster than by a general method.
"""

import itertools
from typing import final

import attrs
import numpy as np

from fpdframe.analysis.measures import Measure, best_chain, measures, start_distribution
from fpdframe.analysis.outcomes import span_of
from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Label
from fpdframe.core.environment import Environment
from fpdframe.core.errors import InputError
from fpdframe.design.result import Design

#: Corners that stand out by less than this share of a measure's range are skipped.
_FLAT = 1e-4
#: Two wishes conflict if meeting both costs more than this share of a measure's range.
_CONFLICT = 0.02


@final
@attrs.frozen
class Conflict:
    """Two wishes that no strategy meets as well together as it can meet each alone."""

    #: The two measures.
    measures: tuple[Measure, Measure]
    #: Their means where the first is at its best.
    first_favoured: tuple[float, float]
    #: Their means where the second is at its best.
    second_favoured: tuple[float, float]


def pareto_front(
    design: Design, first: int = 0, second: int = 1, start: Label | None = None
) -> Array:
    """The corners of the front as ``(n, 2)``, from the first wish's best to the second's.

    Every point between neighbouring corners can be had too, and no point beyond them.

    Args:
        design: Gives the model, the limits and the wishes.
        first: The position of one wish's measure; the order is that of the wishes.
        second: The position of the other's.
        start: The first state, as in :func:`assess`.
    """
    wished, design = measures(design), design.unfolded
    if span_of(design):
        raise InputError("A design with a deadline has no long-run front. Use trade_off.")
    if first == second or not 0 <= min(first, second) <= max(first, second) < len(wished):
        raise InputError(
            f"A front needs two of the design's {len(wished)} measures, numbered from 0, "
            f"but got {first} and {second}."
        )
    for each in (wished[first], wished[second]):
        if each.final is not None:
            raise InputError(
                f"This model's episodes end, so {each.name!r} has no long-run front. "
                "Let its final states lead back to the start."
            )
    corner = _Corners(
        design.environment, (wished[first], wished[second]), start_distribution(design.model, start)
    )
    done, waiting = [corner((1, _FLAT))], [corner((_FLAT, 1))]
    while waiting:
        left, right = done[-1], waiting[-1]
        normal = np.abs(right - left)[::-1]
        between = corner(normal) if normal.min() > _FLAT else left
        if normal @ (between - left) > _FLAT * np.linalg.norm(normal):
            waiting.append(between)
        else:
            done.append(waiting.pop())
    return np.asarray(np.array(done) * corner.scales)


def conflicts(design: Design, start: Label | None = None) -> list[Conflict]:
    """The pairs of a design's wishes that pull against each other."""
    if span_of(design):
        return []
    design = design.unfolded
    weights, found = start_distribution(design.model, start), []
    wished = [
        measure
        for measure in measures(design)
        if measure.kind != "danger" and measure.final is None
    ]
    for pair in itertools.combinations(wished, 2):
        corner = _Corners(design.environment, pair, weights)
        ends = corner((1, _FLAT)), corner((_FLAT, 1))
        if np.abs(ends[0] - ends[1]).min() > _CONFLICT:
            found.append(Conflict(pair, *(tuple((end * corner.scales).tolist()) for end in ends)))
    return found


def _share(measure: Measure) -> float:
    """The share of the steps in which a schedule counts."""
    return 1.0 if measure.counted is None else float(measure.counted.mean())


class _Corners:
    """Maximises weighted sums of two measures, each signed and scaled to a range of 1."""

    def __init__(self, model: Environment, pair: tuple[Measure, Measure], start: Array) -> None:
        self._model, self._start = model, start
        self.scales = np.array([each.sign * (np.ptp(each.table) or 1.0) for each in pair])
        self._tables = (
            np.array([each.table / _share(each) for each in pair]) / self.scales[:, None, None]
        )

    def __call__(self, weights: Array | tuple[float, float]) -> Array:
        chain = best_chain(self._model, np.tensordot(weights, self._tables, 1))
        return np.array([self._start @ chain.gain(table) for table in self._tables])
