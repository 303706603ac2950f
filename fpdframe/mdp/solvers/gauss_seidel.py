"""A start for a large model that mixes slowly: modified policy iteration in place (Puterman 6.3.3).

A sweep in place carries a value along a whole path. What then remains are a few slow patterns, such
as the common level, which reduced rank extrapolation takes out.
"""

import numpy as np

from fpdframe.core.arrays import Array, over_actions
from fpdframe.mdp.linalg.storage import effective_width
from fpdframe.mdp.solvers.bellman import BACKUP_ERROR, Bellman, size

#: Sweeps there and back under each policy. The last few make the extrapolation, by when the quick
#: patterns have died out.
_SWEEPS, _DEPTH = 10, 4
#: So many rounds cost as much as a few factorisations of a thin chain; a wide one allows more.
_ROUNDS, _ROUNDS_A_WIDTH = 12, 0.15


def gauss_seidel(bellman: Bellman, goal: float) -> Array:
    """Discounted values that a backup changes by about ``goal``, unless that takes too long."""
    from fpdframe.mdp.linalg.compiled import arrays_of, follow, improve, locked

    model, count = arrays_of(bellman.environment.checked_matrix), len(bellman.rewards)
    rows, paid = tuple(np.zeros(len(x), x.dtype) for x in model), np.empty(count)
    usual = np.median(over_actions(np.maximum, bellman.rewards))
    values, iterates = np.full(count, usual / (1 - bellman.discount)), np.empty((_SWEEPS, count))
    terms, states = (locked(bellman.rewards), bellman.discount), np.arange(count, dtype=np.uint32)
    rounds, most = 0, float(_ROUNDS)
    while (rounds := rounds + 1) <= most:
        states, previous = states[::-1].copy(), values.copy()
        improve(model, terms, values, states, rows, paid)
        if not size(values - previous) > max(goal, BACKUP_ERROR * size(values)):
            break
        if rounds == _ROUNDS:
            policy = bellman.greedy(values)[1]
            most += _ROUNDS_A_WIDTH * effective_width(bellman.environment, policy)
        for sweep in range(_SWEEPS):
            follow(rows, paid, values, states)
            iterates[sweep] = values
        values = _extrapolated(iterates[-_DEPTH - 1 :])
    return values


def _extrapolated(iterates: Array) -> Array:
    """The mean of the iterates, with the weights that give their steps the least mean."""
    steps = np.diff(iterates, axis=0)
    steps /= size(steps) or 1.0
    products = steps @ steps.T
    ridge = 1e-14 * (products.trace() or 1.0) * np.eye(_DEPTH)  # steps may be parallel
    weights = np.linalg.solve(products + ridge, np.ones(_DEPTH))
    return np.asarray(weights / weights.sum() @ iterates[1:])
