"""The linear program over occupancies, by column generation (Dantzig and Wolfe 1960).

Occupancies form a polytope whose corners are policies (Altman, *Constrained Markov Decision
Processes*). A small master program mixes the policies found so far. Its multipliers are weights,
and the best policy for those weights is the next column, until none improves the mixture.
"""

import itertools
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from fpdframe.analysis.outcomes import MOST_RATIOS, Outcomes, Paid, Rules, ratios
from fpdframe.core.arrays import Array

#: A column must gain this share of a measure's range, and a target missed by less counts as met.
CLOSE = 1e-7
#: What missing a target costs, beside an objective whose range is about 1.
_PENALTY = 1e5
_MOST_COLUMNS = 300


class Aim(NamedTuple):
    """What is maximised: a weighted sum of the totals, plus what is earned of any further pay."""

    #: ``(measures, 2)``: the weights of each figure's numerator and denominator.
    weights: Array
    paid: Paid | None = None
    #: About its range, and the share of that which a column must gain.
    scale: float = 1.0
    close: float = CLOSE


class Mixture(NamedTuple):
    """A solution of the master program."""

    #: The share of each column.
    shares: Array
    #: Each measure's figure, and the aim's value.
    figures: Array
    value: float
    #: ``(measures, 2)``: what the targets add to the aim's weights, as their multipliers say.
    multipliers: Array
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
        self._earned = cache(outcomes.earned)
        #: Each figure's denominator under even choices, and the range of a step's amount.
        self.sizes = np.where(self._totals[0][:, 1] > 0, self._totals[0][:, 1], 1.0)
        self.ranges = np.array([each.span or 1.0 for each in outcomes.quantities])

    def solve(self, targets: Mapping[int, float], aim: Aim, evenly: float = 0.0) -> Mixture:
        """The most of an aim, with a least share of the even column."""
        from scipy.optimize import linprog

        rows, slacks = self.surpluses(targets), np.eye(len(targets))
        penalty = _PENALTY if aim.weights.any() or aim.paid else 1.0
        while True:
            count, surplus = len(self.columns), np.einsum("rmk,cmk->rc", rows, self._totals)
            values = np.array(
                [self.value(aim, *x) for x in zip(self.columns, self._totals, strict=True)]
            )
            found = linprog(
                np.append((values.max() - values) / aim.scale, [penalty] * len(targets)),
                -np.hstack([surplus, slacks]),
                np.zeros(len(targets)),
                [np.arange(count + len(targets)) < count],
                [1.0],
                [(evenly, None), *[(0, None)] * (count + len(targets) - 1)],
                options={
                    "primal_feasibility_tolerance": 1e-10,
                    "dual_feasibility_tolerance": 1e-10,
                },
            )
            multipliers = np.tensordot(-aim.scale * found.ineqlin.marginals, rows, 1)
            weights = aim.weights + multipliers
            if not (weights.any() or aim.paid) or count >= _MOST_COLUMNS:
                break
            totals = self._outcomes.totals(column := self._outcomes.best(weights, aim.paid))
            best = (values + np.tensordot(self._totals, multipliers)).max()
            gain = self.value(aim, column, totals) + np.vdot(multipliers, totals) - best
            if gain <= aim.close * aim.scale:
                break
            self.columns.append(column)
            self._totals.append(totals)
        shares = found.x[:count].clip(0)
        figures = ratios(np.tensordot(shares, self._totals, 1))
        return Mixture(shares, figures, shares @ values, multipliers, float(found.x[count:].sum()))

    def value(self, aim: Aim, rules: Rules, totals: Array) -> float:
        """What some rules with these totals have of an aim."""
        earned = 0.0 if aim.paid is None else self._earned(rules, aim.paid)
        return float(np.vdot(aim.weights, totals)) + earned

    def surpluses(self, targets: Mapping[int, float]) -> Array:
        """For each target, the weights of ± (numerator − target · denominator), within about 1."""
        rows = np.zeros((len(targets), len(self.signs), 2))
        for row, (place, target) in zip(rows, targets.items(), strict=True):
            row[place] = (
                self.signs[place] * np.array([1, -target]) / self.sizes[place] / self.ranges[place]
            )
        return rows

    def shortfall(self, targets: Mapping[int, float], figures: Array) -> Array:
        """By how much some figures miss each target."""
        places = list(targets)
        short = self.signs[places] * (np.array([*targets.values()]) - figures[places])
        return np.where(short > CLOSE * self.ranges[places], short, 0.0)

    def meets(self, targets: Mapping[int, float]) -> bool:
        """Whether some strategy meets all of these targets."""
        return self.solve(targets, Aim(np.zeros((len(self.signs), 2)))).miss <= CLOSE

    def conflict(self, targets: Mapping[int, float]) -> dict[int, float]:
        """The smallest set of targets that cannot be met, each with its best beside the rest."""
        sizes = range(1, len(targets) + 1)
        sets = itertools.chain.from_iterable(itertools.combinations(targets, n) for n in sizes)
        places = next(each for each in sets if not self.meets({x: targets[x] for x in each}))

        def most(place: int, others: Sequence[int]) -> float:
            """A ratio takes Dinkelbach's (1967) iteration."""
            kept, best = {each: targets[each] for each in others if each != place}, targets[place]
            for _ in range(MOST_RATIOS if self._outcomes.is_ratio[place] else 1):
                aim = Aim(self.surpluses({place: best})[0])
                last, best = best, float(self.solve(kept, aim).figures[place])
                if abs(best - last) <= CLOSE * self.ranges[place]:
                    break
            return best

        return {place: most(place, places) for place in places}
