"""The means of the Dirichlet learner's own priors."""

from typing import Any, final

import attrs
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fpdframe import Array, Environment, Mask, Positions, Space, TabularEnvironment

#: A state that was entered so often, and never left, must end an episode.
_FINAL_AFTER = 3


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


def pooled(counts: Any, states: Space, actions: Space, allowed: Mask) -> Environment:
    """Each state's observed transitions, pooled over its actions.

    An even prior would make a rarely tried action look like a shortcut to everywhere; this one
    makes it look like the other actions.

    A state that was never left has nothing to pool. It ends an episode, and stays, if it was
    entered often, or if most of the log's endings are of that kind. Otherwise it is taken to lead
    back where it was entered from, so that the last row of a log is neither a trap nor a haven.
    """
    count, cells = len(states), counts.tocoo()
    moves = sparse.csr_array((cells.data, (cells.row // len(actions), cells.col)), (count, count))
    never_left, entered = moves.sum(axis=1) == 0, moves.sum(axis=0)
    passing = never_left & (entered > 0) & (entered < _FINAL_AFTER)
    passing &= 2 * entered[passing].sum() >= entered[never_left].sum()
    back = sparse.diags_array(passing.astype(float)) @ moves.T
    moves = moves + back + sparse.diags_array((never_left & ~passing).astype(float))
    rows = shares(moves)[np.repeat(np.arange(count), len(actions))]
    return TabularEnvironment(rows, states, actions, allowed)


def shares(counts: Any) -> Any:
    """A sparse matrix's rows, each divided by its sum. An empty row stays empty."""
    matrix = sparse.csr_array(counts, copy=True)
    matrix.eliminate_zeros()
    matrix.data /= np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
    return matrix
