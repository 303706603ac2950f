"""The means of the Dirichlet learner's own priors."""

from functools import cached_property
from typing import Any, final

import attrs
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fpdframe import (
    Array,
    ClosedLoop,
    Environment,
    Mask,
    Positions,
    Space,
    pooled_frequencies,
    row_shares,
    tabulated,
    weighted_rows,
)

#: The prior weights that are tried first, in observations; a finer grid follows around the best.
_WEIGHTS = np.geomspace(0.03, 1_000, 7)
#: The weights hardly move with more than so many of the distinct transitions.
_FITTED_CELLS = 2_000
#: Where the log cannot tell, a weight is near 1, to within a factor of e to this power.
_VAGUENESS = 3.0


@final
@attrs.frozen(slots=False, eq=False)
class EvenSpread(Environment):
    """Every next state is as likely as any other."""

    implicit = True

    _spaces: tuple[Space, Space]
    _mask: ArrayLike | None

    def spaces(self) -> tuple[Space, Space]:
        return self._spaces

    def allowed_actions(self) -> ArrayLike | None:
        return self._mask

    def tabulate(self) -> Array:
        return self.rows(np.arange(self.shape[0]))

    def expect(self, values: ArrayLike) -> Array:
        return np.full(self.shape, self.per_state(values).sum() / self.shape[0])

    def rows(self, states: Positions) -> Array:
        self.check_dense(len(states))
        return np.full((len(states), *self.shape[::-1]), 1 / self.shape[0])

    def closed_loop(self, weights: Array) -> ClosedLoop:
        count = self.shape[0]
        return ClosedLoop(
            sparse.csr_array((count, count)), weights.sum(axis=1), np.full(count, 1 / count)
        )

    def observed_model(self) -> Environment:
        return pooled_frequencies(sparse.csr_array((self.shape[0],) * 2), self)


@final
@attrs.frozen(slots=False, eq=False)
class Pooled(Environment):
    """Each state's transitions pooled over its actions; a state without any stays.

    An even prior would make a rarely tried action look like a shortcut to everywhere; this one
    makes it look like the other actions. Its smoothed model is shrunk in turn towards all
    transitions pooled, which are worth ``weight`` observations.
    """

    implicit = True

    _spaces: tuple[Space, Space]
    _mask: Mask
    _moves: sparse.csr_array
    _weight: float
    _is_smoothed: bool = False

    def spaces(self) -> tuple[Space, Space]:
        return self._spaces

    def allowed_actions(self) -> Mask:
        return self._mask

    @cached_property
    def _loop(self) -> ClosedLoop:
        if not self._is_smoothed:
            staying = sparse.diags_array((self._moves.sum(axis=1) == 0).astype(float))
            return ClosedLoop(row_shares(self._moves + staying), *np.zeros((2, self.shape[0])))
        share, arrivals = 1 / (self._moves.sum(axis=1) + self._weight), self._moves.sum(axis=0)
        moves = weighted_rows(share[:, None], self._moves)
        return ClosedLoop(moves, self._weight * share, arrivals / arrivals.sum())

    def closed_loop(self, weights: Array) -> ClosedLoop:
        total, (moves, rest, fallback) = weights.sum(axis=1), self._loop
        return ClosedLoop(weighted_rows(total[:, None], moves), total * rest, fallback)

    def tabulate(self) -> Any:
        return tabulated(self)

    def expect(self, values: ArrayLike) -> Array:
        return np.repeat(self._loop.expect(self.per_state(values))[:, None], self.shape[1], axis=1)

    def rows(self, states: Positions) -> Array:
        self.check_dense(len(states))
        moves, rest, fallback = self._loop
        rows = moves[states].toarray() + rest[states, None] * fallback
        return np.repeat(rows[:, None], self.shape[1], axis=1)

    def observed_model(self) -> Environment:
        return pooled_frequencies(self._moves, self)

    def smoothed_model(self) -> Environment:
        return attrs.evolve(self, is_smoothed=True)


def pooled(counts: Any, model: Environment, weight: float | None) -> tuple[Pooled, float]:
    """The prior for ``(S·A, S)`` counts, and what it is worth in a row, unless that is given.

    The two weights maximise the leave-one-out likelihood of the transitions.
    """
    cells, moves = counts.tocoo(), weighted_rows(np.ones(model.shape), counts)
    rows, targets, times, share = cells.row, cells.col, cells.data, cells.data
    if len(times) > _FITTED_CELLS:
        spaced = (np.arange(_FITTED_CELLS) + 0.5) * times.sum() / _FITTED_CELLS
        picked, repeats = np.unique(times.cumsum().searchsorted(spaced), return_counts=True)
        share = repeats * times.sum() / _FITTED_CELLS
        rows, targets, times = rows[picked], targets[picked], times[picked]
    states, one, arrivals = rows // model.shape[1], np.minimum(times, 1), moves.sum(axis=0)
    overall = (arrivals[targets] - one + 1 / np.count_nonzero(arrivals)) / (
        arrivals.sum() + 1 - one
    )
    of_state = moves[states, targets] - one, moves.sum(axis=1)[states] - one
    of_row = times - one, counts.sum(axis=1)[rows] - one

    def best(of_rows: Array, of_states: Array) -> tuple[float, float]:
        first, second = of_rows[:, None, None], of_states[:, None]
        mean = (of_state[0] + second * overall) / (of_state[1] + second)
        fit = np.log((of_row[0] + first * mean) / (of_row[1] + first)) @ share
        fit -= (np.log(of_rows[:, None]) ** 2 + np.log(of_states) ** 2) / (2 * _VAGUENESS**2)
        row, column = np.unravel_index(fit.argmax(), fit.shape)
        return float(of_rows[row]), float(of_states[column])

    near = (_WEIGHTS[1] / _WEIGHTS[0]) ** np.linspace(-0.6, 0.6, 5)
    of_rows, of_states = best(_WEIGHTS if weight is None else np.array([weight]), _WEIGHTS)
    of_rows, of_states = best(of_rows * (near if weight is None else np.ones(1)), of_states * near)
    return Pooled((model.states, model.actions), model.allowed, moves, of_states), of_rows
