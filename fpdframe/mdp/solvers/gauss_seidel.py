"""A start for a large model that mixes slowly: modified policy iteration in place (Puterman 6.3.3).

A sweep in place carries a value along a whole path. What then remains are a few slow patterns, such
as the common level, which reduced rank extrapolation takes out.
"""

import numpy as np

from fpdframe.core.arrays import Array, over_actions
from fpdframe.mdp.solvers.bellman import BACKUP_ERROR, Bellman, size

#: Sweeps there and back under each policy, unless they shrink the change by this factor sooner.
_SWEEPS, _ENOUGH = 10, 1e-2
#: The steps that are extrapolated. Earlier ones show a wave that travels, and would mislead.
_LATEST = 5
#: So many rounds cost as much as the few factorisations that a plane grid would need.
_ROUNDS = 32


def gauss_seidel(bellman: Bellman, goal: float) -> Array:
    """Discounted values that a backup changes by about ``goal``, unless that takes too long."""
    from fpdframe.mdp.linalg.compiled import arrays_of, follow, improve, locked

    model, count = arrays_of(bellman.environment.checked_matrix), len(bellman.rewards)
    rows, paid = tuple(np.zeros(len(x), x.dtype) for x in model), np.empty(count)
    usual = np.median(over_actions(np.maximum, bellman.rewards))
    values = np.full(count, usual / (1 - bellman.discount))
    terms, states = (locked(bellman.rewards), bellman.discount), np.arange(count, dtype=np.uint32)
    for _ in range(_ROUNDS):
        states, previous = states[::-1].copy(), values.copy()
        improve(model, terms, values, states, rows, paid)
        if not (change := size(values - previous)) > max(goal, BACKUP_ERROR * size(values)):
            break
        steps = []
        for done in range(_SWEEPS):
            steps.append(step := -values)
            follow(rows, paid, values, states)
            if size(np.add(step, values, out=step)) < max(_ENOUGH * change, goal / 2) and done:
                break
        values += _extrapolation(np.array(steps[-_LATEST:]))
    return values


def _extrapolation(steps: Array) -> Array:
    """The way from the last iterate to that mean of them all whose step is least."""
    steps /= (unit := size(steps[0]) or 1.0)
    products = steps @ steps.T
    ridge = 1e-14 * (products.trace() or 1.0) * np.eye(len(steps))  # steps may be parallel
    weights = np.linalg.solve(products + ridge, np.ones(len(steps)))
    return np.asarray(unit * (weights - weights.cumsum()) / weights.sum() @ steps)
