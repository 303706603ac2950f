"""The tables that solvers work on, each as an array or a sparse matrix, whichever is quicker."""

from typing import Any

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array
from fpdframe.core.closed_loop import weighted_rows
from fpdframe.core.environment import Environment
from fpdframe.core.tabular import TabularEnvironment

#: Up to so many states, the square matrix of a chain is quickest as an array, for any model.
SMALL = 160
#: With a smaller share of its cells filled, an array is quicker as CSR. So many rows tell that.
_THIN, _SAMPLED_ROWS = 0.03, 16


def working_matrix(environment: Environment) -> Any:
    """The table of a model; ``None`` if solvers must go through ``expect`` alone."""
    is_small = environment.shape[0] <= SMALL
    return environment.checked_matrix if is_small else environment.explicit_matrix()


def thinned(matrix: Any) -> Any:
    """A large array of transitions as CSR, if nearly all of it is 0; any other matrix as it is."""
    is_large = isinstance(matrix, np.ndarray) and matrix.shape[1] > SMALL
    if not is_large or np.mean(matrix[:: len(matrix) // _SAMPLED_ROWS] > 0) > _THIN:
        return matrix
    cells = np.divmod(np.flatnonzero(matrix > 0), matrix.shape[1])
    return sparse.csr_array((matrix[cells], np.array(cells, np.int32)), matrix.shape)


def quickest_form(environment: Environment) -> Environment:
    """The same model, held sparse if its table is an array that is nearly all 0."""
    if (matrix := thinned(given := environment.explicit_matrix())) is given:
        return environment
    return TabularEnvironment(matrix, environment.states, environment.actions, environment.allowed)


def chain_under(environment: Environment, rule: Array) -> Any:
    """The ``(S, S)`` chain of a rule: CSR if the model is sparse and not small."""
    (count, actions), matrix = environment.shape, environment.checked_matrix
    if count <= SMALL and not isinstance(matrix, np.ndarray):
        pairs = np.repeat(np.arange(count * actions), np.diff(matrix.indptr))
        cells = pairs // actions * count + matrix.indices
        return np.bincount(cells, matrix.data * rule.take(pairs), count**2).reshape(count, count)
    if isinstance(matrix, np.ndarray):
        return (rule[:, None, :] @ matrix.reshape(count, actions, count))[:, 0]
    is_certain = np.count_nonzero(rule) == count
    return matrix[np.flatnonzero(rule)] if is_certain else weighted_rows(rule, matrix)
