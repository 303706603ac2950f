"""Which states lead to which, worked out on sparse matrices."""

from typing import Any

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Mask, Positions
from fpdframe.core.environment import Environment


def successor_graph(environment: Environment) -> sparse.csr_array:
    """The ``(S, S)`` pattern of what each state can lead to under its allowed actions.

    A pair appears once for each action that joins it.
    """
    states, actions = environment.shape
    matrix = sparse.csr_array(environment.checked_matrix)
    targets, starts = matrix.indices, matrix.indptr
    if not environment.allowed.all():
        allowed, lengths = environment.allowed.reshape(-1), np.diff(starts)
        targets = targets[np.repeat(allowed, lengths)]
        starts = np.concatenate([[0], np.cumsum(lengths * allowed)]).astype(starts.dtype)
    parts = np.ones(len(targets), dtype=bool), targets, starts[::actions].copy()
    return sparse.csr_array(parts, shape=(states, states))


def fewest_steps(graph: Any, targets: Mask) -> Positions:
    """The fewest edges of a sparse ``(S, S)`` graph from each state to a target; −1 if none."""
    from scipy.sparse.csgraph import dijkstra

    reverse = graph.tocsc()
    edges = np.broadcast_to(1.0, reverse.nnz), reverse.indices, reverse.indptr
    steps = dijkstra(
        sparse.csr_array(edges, graph.shape), True, np.flatnonzero(targets), min_only=True
    )
    return np.where(np.isfinite(steps), steps, -1).astype(np.intp)
