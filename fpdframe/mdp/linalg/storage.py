"""Whether a matrix of transitions is quicker to use as an array or as a sparse matrix."""

from typing import Any

import numpy as np
from scipy import sparse

from fpdframe.core.environment import Environment
from fpdframe.core.tabular import TabularEnvironment
from fpdframe.mdp.linalg.systems import SMALL

#: An array with a smaller share of entries that are not 0 is quicker to use as a sparse matrix.
_THIN = 0.03
#: So many rows tell a thin table from a full one, without reading all of it.
_SAMPLED_ROWS = 16


def thinned(matrix: Any) -> Any:
    """A large array of transitions as CSR, if nearly all of it is 0; any other matrix as it is."""
    if sparse.issparse(matrix) or matrix.shape[1] <= SMALL:
        return matrix
    sample = matrix[:: len(matrix) // _SAMPLED_ROWS]
    if np.count_nonzero(sample) > _THIN * sample.size:
        return matrix
    cells = np.flatnonzero(matrix != 0)
    starts = cells.searchsorted(np.arange(len(matrix) + 1) * matrix.shape[1])
    parts = matrix.take(cells), (cells % matrix.shape[1]).astype(np.int32), starts.astype(np.int32)
    return sparse.csr_array(parts, shape=matrix.shape)


def quickest_form(environment: Environment) -> Environment:
    """The same model, held sparse if its table is an array that is nearly all 0."""
    given = environment.explicit_matrix()
    if given is None or (matrix := thinned(given)) is given:
        return environment
    return TabularEnvironment(matrix, environment.states, environment.actions, environment.allowed)
