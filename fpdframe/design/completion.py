"""Completing ``ρ`` in states where assumption (18) fails.

Where every action of a state has ``ρ = 0``, the paper's formulas are undefined. Such a state takes
``ρ = E[max_a ρ]``, layer by layer outwards from the states that have a positive ``ρ``. The work is
done in logs, since ``ρ`` shrinks geometrically with the distance, and each transition is used once.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fpdframe.core.arrays import Array, Mask, Positions, over_actions
from fpdframe.core.environment import Environment
from fpdframe.core.graph import fewest_steps, successor_graph
from fpdframe.core.probability import log

_BLOCK_CELLS = 2**20


class Completion(NamedTuple):
    """``ln ρ`` with a finite entry in every state, and the states that needed help."""

    log_desirability: Array
    completed: Mask
    hopeless: Mask


def complete(environment: Environment, log_desirability: Array) -> Completion:
    """Complete ``ln ρ``. A state that can reach nothing wished for is indifferent: ``ρ = 1``."""
    logs = np.where(environment.allowed, log_desirability, -np.inf)
    best = over_actions(np.maximum, logs)
    lacking = hopeless = np.isneginf(best)
    if lacking.any() and not lacking.all():
        if environment.explicit_matrix() is None:
            _one_layer(environment, logs, best)
        reachable = environment.allowed & (environment.expect(np.isfinite(best)) > 0)
        if reachable[np.isneginf(best)].any():
            _all_layers(environment, logs, best)
        hopeless = np.isneginf(best)
    logs[hopeless] = log(environment.allowed[hopeless])
    return Completion(logs, lacking & ~hopeless, hopeless)


def _one_layer(environment: Environment, logs: Array, best: Array) -> None:
    """The first layer by one product, which is all that a model with no zeros needs."""
    lacking, peak = np.isneginf(best), best.max()
    expected = environment.expect(np.exp(best - peak)) * environment.allowed
    logs[lacking] = peak + log(expected[lacking])
    best[lacking] = over_actions(np.maximum, logs[lacking])


def _all_layers(environment: Environment, logs: Array, best: Array) -> None:
    layer = fewest_steps(successor_graph(environment), np.isfinite(best))
    order = np.argsort(layer, kind="stable")[np.count_nonzero(layer <= 0) :]
    matrix = sparse.csr_array(environment.checked_matrix)
    block = max(1, _BLOCK_CELLS * len(layer) // matrix.nnz)
    for first in range(0, len(order), block):
        states = order[first : first + block]
        _fill(logs, best, layer, *_inward_steps(environment, matrix, layer, states))


def _inward_steps(
    environment: Environment, matrix: Any, layer: Positions, states: Positions
) -> tuple[Positions, Positions, Array]:
    """Row, next state and log-probability of the allowed transitions that go one layer in."""
    actions = environment.shape[1]
    rows = (states[:, None] * actions + np.arange(actions))[environment.allowed[states]]
    picked = matrix[rows]
    lengths = np.diff(picked.indptr)
    inward = np.flatnonzero(layer[picked.indices] < np.repeat(layer[rows // actions], lengths))
    return np.repeat(rows, lengths)[inward], picked.indices[inward], np.log(picked.data[inward])


def _fill(
    logs: Array, best: Array, layer: Positions, rows: Positions, targets: Positions, terms: Array
) -> None:
    """Set ``ln ρ = ln Σ m exp(best)`` for transitions that are sorted by layer, then by row."""
    row_starts = np.flatnonzero(np.diff(rows, prepend=-1))
    rows = rows[row_starts]
    states = rows // logs.shape[1]
    layer_starts = np.flatnonzero(np.diff(layer[states], prepend=-1))
    row_bounds = [*layer_starts.tolist(), len(rows)]
    term_bounds = [*row_starts[layer_starts].tolist(), len(terms)]
    sums = np.empty(len(rows))
    for index in range(len(layer_starts)):
        here = slice(row_bounds[index], row_bounds[index + 1])
        span = slice(term_bounds[index], term_bounds[index + 1])
        addends = terms[span] + best[targets[span]]
        sums[here] = np.logaddexp.reduceat(addends, row_starts[here] - span.start)
        np.maximum.at(best, states[here], sums[here])
    logs.reshape(-1)[rows] = sums
