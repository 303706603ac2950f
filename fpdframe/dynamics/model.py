"""A regression as a sparse Environment.

Points spread over each cell are pushed through the equations, with noise drawn from the log. A
cell's centre alone would freeze slow drifts. All actions of a cell share the points and the noise,
so their differences are not blurred.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, final

import attrs
import numpy as np
from scipy import sparse

from fpdframe.core.amounts import Amounts
from fpdframe.core.arrays import Array, Mask, Positions, read_only
from fpdframe.core.cells import extents, locate, recut, typical
from fpdframe.core.environment import Detail, Environment, Estimate
from fpdframe.core.log import Log
from fpdframe.core.probability import row_shares
from fpdframe.core.space import Space
from fpdframe.dynamics.amounts import AmountModel
from fpdframe.dynamics.dynamics import Dynamics
from fpdframe.dynamics.equations import Change, Switch
from fpdframe.dynamics.grid import refined

#: The draws for a whole model, and the least and most for one row.
_DRAWS, _FEWEST_DRAWS, _MOST_DRAWS = 600_000, 24, 480
#: The equations are worked out at so many points of each cell, which share the draws.
_POINTS = 3
_BATCH_DRAWS = 300_000
_PRIMES = np.array([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53])


class _Drawn(NamedTuple):
    """Arrays indexed ``[cell, action, point, draw]``, and the first three by attribute too."""

    now: Array
    action: Array
    after: Array
    weights: Array


def gridded(dynamics: Dynamics, states: Space, actions: Space, log: Log | None = None) -> Estimate:
    """The model of some dynamics on these states and actions.

    Given its log, a model whose states are the user's bins keeps a finer one inside, on which a
    design chooses one action for each bin.
    """
    if log is None:
        return GridModel(dynamics, states, actions)
    parts = refined(states.attributes, np.vstack([dynamics.readings.now, dynamics.readings.after]))
    if all(new is old for new, old in zip(parts, states.attributes, strict=True)):
        return GridModel(dynamics, states, actions)
    fine = Space.product(parts)
    bins = locate(states, typical(fine, dynamics.readings.after))
    dynamics, fitted = dynamics.with_fitted_part(log)
    return BinnedModel(
        Detail(GridModel(dynamics, fine, actions), bins, recut(fitted, fine, actions)), log
    )


@final
@attrs.frozen(slots=False, eq=False, repr=False)
class GridModel(Estimate):
    """Its counts are how many observations in a cell would tell as much as the regression does."""

    dynamics: Dynamics
    _states: Space
    _actions: Space

    def spaces(self) -> tuple[Space, Space]:
        return self._states, self._actions

    def tabulate(self) -> Any:
        return self._pushed[0]

    def chance_of_leaving(self) -> Array:
        return self._pushed[1]

    def rests_on_readings(self) -> bool:
        return True

    def describe_learning(self) -> str:
        return self.dynamics.describe()

    @cached_property
    def counts(self) -> Array:
        tried = (
            np.bincount(
                locate(self.actions, self.dynamics.readings.action), minlength=self.shape[1]
            )
            > 0
        )
        tried |= (
            all(part.is_measured for part in self.actions.attributes)
            and self.actions.attributes[0].points is not None
        )
        evidence = self._at_centres(self.dynamics.evidence).clip(max=self.dynamics.recency.sum())
        return read_only(evidence * tried)

    @property
    def observed(self) -> Environment:
        return self

    def amounts_of(self, log: Log, column: str) -> Amounts:
        if column not in self._amounts:
            self._amounts[column] = self._expected(
                AmountModel(self.dynamics, log, column), log.is_final
            )
        return self._amounts[column]

    def __repr__(self) -> str:
        return f"GridModel({self.dynamics.describe()}, {self.shape[0]:,} cells)"

    @cached_property
    def _amounts(self) -> dict[str, Amounts]:
        return {}

    @cached_property
    def _settings(self) -> Array:
        return typical(self.actions, self.dynamics.readings.action)

    @cached_property
    def _corners(self) -> Array:
        """Where each cell begins and ends: ``(2, S, attributes)``."""
        columns = []
        for place, (part, codes) in enumerate(
            zip(self.states.attributes, self.states.codes(), strict=True)
        ):
            ends = np.tile(np.arange(len(part.labels), dtype=np.float64), (2, 1))
            if part.is_measured:
                ends = extents(
                    part.cell_edges(), self.dynamics.low[place], self.dynamics.high[place]
                )
            columns.append(ends[:, codes])
        return np.stack(columns, axis=-1)

    @property
    def _centres(self) -> Array:
        states, actions = self.shape
        return np.hstack(
            [
                self._corners.mean(axis=0).repeat(actions, axis=0),
                np.tile(self._settings, (states, 1)),
            ]
        )

    def _at_centres(self, function: Callable[[Array], Array]) -> Array:
        batches = np.array_split(self._centres, np.prod(self.shape) // 20_000 + 1)
        return np.concatenate([function(batch) for batch in batches]).reshape(self.shape)

    def _expected(self, amount: AmountModel, is_final: Mask) -> Amounts:
        """An amount that follows the transition is averaged over the draws that make the rows."""
        count = self.shape[0]
        now, action = np.hsplit(self._centres, [len(self.states.attributes)])
        paid, arrivals = np.zeros((2, count))
        if amount.follows_transition:
            found = []
            for before, setting, drawn, weights in self._transitions():
                targets = locate(self.states, drawn)
                each = amount.means(before, setting, drawn, is_final[targets])
                paid += np.bincount(targets.reshape(-1), (weights * each).reshape(-1), count)
                arrivals += np.bincount(targets.reshape(-1), weights.reshape(-1), count)
                averaged = each, is_final[targets], drawn
                found.append([np.einsum("capd,capd...->ca...", weights, x) for x in averaged])
            means, ending, after = map(np.concatenate, zip(*found, strict=True))
            ending, after = ending.reshape(-1), after.reshape(now.shape)
            for place, part in enumerate(self.states.attributes):
                after[:, place] = after[:, place] if part.is_measured else after[:, place].round()
        else:
            ending, after = np.zeros(len(now)), now
            means = amount.means(now, action, after, ending > 0)
        variances = amount.variances(now, action, after, ending)
        return Amounts(
            means.reshape(self.shape), variances.reshape(self.shape), paid / arrivals.clip(1e-300)
        )

    @cached_property
    def _pushed(self) -> tuple[Any, Array]:
        tables, leaving = zip(
            *(self._tabulated(*each[2:]) for each in self._transitions()), strict=True
        )
        return sparse.vstack(tables, format="csr"), np.concatenate(leaving)

    def _transitions(self) -> Iterator[_Drawn]:
        """The draws for one batch of cells after another."""
        states, actions = self.shape
        draws = (
            int(np.clip(_DRAWS // (states * actions), _FEWEST_DRAWS, _MOST_DRAWS))
            // _POINTS
            * _POINTS
        )
        offsets, noise = _draws(self.dynamics, draws)
        batches = np.array_split(np.arange(states), states * actions * draws // _BATCH_DRAWS + 1)
        return (self._push(cells, offsets, noise) for cells in batches)

    def _push(self, cells: Positions, offsets: Array, noise: dict[int, Array]) -> _Drawn:
        """A label too rare for the draws gets one more of its own, weighted by its exact chance.

        Left to luck, some cells would seem safe from it, and a design would seek them out.
        """
        dynamics, (low, high) = self.dynamics, self._corners[:, cells, None, None, None]
        switches = {p: x for p, x in dynamics.equations.items() if isinstance(x, Switch)}
        usual, added = offsets.shape[1], sum(len(dynamics.states[p].labels) for p in switches)
        offsets = offsets[:, np.append(np.arange(usual), np.zeros(added, np.intp))]
        now, action = low + (high - low) * offsets, self._settings[:, None, None]
        shape = len(cells), len(action), *offsets.shape
        points = [
            np.broadcast_to(each[..., :1, :], (*shape[:3], 1, each.shape[-1]))
            for each in (now, action)
        ]
        inputs = np.concatenate(points, axis=-1).reshape(np.prod(shape[:3]), -1)
        after, weights, first = np.empty(shape), np.full(shape[:4], 1 / usual), usual
        for place, equation in dynamics.equations.items():
            outlook = equation.outlook(inputs).reshape(*shape[:3], 1, -1)
            draws, own = np.pad(noise[place], [(0, 0), (0, added)]), slice(0)
            if not isinstance(equation, Change):
                # Shifted from cell to cell, so that the rounding of a label's share has no bias.
                draws = (draws + np.sqrt(2) * cells[:, None, None, None]) % 1
            if place in switches:
                chances = np.diff(outlook, prepend=0.0)
                is_rare = chances < 1 / max(usual, chances.shape[-1] + 1)
                rare = (chances * is_rare * (chances >= switches[place].least))[..., 0, :]
                own, first = slice(first, first + rare.shape[-1]), first + rare.shape[-1]
                weights[..., :usual] *= 1 - rare.sum(axis=-1, keepdims=True)
                weights[..., own], outlook = rare, (chances * ~is_rare).cumsum(axis=-1)
                outlook /= outlook[..., -1:]
            after[..., place] = equation.follow(now[..., place], outlook, draws)
            after[..., own, place] = np.arange(own.stop - (own.start or 0))
        dynamics.complete(now, action, after)
        return _Drawn(now, action, after, weights / weights.sum(axis=(2, 3), keepdims=True))

    def _tabulated(self, after: Array, weights: Array) -> tuple[Any, Array]:
        """The rows that some draws make, and their chance of leaving the logged range."""
        rows, targets = after.shape[0] * after.shape[1], locate(self.states, after).reshape(-1)
        parts = weights.flatten(), targets, np.arange(rows + 1) * (len(targets) // rows)
        table = sparse.csr_array(parts, shape=(rows, self.shape[0]))
        table.sum_duplicates()
        return table, (weights * self.dynamics.is_beyond(after)).sum(axis=(2, 3))


def _draws(dynamics: Dynamics, count: int) -> tuple[Array, dict[int, Array]]:
    """Places within a cell, and each equation's noise, as ``(points, draws)``.

    Each is stratified, and they are paired by the ranks of a low-discrepancy sequence.
    """
    order = np.arange(count).reshape(-1, _POINTS).T

    def strata(dimension: int) -> Array:
        step = np.sqrt(_PRIMES[dimension % len(_PRIMES)]) * (1 + dimension // len(_PRIMES))
        return np.asarray(
            ((((np.arange(count) + 1) * step) % 1).argsort().argsort()[order] + 0.5) / count
        )

    noise, weights = {}, dynamics.recency / dynamics.recency.sum()
    for position, (place, equation) in enumerate(dynamics.equations.items()):
        noise[place] = strata(2 * position + 1)
        if isinstance(equation, Change):
            # The mean of each stratum keeps the noise's mean and its heavy tails.
            ranked = equation.noise.argsort()
            shares, sums = (
                np.append(0, (weights * each)[ranked].cumsum()) for each in (1, equation.noise)
            )
            means = np.diff(np.interp(np.linspace(0, 1, count + 1), shares, sums)) * count
            noise[place] = means[(noise[place] * count).astype(np.intp)]
    offsets = np.stack([strata(2 * place) for place in range(len(dynamics.states))], axis=-1)
    # The equations are worked out at the first draw of each point, so those must be spread evenly.
    for place in range(offsets.shape[-1]):
        ranks = (
            np.roll(np.arange(_POINTS), place)
            if place % 2 == 0
            else np.roll(np.arange(_POINTS)[::-1], place // 2)
        )
        offsets[..., place] = (
            ranks[:, None] + (offsets[..., place] - offsets[:, :1, place] + 0.5) % 1
        ) / _POINTS
    return offsets, noise


@final
@attrs.frozen(slots=False, eq=False, repr=False)
class BinnedModel(Estimate):
    """A fine model, averaged over the user's bins as the log was spread within them."""

    _detail: Detail
    _log: Log

    def spaces(self) -> tuple[Space, Space]:
        return self._log.states, self._log.actions

    def detail(self) -> Detail:
        return self._detail

    def rests_on_readings(self) -> bool:
        return True

    def describe_learning(self) -> str | None:
        return self._detail.model.describe_learning()

    def amounts_of(self, log: Log, column: str) -> Amounts:
        """The fine model's, if they follow the transition; else the log's own means."""
        fine, own = self._detail.model.amounts_of(self._detail.log, column), log.amounts(column)
        if not fine.arriving.any():
            return own
        return Amounts(*(self._shares @ each for each in fine))

    @cached_property
    def _shares(self) -> Any:
        fine, bins, log = self._detail
        places = bins, np.arange(len(bins))
        return row_shares(
            sparse.csr_array(
                (log.counts.sum(axis=1) + 1e-3, places), (self.shape[0], fine.shape[0])
            )
        )

    def tabulate(self) -> Any:
        rows = sparse.kron(self._shares, sparse.eye_array(self.shape[1]), format="csr")
        return rows @ self._detail.model.checked_matrix @ (self._shares.T > 0)

    @property
    def counts(self) -> Array:
        return self._log.counts.astype(np.float64)

    @cached_property
    def strength(self) -> Array:
        return np.asarray(self._shares @ self._detail.model.evidence_counts())

    @property
    def observed(self) -> Environment:
        return self
