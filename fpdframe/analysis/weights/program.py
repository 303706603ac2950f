"""The linear program over occupancies, by column generation (Dantzig and Wolfe 1960).

Occupancies form a polytope whose corners are policies (Altman, *Constrained Markov Decision
Processes*). A small master program mixes the policies found so far. Its multipliers are weights,
and the best policy for those weights is the next column, until none improves the mixture.

A mean within episodes is a ratio. In the objective it is replaced by its tangent at the last
mixture until that gains nothing: for one ratio this is Dinkelbach's (1967) method, and exact.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fpdframe.analysis.outcomes import MOST_RATIOS, Outcomes, Rules, ratios
from fpdframe.core.arrays import Array

#: A column must gain this share of a measure's range, and a target missed by less counts as met.
CLOSE = 1e-7
#: What missing a target costs, beside an objective whose range is about 1.
_PENALTY = 1e5
_MOST_COLUMNS = 300


class Mixture(NamedTuple):
    """A solution of the master program."""

    #: The share of each column.
    shares: Array
    #: Each measure's figure, and its wish's weight in the last search for a column.
    figures: Array
    weights: Array
    #: By how much the targets are missed in all, as shares of their ranges.
    miss: float


class Program:
    """Keeps the columns, of which the first chooses evenly. Targets are by the measure's place."""

    def __init__(self, outcomes: Outcomes) -> None:
        self._outcomes, allowed = outcomes, outcomes.design.environment.allowed
        even = allowed / allowed.sum(axis=1, keepdims=True)
        self.columns: list[Rules] = [lambda t: even]
        self._totals = [outcomes.totals(self.columns[0])]
        self.signs = np.array([each.sign for each in outcomes.measures])
        self._sizes = np.where(self._totals[0][:, 1] > 0, self._totals[0][:, 1], 1.0)
        #: What a weight counts for on each figure, so that the wishes add up as rewards do.
        self.factors = outcomes.factors(self._sizes)
        self.ranges = np.array([each.span or 1.0 for each in outcomes.quantities])

    def solve(self, targets: Mapping[int, float], objective: Array, evenly: float = 0.0) -> Mixture:
        """The most of a weighted sum of the figures, with a least share of the even column."""
        best = self._tangent(targets, objective, evenly, self._totals[0])
        close = CLOSE * np.abs(objective) @ self.ranges
        for _ in range(MOST_RATIOS if objective[self._outcomes.is_ratio].any() else 0):
            at = np.tensordot(best.shares, self._totals[: len(best.shares)], 1)
            found = self._tangent(targets, objective, evenly, at)
            gain = (self.signs * objective) @ (found.figures - best.figures)
            best = found if gain >= -close or found.miss < best.miss - CLOSE else best
            if gain <= close:
                break
        return best

    def _tangent(
        self, targets: Mapping[int, float], objective: Array, evenly: float, at: Array
    ) -> Mixture:
        """The same for the objective's tangent at some totals."""
        from scipy.optimize import linprog

        is_ratio = self._outcomes.is_ratio
        sizes = np.where(is_ratio & (at[:, 1] > 0), at[:, 1], self._sizes)
        # A target's row is ± (numerator − target · denominator).
        rows = np.zeros((1 + len(targets), len(self.signs), 2))
        scale = np.abs(objective) @ self.ranges or 1.0
        rows[0, :, 0] = self.signs * objective / sizes / scale
        rows[0, :, 1] = -rows[0, :, 0] * ratios(at) * is_ratio
        for row, (place, target) in zip(rows[1:], targets.items(), strict=True):
            row[place] = (
                self.signs[place] * np.array([1, -target]) / self._sizes[place] / self.ranges[place]
            )
        penalty, slacks = _PENALTY if objective.any() else 1.0, np.eye(len(targets))
        while True:
            values, count = np.einsum("rmk,cmk->rc", rows, self._totals), len(self.columns)
            found = linprog(
                np.append(-values[0], [penalty] * len(targets)),
                -np.hstack([values[1:], slacks]),
                np.zeros(len(targets)),
                [np.arange(count + len(targets)) < count],
                [1.0],
                [(evenly, None), *[(0, None)] * (count + len(targets) - 1)],
                options={
                    "primal_feasibility_tolerance": 1e-10,
                    "dual_feasibility_tolerance": 1e-10,
                },
            )
            weights = np.tensordot(np.append(1.0, -found.ineqlin.marginals), rows, 1)
            if not weights.any() or count >= _MOST_COLUMNS:
                break
            totals = self._outcomes.totals(column := self._outcomes.best(weights))
            if np.vdot(weights, totals) <= np.tensordot(self._totals, weights).max() + CLOSE:
                break
            self.columns.append(column)
            self._totals.append(totals)
        shares = found.x[:count].clip(0)
        figures = ratios(np.tensordot(shares, self._totals, 1))
        weights = self.signs * weights[:, 0] * sizes * scale / self.factors
        return Mixture(shares, figures, weights, float(found.x[count:].sum()))

    def meets(self, targets: Mapping[int, float]) -> bool:
        """Whether some strategy meets all of these targets."""
        return self.solve(targets, np.zeros(len(self.signs))).miss <= CLOSE

    def conflict(self, targets: Mapping[int, float]) -> dict[int, float]:
        """The smallest set of targets that cannot be met, each with its best beside the rest."""
        sizes = range(1, len(targets) + 1)
        sets = itertools.chain.from_iterable(itertools.combinations(targets, n) for n in sizes)
        places = next(each for each in sets if not self.meets({x: targets[x] for x in each}))

        def most(place: int, others: Sequence[int]) -> float:
            kept = {each: targets[each] for each in others if each != place}
            return float(self.solve(kept, np.eye(len(self.signs))[place]).figures[place])

        return {place: most(place, places) for place in places}
