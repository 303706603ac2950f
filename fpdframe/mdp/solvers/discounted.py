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
from fpdframe.core.errors import ConvergenceError
from fpdframe.mdp.solution import Solution
from fpdframe.mdp.solvers.bellman import BACKUP_ERROR, Bellman, Method, offset_of, size
from fpdframe.mdp.solvers.evaluation import Evaluator
from fpdframe.mdp.solvers.gauss_seidel import gauss_seidel
from fpdframe.mdp.solvers.topological import in_order

#: Value iteration, when it is asked for by name, gives up after so many backups.
_MOST_BACKUPS = 1_000_000
#: So many backups in a row without gain end the search, if the span is within so many roundings.
_STALLS, _NEAR = 8, 30
#: Sweeps that gain at this rate solve a model in so many rounds, sooner than components would.
_QUICK_RATE, _TRIAL_ROUNDS = 0.1, 25


class Iterate(NamedTuple):
    """Relative values ``h``, with ``Th``, a greedy policy, and ``γ (Th − h) = level ± error``."""

    relative: Array
    backed_up: Array
    policy: Positions
    level: float
    error: float


def solve_discounted(bellman: Bellman, tolerance: float, method: Method | None) -> Solution:
    """The optimal values to within the tolerance, and a policy that attains them."""
    goal, is_trial = tolerance * (1 - bellman.discount), method is None and bellman.is_large
    found = modified_policy_iteration(bellman, None, goal, method, trial=is_trial)
    if not is_trial or found.error <= goal / 2:
        return _solution(bellman, found)
    no_stops = np.full(len(bellman.rewards), -np.inf)
    return in_order(bellman, tolerance, no_stops, _at_once) or _at_once(bellman, tolerance)


def _at_once(bellman: Bellman, tolerance: float, _payoffs: Array | None = None) -> Solution:
    goal = tolerance * (1 - bellman.discount)
    start = gauss_seidel(bellman, goal) if bellman.is_large else None
    return _solution(bellman, modified_policy_iteration(bellman, start, goal, None))


def _solution(bellman: Bellman, found: Iterate) -> Solution:
    leak, ranking = 1 - bellman.discount, partial(bellman.q, found.relative)
    values = found.backed_up + found.level / leak
    bound = found.error / leak + BACKUP_ERROR * size(values)
    return Solution(bellman.environment, values, found.policy, bound, ranking=ranking)


def modified_policy_iteration(
    bellman: Bellman, start: Array | None, goal: float, method: Method | None, trial: bool = False
) -> Iterate:
    """Iterate until ``Th − h`` is constant to within ``goal``, or as nearly as rounding allows.

    A trial also ends if, before two digits are won, sweeps are slow or the span doubles.
    """
    evaluator = Evaluator(bellman, goal, exact=method == "policy-iteration")
    values = over_actions(np.maximum, bellman.rewards) if start is None else start
    least, most, stalls, discount = math.inf, 0.0, 0, bellman.discount
    for done in range(_MOST_BACKUPS):
        offset, extent = offset_of(values)
        values = values - offset
        backed_up, policy = bellman.greedy(values)
        change = backed_up - values
        low, high = float(change.min()), float(change.max())
        rounding, span = BACKUP_ERROR * (extent + max(high, -low)), high - low
        level, error = discount * (low + high) / 2, discount * span / 2 + rounding
        found = Iterate(values, backed_up, policy, level, error)
        stalls = stalls + 1 if least <= span < _NEAR * rounding else 0
        least, most, aim = min(least, span), max(most, span), max(goal - 2 * rounding, rounding / 2)
        if stalls + evaluator.repeats > _STALLS or not span > aim:
            return found
        if method != "value-iteration":
            values = evaluator.advance(policy, backed_up, change, span)
        else:  # without a discount, half steps keep a cycle from swinging for ever
            values = backed_up if discount < 1 else values + change / 2
        is_slow = span > most / 100 and (evaluator.rate < _QUICK_RATE or span > 2 * least)
        if trial and (is_slow or done > _TRIAL_ROUNDS):
            return found
    raise ConvergenceError(
        f"The values did not settle within {_MOST_BACKUPS:,} backups. "
        "Leave the method unset, or ask for a larger tolerance."
    )
