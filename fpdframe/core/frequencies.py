"""Tables of models that are learnt by counting."""

from typing import Any

import numpy as np
from scipy import sparse

from fpdframe.core.environment import Environment
from fpdframe.core.limits import MAX_DENSE_CELLS, check_size
from fpdframe.core.probability import row_shares
from fpdframe.core.tabular import TabularEnvironment


def frequencies(counts: Any, untried: Environment) -> Environment:
    """The shares of sparse ``(S·A, S)`` counts. A row without any follows the model ``untried``."""
    empty = sparse.diags_array((counts.sum(axis=1) == 0).astype(float))
    table = row_shares(counts) + empty @ sparse.csr_array(untried.checked_matrix)
    return TabularEnvironment(table, untried.states, untried.actions, untried.allowed)


def pooled_frequencies(moves: Any, like: Environment) -> Environment:
    """The shares of sparse ``(S, S)`` counts, whatever the action. A state without any stays."""
    staying = sparse.diags_array((moves.sum(axis=1) == 0).astype(float))
    table = row_shares(moves + staying)[np.repeat(np.arange(like.shape[0]), like.shape[1])]
    return TabularEnvironment(table, like.states, like.actions, like.allowed)


def tabulated(model: Environment) -> Any:
    """An implicit model's table, which is sparse if the model has closed loops."""
    states, actions = model.shape
    parts = []
    for action in np.eye(actions):
        if (loop := model.closed_loop(np.tile(action, (states, 1)))) is None:
            return model.rows(np.arange(states))
        rest, fallback = sparse.csr_array(loop.rest[:, None]), sparse.csr_array(loop.fallback[None])
        remedy = "Work on its observed_model(), which is sparse."
        check_size(
            "The learnt model's table", actions * rest.nnz * fallback.nnz, MAX_DENSE_CELLS, remedy
        )
        parts.append(sparse.csr_array(loop.moves) + rest @ fallback)
    by_state = np.arange(states * actions).reshape(actions, states).T.reshape(-1)
    return sparse.vstack(parts, format="csr")[by_state]
