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
    matrix = sparse.csr_array(environment.matrix)
    targets, starts = matrix.indices, matrix.indptr
    if not environment.allowed.all():
        allowed, lengths = environment.allowed.reshape(-1), np.diff(starts)
        targets = targets[np.repeat(allowed, lengths)]
        starts = np.concatenate([[0], np.cumsum(lengths * allowed)]).astype(starts.dtype)
    parts = np.ones(len(targets), dtype=bool), targets, starts[::actions].copy()
    return sparse.csr_array(parts, shape=(states, states))


def fewest_steps(graph: Any, targets: Mask) -> Positions:
    """The fewest edges of a sparse ``(S, S)`` graph from each state to a target; −1 if none."""
    from scipy.sparse.csgraph import breadth_first_order

    states = len(targets)
    reverse = graph.tocsc()
    # One search of the reversed graph, from an added node that points at every target.
    sources = np.concatenate([reverse.indices, np.flatnonzero(targets)], dtype=np.int32)
    starts = np.concatenate([reverse.indptr, [len(sources)]], dtype=np.int32)
    del reverse
    weights = np.broadcast_to(1.0, len(sources))
    rooted = sparse.csr_array((weights, sources, starts), shape=(states + 1, states + 1))
    order, parents = breadth_first_order(rooted, states)

    # The order goes layer by layer, and a layer ends with the last child of the one before.
    children = np.bincount(parents[order[1:]], minlength=states + 1)
    last_child = np.cumsum(children[order])
    ends = [0]
    while ends[-1] < len(order) - 1:
        ends.append(last_child.item(ends[-1]))
    steps = np.full(states, -1, dtype=np.intp)
    steps[order[1:]] = np.repeat(np.arange(len(ends) - 1), np.diff(ends))
    return steps
