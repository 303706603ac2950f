"""The mean of a logged amount, such as kWh or profit, for each state and action.

It is a random-effects estimate: the action's mean, plus an effect of the state, plus one of the
pair. Each effect is shrunk by as much as noise could explain, so one lucky row moves little.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpdframe.core.arrays import Array


class Amounts(NamedTuple):
    """What a column of a log comes to."""

    #: ``(S, A)``: the estimated mean.
    means: Array
    #: ``(S, A)``: the variance of that estimate.
    variances: Array
    #: ``(S,)``: the part of the mean that is paid on arrival in a state, where that is modelled.
    arriving: Array


def estimate_amounts(
    shape: tuple[int, int], state: NDArray[Any], action: NDArray[Any], values: Array
) -> Amounts:
    """Estimate from one value for each transition, of which any may be NaN."""
    known = ~np.isnan(values)
    states, actions = shape
    pair, values = state[known] * actions + action[known], values[known]
    centre = values.mean() if len(values) else 0.0
    counts, sums, squares = (
        np.bincount(pair, weights, states * actions).reshape(shape).astype(np.float64)
        for weights in (None, values - centre, (values - centre) ** 2)
    )
    within = np.maximum(squares - sums**2 / np.maximum(counts, 1), 0.0).sum(axis=0)
    freedom = np.maximum(counts - 1, 0).sum(axis=0)
    noise = within.sum() / freedom.sum() if freedom.any() else squares.sum() / max(len(values), 1)

    tries = np.maximum(counts.sum(axis=0), 1)
    means = np.broadcast_to(sums.sum(axis=0) / tries, shape)
    by_state = counts.sum(axis=1, keepdims=True)
    left = (sums - counts * means).sum(axis=1, keepdims=True)
    means = means + left / (by_state + _prior_weight(by_state, left, noise))
    left = sums - counts * means
    strength = counts + _prior_weight(counts, left, noise)
    each = (within + noise) / (freedom + 1)
    variances = each / np.maximum(strength, 1) + each / tries
    # Rounding must not make a cost of 0 negative.
    lowest, highest = (values.min(), values.max()) if len(values) else (0.0, 0.0)
    means = np.clip(centre + means + left / strength, lowest, highest)
    return Amounts(means, variances, np.zeros(states))


def _prior_weight(counts: Array, sums: Array, noise: float) -> float:
    """The variance of the noise over that of the effects, by the method of moments."""
    used = counts > 0
    explained = (sums[used] ** 2 / counts[used] - noise).sum()
    return max(noise * counts.sum() / explained, 1e-12) if explained > 0 else np.inf
