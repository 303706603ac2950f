"""The transitions under a rule, kept sparse even where a prior reaches every state."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array


class ClosedLoop(NamedTuple):
    """The ``(S, S)`` matrix ``moves + outer(rest, fallback)``."""

    #: An array or a sparse matrix.
    moves: Any
    #: The part of each row that goes to the fallback.
    rest: Array
    #: One distribution over the states, for all rows.
    fallback: Array

    def expect(self, values: Array) -> Array:
        """The product with a value for each state."""
        return np.asarray(self.moves @ values + self.rest * (self.fallback @ values))

    def step(self, shares: Array) -> Array:
        """Where a distribution over the states is one step later."""
        return np.asarray(shares @ self.moves + (shares @ self.rest) * self.fallback)

    def plus(self, moves: Any) -> "ClosedLoop":
        """With further moves."""
        return self._replace(moves=self.moves + moves)


def weighted_rows(weights: Array, matrix: Any) -> Any:
    """``Σ_a weights(s,a) · matrix[s·A + a]`` as ``(S, S)``; sparse if the matrix is."""
    count, actions = weights.shape
    used = np.flatnonzero(weights).astype(np.int32)
    starts = used.searchsorted(np.arange(count + 1) * actions).astype(np.int32)
    return (
        sparse.csr_array((weights.reshape(-1)[used], used, starts), (count, weights.size)) @ matrix
    )
