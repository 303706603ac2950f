"""Discounted reward, by modified policy iteration (Puterman 1994, sections 6.5 and 6.6).

Equation: ``v = Tv = max_a r + γ E[v]``.

Between backups the iterate ``h`` moves towards the values of its greedy policy: not at all (value
iteration), all the way (policy iteration), or part of the way until an exact step looks cheaper.

Stopping rule: the span of ``Th − h``, from ``low`` to ``high``, is below ``tolerance · (1 − γ)``.

Guarantee: the optimal values, and those of the greedy policy, lie between ``Th + low·γ/(1−γ)`` and
``Th + high·γ/(1−γ)`` (MacQueen's bounds). The answer is the middle, so its bound holds however
``h`` was found. The bounds ignore a constant in ``h``, which is kept near 0, where it rounds least.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from fpdframe.core.arrays import Array, Positions, over_actions
from fpdframe.mdp.solution import Solution
from fpdframe.mdp.solvers.bellman import (
    BACKUP_ERROR,
    MOST_BACKUPS,
    Bellman,
    Method,
    offset_of,
    out_of_backups,
    size,
)
from fpdframe.mdp.solvers.evaluation import Evaluator
from fpdframe.mdp.solvers.topological import in_order

#: So many backups in a row that gain nothing, close to rounding error, end the search.
_STALLS = 8
#: If so many rounds shrink the span to this share, the model mixes quickly, and is solved before
#: its components could be found.
_TRIAL_BACKUPS, _MIXED = 5, 0.1


class Iterate(NamedTuple):
    """Relative values ``h``, with ``Th``, a greedy policy and the range of ``Th − h``."""

    relative: Array
    backed_up: Array
    policy: Positions
    low: float
    high: float
    rounding: float


def solve_discounted(
    bellman: Bellman, tolerance: float, method: Method | None = None, *, in_parts: bool = True
) -> Solution:
    """The optimal values to within the tolerance, and a policy that attains them."""
    start, discount = np.zeros(len(bellman.rewards)), bellman.discount
    goal = tolerance * (1 - discount)
    if in_parts and method is None and bellman.is_large:
        trial = modified_policy_iteration(bellman, start, goal, None, _TRIAL_BACKUPS)
        start, whole = trial.relative, partial(solve_discounted, in_parts=False)
        is_slow = trial.high - trial.low > _MIXED * np.ptp(
            over_actions(np.maximum, bellman.rewards)
        )
        if is_slow and (ordered := in_order(bellman, tolerance, whole)) is not None:
            return ordered
    found = modified_policy_iteration(bellman, start, goal, method)
    values = found.backed_up + discount * (found.low + found.high) / 2 / (1 - discount)
    bound = (discount * (found.high - found.low) / 2 + found.rounding) / (1 - discount)
    ranking, bound = partial(bellman.q, found.relative), bound + BACKUP_ERROR * size(values)
    return Solution(bellman.environment, values, found.policy, bound, ranking=ranking)


def modified_policy_iteration(
    bellman: Bellman, values: Array, goal: float, method: Method | None, backups: int | None = None
) -> Iterate:
    """Iterate until ``Th − h`` is constant to within ``goal``, or as nearly as rounding allows.

    Given a number of ``backups``, it returns after so many, however far it has come.
    """
    evaluator = Evaluator(bellman, goal, exact=method == "policy-iteration")
    least, stalls = math.inf, 0
    for done in range(1, MOST_BACKUPS):
        offset, extent = offset_of(values)
        values = values - offset
        backed_up, policy = bellman.greedy(values)
        change = backed_up - values
        low, high = float(change.min()), float(change.max())
        rounding = BACKUP_ERROR * (extent + max(high, -low))
        span = high - low
        stalls = stalls + 1 if least <= span < 1e3 * rounding else 0
        least = min(least, span)
        given_up = done == backups or stalls + evaluator.repeats > _STALLS
        if given_up or not span > max(goal - 2 * rounding, rounding / 2):
            return Iterate(values, backed_up, policy, low, high, rounding)
        if method == "value-iteration":
            values = backed_up
        else:
            values = evaluator.advance(policy, backed_up, change, span)
    raise out_of_backups()
