"""Finding the inverse temperature ``β`` at which a rule ``∝ exp(β · advantage)`` loses so much.

Each trial costs an exact evaluation of the rule, so the search has to need few. The loss falls in
steps as ``β`` passes each scale of advantage, which defeats a secant method on ``β`` itself. It is
nearly proportional to the loss of one step, though, which is cheap to estimate; the secant method
works on that.
"""

import math
from collections.abc import Callable

import numpy as np

from fpdframe import Array, ConvergenceError

#: A start whose gap is below this share of its value is held to that share instead.
IMMATERIAL = 0.01
#: Advantages below this share of the largest value are rounding, and count as ties.
NOISE = 1e-13
#: The search ends once a trial's loss is within this share of the wanted loss.
_NEAR = 0.05
_MAX_TRIALS = 60
_SPACING = 0.25


def find_inverse_temperature(
    loss: Callable[[float], float], advantage: Array, wanted: float
) -> float:
    """The ``β`` at which ``loss``, about 1 for the random rule, comes down to ``wanted``."""
    regrets = -advantage[np.isfinite(advantage) & (advantage < 0)]
    if not regrets.size:
        return 1.0
    estimates, log_betas = _one_step_losses(regrets)

    def beta_at(estimate: float) -> float:
        return math.exp(np.interp(estimate, estimates, log_betas))

    goal = math.log(wanted)
    low, high = float(estimates[0]), 0.0
    last, trial = (0.0, -goal), goal
    for _ in range(_MAX_TRIALS):
        miss = math.log(max(loss(beta_at(trial)), 1e-300)) - goal
        low, high = (low, trial) if miss > 0 else (trial, high)
        slope = (miss - last[1]) / (trial - last[0])
        step = -miss / slope if slope > 0 else math.inf
        if abs(miss) < _NEAR:
            return beta_at(trial + step if low <= trial + step <= high else trial)
        if high - low < 1e-6:
            return beta_at(low)
        stalls = abs(miss) > abs(last[1]) / 2 and last[0] != 0
        last = trial, miss
        if low < trial + step < high and not (stalls and low > estimates[0]):
            trial += step
        else:
            trial = max((low + high) / 2, 2 * high - 1)
    raise ConvergenceError(f"No rule closes {1 - wanted:g} of the gap to the best strategy.")


def _one_step_losses(regrets: Array) -> tuple[Array, Array]:
    """A rising table from the log of the estimated loss to the log of ``β``.

    Each worse action is weighed against the best alone, in bins of similar regret.
    """
    bins = np.round(np.log(regrets) / _SPACING).astype(np.intp)
    counts = np.bincount(bins - bins.min())
    used = np.flatnonzero(counts)
    sizes = np.exp((used + bins.min()) * _SPACING)
    logs = np.arange(math.log(200 / sizes[0]), math.log(1e-4 / sizes[-1]), -2 * _SPACING)
    odds = np.exp(-np.exp(logs)[:, None] * sizes)
    totals = counts[used] * sizes
    return np.log((2 * odds / (1 + odds)) @ totals / totals.sum()), logs
